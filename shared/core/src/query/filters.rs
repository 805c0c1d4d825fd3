//! What a chain of filters does to the meaning and the order of its input.

use jiff::Unit;

use crate::rules::Filter;
use crate::time::EpochUnit;

/// Those after which two spellings mean the same, such as `lower`.
pub(super) fn normalisers(filters: &[Filter]) -> Vec<Filter> {
    let mut is_cut = false;
    let of_text = filters.iter().take_while(|filter| !filter.can_fail());
    let kept = of_text.filter(|filter| {
        is_cut |= matches!(filter, Filter::First(_));
        matches!(filter, Filter::Lower | Filter::Upper) || (**filter == Filter::Trim && !is_cut)
    });
    kept.cloned().collect()
}

pub(super) fn means_the_same(one: &[Filter], other: &[Filter]) -> bool {
    let folded = |filter: &Filter| if *filter == Filter::Upper { Filter::Lower } else { filter.clone() };
    one.iter().map(folded).eq(other.iter().map(folded))
}

/// The filters from the first that changes more than the spelling.
pub(super) fn shaping(filters: &[Filter]) -> &[Filter] {
    let only_spells =
        |filter: &&Filter| matches!(filter, Filter::Lower | Filter::Upper | Filter::Trim | Filter::Default(_));
    &filters[filters.iter().take_while(only_spells).count()..]
}

pub(super) fn date_of(filters: &[Filter]) -> Option<(&str, EpochUnit)> {
    if let Some(Filter::Date(format, unit)) = shaping(filters).first() { Some((format, *unit)) } else { None }
}

pub(super) fn reads_a_number(filters: &[Filter]) -> bool {
    matches!(shaping(filters).first(), Some(Filter::Pad(_) | Filter::Desc(_) | Filter::Sortable))
}

/// For a chain that gives text of one width, in the order of its input or against it: whether it is against.
pub(super) fn is_descending(filters: &[Filter]) -> Option<bool> {
    let (first, rest) = shaping(filters).split_first()?;
    let starts_in_order =
        if let Filter::Date(format, _) = first { sorts_as_time(format) } else { reads_a_number(filters) };
    let keeps_order = |filter: &Filter| !matches!(filter, Filter::Date(..) | Filter::Default(_));
    let turns = filters.iter().filter(|filter| matches!(filter, Filter::Desc(_))).count();
    (starts_in_order && rest.iter().all(keeps_order)).then_some(turns % 2 == 1)
}

/// The letters of a date format's specifiers. One with a flag that can change its width is `?`.
fn specifiers(format: &str) -> String {
    let letter = |rest: &str| {
        let (flags, rest) = rest.split_at(rest.find(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(rest.len()));
        let letter = rest.get(..1).unwrap_or_default();
        if flags.is_empty() || "fNz".contains(letter) { letter.to_owned() } else { format!("?{letter}") }
    };
    let letters = String::from_iter(format.replace("%%", "").split('%').skip(1).map(letter));
    letters.replace('F', "Ymd").replace('T', "HMS").replace('R', "HM").replace(['z', 'Z', 'n', 't'], "")
}

fn sorts_as_time(format: &str) -> bool {
    let letters = specifiers(format);
    ["YmdHMSf", "YjHMSf", "GVuHMSf", "Yq", "sf"].iter().any(|whole| whole.starts_with(&letters))
}

/// The longest stretch of the calendar within which the format's text never changes.
pub(super) fn finest_unit(format: &str) -> Unit {
    let unit = |letter| match letter {
        'f' | 'N' => Unit::Nanosecond,
        's' | 'S' | 'c' | 'r' | 'X' => Unit::Second,
        'M' => Unit::Minute,
        'H' | 'I' | 'k' | 'l' | 'p' | 'P' => Unit::Hour,
        'm' | 'b' | 'B' | 'h' | 'q' => Unit::Month,
        'Y' | 'y' | 'C' | '?' => Unit::Year,
        _ => Unit::Day,
    };
    specifiers(format).chars().map(unit).min().unwrap_or(Unit::Year)
}

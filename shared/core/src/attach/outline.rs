//! What all values have in common that the rules could ever have built for one key of one item.
//!
//! An attached client has no bucket to keep a copy in. So it replaces only what fits such an outline.

use super::condition::{Expectation, Guard};
use crate::decide::{Class, Inputs};
use crate::item::{Item, Kind, Path, Scalar, Value};
use crate::rules::{Field, Filter, IndexKey, Input, KeySource, Operand, Rules, TemplatePart};

enum Piece<'r> {
    Text(String),
    /// It follows an attribute, which may have had any value.
    Changing(&'r Field),
}

pub(super) struct Outline<'r> {
    key: &'r IndexKey,
    /// None for a key that is a copy.
    pieces: Vec<Piece<'r>>,
}

/// There is one for each case that builds this attribute for the item's type.
pub(super) fn each_outline<'r>(
    rules: &'r Rules,
    item: &Item<'_>,
    class: &Class<'r, '_>,
    attribute: &str,
    visit: &mut dyn FnMut(Outline<'r>),
) {
    let Some(rule) = class.rule() else { return };
    let is_fixed = |input: &Input| match input {
        Input::Named(name) if rule.captures(name) => class.captures.is_some() && rule.sources_of(name).next().is_none(),
        Input::Named(name) => rules.table.is_key(name),
        Input::Type | Input::Shard => true,
    };
    for index in rules.indexes_of(rule) {
        let inputs = Inputs::new(rules, item, class, index);
        for case in &index.cases {
            let Some(key) = case.keys.iter().find(|key| key.attribute.as_str() == attribute) else { continue };
            let parts = if let KeySource::Template(template) = &key.source { &template.0[..] } else { &[] };
            let mut pieces = Vec::with_capacity(parts.len());
            for part in parts {
                match part {
                    TemplatePart::Literal(text) => add_text(&mut pieces, text),
                    TemplatePart::Field(field) => {
                        match is_fixed(&field.input).then(|| field.filtered(inputs.value_of(&field.input))) {
                            Some(Ok(value)) => add_text(&mut pieces, &value.text),
                            _ => pieces.push(Piece::Changing(field)),
                        }
                    }
                }
            }
            visit(Outline { key, pieces });
        }
    }
}

fn add_text(pieces: &mut Vec<Piece<'_>>, text: &str) {
    match pieces.last_mut() {
        Some(Piece::Text(so_far)) => so_far.push_str(text),
        _ => pieces.push(Piece::Text(text.to_owned())),
    }
}

pub(super) fn could_have_built<'r>(
    rules: &'r Rules,
    item: &Item<'_>,
    class: &Class<'r, '_>,
    attribute: &str,
    value: Value<'_>,
) -> bool {
    let mut fits = false;
    each_outline(rules, item, class, attribute, &mut |outline| fits |= outline.fits(value));
    fits
}

impl<'r> Outline<'r> {
    fn fits(&self, value: Value<'_>) -> bool {
        const MAX_KEY_BYTES: usize = 2_048;
        if value.kind() != self.key.kind || !(1..=MAX_KEY_BYTES).contains(&value.size()) {
            return false;
        }
        let Some(whole) = value.string().filter(|_| !self.pieces.is_empty()) else { return true };
        // The offsets at which the pieces so far can end, ascending.
        let (text, mut ends) = (whole.as_bytes(), vec![0]);
        for piece in &self.pieces {
            let followed_by = |wanted: &str, seen_as: fn(u8) -> u8| {
                let is_at = |start: &usize| {
                    text.get(*start..start + wanted.len())
                        .is_some_and(|found| found.iter().map(|byte| seen_as(*byte)).eq(wanted.bytes()))
                };
                Vec::from_iter(ends.iter().copied().filter(is_at).map(|start| start + wanted.len()))
            };
            ends = match piece {
                Piece::Text(wanted) => followed_by(wanted, |byte| byte),
                Piece::Changing(field) => match digit_pattern(field) {
                    Some(pattern) => followed_by(&pattern, digit_as_zero),
                    None => ends_of_free_text(field, &whole, &ends),
                },
            };
        }
        ends.last() == Some(&text.len())
    }

    /// As much of the outline as a condition can ask. Where that is too little, it asks for more: a write that is refused
    /// is planned again from the stored item. `new` is what the key is to be set to.
    pub fn add_tests(&self, rules: &'r Rules, new: Option<&Scalar>, guard: &mut Guard<'r>) {
        let path = |name: &'r str| rules.path(name).unwrap_or_else(|| Path::top_level(name));
        let mut expect = |expectation| guard.or(Path::top_level(&self.key.attribute), expectation);
        match (&self.key.source, &self.pieces[..]) {
            (KeySource::Copy { from }, _) => expect(Expectation::Equals(path(from))),
            _ if self.key.kind != Kind::S => expect(Expectation::HasKind(self.key.kind)),
            (_, [Piece::Text(text)]) => expect(Expectation::Is(Scalar::string(text))),
            (_, [Piece::Text(start), ..]) if !start.is_empty() => {
                expect(Expectation::BeginsWith(Scalar::string(start)))
            }
            (_, [Piece::Changing(field)]) if field.filters.is_empty() => {
                let input = field.input.name();
                expect(Expectation::Equals(path(input)));
                for kind in [Kind::N, Kind::Bool] {
                    guard.or(path(input), Expectation::HasKind(kind));
                }
            }
            _ => {
                let first = self
                    .pieces
                    .iter()
                    .find_map(|piece| if let Piece::Changing(field) = piece { Some(field) } else { None });
                let texts = self
                    .pieces
                    .iter()
                    .filter_map(|piece| if let Piece::Text(text) = piece { Some(text) } else { None });
                if first.and_then(|field| digit_pattern(field)).is_some_and(|pattern| pattern.starts_with('0')) {
                    expect(Expectation::BeginsWithADigit);
                } else if let Some(longest) = texts.max_by_key(|text| text.len()).filter(|text| !text.is_empty()) {
                    expect(Expectation::Contains(Scalar::string(longest)));
                } else {
                    let as_its_input = first.map(|field| Expectation::Equals(path(field.input.name())));
                    as_its_input.into_iter().chain(new.cloned().map(Expectation::Is)).for_each(expect);
                }
            }
        }
    }
}

/// Where a field's text can end, if it starts at one of these offsets. `lower` gives no capital, and `first:2` no third letter.
fn ends_of_free_text(field: &Field, text: &str, starts: &[usize]) -> Vec<usize> {
    let has_default = field.filters.iter().any(|filter| matches!(filter, Filter::Default(_)));
    let filters = if has_default { &[][..] } else { &field.filters[..] };
    let folding = filters.iter().rfind(|filter| !matches!(filter, Filter::First(_) | Filter::Trim));
    let can_give = |letter: char| match folding {
        Some(Filter::Lower) => letter.to_lowercase().eq([letter]),
        Some(Filter::Upper) => letter.to_uppercase().eq([letter]),
        _ => true,
    };
    let most_letters = if let Some(Filter::First(letters)) = filters.last() { *letters } else { usize::MAX };
    let (mut ends, mut letters_left) = (Vec::new(), None);
    for (at, letter) in text.char_indices().map(|(at, letter)| (at, Some(letter))).chain([(text.len(), None)]) {
        if starts.binary_search(&at).is_ok() {
            letters_left = Some(most_letters);
        }
        ends.extend(letters_left.map(|_| at));
        letters_left = letters_left.filter(|_| letter.is_some_and(can_give)).and_then(|left| left.checked_sub(1));
    }
    ends
}

fn digit_as_zero(byte: u8) -> u8 {
    if byte.is_ascii_digit() { b'0' } else { byte }
}

/// Such as `0000-00`, where the last filter always gives text of one form.
fn digit_pattern(field: &Field) -> Option<String> {
    let last = field.filters.last()?;
    let samples = match last {
        Filter::Pad(_) | Filter::Desc(_) | Filter::Sortable => ["1", "2"],
        Filter::Date(..) => ["2001-01-01T01:01:01Z", "2033-12-28T22:59:59.5Z"],
        _ => return None,
    };
    let pattern = |sample| {
        String::from_utf8(last.apply(Operand::untyped(sample))?.text.bytes().map(digit_as_zero).collect()).ok()
    };
    pattern(samples[0]).filter(|first| pattern(samples[1]).as_ref() == Some(first))
}

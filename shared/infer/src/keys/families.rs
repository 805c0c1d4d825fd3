//! Several writers can share a table, each with its own way to build keys. Every key is cut by its own family's rules.

use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::item::{Item, Value};

use super::pieces::Class;

/// After a word at the start of a key, these are hardly ever part of an id.
const CLEAR_SEPARATORS: [char; 6] = ['#', '|', ':', '/', '~', '!'];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Style {
    pub separator: char,
    /// As in `$service#label_value#entity_version`.
    pub is_electro: bool,
}

pub struct Families {
    /// For `[table]`, and for keys that show no other.
    pub main_separator: char,
    /// The words that start several different keys, each with the separator after it.
    heads: BTreeSet<(String, char)>,
}

fn is_electro(key: &str) -> bool {
    key.strip_prefix('$').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn head(key: &str) -> Option<(String, char)> {
    let end = key.find(CLEAR_SEPARATORS)?;
    let is_a_word = end > 0 && key[..end].chars().all(|letter| letter.is_alphabetic() || "_-".contains(letter));
    Some((key[..end].to_owned(), key[end..].chars().next()?)).filter(|_| is_a_word)
}

impl Families {
    /// A `given` separator is the only one.
    pub fn learn(items: &[(Item<'_>, f64)], keys: &[String], given: Option<char>) -> Self {
        let texts = |item: &Item<'_>| {
            Vec::from_iter(keys.iter().filter_map(|key| Some(item.get(key).and_then(Value::string)?.into_owned())))
        };
        let texts: Vec<_> = items.iter().map(|(item, _)| texts(item)).collect();
        let mut keys_by_head = BTreeMap::<_, BTreeSet<_>>::new();
        for key in texts.iter().flatten().filter(|_| given.is_none()) {
            head(key).into_iter().for_each(|head| _ = keys_by_head.entry(head).or_default().insert(key));
        }
        let heads = keys_by_head.into_iter().filter(|(_, keys)| keys.len() > 1).map(|(head, _)| head).collect();
        Self { main_separator: given.unwrap_or_else(|| commonest_separator(&texts)), heads }
    }

    pub fn style_of(&self, key: &str) -> Style {
        if is_electro(key) {
            return Style { separator: '#', is_electro: true };
        }
        // `auth0|12#PROFILE` is of the main family, with an odd id.
        let own =
            head(key).filter(|head| self.heads.contains(head) && !(self.main_separator == '#' && key.contains('#')));
        Style { separator: own.map_or(self.main_separator, |(_, separator)| separator), is_electro: false }
    }
}

/// `#` and `|` count wherever they stand. The others must follow a word at the start of many keys.
fn commonest_separator(keys_of_items: &[Vec<String>]) -> char {
    let share = |test: &dyn Fn(&str) -> bool| {
        let holders = keys_of_items.iter().filter(|keys| keys.iter().any(|key| test(key)));
        holders.count() as f64 / keys_of_items.len().max(1) as f64
    };
    let score = |separator: char| match separator {
        '#' | '|' => 3.0 * share(&|text| text.contains(separator)),
        _ => share(&|text| {
            text.split_once(separator)
                .is_some_and(|(head, _)| Class::of(text) == Class::Any && head.chars().all(char::is_alphabetic))
        }),
    };
    let scored = ['.', '-', '_', '!', '~', '/', ':', '|', '#'].map(|separator| (score(separator), separator));
    let likely = scored.into_iter().filter(|(score, _)| *score >= 0.3);
    likely.max_by(|one, other| one.0.total_cmp(&other.0)).map_or('#', |(_, separator)| separator)
}

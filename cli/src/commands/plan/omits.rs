//! Whether each name under a route's `omit` is spelt as the items spell it. A misspelt one hides nothing.

use std::collections::BTreeSet;

use heck::ToSnakeCase as _;
use serde::Serialize;
use typestamp_core::item::{Item, Kind, Path, Step, Value};
use typestamp_core::rules::{Route, Rules, is_nearly};

/// Some tables put ids into their attribute names.
const MAX_SPELLINGS: usize = 5;

/// One name under one route's `omit`.
pub struct OmitCensus<'r> {
    route: &'r Route,
    name: &'r str,
    is_found: bool,
    /// Other spellings that the route's items have, and that it would send.
    near: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct UnmatchedOmit {
    pub route: String,
    pub omit: String,
    /// Empty when no item has anything like it.
    pub items_have: Vec<String>,
}

impl<'r> OmitCensus<'r> {
    pub fn all(rules: &'r Rules) -> Vec<Self> {
        let is_a_capture = |name: &str| rules.types.iter().any(|rule| rule.captures(name));
        let of_route = |route: &'r Route| {
            route.omitted().map(move |name| Self { route, name, is_found: is_a_capture(name), near: BTreeSet::new() })
        };
        rules.routes.iter().flat_map(of_route).collect()
    }

    pub fn add(&mut self, rules: &Rules, slot: usize, item: &Item<'_>) {
        if !self.route.takes[slot] {
            return;
        }
        self.is_found = self.is_found || !item.values_named(self.name).is_empty();
        // Beside the name itself, `name` and `game` are two attributes. `passwordHash` and `password_hash` are one.
        let is_alike =
            |stored: &str, typed: &str| is_same_word(stored, typed) || (!self.is_found && is_a_slip(typed, stored));
        let path = Path::nested(self.name).unwrap_or_else(|| Path::top_level(self.name));
        let mut spellings = Vec::new();
        add_spellings(item, &Vec::from_iter(path.all_steps()), "", &is_alike, &mut spellings);
        let is_sent =
            |name: &String| !rules.table.is_key(name) && self.route.view.iter().all(|view| !view.hides_all_of(name));
        for spelling in spellings.into_iter().filter(is_sent) {
            if self.near.len() < MAX_SPELLINGS || is_same_word(&spelling, self.name) {
                self.near.insert(spelling);
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.is_found |= other.is_found;
        self.near.extend(other.near);
    }

    /// `None` if it hides what it is meant to.
    pub fn unmatched(&self) -> Option<UnmatchedOmit> {
        let near = self.near.iter().filter(|spelling| !self.is_found || is_same_word(spelling, self.name));
        let items_have = Vec::from_iter(near.take(MAX_SPELLINGS).cloned());
        (!self.is_found || !items_have.is_empty()).then(|| UnmatchedOmit {
            route: self.route.name.to_string(),
            omit: self.name.to_owned(),
            items_have,
        })
    }
}

/// As `password` and `pwdHash` may be for `passwordHash`.
fn is_a_slip(typed: &str, stored: &str) -> bool {
    const SHORTEST_WORD: usize = 3;
    let shares_a_word = || {
        let [typed, stored] = [typed, stored].map(|name| name.to_snake_case());
        let mut words = typed.split('_').filter(|word| word.len() >= SHORTEST_WORD);
        words.any(|word| stored.split('_').any(|other| other.starts_with(word)))
    };
    is_nearly(typed, stored) || shares_a_word()
}

/// But for case, and for what stands between the words.
fn is_same_word(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|letter| !"_- ".contains(*letter)).flat_map(char::to_lowercase)
    }
    letters(one).eq(letters(other))
}

type IsAlike<'f> = &'f dyn Fn(&str, &str) -> bool;

/// The paths in `map` whose every step is like that of `steps`.
fn add_spellings(map: &Item<'_>, steps: &[Step<'_>], so_far: &str, is_alike: IsAlike<'_>, found: &mut Vec<String>) {
    let [Step::Member(typed), rest @ ..] = steps else { return };
    for member in map.attributes().iter().filter(|member| is_alike(&member.name, typed)) {
        add_spellings_under(member.value, rest, format!("{so_far}{}", member.name), is_alike, found);
    }
}

fn add_spellings_under(
    value: Value<'_>,
    steps: &[Step<'_>],
    path: String,
    is_alike: IsAlike<'_>,
    found: &mut Vec<String>,
) {
    match (steps, value.kind()) {
        ([], _) => found.push(path),
        ([Step::Position(position), rest @ ..], Kind::L) => {
            let element = value.members().into_iter().nth(*position);
            element
                .into_iter()
                .for_each(|each| add_spellings_under(each, rest, format!("{path}[{position}]"), is_alike, found));
        }
        (_, Kind::L) => {
            value.members().into_iter().for_each(|each| add_spellings_under(each, steps, path.clone(), is_alike, found))
        }
        _ => value.map().iter().for_each(|map| add_spellings(map, steps, &format!("{path}."), is_alike, found)),
    }
}

//! Narrows an untyped item to the few types that could match, so that 200 types cost about as much as 5.
//!
//! Each alternative of a `match` is filed under its rarest literal. One search per attribute finds the
//! literals that an item contains.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::condition::Test;
use super::types::TypeRule;
use crate::item::{Item, Value};
use crate::rules::name::Name;

/// Up to this many types, trying each is quicker than searching.
const FEW: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Shortlist {
    always: Vec<usize>,
    searches: Vec<Search>,
}

#[derive(Debug)]
struct Search {
    attribute: String,
    literals: AhoCorasick,
    /// The types filed under each literal.
    types: Vec<Vec<usize>>,
}

impl Shortlist {
    pub fn new(types: &[TypeRule]) -> Self {
        let alternatives = || {
            let matchers = types.iter().filter_map(|rule| Some((rule.position, rule.matcher.as_ref()?)));
            matchers.flat_map(|(position, matcher)| matcher.alternatives.iter().map(move |tests| (position, tests)))
        };
        let mut uses: HashMap<(&str, &str), usize> = HashMap::default();
        for literal in alternatives().flat_map(|(_, tests)| literals(tests)) {
            *uses.entry(literal).or_default() += 1;
        }
        let mut shortlist = Self::default();
        let mut filed: BTreeMap<&str, BTreeMap<&str, Vec<usize>>> = BTreeMap::new();
        for (position, tests) in alternatives() {
            let rarest = literals(tests).min_by_key(|literal| (uses[literal], std::cmp::Reverse(literal.1.len())));
            match rarest.filter(|_| types.len() > FEW) {
                Some((attribute, text)) => filed.entry(attribute).or_default().entry(text).or_default().push(position),
                None => shortlist.always.push(position),
            }
        }
        for (attribute, by_literal) in filed {
            let searcher = AhoCorasick::new(by_literal.keys());
            let types: Vec<_> = by_literal.into_values().collect();
            match searcher {
                Ok(literals) => shortlist.searches.push(Search { attribute: attribute.to_owned(), literals, types }),
                Err(_) => shortlist.always.extend(types.concat()),
            }
        }
        shortlist
    }

    /// Positions of types, each once.
    pub fn candidates(&self, item: &Item<'_>) -> SmallVec<[usize; FEW]> {
        let mut found = SmallVec::from_slice(&self.always);
        for search in &self.searches {
            let Some(text) = item.read(&search.attribute).and_then(Value::string) else { continue };
            for hit in search.literals.find_overlapping_iter(&*text) {
                found.extend_from_slice(&search.types[hit.pattern().as_usize()]);
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// Pairs of attribute and text that it must contain.
fn literals(tests: &[(Name, Test)]) -> impl Iterator<Item = (&str, &str)> {
    let patterns = tests.iter().filter_map(|(attribute, test)| match test {
        Test::Pattern(pattern) => Some((attribute.as_str(), pattern)),
        _ => None,
    });
    patterns.flat_map(|(attribute, pattern)| pattern.literals().map(move |literal| (attribute, literal)))
}

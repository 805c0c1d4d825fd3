//! Looks for an item that two `match` conditions both accept.

use std::collections::VecDeque;

use foldhash::HashSet;
use regex_automata::Anchored;
use regex_automata::Input;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson::NFA;
use serde_json::json;

use super::pairs::Pairs;
use crate::item::Item;
use crate::rules::model::{Condition, Pattern, Test, TypeRule, narrowed};
use crate::rules::name::Name;
use crate::rules::problem::MAX_PROBLEMS;

/// A warning is not worth a longer search than these allow: for one pair, and for a whole file.
const MAX_STATES: usize = 5_000;
const MAX_PAIRS: usize = 2_000_000;
const MAX_WALKS: usize = 5_000;

/// Attributes and their values.
type SharedItem = Vec<(String, String)>;

pub(super) struct Overlap<'r> {
    pub earlier: &'r Name,
    pub later: &'r Name,
    /// An item that both accept. It was tried against both, so it is never a false alarm.
    pub shared_item: SharedItem,
}

#[derive(Default)]
pub(super) struct Overlaps<'r> {
    pub found: Vec<Overlap<'r>>,
    /// The type at which the search gave up, if it did.
    pub stopped_at: Option<&'r Name>,
}

struct Alternative<'r> {
    name: &'r Name,
    matcher: &'r Condition,
    tests: &'r [(Name, Test)],
}

pub(super) fn search(types: &[TypeRule]) -> Overlaps<'_> {
    let mut alternatives = Vec::new();
    for (name, matcher) in types.iter().filter_map(|rule| Some((&rule.name, rule.matcher.as_ref()?))) {
        alternatives.extend(matcher.alternatives.iter().map(|tests| Alternative { name, matcher, tests }));
    }
    let mut pairs = Pairs::new(alternatives.iter().map(|alternative| alternative.tests));
    let (mut overlaps, mut known) = (Overlaps::default(), HashSet::default());
    let (mut pairs_tried, mut walks) = (0, 0);
    for (position, later) in alternatives.iter().enumerate() {
        for earlier in pairs.candidates(position).into_iter().map(|other| &alternatives[other]) {
            if pairs_tried >= MAX_PAIRS || walks >= MAX_WALKS || overlaps.found.len() >= MAX_PROBLEMS {
                return Overlaps { stopped_at: Some(later.name), ..overlaps };
            }
            pairs_tried += 1;
            let names = (earlier.name.as_str(), later.name.as_str());
            if names.0 == names.1 || known.contains(&names) {
                continue;
            }
            let by_attribute = patterns_by_attribute(earlier.tests.iter().chain(later.tests));
            // The cheap test first, on every attribute: most pairs fail it.
            if by_attribute.iter().any(|(_, sides)| pattern_pairs(sides).next().is_none()) {
                continue;
            }
            walks += 1;
            if let Some(shared_item) = shared_strings(&by_attribute).filter(|found| suits(found, [earlier, later])) {
                known.insert(names);
                overlaps.found.push(Overlap { earlier: earlier.name, later: later.name, shared_item });
            }
        }
    }
    overlaps
}

fn suits(shared_item: &SharedItem, sides: [&Alternative<'_>; 2]) -> bool {
    let typed: serde_json::Map<_, _> =
        shared_item.iter().map(|(name, text)| (name.clone(), json!({ "S": text }))).collect();
    let json = serde_json::Value::Object(typed).to_string();
    Item::parse(&json).is_ok_and(|item| sides.iter().all(|side| side.matcher.holds(&item)))
}

/// For each attribute that has patterns: the options of each side that tests it.
type PatternsByAttribute<'r> = Vec<(&'r Name, Vec<Vec<&'r Pattern>>)>;

fn patterns_by_attribute<'r>(tests: impl Iterator<Item = &'r (Name, Test)>) -> PatternsByAttribute<'r> {
    let mut by_attribute: PatternsByAttribute<'r> = Vec::new();
    for (attribute, test) in tests {
        let options = patterns(test);
        match by_attribute.iter_mut().find(|(name, _)| *name == attribute) {
            _ if options.is_empty() => {}
            Some((_, sides)) => sides.push(options),
            None => by_attribute.push((attribute, vec![options])),
        }
    }
    by_attribute
}

fn pattern_pairs<'p>(sides: &[Vec<&'p Pattern>]) -> impl Iterator<Item = (&'p Pattern, &'p Pattern)> {
    let all = sides[0].iter().flat_map(|&one| sides[sides.len() - 1].iter().map(move |&other| (one, other)));
    all.filter(|(one, other)| ends_agree(one, other))
}

/// For each attribute, a string that suits the patterns of both sides.
fn shared_strings(by_attribute: &PatternsByAttribute<'_>) -> Option<SharedItem> {
    let mut shared_item = Vec::new();
    for (name, sides) in by_attribute {
        shared_item
            .push((name.text.clone(), pattern_pairs(sides).find_map(|(one, other)| shortest_shared(one, other))?));
    }
    Some(shared_item)
}

fn patterns(test: &Test) -> Vec<&Pattern> {
    match test {
        Test::Pattern(pattern) => vec![pattern],
        Test::OneOf(tests) | Test::All(tests) => tests.iter().flat_map(patterns).collect(),
        _ => Vec::new(),
    }
}

fn ends_agree(one: &Pattern, other: &Pattern) -> bool {
    let ((start, end), (other_start, other_end)) = (one.ends(), other.ends());
    (start.starts_with(other_start) || other_start.starts_with(start))
        && (end.ends_with(other_end) || other_end.ends_with(end))
}

/// A breadth-first walk of both automata in step, over ASCII and the bytes of their literals.
fn shortest_shared(one: &Pattern, other: &Pattern) -> Option<String> {
    // Clearing a cache would void the states in the queue, so the automaton gives up instead.
    let automaton = |pattern: &Pattern| {
        let letters = one.literals().chain(other.literals()).flat_map(str::chars);
        let nfa = NFA::compiler().build_from_hir(&narrowed(&pattern.syntax().ok()?, letters)).ok()?;
        DFA::builder().configure(DFA::config().minimum_cache_clear_count(Some(0))).build_from_nfa(nfa).ok()
    };
    let (left, right) = (automaton(one)?, automaton(other)?);
    let (mut left_cache, mut right_cache) = (left.create_cache(), right.create_cache());
    let input = Input::new("").anchored(Anchored::Yes);
    let start = (
        left.start_state_forward(&mut left_cache, &input).ok()?,
        right.start_state_forward(&mut right_cache, &input).ok()?,
    );
    let literal_bytes =
        one.literals().chain(other.literals()).flat_map(str::bytes).filter(|byte| !byte.is_ascii_graphic());
    let alphabet: Vec<u8> = [b'x', b'1'].into_iter().chain(b' '..=b'~').chain(literal_bytes).collect();

    let mut seen = HashSet::from_iter([start]);
    let mut queue = VecDeque::from([(start, Vec::new())]);
    while let Some(((at_left, at_right), text)) = queue.pop_front().filter(|_| seen.len() < MAX_STATES) {
        let ends_left = left.next_eoi_state(&mut left_cache, at_left).ok()?.is_match();
        if ends_left && right.next_eoi_state(&mut right_cache, at_right).ok()?.is_match() {
            return String::from_utf8(text).ok();
        }
        for &byte in &alphabet {
            let next = (
                left.next_state(&mut left_cache, at_left, byte).ok()?,
                right.next_state(&mut right_cache, at_right, byte).ok()?,
            );
            if !next.0.is_dead() && !next.1.is_dead() && seen.insert(next) {
                queue.push_back((next, [&text[..], &[byte]].concat()));
            }
        }
    }
    None
}

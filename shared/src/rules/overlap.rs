//! Looks for an item that two `match` conditions both accept.

use std::collections::VecDeque;

use foldhash::HashSet;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::{Anchored, Input};

use super::condition::{Condition, Test};
use super::document::Name;
use super::pattern::Pattern;
use crate::item::{Item, write_joined, write_string};

/// A warning is not worth a longer search.
const MAX_STATES: usize = 5_000;

/// Attributes of an item that both conditions accept. It is tried against both, so it is never a false alarm.
pub(super) fn witness(one: &Condition, other: &Condition) -> Option<Vec<(String, String)>> {
    let pairs = one.alternatives.iter().flat_map(|left| other.alternatives.iter().map(move |right| [left, right]));
    pairs.filter_map(|pair| shared_strings(&pair.into_iter().flatten().collect::<Vec<_>>())).find(|attributes| {
        let mut json = String::new();
        write_joined(&mut json, ['{', '}'], attributes, |json, (name, text)| {
            write_string(json, name);
            json.push_str(":{\"S\":");
            write_string(json, text);
            json.push('}');
        });
        Item::parse(&json).is_ok_and(|item| one.holds(&item) && other.holds(&item))
    })
}

/// For each attribute that has patterns, a string that suits the tests of both sides.
fn shared_strings(tests: &[&(Name, Test)]) -> Option<Vec<(String, String)>> {
    let mut by_attribute: Vec<(&Name, Vec<Vec<&Pattern>>)> = Vec::new();
    for (attribute, test) in tests {
        let options = patterns(test);
        match by_attribute.iter_mut().find(|(name, _)| *name == attribute) {
            _ if options.is_empty() => {}
            Some((_, sides)) => sides.push(options),
            None => by_attribute.push((attribute, vec![options])),
        }
    }
    fn pairs<'p>(sides: &[Vec<&'p Pattern>]) -> impl Iterator<Item = (&'p Pattern, &'p Pattern)> {
        let all = sides[0].iter().flat_map(|&one| sides[sides.len() - 1].iter().map(move |&other| (one, other)));
        all.filter(|(one, other)| ends_agree(one, other))
    }
    // The cheap test first, on every attribute: most pairs of types fail it.
    if by_attribute.iter().any(|(_, sides)| pairs(sides).next().is_none()) {
        return None;
    }
    let shared = |(name, sides): &(&Name, Vec<Vec<&Pattern>>)| {
        Some((name.text.clone(), pairs(sides).find_map(|(one, other)| shortest_shared(one, other))?))
    };
    by_attribute.iter().map(shared).collect()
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
        DFA::builder().configure(DFA::config().minimum_cache_clear_count(Some(0))).build(&pattern.regex_source()).ok()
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

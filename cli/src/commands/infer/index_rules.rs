//! Proposes index rules. Each guess is tried with the real rules, on all sampled items of its type.

use std::collections::BTreeMap;

use typestamp_core::decide::decide;
use typestamp_core::item::Value;
use typestamp_engine::rules_file::parse_rules;

use super::index_names::is_named_like_an_index_key;
use super::key_source::Guesser;
use super::pattern::{key_settings, literal, toml_key, toml_string};
use super::tokens::{Row, holders};
use crate::source::IndexSchema;

pub struct Proposer<'p> {
    pub rows: Vec<&'p Row<'p>>,
    pub table_keys: &'p [String],
    pub guesser: Guesser<'p>,
}

/// What a rule would do to items.
#[derive(Default)]
struct Effect {
    entering: usize,
    moving: usize,
    leaving: usize,
}

impl Proposer<'_> {
    /// Lines to put in a comment.
    pub fn propose(&self, index: &IndexSchema) -> Vec<String> {
        let (members, others): (Vec<&Row<'_>>, Vec<_>) =
            self.rows.iter().partition(|row| index.keys.iter().all(|key| row.item.get(key).is_some()));
        if members.is_empty() {
            return Vec::new();
        }
        let keys = index.keys.iter().map(|key| self.key_setting(index, key, &members).ok_or(key));
        let keys = match keys.collect::<Result<Vec<_>, _>>() {
            Ok(keys) => keys.join(", "),
            Err(key) => {
                let (entity, index) = (self.guesser.type_name, &index.name);
                return vec![format!(
                    "{entity} in {index}: {key} follows from nothing else in the item, so its writer must set it."
                )];
            }
        };
        let when = condition(&members, &others);
        let lacks_when = when.is_none() && !others.is_empty();
        let mut lines = self.rule(index, when, &keys);
        match self.effect(&lines, &self.rows) {
            Some(Effect { entering: 0, moving: 0, leaving: 0 }) => {}
            Some(Effect { entering, moving, leaving }) => lines.push(format!(
                "# Of {} sampled items, {entering} would enter the index, {moving} get other keys, and {leaving} leave it.",
                self.rows.len()
            )),
            None => lines.push("# `typestamp check` refuses this rule as it stands.".to_owned()),
        }
        lines
            .extend(lacks_when.then(|| "# If some items are meant to stay out of the index, add a `when`.".to_owned()));
        lines
    }

    /// Up to a fifth of the members may be stale. More would mean that the guess is wrong, and so would any
    /// for a constant, which cannot go stale.
    fn key_setting(&self, index: &IndexSchema, key: &str, members: &[&Row<'_>]) -> Option<String> {
        let guess = self.guesser.guess(key, members)?;
        let may_be_stale = if guess.replace("{{", "").contains('{') { members.len() / 5 } else { 0 };
        let setting = format!("{} = {guess}", toml_key(key));
        let effect = self.effect(&self.rule(index, None, &setting), members)?;
        (effect.moving + effect.leaving <= may_be_stale).then_some(setting)
    }

    fn rule(&self, index: &IndexSchema, when: Option<String>, keys: &str) -> Vec<String> {
        let [name, entity] = [&index.name, self.guesser.type_name].map(toml_string);
        let head = ["[[indexes]]".to_owned(), format!("name = {name}"), format!("types = [{entity}]")];
        head.into_iter().chain(when).chain([format!("keys = {{ {keys} }}")]).collect()
    }

    /// `None` if the rule is refused.
    fn effect(&self, rule: &[String], rows: &[&Row<'_>]) -> Option<Effect> {
        let Guesser { type_name, shape, separator, .. } = self.guesser;
        let mut lines = vec!["[table]".to_owned(), format!("separator = {}", toml_string(&separator.to_string()))];
        lines.extend(key_settings(self.table_keys));
        let any_item = || format!("{{ {} = {{ exists = true }} }}", toml_key(&self.table_keys[0]));
        let matcher = shape.map_or_else(any_item, |shape| shape.to_match(self.table_keys, separator));
        lines.extend([format!("[types.{}]", toml_key(type_name)), format!("match = {matcher}")]);
        let rules = parse_rules(&[&lines, rule].concat().join("\n"), "the draft").ok()?;
        let mut effect = Effect::default();
        for repair in rows.iter().map(|row| decide(&rules, &row.item).repair).filter(|repair| !repair.is_empty()) {
            match (repair.entries, repair.exits) {
                (0, 0) => effect.moving += 1,
                (_, 0) => effect.entering += 1,
                _ => effect.leaving += 1,
            }
        }
        Some(effect)
    }
}

/// A `when` on a value that the members have and the others lack, but for a tenth of each that may be stale.
fn condition(members: &[&Row<'_>], others: &[&Row<'_>]) -> Option<String> {
    const TRIED_ROWS: usize = 5;
    if members.len() <= 2 || others.is_empty() {
        return None;
    }
    let (members_by_name, others_by_name) = (holders(members.iter().copied()), holders(others.iter().copied()));
    let candidates = members.iter().take(TRIED_ROWS).flat_map(|row| row.item.attributes());
    let fitting = candidates.filter(|each| !is_named_like_an_index_key(&each.name)).filter_map(|attribute| {
        let test = match attribute.value.boolean() {
            Some(truth) => truth.to_string(),
            None => toml_string(&literal(&attribute.value.string()?)),
        };
        let leaving = members.len() - count_having(members, &members_by_name, &attribute.name, attribute.value);
        let entering = count_having(others, &others_by_name, &attribute.name, attribute.value);
        let when = format!("when = {{ {} = {test} }}", toml_key(&attribute.name));
        (leaving * 10 <= members.len() && entering * 10 <= others.len()).then_some((when, leaving + entering))
    });
    fitting.min_by_key(|(_, misfits)| *misfits).map(|(when, _)| when)
}

fn count_having(rows: &[&Row<'_>], holders: &BTreeMap<&str, Vec<usize>>, name: &str, value: Value<'_>) -> usize {
    let values = holders.get(name).into_iter().flatten().filter_map(|&row| rows[row].get(name));
    values.filter(|held| held.same_as(value)).count()
}

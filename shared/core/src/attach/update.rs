//! What a caller's update does to an item.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::effects::Effects;
use super::request::WriteRequest;
use super::update_expression::{Action, Clause, Operand, parse};
use crate::item::{Decimal, Item, Path, Step, Value};
use crate::rules::Rules;

pub(super) struct Update<'a> {
    pub key: &'a Item<'a>,
    values: Option<&'a Item<'a>>,
    pub actions: Vec<Action<'a>>,
    pub effects: Effects,
}

impl<'a> Update<'a> {
    pub fn of(rules: &Rules, request: &'a WriteRequest<'_>) -> Option<Self> {
        let actions = request.update_expression.as_ref().map_or(Some(Vec::new()), |text| parse(text, request))?;
        let key = request.key.as_ref().filter(|key| has_the_tables_keys(rules, key))?;
        Some(Self { key, values: request.values.as_ref(), effects: Effects::of(rules, &actions), actions })
    }

    pub fn actions_on<'s>(&'s self, path: &'s Path<'_>) -> impl Iterator<Item = &'s Action<'a>> {
        self.actions.iter().filter(|action| action.path.overlaps(path))
    }

    fn deciding_actions<'s>(&'s self, rules: &'s Rules) -> impl Iterator<Item = &'s Action<'a>> {
        self.actions.iter().filter(|action| rules.is_a_decision_attribute(action.path.root))
    }

    /// The attributes that must be known to work out the item as the rules will see it.
    pub fn inputs<'s>(&'s self, rules: &'s Rules) -> BTreeSet<&'s str> {
        let sources = self.deciding_actions(rules).flat_map(Action::sources).map(|path| path.root);
        rules.decision_attributes().iter().map(String::as_str).chain(sources).collect()
    }

    /// Those attributes of the updated item that decisions read, as DynamoDB JSON.
    ///
    /// An action that does not fit the item is passed over. DynamoDB refuses the whole update then, so nothing comes of it.
    pub fn applied_to(&self, rules: &Rules, old: &Item<'_>) -> String {
        self.effects.applied_to(rules, old, self.values).unwrap_or_else(|| self.applied_to_a_tree(rules, old))
    }

    fn applied_to_a_tree(&self, rules: &Rules, old: &Item<'_>) -> String {
        let kept = old.attributes().iter().filter(|each| rules.is_a_decision_attribute(&each.name));
        let mut new = json!({ "M": Json::from_iter(kept.map(|each| (each.name.to_string(), as_json(each.value)))) });
        let (mut set, mut removed) = (Vec::new(), Vec::new());
        for action in self.deciding_actions(rules) {
            match result_of(action, old) {
                Some(Some(value)) => set.push((&action.path, value)),
                Some(None) if action.path.find(old).is_some() => removed.push(&action.path),
                _ => {}
            }
        }
        // Positions mean those of the old list. So elements are added in their order, and removed from the back.
        set.sort_by_key(|(path, _)| positions(path));
        removed.sort_by_key(|path| std::cmp::Reverse(positions(path)));
        for (path, value) in set {
            write(&mut new, &Vec::from_iter(path.all_steps()), Some(value));
        }
        for path in removed {
            write(&mut new, &Vec::from_iter(path.all_steps()), None);
        }
        new["M"].to_string()
    }
}

pub(super) fn has_the_tables_keys(rules: &Rules, key: &Item<'_>) -> bool {
    rules.table.keys().all(|name| key.get(name).is_some())
}

fn positions(path: &Path<'_>) -> Vec<usize> {
    path.steps
        .iter()
        .filter_map(|step| if let Step::Position(position) = step { Some(*position) } else { None })
        .collect()
}

fn as_json(value: Value<'_>) -> Json {
    serde_json::from_str(value.canonical().json()).unwrap_or_default()
}

/// The inner `None` is a removal.
fn result_of(action: &Action<'_>, old: &Item<'_>) -> Option<Option<Json>> {
    let Some(operand) = &action.operand else { return Some(None) };
    let (given, stored) = (evaluate(operand, old)?, action.path.find(old).map(as_json));
    let Some(stored) = stored.filter(|_| action.clause != Clause::Set) else {
        return Some((action.clause != Clause::Delete).then_some(given));
    };
    if let Some((stored, given)) = number(&stored).zip(number(&given)) {
        return sum(&stored, &given).map(Some);
    }
    let (tag, given) = given.as_object()?.iter().next()?;
    let (given, mut members) = (given.as_array()?, stored.get(tag)?.as_array()?.clone());
    members.retain(|member| !given.contains(member));
    members.extend(given.iter().filter(|_| action.clause == Clause::Add).cloned());
    Some((!members.is_empty()).then(|| json!({ tag: members })))
}

fn evaluate(operand: &Operand<'_>, old: &Item<'_>) -> Option<Json> {
    let both = |[first, second]: &[Operand<'_>; 2]| Some((evaluate(first, old)?, evaluate(second, old)?));
    match operand {
        Operand::Value(_, value) => Some(as_json(*value)),
        Operand::Path(path) => path.find(old).map(as_json),
        Operand::IfNotExists(path, fallback) => path.find(old).map(as_json).or_else(|| evaluate(fallback, old)),
        Operand::ListAppend(lists) => {
            let (first, second) = both(lists)?;
            Some(json!({ "L": Vec::from_iter(first["L"].as_array()?.iter().chain(second["L"].as_array()?)) }))
        }
        Operand::Sum(numbers) => both(numbers).and_then(|(first, second)| sum(&number(&first)?, &number(&second)?)),
        Operand::Difference(numbers) => {
            both(numbers).and_then(|(first, second)| sum(&number(&first)?, &number(&second)?.negated()))
        }
    }
}

fn number(value: &Json) -> Option<Decimal> {
    Decimal::parse(value["N"].as_str()?)
}

fn sum(first: &Decimal, second: &Decimal) -> Option<Json> {
    Some(json!({ "N": first.checked_add(second)?.to_string() }))
}

/// A missing map on the way is made. The stored item must have it, or DynamoDB refuses the update.
fn write(parent: &mut Json, steps: &[Step<'_>], value: Option<Json>) -> Option<()> {
    match (steps, value) {
        ([Step::Member(name)], Some(value)) => {
            drop(parent.get_mut("M")?.as_object_mut()?.insert((*name).to_owned(), value))
        }
        ([Step::Member(name)], None) => drop(parent.get_mut("M")?.as_object_mut()?.remove(*name)),
        ([Step::Position(position)], value) => {
            let list = parent.get_mut("L")?.as_array_mut()?;
            let replaced = (*position).min(list.len())..position.saturating_add(1).min(list.len());
            list.splice(replaced, value);
        }
        ([Step::Member(name), rest @ ..], value) => {
            let members = parent.get_mut("M")?.as_object_mut()?;
            write(members.entry(*name).or_insert_with(|| json!({ "M": {} })), rest, value)?;
        }
        ([Step::Position(position), rest @ ..], value) => write(parent.get_mut("L")?.get_mut(*position)?, rest, value)?,
        ([], _) => {}
    }
    Some(())
}

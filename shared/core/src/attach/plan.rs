//! What to add to one write.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer as _};
use serde_json::value::{RawValue, to_raw_value};
use strum::VariantArray as _;

use super::condition::{Guard, as_one_term};
use super::request::{Edit, UpdateMembers, WriteRequest};
use super::update::Update;
use super::update_expression::{Action, Clause, MAX_EXPRESSION_BYTES, placeholders_in};
use crate::ask::{Fact, Facts, Operation};
use crate::decide::Repair;
use crate::expression::{Bound, Placeholders};
use crate::item::{Kind, Scalar};
use crate::rules::Rules;

pub(super) enum Change {
    Set(Scalar),
    SetIfMissing(Scalar),
    Remove,
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub changes: Vec<(&'a str, Change)>,
    /// Empty for a put, which replaces all that there was.
    pub guard: Guard<'a>,
}

/// Why a write has no plan.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Unplanned {
    AsItIs,
    ForTheStream,
    Needs(Operation),
}

impl<'a> Plan<'a> {
    pub fn of(repair: Repair<'a>) -> Self {
        let set = repair.set.into_iter().map(|(name, value)| (name, Change::Set(value)));
        Self {
            changes: set.chain(repair.remove.into_iter().map(|name| (name, Change::Remove))).collect(),
            guard: Guard::default(),
        }
    }

    /// Holds it to what the processor would withhold. The table is asked only where its answer can matter.
    pub fn allowed_by(self, rules: &Rules, facts: &Facts) -> Result<Self, Unplanned> {
        for (name, change) in &self.changes {
            let mut keys =
                rules.indexes.iter().flat_map(|index| index.keys()).filter(|key| key.attribute.as_str() == *name);
            // Only a number expires an item.
            let is_a_number = match change {
                Change::Set(value) | Change::SetIfMissing(value) => value.kind == Kind::N,
                Change::Remove => keys.any(|key| key.kind == Kind::N),
            };
            let may_expire = match &facts.time_to_live {
                Fact::NotAsked if is_a_number => return Err(Unplanned::Needs(Operation::DescribeTimeToLive)),
                Fact::Known(attribute) => attribute.as_deref() == Some(name),
                _ => is_a_number,
            };
            if may_expire || (matches!(change, Change::Remove) && may_be_shared(rules, facts, name)?) {
                return Err(Unplanned::ForTheStream);
            }
        }
        if self.changes.is_empty() && self.guard.0.is_empty() { Err(Unplanned::AsItIs) } else { Ok(self) }
    }

    pub fn as_put(&self) -> Option<Edit> {
        let (mut set, mut remove) = (BTreeMap::new(), Vec::new());
        for (name, change) in &self.changes {
            match change {
                Change::Set(value) | Change::SetIfMissing(value) => drop(set.insert(name, value)),
                Change::Remove => remove.push((*name).to_owned()),
            }
        }
        Some(Edit { members: None, within: "Item", set: to_raw_value(&set).ok()?, remove, hide: Vec::new() })
    }

    /// `None` where the edited request would differ from the caller's in more than our attributes, or pass a limit.
    pub fn as_update(&self, request: &WriteRequest<'_>, update: &Update<'_>) -> Option<Edit> {
        // DynamoDB takes one action for each attribute, so ours takes the place of the caller's.
        let is_replaced = |action: &&Action<'_>| self.changes.iter().any(|(name, _)| *name == action.path.root);
        let (replaced, kept): (Vec<_>, Vec<_>) = update.actions.iter().partition(is_replaced);
        let is_plain = |action: &&Action<'_>| {
            action.is_constant() && action.path.steps.is_empty() && update.actions_on(&action.path).count() == 1
        };
        if !replaced.iter().all(is_plain) || (!replaced.is_empty() && request.returns_what_it_updated()) {
            return None;
        }
        let prefix = unused_prefix(request);
        let mut placeholders = Placeholders::with_prefix(&prefix);
        let expression = self.expression(&kept, &mut placeholders);
        let mut terms = self.guard.spelled(&mut placeholders);
        if let Some(callers) = &request.condition_expression {
            terms.push(as_one_term(callers)?);
        }
        let condition = terms.join(" AND ");
        if expression.len().max(condition.len()) > MAX_EXPRESSION_BYTES {
            return None;
        }

        let used = BTreeSet::from_iter(
            [&expression, &condition]
                .into_iter()
                .filter(|_| !replaced.is_empty())
                .flat_map(|text| placeholders_in(text)),
        );
        let unused = Vec::from_iter(
            replaced.iter().flat_map(|action| placeholders_in(action.text)).filter(|each| !used.contains(each)),
        );
        let callers_names =
            request.expression_attribute_names.iter().flatten().filter(|(each, _)| !unused.contains(&each.as_str()));
        let own_names = placeholders.names.iter().map(|(placeholder, name)| (placeholder, *name));
        let names = object_of(callers_names.map(|(placeholder, name)| (placeholder, name.as_str())).chain(own_names))?;
        let values = object_of(placeholders.values.iter().map(|(placeholder, value)| (placeholder, value)))?;
        Some(Edit {
            members: Some(UpdateMembers {
                update_expression: Some(expression).filter(|text| !text.is_empty()),
                condition_expression: Some(condition).filter(|text| !text.is_empty()),
                expression_attribute_names: names,
                return_values_on_condition_check_failure: "ALL_OLD",
            }),
            within: "ExpressionAttributeValues",
            set: values,
            remove: unused.into_iter().map(str::to_owned).collect(),
            hide: self
                .changes
                .iter()
                .filter(|_| request.returns_what_it_updated())
                .map(|(name, _)| (*name).to_owned())
                .collect(),
        })
    }

    fn expression<'w>(&'w self, callers: &[&Action<'_>], placeholders: &mut Placeholders<'w>) -> String {
        let mut actions = Vec::from_iter(callers.iter().map(|action| (action.clause, action.text.to_owned())));
        for (name, change) in &self.changes {
            let name = placeholders.name(name);
            actions.push(match change {
                Change::Set(value) => (Clause::Set, format!("{name}={}", placeholders.value(Bound::Built(value)))),
                Change::SetIfMissing(value) => {
                    (Clause::Set, format!("{name}=if_not_exists({name},{})", placeholders.value(Bound::Built(value))))
                }
                Change::Remove => (Clause::Remove, name),
            });
        }
        let spell = |clause: &Clause| {
            let own = Vec::from_iter(actions.iter().filter(|(of, _)| of == clause).map(|(_, text)| text.as_str()));
            (!own.is_empty()).then(|| format!("{} {}", <&str>::from(clause), own.join(", ")))
        };
        Vec::from_iter(Clause::VARIANTS.iter().filter_map(spell)).join(" ")
    }
}

/// Whether removing this key could take the item out of an index that no rule names. The processor can look at the whole item.
fn may_be_shared(rules: &Rules, facts: &Facts, key: &str) -> Result<bool, Unplanned> {
    match &facts.indexes {
        Fact::NotAsked => Err(Unplanned::Needs(Operation::DescribeTable)),
        Fact::Unknown => Ok(true),
        Fact::Known(indexes) => {
            let having_it = indexes.iter().filter(|index| index.keys.iter().any(|own| own == key));
            let has_rule = having_it
                .map(|index| rules.indexes.iter().any(|rule| rule.name.as_str() == index.name && rule.lists(key)));
            Ok(BTreeSet::from_iter(has_rule).len() > 1)
        }
    }
}

/// Libraries make placeholders from their users' names, so no prefix is sure to be free.
fn unused_prefix(request: &WriteRequest<'_>) -> String {
    let expressions = request.update_expression.iter().chain(&request.condition_expression).map(String::as_str);
    let names = request.expression_attribute_names.iter().flatten().map(|(placeholder, _)| placeholder.as_str());
    let texts =
        Vec::from_iter(expressions.chain(names).chain(request.expression_attribute_values.map(|values| values.get())));
    let mut prefix = "ts".to_owned();
    while texts.iter().flat_map(|text| placeholders_in(text)).any(|placeholder| placeholder[1..].starts_with(&prefix)) {
        prefix.push('_');
    }
    prefix
}

fn object_of<'m>(members: impl Iterator<Item = (&'m String, impl Serialize)>) -> Option<Box<RawValue>> {
    let mut json = Vec::with_capacity(512);
    serde_json::Serializer::new(&mut json).collect_map(members).ok()?;
    RawValue::from_string(String::from_utf8(json).ok()?).ok()
}

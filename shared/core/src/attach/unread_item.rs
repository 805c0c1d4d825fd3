//! Plans an update from the request alone. An attribute that it does not mention is unknown, which is not absent.
//!
//! Whatever is assumed goes into the guard: the stored type, the absence of a signature, and that our keys are ours.

use std::collections::BTreeSet;

use super::condition::Expectation;
use super::known_item::overwritten_keys;
use super::outline::{could_have_built, outlines};
use super::plan::{Change, Plan, Unplanned};
use super::update::Update;
use super::update_expression::{Clause, Operand};
use crate::ask::Operation;
use crate::decide::{By, Class, Decision, decide, stamp_value};
use crate::item::{Item, Path, Scalar, write_string};
use crate::rules::{Condition, IndexRule, Rules, TypeRule};

const NEEDS_A_READ: Unplanned = Unplanned::Needs(Operation::GetItem);

struct Planner<'p, 'a> {
    rules: &'a Rules,
    update: &'p Update<'a>,
    /// The item as it would be if the update created it. What is known is the same in the real one.
    created: &'p Item<'p>,
}

pub(super) fn plan<'a>(rules: &'a Rules, update: &Update<'a>) -> Result<Plan<'a>, Unplanned> {
    let json = update.applied_to(rules, &update.key);
    let created = Item::parse(&json).map_err(|_| Unplanned::ForTheStream)?;
    let (planner, decision) = (Planner { rules, update, created: &created }, decide(rules, &created));
    let is_ignored = planner.given(Some(&rules.table.ignore));
    if is_ignored == Some(true) || rules.table.signatures().any(|name| created.get(name).is_some()) {
        return Err(Unplanned::AsItIs);
    }
    match planner.certain_type(&decision.class).filter(|_| is_ignored.is_some()) {
        Some(rule) => planner.plan_as(rule, &decision),
        None if rules.decision_names().iter().any(|name| update.touches(rules, name)) => Err(NEEDS_A_READ),
        None => {
            let mut plan = Plan::default();
            planner.expect_the_item_if(!decision.repair.is_empty(), &mut plan);
            Ok(plan)
        }
    }
}

impl<'a> Planner<'_, 'a> {
    fn is_known(&self, name: &str) -> bool {
        self.rules.table.is_key(name) || self.update.decides(self.rules, name)
    }

    fn given(&self, condition: Option<&Condition>) -> Option<bool> {
        condition.map_or(Some(true), |condition| condition.given(self.created, &|name| self.is_known(name)))
    }

    /// The type, if the request decides it for any item that stores this one or none, and the rules may write to it.
    fn certain_type(&self, class: &Class<'a, '_>) -> Option<&'a TypeRule> {
        let (rule, rules) = (class.rule()?, self.rules);
        let is_assumed_or_given = |name: &str| {
            self.update.actions_on(&Path::top_level(name)).all(|action| match &action.operand {
                Some(Operand::IfNotExists(path, _)) => {
                    action.clause == Clause::Set && *path == action.path && action.sources().len() == 1
                }
                _ => action.is_constant(),
            })
        };
        let has_decided_matches = || rules.types.iter().all(|each| self.given(each.matcher.as_ref()).is_some());
        let is_decided = match class.by? {
            By::Discriminator => true,
            By::Match => has_decided_matches(),
            By::Depth => rules.shape_reads().all(|name| self.is_known(name)),
        };
        let holds =
            [&rule.matcher, &rule.stamp_when].iter().all(|condition| self.given(condition.as_ref()) == Some(true));
        (is_decided && holds && rules.table.discriminators.iter().all(|name| is_assumed_or_given(name))).then_some(rule)
    }

    fn decides_keys(&self, rule: &TypeRule, index: &IndexRule, class: &Class<'_, '_>) -> bool {
        if index.attributes().any(|key| self.update.writes(key) && !self.is_known(key)) {
            return false;
        }
        for case in index.cases.iter().filter(|_| !index.is_retired) {
            match self.given(case.when.as_ref()) {
                Some(false) => {}
                None => return false,
                Some(true) => {
                    let inputs =
                        case.named_inputs().filter(|name| !rule.captures(name) || class.captured(name).is_none());
                    return inputs
                        .chain(case.keys.iter().filter_map(|key| key.copied_from()))
                        .all(|name| self.is_known(name));
                }
            }
        }
        true
    }

    fn plan_as(&self, rule: &'a TypeRule, if_created: &Decision<'a, '_>) -> Result<Plan<'a>, Unplanned> {
        let (rules, update) = (self.rules, self.update);
        let conditions = rule.matcher.iter().chain(&rule.stamp_when).chain([&rules.table.ignore]);
        let touches_all = conditions.flat_map(Condition::reads).any(|name| update.touches(rules, name));
        let is_touched = |index: &IndexRule| {
            touches_all
                || index
                    .reads(rule)
                    .map(|name| name.as_str())
                    .chain(index.attributes())
                    .any(|name| update.touches(rules, name))
        };
        let (decided, open): (Vec<_>, Vec<_>) =
            rules.indexes_of(rule).partition(|index| self.decides_keys(rule, index, &if_created.class));
        let is_open = |key: &str| open.iter().any(|index| index.lists(key));
        let touched = Vec::from_iter(rules.indexes_of(rule).filter(|index| is_touched(index)));
        if touched.iter().any(|index| index.attributes().any(is_open)) {
            return Err(NEEDS_A_READ);
        }

        let json = self.with_stand_ins(&decided);
        let item = Item::parse(&json).map_err(|_| Unplanned::ForTheStream)?;
        let decision = decide(rules, &item);
        let mut callers_values =
            overwritten_keys(rules, &decision, &item).into_iter().filter(|(name, _)| update.writes(name));
        if !callers_values.all(|(name, value)| could_have_built(rules, &item, &decision.class, name, value)) {
            return Err(Unplanned::ForTheStream);
        }
        let mut plan = Plan::default();
        for (name, change) in Plan::of(decision.repair.clone()).changes {
            let is_a_key = rule.index_keys.iter().any(|key| key.as_str() == name);
            match change {
                change if update.writes(name) => plan.changes.push((name, change)),
                Change::Set(value) if !is_a_key => plan.changes.push((name, Change::SetIfMissing(value))),
                Change::Remove if !touched.iter().any(|index| index.lists(name)) => {}
                _ if is_open(name) => {}
                change => {
                    let outlines = outlines(rules, &item, &decision.class, name);
                    let new = if let Change::Set(value) = &change { Some(value) } else { None };
                    plan.guard.expect_absent_or(name, outlines.iter().flat_map(|outline| outline.tests(rules, new)));
                    plan.changes.push((name, change));
                }
            }
        }
        self.expect_the_item_if(if_created.repair.touched().any(is_open), &mut plan);
        if !plan.changes.is_empty() || rules.table.discriminators.iter().any(|name| update.writes(name)) {
            self.expect_the_type(rule, if_created, &mut plan);
        }
        Ok(plan)
    }

    /// The created item, with a value that is no key in each key that the caller leaves alone. The repair of that item
    /// sets or removes every one.
    fn with_stand_ins(&self, indexes: &[&IndexRule]) -> String {
        let keys = BTreeSet::from_iter(indexes.iter().flat_map(|index| index.attributes()));
        let mut json = self.created.json().strip_suffix('}').unwrap_or_default().to_owned();
        for key in keys.into_iter().filter(|key| !self.update.writes(key)) {
            json.push(',');
            write_string(&mut json, key);
            json.push_str(r#":{"BOOL":true}"#);
        }
        json + "}"
    }

    /// An item that exists is taken to be right already. One that the update creates would need what this plan lacks.
    fn expect_the_item_if(&self, would_need_more: bool, plan: &mut Plan<'a>) {
        if would_need_more {
            plan.guard.expect(Path::top_level(&self.rules.table.partition_key), Expectation::Exists);
        }
    }

    fn expect_the_type(&self, rule: &'a TypeRule, decision: &Decision<'a, '_>, plan: &mut Plan<'a>) {
        let table = &self.rules.table;
        for attribute in &table.discriminators {
            let is_rewritten = rule.rewrite_aliases && table.type_field.as_ref() == Some(attribute);
            let aliases = rule.aliases.iter().filter(|_| !is_rewritten).map(|alias| Scalar::string(alias.as_str()));
            let own = rule
                .also_stamp
                .iter()
                .find(|(name, _)| name == attribute)
                .and_then(|(_, stamp)| stamp_value(stamp, &decision.class).ok());
            let mut spellings = Vec::from_iter([rule.stamp.clone()].into_iter().chain(aliases));
            spellings.extend(own.map(|own| own.into_owned()).filter(|own| !spellings.contains(own)));
            plan.guard.expect_absent_or(
                attribute,
                spellings.into_iter().map(|name| (Path::top_level(attribute), Expectation::Is(name))),
            );
        }
        let known_paths = decision
            .depends_on(self.rules)
            .into_iter()
            .filter(|name| self.rules.path(name).is_some() && self.is_known(name));
        for attribute in table.signatures().chain(known_paths) {
            plan.guard.expect(Path::top_level(attribute), Expectation::AsSeen(None));
        }
    }
}

//! Plans an update from the request alone. An attribute that it does not mention is unknown, which is not absent.
//!
//! Whatever is assumed goes into the guard: the stored type, the absence of a signature, and that our keys are ours.

use super::condition::{Expectation, Guard};
use super::effects::Effects;
use super::known_item::replaces_only_ours;
use super::outline::each_outline;
use super::plan::{Change, Plan, Unplanned};
use crate::ask::Operation;
use crate::decide::{By, Class, Decision, Repair, classify, decide_as, stamp_value};
use crate::item::{Item, ObjectText, Path, Scalar};
use crate::rules::{Condition, IndexKey, IndexRule, Input, KeySource, Rules, TypeRule};

const NEEDS_A_READ: Unplanned = Unplanned::Needs(Operation::GetItem);

struct Planner<'p, 'a> {
    rules: &'a Rules,
    update: &'p Effects,
    /// The item as it would be if the update created it. What is known is the same in the real one.
    created: &'p Item<'p>,
}

/// `created` is the DynamoDB JSON of the item that the update would create.
pub(super) fn plan<'a>(rules: &'a Rules, update: &Effects, created: &str) -> Result<Plan<'a>, Unplanned> {
    let created = Item::parse(created).map_err(|_| Unplanned::ForTheStream)?;
    let (planner, class) = (Planner { rules, update, created: &created }, classify(rules, &created));
    let is_ignored = planner.given(Some(&rules.table.ignore));
    if is_ignored == Some(true) || rules.table.signatures().any(|name| created.get(name).is_some()) {
        return Err(Unplanned::AsItIs);
    }
    match planner.certain_type(&class).filter(|_| is_ignored.is_some()) {
        Some(rule) => planner.plan_as(rule, class),
        None if rules.decision_names().iter().any(|name| update.touches(name)) => Err(NEEDS_A_READ),
        None => {
            let mut plan = Plan::default();
            planner.expect_the_item_if(!decide_as(rules, &created, class).repair.is_empty(), &mut plan);
            Ok(plan)
        }
    }
}

impl<'a> Planner<'_, 'a> {
    fn is_known(&self, name: &str) -> bool {
        self.rules.table.is_key(name) || self.update.decides(name)
    }

    fn given(&self, condition: Option<&Condition>) -> Option<bool> {
        condition.map_or(Some(true), |condition| condition.given(self.created, &|name| self.is_known(name)))
    }

    /// The type, if the request decides it for any item that stores this one or none, and the rules may write to it.
    fn certain_type(&self, class: &Class<'a, '_>) -> Option<&'a TypeRule> {
        let (rule, rules) = (class.rule()?, self.rules);
        let knows_the_shape = || rules.shape_reads().all(|name| self.is_known(name));
        let is_decided = match class.by? {
            By::Discriminator => self.given(rule.matcher.as_ref()) == Some(true),
            By::Match => {
                knows_the_shape() || rules.types.iter().all(|each| self.given(each.matcher.as_ref()).is_some())
            }
            By::Depth => knows_the_shape() && self.given(rule.matcher.as_ref()) == Some(true),
        };
        let may_be_written = self.given(rule.stamp_when.as_ref()) == Some(true);
        (is_decided && may_be_written && self.update.assumes_or_gives_the_type).then_some(rule)
    }

    fn decides_keys(&self, index: &IndexRule, class: &Class<'_, '_>) -> bool {
        if index.attributes().any(|key| self.update.writes(key) && !self.is_known(key)) {
            return false;
        }
        for case in index.cases.iter().filter(|_| !index.is_retired) {
            match self.given(case.when.as_ref()) {
                Some(false) => {}
                None => return false,
                Some(true) => return case.keys.iter().all(|key| self.knows_inputs_of(key, class)),
            }
        }
        true
    }

    fn knows_inputs_of(&self, key: &IndexKey, class: &Class<'_, '_>) -> bool {
        match &key.source {
            KeySource::Copy { from } => self.is_known(from),
            KeySource::Template(template) => template.fields().all(|field| match &field.input {
                Input::Named(name) => class.captured(name).is_some() || self.is_known(name),
                Input::Type | Input::Shard => true,
            }),
        }
    }

    /// Whether the update may change what this attribute should hold.
    fn touches_key(&self, rule: &TypeRule, attribute: &str) -> bool {
        let mut own = self.rules.indexes_of(rule).zip(&rule.index_reads).filter(|(index, _)| index.lists(attribute));
        own.any(|(_, names)| names.iter().any(|name| self.update.touches(name)))
    }

    fn plan_as(&self, rule: &'a TypeRule, class: Class<'a, '_>) -> Result<Plan<'a>, Unplanned> {
        let (rules, update) = (self.rules, self.update);
        // The keys of indexes that the request decides, and of the others.
        let (mut decided, mut open) = (Vec::with_capacity(8), Vec::with_capacity(8));
        for index in rules.indexes_of(rule) {
            let keys = if self.decides_keys(index, &class) { &mut decided } else { &mut open };
            index.attributes().for_each(|key| keys.push(key));
        }
        if open.iter().any(|key| self.touches_key(rule, key)) {
            return Err(NEEDS_A_READ);
        }

        let json = self.with_stand_ins(&decided);
        let item = Item::parse(&json).map_err(|_| Unplanned::ForTheStream)?;
        let mut decision = decide_as(rules, &item, class);
        let is_the_callers = |name: &str| update.writes(name);
        if !replaces_only_ours(rules, &decision, &item, &is_the_callers) {
            return Err(Unplanned::ForTheStream);
        }
        let Repair { set, remove, .. } = std::mem::take(&mut decision.repair);
        let would_lack_keys = set.iter().any(|(name, _)| open.contains(name));
        let mut plan =
            Plan { changes: Vec::with_capacity(set.len() + remove.len()), guard: Guard::with_usual_capacity() };
        // A key that the caller leaves alone is changed only if it is absent or could be ours.
        let mut expect_ours = |key, new: Option<&Scalar>| {
            plan.guard.expect_absent(key);
            each_outline(rules, &item, &decision.class, key, &mut |outline| {
                outline.add_tests(rules, new, &mut plan.guard)
            });
        };
        for (name, value) in set {
            let change = if update.writes(name) {
                Change::Set(value)
            } else if open.contains(&name) {
                continue;
            } else if decided.contains(&name) {
                expect_ours(name, Some(&value));
                Change::Set(value)
            } else {
                Change::SetIfMissing(value)
            };
            plan.changes.push((name, change));
        }
        // None of these is open: touching an open key needs a read.
        for name in remove.into_iter().filter(|name| update.writes(name) || self.touches_key(rule, name)) {
            if !update.writes(name) {
                expect_ours(name, None);
            }
            plan.changes.push((name, Change::Remove));
        }
        self.expect_the_item_if(would_lack_keys, &mut plan);
        if !plan.changes.is_empty() || rules.table.discriminators.iter().any(|name| update.writes(name)) {
            self.expect_the_type(rule, &decision, &mut plan);
        }
        Ok(plan)
    }

    /// The created item, with a value that is no key in each key that the caller leaves alone. The repair of that item
    /// sets or removes every one.
    fn with_stand_ins(&self, keys: &[&str]) -> String {
        let mut item = ObjectText::starting_with(self.created, 256);
        for (position, key) in keys.iter().enumerate() {
            if !self.update.writes(key) && !keys[..position].contains(key) {
                item.member(key).push_str(r#"{"BOOL":true}"#);
            }
        }
        item.finish()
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
            plan.guard.expect_absent(attribute);
            let mut allow = |spelling| plan.guard.or(Path::top_level(attribute), Expectation::Is(spelling));
            allow(rule.stamp.clone());
            let is_rewritten = rule.rewrite_aliases && table.type_field.as_ref() == Some(attribute);
            let aliases = if is_rewritten { &[] } else { &rule.aliases[..] };
            aliases.iter().for_each(|alias| allow(Scalar::string(alias.as_str())));
            let own = rule.also_stamp.iter().find(|(name, _)| name == attribute);
            if let Some(Ok(own)) = own.map(|(_, stamp)| stamp_value(stamp, &decision.class))
                && *own != rule.stamp
                && !aliases.iter().any(|alias| *own == Scalar::string(alias.as_str()))
            {
                allow(own.into_owned());
            }
        }
        let mut expect_absent = |attribute| plan.guard.expect_absent(attribute);
        table.signatures().for_each(&mut expect_absent);
        if !self.rules.paths.is_empty() {
            let is_a_known_path = |name: &&str| self.rules.path(name).is_some() && self.is_known(name);
            decision.depends_on(self.rules).into_iter().filter(is_a_known_path).for_each(expect_absent);
        }
    }
}

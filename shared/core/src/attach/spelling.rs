//! A plan in the words of DynamoDB's API.

use strum::VariantArray as _;

use super::condition::write_as_one_term;
use super::edit::{Edit, ITEM, UpdateMembers, VALUES};
use super::plan::{Change, Plan};
use super::request::WriteRequest;
use super::update::Update;
use super::update_expression::{Clause, MAX_EXPRESSION_BYTES, placeholders_in};
use crate::expression::{Bound, Part, Placeholders, Writer};
use crate::item::{Item, ObjectText, write_string};

/// Room for a usual expression or map, so that it need not grow.
const USUAL_BYTES: usize = 512;

impl Plan<'_> {
    pub fn as_put(&self, item: &Item<'_>) -> Edit {
        let (mut set, mut remove) = (ObjectText::with_capacity(USUAL_BYTES), Vec::new());
        for (name, change) in &self.changes {
            if item.stored(name).is_some() {
                remove.push((*name).to_owned());
            }
            if let Change::Set(value) | Change::SetIfMissing(value) = change {
                value.write_json(set.member(name));
            }
        }
        Edit { members: None, within: ITEM, remove, set: set.finish(), hide: Vec::new() }
    }

    /// `None` where the edited request would differ from the caller's in more than our attributes, or pass a limit.
    pub fn as_update(&self, request: &WriteRequest<'_>, update: &Update<'_>) -> Option<Edit> {
        let prefix = unused_prefix(request);
        let mut placeholders = Placeholders::with_prefix(&prefix);
        let (expression, mut condition) =
            (self.expression(update, &mut placeholders), String::with_capacity(USUAL_BYTES));
        self.guard.spell(&mut |form, parts| placeholders.write(&mut condition, form, parts));
        if let Some(callers) = &request.condition_expression {
            condition.push_str(if condition.is_empty() { "" } else { " AND " });
            write_as_one_term(&mut condition, callers)?;
        }
        if expression.len().max(condition.len()) > MAX_EXPRESSION_BYTES {
            return None;
        }

        // DynamoDB takes one action for each attribute, so ours takes the place of the caller's.
        let mut unused = Vec::new();
        for replaced in update.actions.iter().filter(|action| self.changes_attribute(action.path.root)) {
            let is_plain = replaced.is_constant()
                && replaced.path.steps.is_empty()
                && update.actions_on(&replaced.path).count() == 1;
            if !is_plain || request.returns_what_it_updated() {
                return None;
            }
            let is_used =
                |each| placeholders_in(&expression).chain(placeholders_in(&condition)).any(|used| used == each);
            unused.extend(placeholders_in(replaced.text).filter(|each| !is_used(*each)).map(str::to_owned));
        }

        let (mut names, mut values) = (ObjectText::with_capacity(USUAL_BYTES), ObjectText::with_capacity(USUAL_BYTES));
        for (placeholder, name) in request.names.as_deref().unwrap_or_default() {
            if !unused.iter().any(|each| each == placeholder) {
                write_string(names.member(placeholder), name);
            }
        }
        placeholders.add_names_to(&mut names);
        placeholders.add_values_to(&mut values);
        let members = UpdateMembers {
            update_expression: Some(expression).filter(|text| !text.is_empty()),
            condition_expression: Some(condition).filter(|text| !text.is_empty()),
            expression_attribute_names: names.finish(),
            return_values_on_condition_check_failure: "ALL_OLD",
        };
        let hidden = if request.returns_what_it_updated() { &self.changes[..] } else { &[] };
        let hide = hidden.iter().map(|(name, _)| (*name).to_owned()).collect();
        Some(Edit { members: Some(members), within: VALUES, remove: unused, set: values.finish(), hide })
    }

    fn expression<'w>(&'w self, update: &Update<'_>, placeholders: &mut Placeholders<'w>) -> String {
        let mut text = String::with_capacity(USUAL_BYTES);
        for &clause in Clause::VARIANTS {
            let start = text.len();
            for action in &update.actions {
                if action.clause == clause && !self.changes_attribute(action.path.root) {
                    begin_action(&mut text, clause, start);
                    text.push_str(action.text);
                }
            }
            self.spell_changes(clause, &mut |form, parts| {
                begin_action(&mut text, clause, start);
                placeholders.write(&mut text, form, parts);
            });
        }
        text
    }

    /// Gives `write` each of our actions in one clause.
    pub fn spell_changes<'w>(&'w self, clause: Clause, write: Writer<'_, 'w>) {
        for (name, change) in &self.changes {
            let (name, built) = (Part::name(name), |value| Part::Value(Bound::Built(value)));
            match (clause, change) {
                (Clause::Set, Change::Set(value)) => write("?=?", &[name, built(value)]),
                (Clause::Set, Change::SetIfMissing(value)) => {
                    write("?=if_not_exists(?,?)", &[name, name, built(value)])
                }
                (Clause::Remove, Change::Remove) => write("?", &[name]),
                _ => {}
            }
        }
    }
}

/// The first action of a clause, which starts at `start`, follows the clause's word.
fn begin_action(text: &mut String, clause: Clause, start: usize) {
    if text.len() > start {
        text.push_str(", ");
    } else {
        text.extend([if start > 0 { " " } else { "" }, clause.into(), " "]);
    }
}

/// Libraries make placeholders from their users' names, so no prefix is sure to be free.
pub(super) fn unused_prefix(request: &WriteRequest<'_>) -> String {
    let mut prefix = "ts".to_owned();
    let mut avoid = |placeholder: &str| {
        while placeholder.get(1..).is_some_and(|word| word.starts_with(&prefix)) {
            prefix.push('_');
        }
    };
    for (placeholder, _) in request.names.as_deref().unwrap_or_default() {
        avoid(placeholder);
    }
    for value in request.values.as_ref().map_or(&[][..], Item::attributes) {
        avoid(&value.name);
    }
    // One that the caller forgot to define must stay undefined. The update's own are all known to be defined.
    request.condition_expression.iter().flat_map(|text| placeholders_in(text)).for_each(avoid);
    prefix
}

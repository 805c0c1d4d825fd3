//! Spares an update the parsing and spelling that an earlier one has had, as a prepared statement does.
//!
//! An application sends a few updates again and again, with other keys and values. Each is still planned from its own
//! values. Only text is reused, and only for a plan that has the same form.

use super::edit::Edit;
use super::effects::Effects;
use super::plan::Plan;
use super::request::WriteRequest;
use super::skeleton::Skeleton;
use super::spelling::unused_prefix;
use super::unread_item;
use super::update::{Update, has_the_tables_keys};
use super::update_expression::Clause;
use crate::ask::Facts;
use crate::expression::{Part, Placeholders};
use crate::item::{Item, ObjectText, Scanner, Step};
use crate::rules::Rules;

/// Past these, an update is planned in full.
const MAX_UPDATES: usize = 64;
const MAX_FORMS: usize = 16;
/// Once all places are taken, one new update in this many takes an old one's. So one-off updates hold none for good.
const MISSES_FOR_A_PLACE: usize = 16;

/// For a client that has its requests as text. Use one with one rules file and one table.
#[derive(Default)]
pub struct PreparedUpdates {
    /// The oldest first.
    updates: Vec<Prepared>,
    misses: usize,
}

struct Prepared {
    request: Skeleton,
    placeholders_of_values: Vec<String>,
    effects: Effects,
    /// Of our own placeholders.
    prefix: String,
    /// The edited request, for each form that its plan has had.
    edited: Vec<(Form, Skeleton)>,
}

/// All of a plan but its values. Its texts are constants or belong to the rules, so their addresses and lengths identify them.
#[derive(PartialEq)]
struct Form(Vec<(usize, usize)>);

pub struct EditedUpdate {
    pub json: String,
    pub repairs: bool,
}

impl PreparedUpdates {
    /// What the first [`step`](super::step) makes of this `UpdateItem` request, if one like it has been prepared.
    pub fn edit(&self, rules: &Rules, facts: &Facts, json: &str) -> Option<EditedUpdate> {
        let (prepared, (key, values)) =
            self.updates.iter().find_map(|prepared| Some((prepared, prepared.read(json)?)))?;
        let plan = prepared.plan(rules, facts, &key, values.as_ref())?;
        let (form, values) = prepared.form_and_values(&plan, values.as_ref());
        let (_, edited) = prepared.edited.iter().find(|(known, _)| *known == form)?;
        Some(EditedUpdate { json: edited.filled(key.json(), &values), repairs: !plan.changes.is_empty() })
    }

    /// Takes the edit that the first step, with no question, gave for an `UpdateItem` request.
    pub fn prepare(&mut self, rules: &Rules, facts: &Facts, write: &WriteRequest<'_>, edit: &Edit) {
        if !edit.remove.is_empty() || !edit.hide.is_empty() {
            return;
        }
        if let Some(prepared) = self.updates.iter_mut().find(|prepared| prepared.read(write.json()).is_some()) {
            return prepared.add_form(rules, facts, write, edit);
        }
        self.misses = (self.misses + 1) % MISSES_FOR_A_PLACE;
        if (self.updates.len() < MAX_UPDATES || self.misses == 0)
            && let Some(mut prepared) = Prepared::of(rules, write)
        {
            prepared.add_form(rules, facts, write, edit);
            self.updates.push(prepared);
            self.updates.drain(..self.updates.len().saturating_sub(MAX_UPDATES));
        }
    }
}

impl Prepared {
    fn of(rules: &Rules, write: &WriteRequest<'_>) -> Option<Self> {
        let effects = Some(Update::of(rules, write)?.effects).filter(|effects| effects.given.is_some())?;
        Some(Self {
            request: Skeleton::of(write),
            placeholders_of_values: placeholders_of(write.values.as_ref()).map(str::to_owned).collect(),
            effects,
            prefix: unused_prefix(write),
            edited: Vec::new(),
        })
    }

    fn add_form(&mut self, rules: &Rules, facts: &Facts, write: &WriteRequest<'_>, edit: &Edit) {
        let key = write.key.as_ref().filter(|_| self.edited.len() < MAX_FORMS);
        if let Some(plan) = key.and_then(|key| self.plan(rules, facts, key, write.values.as_ref()))
            && let Ok(edited) = WriteRequest::scan(&mut Scanner::new(&edit.applied_to(write)))
        {
            self.edited.push((self.form_and_values(&plan, None).0, Skeleton::of(&edited)));
        }
    }

    fn read<'j>(&self, json: &'j str) -> Option<(Item<'j>, Option<Item<'j>>)> {
        self.request.read(json).filter(|(_, values)| placeholders_of(values.as_ref()).eq(&self.placeholders_of_values))
    }

    fn plan<'r>(&self, rules: &'r Rules, facts: &Facts, key: &Item<'_>, values: Option<&Item<'_>>) -> Option<Plan<'r>> {
        let created = self.effects.applied_to(rules, key, values).filter(|_| has_the_tables_keys(rules, key))?;
        unread_item::plan(rules, &self.effects, &created).ok().filter(|plan| plan.check(rules, facts).is_ok())
    }

    /// The values are the JSON of `ExpressionAttributeValues`: the caller's, and then ours as the spelling numbers them.
    fn form_and_values(&self, plan: &Plan<'_>, callers: Option<&Item<'_>>) -> (Form, String) {
        let values = callers.map_or_else(|| ObjectText::with_capacity(512), |own| ObjectText::starting_with(own, 512));
        let mut split = Split { form: Form(Vec::with_capacity(48)), values, prefix: &self.prefix, own_values: 0 };
        let mut write = |text: &str, parts: &[Part<'_>]| split.add(text, parts);
        for clause in [Clause::Set, Clause::Remove] {
            plan.spell_changes(clause, &mut write);
        }
        plan.guard.spell(&mut write);
        (split.form, split.values.finish())
    }
}

fn placeholders_of<'v>(values: Option<&'v Item<'_>>) -> impl Iterator<Item = &'v str> {
    values.map_or(&[][..], Item::attributes).iter().map(|value| &*value.name)
}

/// Takes a plan's expressions apart, into their form and their values.
struct Split<'p> {
    form: Form,
    values: ObjectText,
    prefix: &'p str,
    own_values: usize,
}

impl Split<'_> {
    #[inline(never)]
    fn add(&mut self, text: &str, parts: &[Part<'_>]) {
        let (form, place_of) = (&mut self.form.0, |text: &str| (text.as_ptr().addr(), text.len()));
        form.push(place_of(text));
        for part in parts {
            match *part {
                Part::Path(root, steps) => {
                    form.push(place_of(root));
                    for step in steps {
                        form.push(match *step {
                            Step::Member(name) => place_of(name),
                            Step::Position(position) => (0, position),
                        });
                    }
                }
                Part::Value(value) => {
                    value.write_json(Placeholders::start_member(&mut self.values, ':', self.prefix, self.own_values));
                    self.own_values += 1;
                }
            }
        }
    }
}

//! What an update does to the names that the rules read, whatever its key and values are.

use super::update_expression::{Action, Clause, Operand};
use crate::item::{Item, ObjectText, Path, Step};
use crate::rules::Rules;

pub(super) struct Effects {
    /// Top-level attributes.
    written: Vec<String>,
    /// The paths in the rules whose value it may change.
    touched_paths: Vec<String>,
    decided: Vec<String>,
    /// Whether each discriminator stays as it is, gets a given value, or gets one if it is missing.
    pub assumes_or_gives_the_type: bool,
    /// Each deciding attribute that it sets, with the placeholder of the value. `None` unless it only sets them to given
    /// values or removes them, as most updates do.
    pub given: Option<Vec<(String, String)>>,
}

impl Effects {
    pub fn of(rules: &Rules, actions: &[Action<'_>]) -> Self {
        let written = Vec::from_iter(actions.iter().map(|action| action.path.root.to_owned()));
        let is_touched = |name: &&String| {
            rules.path(name).is_some_and(|path| actions.iter().any(|action| action.path.overlaps(&path)))
        };
        let touched_paths = Vec::from_iter(rules.paths.iter().filter(is_touched).cloned());
        let decided =
            written.iter().chain(&touched_paths).filter(|name| decides(rules, actions, name)).cloned().collect();
        let mut on_the_type = actions.iter().filter(|action| rules.table.is_discriminator(action.path.root));
        let assumes_or_gives_the_type = on_the_type.all(is_constant_or_a_default);
        Self { written, touched_paths, decided, assumes_or_gives_the_type, given: given_values(rules, actions) }
    }

    pub fn writes(&self, attribute: &str) -> bool {
        lists(&self.written, attribute)
    }

    /// Whether it may change what a name in the rules reads.
    pub fn touches(&self, name: &str) -> bool {
        self.writes(name) || lists(&self.touched_paths, name)
    }

    /// Whether the request alone tells what that name will read, given that no attribute is named like the path.
    pub fn decides(&self, name: &str) -> bool {
        lists(&self.decided, name)
    }

    /// The deciding attributes of the updated item, as DynamoDB JSON, if all that it sets of them is [`Self::given`].
    pub fn applied_to(&self, rules: &Rules, old: &Item<'_>, values: Option<&Item<'_>>) -> Option<String> {
        let (given, mut new) = (self.given.as_ref()?, ObjectText::with_capacity(512));
        for kept in old.attributes() {
            // The table's keys are decision attributes too, but asking for them first is quicker.
            if (rules.table.is_key(&kept.name) || rules.is_a_decision_attribute(&kept.name)) && !self.writes(&kept.name)
            {
                new.next_member().push_str(kept.json());
            }
        }
        for (attribute, placeholder) in given {
            values?.stored(placeholder)?.write_json(new.member(attribute));
        }
        Some(new.finish())
    }
}

#[inline(never)]
fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name)
}

fn decides(rules: &Rules, actions: &[Action<'_>], name: &str) -> bool {
    let path = rules.path(name).unwrap_or_else(|| Path::top_level(name));
    let gives_it = |action: &Action<'_>| {
        let is_of_members = action.path.steps.iter().all(|step| matches!(step, Step::Member(_)));
        let covers_it = action.path.overlaps(&path) && action.path.steps.len() <= path.steps.len();
        action.is_constant() && is_of_members && covers_it
    };
    let is_shadowed = !path.steps.is_empty() && actions.iter().any(|action| action.path.root == name);
    !is_shadowed && actions.iter().any(gives_it)
}

fn is_constant_or_a_default(action: &Action<'_>) -> bool {
    match &action.operand {
        Some(Operand::IfNotExists(path, _)) => {
            action.clause == Clause::Set && *path == action.path && action.sources().len() == 1
        }
        _ => action.is_constant(),
    }
}

fn given_values(rules: &Rules, actions: &[Action<'_>]) -> Option<Vec<(String, String)>> {
    let mut given = Vec::new();
    for action in actions.iter().filter(|action| rules.is_a_decision_attribute(action.path.root)) {
        match (action.clause, &action.operand) {
            _ if !action.path.steps.is_empty() => return None,
            (Clause::Set, Some(Operand::Value(placeholder, _))) => {
                given.push((action.path.root.to_owned(), (*placeholder).to_owned()));
            }
            (Clause::Remove, _) => {}
            _ => return None,
        }
    }
    Some(given)
}

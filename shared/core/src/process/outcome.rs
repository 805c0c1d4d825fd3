//! The decision on a change, and each route's verdict.

use smallvec::SmallVec;

use super::diff::{Diff, diff};
use super::routing::{Image, Routing, Skip, Verdict};
use super::shown::Outside;
use crate::decide::{Class, Decision, Finding, Findings, Keys, built_keys, classify, decide};
use crate::item::{Item, Value};
use crate::rules::Rules;
use crate::stream::Op;

/// Whether the rules built this value of this attribute on an image from before the change's own two.
pub type BuiltEarlier<'b> = &'b dyn Fn(&str, Value<'_>) -> bool;

/// For a caller that knows only this one change.
pub const NOTHING_EARLIER: BuiltEarlier<'static> = &|_, _| false;

#[derive(Debug)]
pub struct Outcome<'r, 'a> {
    /// On the new image. `None` for a delete.
    pub decision: Option<Decision<'r, 'a>>,
    pub old_class: Option<Class<'r, 'a>>,
    pub diff: Diff<'a>,
    /// The latest image's, and `contested`.
    pub findings: Findings,
    /// The old image's keys that the rules built. Empty unless the repair may overwrite one.
    pub built: Keys<'r>,
    /// One for each route that lists the type of an image.
    verdicts: SmallVec<[Verdict; 4]>,
}

/// The images are the new and the old one.
pub fn process<'r, 'a>(
    rules: &'r Rules,
    op: Op,
    [new, old]: [Option<&Item<'a>>; 2],
    built_earlier: BuiltEarlier<'_>,
) -> Outcome<'r, 'a> {
    let (mut decision, old_class) = (new.map(|new| decide(rules, new)), old.map(|old| classify(rules, old)));
    let before = old.zip(old_class.as_ref());
    let mut diff = diff(rules, new.zip(decision.as_ref().map(|decision| &decision.class)), before);
    let (mut built, mut is_contested) = (Keys::new(), false);
    if let (Some(new), Some(decision), Some((old, old_class))) = (new, &mut decision, before) {
        if diff.retyped || decision.repair.overwritten(new).next().is_some() {
            built = built_keys(rules, old, old_class);
            let is_built = |name: &str, value: Value<'_>| {
                built.iter().any(|(key, own)| *key == name && own.is(value))
                    || (old.get(name).is_some_and(|before| before.same_as(value)) && built_earlier(name, value))
            };
            decision.remove_keys_of_former_type(rules, new, (old, old_class), is_built);
        }
        diff.silent |= !diff.retyped && removes_only_keys_of_another_type(rules, &diff, [new, old], built_earlier);
        let repair = &decision.repair;
        is_contested =
            diff.silent && !repair.is_empty() && new.changed_from(old).iter().any(|name| repair.touches(name));
    }
    let latest = decision.as_ref().map(|decision| &decision.class).or(old_class.as_ref());
    let mut findings = latest.map(|class| class.findings).unwrap_or_default();
    if is_contested {
        findings.add(Finding::Contested);
    }
    let mut outcome = Outcome { decision, old_class, diff, findings, built, verdicts: SmallVec::new() };
    if !outcome.diff.silent {
        outcome.verdicts = outcome.verdicts_of_routes(rules, op, [new, old]);
    }
    outcome
}

/// The positions of the routes whose `types` and `when` take a stored item, as [`process`] judges each image.
pub fn routes_having(rules: &Rules, item: &Item<'_>, class: &Class<'_, '_>) -> SmallVec<[usize; 4]> {
    let text = rules.routes_test_repairs.then(|| decide(rules, item).repair.applied_to(item));
    let repaired = text.as_deref().and_then(|text| Item::parse(text).ok());
    let image = Image::new(rules, item, repaired.as_ref(), class);
    let listing = image.slot.into_iter().flat_map(|slot| rules.routes_taking(slot)).copied();
    listing.filter(|&route| image.is_one_of_the_items_of(&rules.routes[route])).collect()
}

/// That is the repair after a change of type.
fn removes_only_keys_of_another_type(
    rules: &Rules,
    diff: &Diff<'_>,
    [new, old]: [&Item<'_>; 2],
    built_earlier: BuiltEarlier<'_>,
) -> bool {
    let was_built = |name: &str, value: Value<'_>| {
        let owners = rules.types.iter().filter(|rule| rule.index_keys.iter().any(|key| key.as_str() == name));
        let mut keys = owners.flat_map(|rule| built_keys(rules, old, &Class::as_type(rule, old)));
        keys.any(|(key, _)| key == name) || built_earlier(name, value)
    };
    diff.changed.iter().all(|name| new.stored(name).is_none() && old.get(name).is_some_and(|old| was_built(name, old)))
}

impl<'r, 'a> Outcome<'r, 'a> {
    /// Of the new image, or else of the old.
    pub fn class(&self) -> Option<&Class<'r, 'a>> {
        self.classes().into_iter().flatten().next()
    }

    fn classes(&self) -> [Option<&Class<'r, 'a>>; 2] {
        [self.decision.as_ref().map(|decision| &decision.class), self.old_class.as_ref()]
    }

    pub fn needs_a_repair(&self) -> bool {
        self.decision.as_ref().is_some_and(|decision| !decision.repair.is_empty())
    }

    /// The positions of the routes that take it, ascending, each with the images that are outside that route.
    pub fn routes(&self) -> impl Iterator<Item = (usize, Outside)> {
        self.verdicts.iter().filter_map(|verdict| Some((verdict.route, verdict.taken.ok()?)))
    }

    /// Whether the route's `types` and `when` take the new image, whatever the route makes of this change.
    pub fn is_an_item_of(&self, route: usize) -> bool {
        self.verdicts.iter().any(|verdict| verdict.route == route && verdict.has_new)
    }

    /// Why the route at this position does not take it. `None` if it does.
    pub fn skip(&self, route: usize) -> Option<Skip> {
        let is_ignored = |class: &Class<'_, '_>| class.findings.has(Finding::Ignored);
        match self.verdicts.iter().find(|verdict| verdict.route == route) {
            Some(verdict) => verdict.taken.err(),
            None if self.diff.silent => Some(Skip::Silent),
            None if self.classes().into_iter().flatten().all(is_ignored) => Some(Skip::Ignored),
            None => Some(Skip::Types),
        }
    }

    fn verdicts_of_routes(&self, rules: &Rules, op: Op, images: [Option<&Item<'a>>; 2]) -> SmallVec<[Verdict; 4]> {
        // A writer may leave out a stamp or key that a route tests, and the repair that adds it is never routed.
        let mut texts = [None, None];
        if rules.routes_test_repairs {
            let [new, old] = images;
            texts[0] = new.zip(self.decision.as_ref()).map(|(new, decision)| decision.repair.applied_to(new));
            texts[1] = old.map(|old| decide(rules, old).repair.applied_to(old));
        }
        let repaired = texts.each_ref().map(|text| Item::parse(text.as_deref()?).ok());
        let [new, old] = [0, 1].map(|side| {
            let (recorded, class) = images[side].zip(self.classes()[side])?;
            Some(Image::new(rules, recorded, repaired[side].as_ref(), class))
        });
        Routing { rules, op, new, old, diff: &self.diff }.verdicts()
    }
}

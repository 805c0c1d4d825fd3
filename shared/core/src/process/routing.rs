//! Which routes take a change, and why the others do not.

use smallvec::SmallVec;

use super::diff::Diff;
use super::shown::{Outside, Shown};
use super::telling_keys::TableKeys;
use crate::decide::{Class, Finding};
use crate::item::{Item, Path};
use crate::rules::{Condition, Route, Rules};
use crate::stream::Op;

/// Why a route does not take a change: the first of these that holds. The names are printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Skip {
    Silent,
    Ignored,
    Types,
    On,
    When,
    Was,
    Now,
    Changed,
    Hidden,
}

impl Skip {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Silent => "nothing changed but what typestamp manages",
            Self::Ignored => "the table's `ignore` takes the item",
            Self::Types => "its `types` do not have the item's",
            Self::On => "its `on` does not have this kind of change",
            Self::When => "its `when` holds on neither image",
            Self::Was => "its `was` needs an old image that meets it",
            Self::Now => "its `now` needs a new image that meets it",
            Self::Changed => "nothing in its `changed` did change",
            Self::Hidden => "it hides all that changed",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Image<'v> {
    pub recorded: &'v Item<'v>,
    /// What the route's tests see.
    pub repaired: &'v Item<'v>,
    /// `None` when the table's `ignore` takes it.
    pub slot: Option<usize>,
}

impl<'v> Image<'v> {
    pub fn new(rules: &Rules, recorded: &'v Item<'v>, repaired: Option<&'v Item<'v>>, class: &Class<'_, '_>) -> Self {
        let slot = (!class.findings.has(Finding::Ignored)).then(|| class.slot(rules));
        Self { recorded, repaired: repaired.unwrap_or(recorded), slot }
    }

    fn meets(self, condition: Option<&Condition>) -> bool {
        condition.is_none_or(|condition| condition.holds(self.repaired))
    }

    pub fn is_one_of_the_items_of(self, route: &Route) -> bool {
        self.slot.is_some_and(|slot| route.takes[slot]) && self.meets(route.when.as_ref())
    }

    /// A route with only `now = { status = "published" }` is not for drafts either.
    fn is_a_state_of(self, route: &Route) -> bool {
        !route.is_a_transition() || [&route.was, &route.now].into_iter().flatten().any(|state| self.meets(Some(state)))
    }
}

#[derive(Debug)]
pub(super) struct Verdict {
    /// Its position in the rules.
    pub route: usize,
    /// Whether the new image is one of the route's items.
    pub has_new: bool,
    pub taken: Result<Outside, Skip>,
}

/// A change that is not silent.
pub(super) struct Routing<'v> {
    pub rules: &'v Rules,
    pub op: Op,
    pub new: Option<Image<'v>>,
    pub old: Option<Image<'v>>,
    pub diff: &'v Diff<'v>,
}

impl Routing<'_> {
    /// For each route that lists the type of an image, by its position.
    pub fn verdicts(&self) -> SmallVec<[Verdict; 4]> {
        let slots = self.new.into_iter().chain(self.old).filter_map(|image| image.slot);
        let mut listing: SmallVec<[usize; 4]> =
            slots.flat_map(|slot| self.rules.routes_taking(slot)).copied().collect();
        listing.sort_unstable();
        listing.dedup();
        listing.into_iter().map(|position| self.verdict(position)).collect()
    }

    fn verdict(&self, position: usize) -> Verdict {
        let route = &self.rules.routes[position];
        let has = [self.new, self.old].map(|image| image.is_some_and(|image| image.is_one_of_the_items_of(route)));
        Verdict { route: position, has_new: has[0], taken: self.taken(route, has) }
    }

    fn taken(&self, route: &Route, [has_new, has_old]: [bool; 2]) -> Result<Outside, Skip> {
        if !route.on.contains(&self.op) {
            return Err(Skip::On);
        }
        let fails = |state: &Option<Condition>, image: Option<Image<'_>>| {
            state.is_some() && !image.is_some_and(|image| image.meets(state.as_ref()))
        };
        if !has_new && !has_old {
            return Err(Skip::When);
        } else if fails(&route.was, self.old) {
            return Err(Skip::Was);
        } else if fails(&route.now, self.new) {
            return Err(Skip::Now);
        }
        if let Some((new, old)) = self.new.zip(self.old).filter(|_| !self.diff.retyped) {
            self.require_news(route, [new, old], has_new != has_old)?;
        }
        let is_outside = |image: Option<Image<'_>>, is_its_item: bool| {
            image.is_some_and(|image| !is_its_item || !image.is_a_state_of(route))
        };
        Ok(Outside { new: is_outside(self.new, has_new), old: is_outside(self.old, has_old) })
    }

    fn require_news(&self, route: &Route, [new, old]: [Image<'_>; 2], crosses_when: bool) -> Result<(), Skip> {
        if crosses_when {
            return Ok(());
        }
        if !route.changed.is_empty() {
            // A route that names an attribute hears of its change, even if it is not shown the value.
            let did_change = route.changed.iter().any(|name| self.did_change(name, new.repaired, old.repaired));
            return if did_change { Ok(()) } else { Err(Skip::Changed) };
        }
        let shows_nothing = || {
            let images = [Some(new.recorded), Some(old.recorded)];
            let shown = Shown::of_images(self.rules, route, images, Outside::default(), TableKeys::NOT_ASKED);
            shown.changed_among(&self.diff.changed).is_empty()
        };
        let is_hidden = route.view.is_some() && !route.is_a_transition() && shows_nothing();
        if is_hidden { Err(Skip::Hidden) } else { Ok(()) }
    }

    fn did_change(&self, name: &str, new: &Item<'_>, old: &Item<'_>) -> bool {
        let is_listed = |name: &str| self.diff.changed.iter().any(|changed| changed == name);
        let reads_differently = || match (new.read(name), old.read(name)) {
            (Some(new), Some(old)) => !new.same_as(old),
            (new, old) => new.is_some() != old.is_some(),
        };
        // The diff lists no stamp or index key, and of a path only its root.
        let may_be_unlisted =
            self.rules.routes_test_repairs || Path::nested(name).is_some_and(|path| is_listed(path.root));
        is_listed(name) || (may_be_unlisted && reads_differently())
    }
}

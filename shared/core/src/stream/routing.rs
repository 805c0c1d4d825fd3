//! Which routes take a change, and why the others do not.

use smallvec::SmallVec;

use super::shown::Shown;
use super::{Classified, Diff, Op, diff};
use crate::decide::{Finding, classify};
use crate::item::{Item, Path};
use crate::rules::{Route, Rules};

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

/// A change with its images' types.
pub struct TypedChange<'v, 'r, 'a> {
    rules: &'r Rules,
    op: Op,
    new: Option<Classified<'v, 'r, 'a>>,
    old: Option<Classified<'v, 'r, 'a>>,
    pub diff: Diff<'a>,
}

/// For each route, in the rules' order: why it does not take the change, or `None` if it does.
pub fn skips(rules: &Rules, op: Op, new: Option<&Item<'_>>, old: Option<&Item<'_>>) -> Vec<Option<Skip>> {
    let (new_class, old_class) = (new.map(|image| classify(rules, image)), old.map(|image| classify(rules, image)));
    let change = TypedChange::new(rules, op, new.zip(new_class.as_ref()), old.zip(old_class.as_ref()));
    rules.routes.iter().map(|route| change.skip(route)).collect()
}

impl<'v, 'r, 'a> TypedChange<'v, 'r, 'a> {
    pub fn new(
        rules: &'r Rules,
        op: Op,
        new: Option<Classified<'v, 'r, 'a>>,
        old: Option<Classified<'v, 'r, 'a>>,
    ) -> Self {
        Self { rules, op, new, old, diff: diff(rules, new, old) }
    }

    /// The positions of the routes that take it, each once.
    pub fn routes(&self) -> SmallVec<[usize; 4]> {
        let mut taken = SmallVec::new();
        if self.diff.silent {
            return taken;
        }
        for (_, class) in self.images() {
            taken.extend_from_slice(self.rules.routes_taking(class.slot(self.rules)));
        }
        taken.sort_unstable();
        taken.dedup();
        taken.retain(|position| self.skip(&self.rules.routes[*position]).is_none());
        taken
    }

    fn images(&self) -> impl Iterator<Item = Classified<'v, 'r, 'a>> {
        self.new.into_iter().chain(self.old).filter(|(_, class)| !class.findings.has(Finding::Ignored))
    }

    fn skip(&self, route: &Route) -> Option<Skip> {
        let listed = || self.images().filter(|(_, class)| route.takes[class.slot(self.rules)]);
        let meets_when = |(image, _): Classified<'_, '_, '_>| route.when.as_ref().is_none_or(|when| when.holds(image));
        if self.diff.silent {
            Some(Skip::Silent)
        } else if self.images().next().is_none() {
            Some(Skip::Ignored)
        } else if listed().next().is_none() {
            Some(Skip::Types)
        } else if !route.on.contains(&self.op) {
            Some(Skip::On)
        } else if !listed().any(meets_when) {
            Some(Skip::When)
        } else if route.was.as_ref().is_some_and(|was| !self.old.is_some_and(|(image, _)| was.holds(image))) {
            Some(Skip::Was)
        } else if route.now.as_ref().is_some_and(|now| !self.new.is_some_and(|(image, _)| now.holds(image))) {
            Some(Skip::Now)
        } else {
            self.skip_of_a_modify(route)
        }
    }

    fn skip_of_a_modify(&self, route: &Route) -> Option<Skip> {
        let ((new, _), (old, _)) = self.new.zip(self.old).filter(|_| !self.diff.retyped)?;
        if !route.changed.is_empty() && !route.changed.iter().any(|name| self.did_change(name, new, old)) {
            return Some(Skip::Changed);
        }
        let view = route.view.as_ref()?;
        let crosses_when = route.when.as_ref().is_some_and(|when| when.holds(new) != when.holds(old));
        let is_news = crosses_when || route.was.is_some() || route.now.is_some();
        let shows_nothing = || Shown::through(view, Some(new), Some(old), &self.diff.changed).changed.is_empty();
        (!is_news && shows_nothing()).then_some(Skip::Hidden)
    }

    fn did_change(&self, name: &str, new: &Item<'_>, old: &Item<'_>) -> bool {
        let is_listed = |name: &str| self.diff.changed.iter().any(|changed| changed == name);
        let reads_differently = || match (new.read(name), old.read(name)) {
            (Some(new), Some(old)) => !new.same_as(old),
            (new, old) => new.is_some() != old.is_some(),
        };
        is_listed(name) || (Path::nested(name).is_some_and(|path| is_listed(path.root)) && reads_differently())
    }
}

//! What the rules with `observe = true` would do to a change, beyond what the live ones do.

use typestamp_core::decide::{Repair, classify, decide};
use typestamp_core::rules::Rules;
use typestamp_core::stream::{Change, TypedChange};

/// Slots and routes are those of [`Rules::observed`].
#[derive(Debug)]
pub struct Observed {
    /// The item's slot, if it would get another repair.
    pub repair: Option<usize>,
    pub routes: Vec<usize>,
}

/// `None` without such rules.
pub(super) fn observe(
    rules: &Rules,
    change: &Change<'_>,
    repair: Option<&Repair<'_>>,
    routes: &[usize],
) -> Option<Box<Observed>> {
    let whole = rules.observed.as_deref()?;
    let decision = change.new.as_ref().map(|image| decide(whole, image));
    let old_class = change.old.as_ref().map(|image| classify(whole, image));
    let new = change.new.as_ref().zip(decision.as_ref().map(|decision| &decision.class));
    let old = change.old.as_ref().zip(old_class.as_ref());
    let typed = TypedChange::new(whole, change.op, new, old);
    let is_sent = |route: &usize| routes.iter().any(|&live| rules.routes[live].name == whole.routes[*route].name);
    let routes = typed.routes().into_iter().filter(|route| !is_sent(route)).collect();
    // The record of a live repair would count its item a second time.
    let other =
        decision.as_ref().filter(|each| !typed.diff.silent && !each.repair.is_empty() && Some(&each.repair) != repair);
    Some(Box::new(Observed { repair: other.map(|decision| decision.class.slot(whole)), routes }))
}

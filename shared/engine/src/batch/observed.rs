//! What the rules with `observe = true` would do to a change, beyond what the live ones do.

use typestamp_core::process::{NOTHING_EARLIER, Outcome, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::Change;

/// Slots and routes are those of [`Rules::observed`].
#[derive(Debug)]
pub struct Observed {
    /// The item's slot, if it would get another repair.
    pub repair: Option<usize>,
    pub routes: Vec<usize>,
}

/// `None` without such rules.
pub(super) fn observe(rules: &Rules, change: &Change<'_>, live: &Outcome<'_, '_>) -> Option<Box<Observed>> {
    let whole = rules.observed.as_deref()?;
    let would = process(whole, change.op, change.images(), NOTHING_EARLIER);
    let is_sent = |route: &usize| live.routes().any(|(live, _)| rules.routes[live].name == whole.routes[*route].name);
    let routes = would.routes().map(|(route, _)| route).filter(|route| !is_sent(route)).collect();
    let live_repair = live.decision.as_ref().map(|decision| &decision.repair);
    // The record of a live repair would count its item a second time.
    let is_news = !would.diff.silent && would.needs_a_repair();
    let other = would.decision.as_ref().filter(|decision| is_news && Some(&decision.repair) != live_repair);
    Some(Box::new(Observed { repair: other.map(|decision| decision.class.slot(whole)), routes }))
}

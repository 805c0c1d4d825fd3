//! Routes that load, but that probably send other events than were meant.

use crate::item::Keep;
use crate::op::Op;
use crate::rules::model::{Route, Rules, TypeRule};
use crate::rules::name::Name;
use crate::rules::problem::Mistake;

impl Rules {
    pub(super) fn warn_of_route(&self, route: &Route, warnings: &mut Vec<Mistake>) {
        self.warn_of_missed_events(route, warnings);
        self.warn_of_view(route, warnings);
        let can_hold = |op: &Op| match op {
            Op::Insert => route.was.is_none(),
            Op::Modify => true,
            Op::Remove | Op::Expire => route.now.is_none(),
        };
        if !route.on.iter().any(can_hold) {
            let message = "this route takes nothing: an insert fails `was`, and a delete fails `now`";
            warnings.push(Mistake::new(route.name.at, message, "add \"modify\" to `on`, or use `when`"));
        }
    }

    fn warn_of_view(&self, route: &Route, warnings: &mut Vec<Mistake>) {
        let Some(view) = &route.view else { return };
        for name in view.names.iter().filter(|_| view.keep == Keep::AllBut) {
            let Some(what) = self.always_sent(name) else { continue };
            let message = format!("`{name}` is {what}, which every event has");
            warnings.push(Mistake::new(name.at, message, "keep secrets out of keys and types"));
        }
    }

    fn always_sent(&self, name: &Name) -> Option<&'static str> {
        let is_from_a_key = |rule: &TypeRule| {
            let mut captures = rule.matcher.iter().flat_map(|matcher| matcher.capture_names());
            captures.any(|capture| capture == name.as_str()) && rule.sources_of(name).next().is_none()
        };
        if self.table.is_key(name) {
            Some("a table key")
        } else if self.table.discriminators.contains(name) {
            Some("the item's type")
        } else {
            self.types.iter().any(is_from_a_key).then_some("a part of a table key")
        }
    }

    fn warn_of_missed_events(&self, route: &Route, warnings: &mut Vec<Mistake>) {
        if self.table.single_writer_region && route.on.contains(&Op::Expire) && !route.on.contains(&Op::Remove) {
            let message =
                "on a global table only the region that deleted an item sees `expire`; the others see `remove`";
            warnings.push(Mistake::new(route.name.at, message, "add \"remove\" to `on`"));
        }
    }
}

//! Routes that load, but that probably send other events than were meant.

use super::condition::Condition;
use super::problem::Mistake;
use super::{Name, Route, Rules, TypeRule};
use crate::item::Keep;
use crate::stream::Op;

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
        let is_a_transition = route.was.is_some() || route.now.is_some();
        for name in route.changed.iter().filter(|name| !is_a_transition && view.hides_all_of(name)) {
            let message = format!("this route hides `{name}`, so a change of it alone is not sent");
            warnings.push(Mistake::new(name.at, message, "to send it all the same, add a `now` that the item meets"));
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
        let routed = || self.types.iter().filter(|rule| route.takes[rule.position]);
        let is_stamp = |name: &Name| {
            self.table.type_field.as_ref() == Some(name)
                || routed().any(|rule| rule.also_stamp.iter().any(|(stamp, _)| stamp == name))
        };
        let is_managed = |name: &&Name| is_stamp(name) || routed().any(|rule| rule.index_keys.contains(name));
        for name in route.conditions().flat_map(Condition::reads).filter(is_managed) {
            let message =
                format!("a write can lack `{name}` until its repair, which is never routed, so this can miss events");
            warnings.push(Mistake::new(name.at, message, "use `types`, or test the attributes that it is built from"));
        }
        let is_silent = |name| routed().next().is_some() && routed().all(|rule| rule.index_keys.contains(name));
        for name in route.changed.iter().filter(|name| is_silent(*name)) {
            let message = format!("changes of `{name}` are repairs, which are never routed");
            warnings.push(Mistake::new(name.at, message, "list the attributes that it is built from"));
        }
        if self.table.single_writer_region && route.on.contains(&Op::Expire) && !route.on.contains(&Op::Remove) {
            let message =
                "on a global table only the region that deleted an item sees `expire`; the others see `remove`";
            warnings.push(Mistake::new(route.name.at, message, "add \"remove\" to `on`"));
        }
    }
}

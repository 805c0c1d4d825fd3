//! The attributes that each declared type's items have in a source.

use anyhow::Result;
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::process::shown_on_insert;
use typestamp_core::rules::{Route, Rules};

use crate::census::Attributes;
use crate::source::Source;

pub struct Seen {
    pub items: u64,
    pub attributes: Attributes,
}

/// By the types' positions. Only what the route shows is counted.
pub fn read(rules: &Rules, route: Option<&Route>, source: Source) -> Result<Vec<Seen>> {
    let nothing = || Vec::from_iter(rules.types.iter().map(|_| Seen { items: 0, attributes: Attributes::default() }));
    let workers = source.fold(nothing, |by_type, item| {
        let decision = decide(rules, item);
        let Some(rule) = decision.class.rule() else { return Ok(()) };
        // Its later events have the stamp and the index keys.
        let repaired = decision.repair.applied_to(item);
        let item = &Item::parse(&repaired)?;
        let seen = &mut by_type[rule.position];
        seen.items += 1;
        let shown = route.map_or(Some(repaired.clone()), |route| shown_on_insert(rules, route, item));
        seen.attributes.add(&Item::parse(&shown.unwrap_or_else(|| item.project(rules.table.keys())))?);
        Ok(())
    })?;
    let mut all = nothing();
    for worker in workers {
        for (total, part) in all.iter_mut().zip(worker) {
            total.items += part.items;
            total.attributes.merge(part.attributes);
        }
    }
    Ok(all)
}

//! The attributes that each declared type's items have in a source.

use anyhow::{Result, ensure};
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::process::shown_on_insert;
use typestamp_core::rules::{Route, Rules, TypeRule};

use crate::census::Attributes;
use crate::source::Source;

const MAX_NAMES: usize = 100_000;

pub struct Seen {
    pub items: u64,
    pub attributes: Attributes,
}

/// By the types' positions. Only what the route shows is counted.
pub fn read(rules: &Rules, route: Option<&Route>, source: Source) -> Result<Vec<Seen>> {
    let nothing =
        || Vec::from_iter(rules.types.iter().map(|_| Seen { items: 0, attributes: Attributes::new(MAX_NAMES) }));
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
        require_all(rule, seen)
    })?;
    let mut all = nothing();
    for worker in workers {
        for (total, part) in all.iter_mut().zip(worker) {
            total.items += part.items;
            total.attributes.merge(part.attributes);
        }
    }
    rules.types.iter().zip(&all).try_for_each(|(rule, seen)| require_all(rule, seen))?;
    Ok(all)
}

fn require_all(rule: &TypeRule, seen: &Seen) -> Result<()> {
    ensure!(
        !seen.attributes.is_cut,
        "the items of {} have over 100,000 attribute names, which is the limit; \
         give --route with a route that lists its `attributes`, or read fewer items with --sample",
        rule.name
    );
    Ok(())
}

//! Repairs one item: plan, write under a guard, and plan again if a writer got there first.

use std::borrow::Cow;

use typestamp_core::decide::{Decision, Finding, GuardedWrite, Repair};
use typestamp_core::item::{Item, write_units};
use typestamp_core::rules::Rules;

use crate::retry::{Cause, Fault};
use crate::services::{Table, Updated};

/// To one item, before it counts as one that keeps changing.
pub(crate) const MAX_WRITES: usize = 3;

#[derive(Debug)]
pub enum Outcome<'r> {
    Written {
        slot: usize,
        repair: Repair<'r>,
    },
    /// The item is right or deleted by now.
    NotNeeded,
    /// `permit` said no.
    Withheld {
        slot: usize,
        repair: Repair<'r>,
    },
    /// The item is signed, or the write would make it too large.
    Blocked(Finding),
    /// Writers changed the item under every try. The last of them has a stream record of its own.
    KeptChanging,
}

/// What the tries cost, however they ended.
#[derive(Debug, Default)]
pub struct Cost {
    pub write_units: u64,
    pub lost_races: u64,
}

pub struct Repairer<'r> {
    pub rules: &'r Rules,
    pub client: &'r dyn Table,
}

/// Hears of each write before it is sent, and can stop it. A backfill's journal is one.
#[expect(async_fn_in_trait, reason = "a lane runs on one thread, so its futures need not be Send")]
pub trait Witness {
    async fn before_write(&self, item: &Item<'_>, decision: &Decision<'_, '_>) -> Result<(), Fault>;

    fn after_write(&self, answer: &Result<Updated, Fault>);
}

/// For the processor, whose writes are on the stream.
pub struct NoWitness;

impl Witness for NoWitness {
    async fn before_write(&self, _: &Item<'_>, _: &Decision<'_, '_>) -> Result<(), Fault> {
        Ok(())
    }

    fn after_write(&self, _: &Result<Updated, Fault>) {}
}

impl<'r> Repairer<'r> {
    /// `plan` and `permit` are asked before each write, since after a lost race the repair may be another.
    pub async fn repair(
        &self,
        table: &str,
        image: &str,
        plan: impl for<'a> Fn(&Item<'a>) -> Decision<'r, 'a>,
        permit: impl Fn(&Decision<'r, '_>) -> bool,
        witness: &impl Witness,
        cost: &mut Cost,
    ) -> Result<Outcome<'r>, Fault> {
        let mut image = Cow::Borrowed(image);
        for _ in 0..MAX_WRITES {
            // The parsed item is dropped before the wait, since many repairs wait at once.
            let (updating, slot, repair) = {
                let item = Item::parse(&image)?;
                let decision = plan(&item);
                let slot = decision.class.slot(self.rules);
                if decision.repair.is_empty() {
                    return Ok(decision.blocked_by().map_or(Outcome::NotNeeded, Outcome::Blocked));
                }
                if !permit(&decision) {
                    return Ok(Outcome::Withheld { slot, repair: decision.repair });
                }
                witness.before_write(&item, &decision).await?;
                let updating = self.client.update(table, &GuardedWrite::new(self.rules, &item, &decision)?);
                (updating, slot, decision.repair)
            };
            let answer = updating.await;
            witness.after_write(&answer);
            match answer {
                Ok(Updated::Written { units }) => {
                    cost.write_units += units.map_or_else(|| units_for(&image), |units| units.ceil() as u64);
                    return Ok(Outcome::Written { slot, repair });
                }
                Ok(Updated::Changed(now)) => {
                    cost.lost_races += 1;
                    cost.write_units += now.as_deref().map_or(1, units_for);
                    let Some(now) = now else { return Ok(Outcome::NotNeeded) };
                    image = now.into();
                }
                // The guard does not cover the item's size, which may have grown since the image.
                Err(fault) if fault.cause == Cause::Oversized => return Ok(Outcome::Blocked(Finding::TooLarge)),
                // The rules fix the type of what we write, so every repair of this kind would be refused.
                Err(fault) if fault.mistyped_index_key().is_some_and(|attribute| repair.touches(attribute)) => {
                    let summary =
                        "the rules write an index key with another type than the table's: run `typestamp doctor`";
                    return Err(Fault::new(Cause::Configuration, summary).with_detail(fault.detail));
                }
                Err(fault) => return Err(fault),
            }
        }
        let is_right = plan(&Item::parse(&image)?).repair.is_empty();
        Ok(if is_right { Outcome::NotNeeded } else { Outcome::KeptChanging })
    }
}

/// What a write to this item costs the table, indexes aside.
pub fn units_for(image: &str) -> u64 {
    Item::parse(image).map_or(1, |item| write_units(item.size()))
}

//! Mends one item: plan, write under a guard, and plan again if a writer got there first.

use std::borrow::Cow;

use crate::fault::{Cause, Fault};
use crate::finding::Finding;
use crate::item::{Item, write_units};
use crate::plan::{Decision, Repair, decide};
use crate::rules::Rules;
use crate::services::{Table, Updated};
use crate::update::Update;

const MAX_WRITES: usize = 3;

#[derive(Debug)]
pub enum Outcome<'r> {
    Written {
        slot: usize,
        repair: Repair<'r>,
    },
    /// The item is right or deleted by now.
    Needless,
    /// `permit` said no.
    Withheld {
        slot: usize,
        repair: Repair<'r>,
    },
    /// The item is signed, or the write would make it too large.
    Barred(Finding),
    /// Writers changed the item under every try. The last of them has a stream record of its own.
    Outrun,
}

/// What the tries cost, however they ended.
#[derive(Debug, Default)]
pub struct Cost {
    pub write_units: u64,
    pub lost_races: u64,
}

pub struct Mender<'r> {
    pub rules: &'r Rules,
    pub client: &'r dyn Table,
}

impl<'r> Mender<'r> {
    pub async fn mend(
        &self,
        table: &str,
        image: &str,
        permit: impl Fn(&Decision<'r, '_>) -> bool,
        cost: &mut Cost,
    ) -> Result<Outcome<'r>, Fault> {
        let mut image = Cow::Borrowed(image);
        for _ in 0..MAX_WRITES {
            let (update, slot, repair) = {
                let item = Item::parse(&image)?;
                let decision = decide(self.rules, &item);
                let slot = decision.class.slot(self.rules);
                if decision.repair.is_empty() {
                    return Ok(decision.barred_by().map_or(Outcome::Needless, Outcome::Barred));
                }
                if !permit(&decision) {
                    return Ok(Outcome::Withheld { slot, repair: decision.repair });
                }
                (Update::new(self.rules, &item, &decision)?, slot, decision.repair)
            };
            match self.client.update(table, update).await {
                Ok(Updated::Written { units }) => {
                    cost.write_units += units.map_or_else(|| units_for(&image), |units| units.ceil() as u64);
                    return Ok(Outcome::Written { slot, repair });
                }
                Ok(Updated::Changed(now)) => {
                    cost.lost_races += 1;
                    cost.write_units += now.as_deref().map_or(1, units_for);
                    let Some(now) = now else { return Ok(Outcome::Needless) };
                    image = now.into();
                }
                // The guard does not cover the item's size, which may have grown since the image.
                Err(fault) if fault.cause == Cause::Oversized => return Ok(Outcome::Barred(Finding::TooLarge)),
                // The rules fix the type of what we write, so every repair of this kind would be refused.
                Err(fault) if fault.mistyped_index_key().is_some_and(|attribute| repair.touches(attribute)) => {
                    let summary =
                        "the rules write an index key with another type than the table's: run `typestamp doctor`";
                    return Err(Fault::new(Cause::SetUp, summary).with_detail(fault.detail));
                }
                Err(fault) => return Err(fault),
            }
        }
        let is_right = decide(self.rules, &Item::parse(&image)?).repair.is_empty();
        Ok(if is_right { Outcome::Needless } else { Outcome::Outrun })
    }
}

/// What a write to this item costs the table, indexes aside.
pub fn units_for(image: &str) -> u64 {
    Item::parse(image).map_or(1, |item| write_units(item.size()))
}

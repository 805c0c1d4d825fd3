//! Repairs one item.

use futures_util::FutureExt as _;
use typestamp_core::decide::{Decision, Finding, GuardedWrite, Repair};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;

use crate::aws::mistyped_index_key;
use crate::guarded::{Cost, Ending, Planned, write_guarded};
use crate::retry::{Cause, Fault};
use crate::services::{Table, Updated};

#[derive(Debug)]
pub enum RepairResult<'r> {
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

pub struct Repairer<'r> {
    pub rules: &'r Rules,
    pub client: &'r dyn Table,
}

/// Hears of each write before it is sent, and can stop it. A backfill's journal is one.
#[expect(async_fn_in_trait, reason = "a lane runs on one thread, so its futures need not be Send")]
pub trait WriteLog {
    async fn before_write(&self, item: &Item<'_>, decision: &Decision<'_, '_>) -> Result<(), Fault>;

    fn after_write(&self, answer: &Result<Updated, Fault>);
}

/// The processor needs none, since its writes are on the stream.
pub struct NoLog;

impl WriteLog for NoLog {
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
        seen: &Item<'_>,
        plan: impl for<'a> Fn(&Item<'a>) -> Decision<'r, 'a>,
        permit: impl Fn(&Decision<'r, '_>) -> bool,
        log: &impl WriteLog,
        cost: &mut Cost,
    ) -> Result<RepairResult<'r>, Fault> {
        let plan_write = async |image: &str| {
            // Only a lost race brings another image.
            let newer = (!std::ptr::eq(image, seen.json())).then(|| Item::parse(image)).transpose()?;
            let item = newer.as_ref().unwrap_or(seen);
            let decision = plan(item);
            let slot = decision.class.slot(self.rules);
            if decision.repair.is_empty() {
                return Ok(Planned::Nothing(
                    decision.blocked_by().map_or(RepairResult::NotNeeded, RepairResult::Blocked),
                ));
            }
            if !permit(&decision) {
                return Ok(Planned::Nothing(RepairResult::Withheld { slot, repair: decision.repair }));
            }
            log.before_write(item, &decision).await?;
            let writing = self.client.update(table, &GuardedWrite::new(self.rules, item, &decision)?);
            let written = RepairResult::Written { slot, repair: decision.repair };
            Ok(Planned::Write(writing.inspect(|answer| log.after_write(answer)), written))
        };
        match write_guarded(seen.json(), cost, plan_write).await? {
            Ending::AsPlanned(outcome) => Ok(outcome),
            Ending::Deleted => Ok(RepairResult::NotNeeded),
            Ending::KeptChanging(now) if plan(&Item::parse(&now)?).repair.is_empty() => Ok(RepairResult::NotNeeded),
            Ending::KeptChanging(_) => Ok(RepairResult::KeptChanging),
            // The guard does not cover the item's size, which may have grown since the image.
            Ending::Refused(fault, ..) if fault.cause == Cause::Oversized => {
                Ok(RepairResult::Blocked(Finding::TooLarge))
            }
            // The rules fix the type of what we write, so every repair of this kind would be refused.
            Ending::Refused(fault, RepairResult::Written { repair, .. }, _)
                if mistyped_index_key(&fault).is_some_and(|attribute| repair.touches(attribute)) =>
            {
                let summary = "the rules write an index key with another type than the table's: run `typestamp doctor`";
                Err(Fault::new(Cause::Configuration, summary).with_detail(fault.detail))
            }
            Ending::Refused(fault, ..) => Err(fault),
        }
    }
}

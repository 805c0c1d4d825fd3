//! One scan segment of a backfill, a page at a time. The command and the function both run this.

mod capacity;
mod fitness;
mod progress;

use std::cell::{Cell, RefCell};
use std::pin::{Pin, pin};

use futures_util::future::{Either, select};
use serde::{Deserialize, Serialize};

pub use capacity::{Rate, segments_within};
pub use fitness::{Unfit, key_names, unfit_indexes, unfit_keys, unfit_replicas, unfit_to_write, unfit_types};
pub use progress::{Counts, Progress, Reason, Undone};

use crate::budget::Budget;
use crate::fault::Fault;
use crate::finding::Finding;
use crate::item::Item;
use crate::lane::{self, Limits, Pace, THROUGH_OUTAGES, Work, through_outages};
use crate::plan::{Decision, decide};
use crate::repair::{Cost, Mender, Outcome, units_for};
use crate::rules::Rules;
use crate::services::{Page, ScanRequest, Segment, Table};

/// A segment's examples travel in Step Functions' 256 KB.
const MAX_DETAIL_LETTERS: usize = 500;

/// What a backfill is to do. State files store it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub table: String,
    pub segments: u32,
    /// Empty for every type.
    pub types: Vec<String>,
    pub allow_removals: bool,
    pub dry_run: bool,
}

pub struct Sweep<'s> {
    pub rules: &'s Rules,
    pub client: &'s dyn Table,
    pub assignment: &'s Assignment,
    pub writes: &'s Budget,
    pub reads: &'s Budget,
    pub pace: &'s Pace,
}

#[derive(Debug, Clone)]
enum Verdict {
    /// It needs a write that has not ended yet.
    Open,
    Nothing,
    Untyped,
    Repaired,
    Undone(Reason),
    /// By DynamoDB, in these words.
    Refused(String),
}

impl Sweep<'_> {
    /// Works through the segment until it ends or `stop` is ready, calling `saved` after each page.
    /// However it ends, `progress` is left before the first item that still needs a look.
    pub async fn run<E: From<Fault>>(
        &self,
        number: u32,
        progress: &mut Progress,
        stop: impl Future<Output = ()>,
        mut saved: impl AsyncFnMut(&Progress, &[Undone]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (segment, mut stop) = (Segment { number, of: self.assignment.segments }, pin!(stop));
        while !progress.done {
            let read = Box::pin(read_page(
                self.client,
                self.reads,
                &self.assignment.table,
                segment,
                progress.cursor.as_deref(),
            ));
            let Some(page) = until(stop.as_mut(), read).await else { break };
            let page = page?;
            let writes = Writes::new(self, &page)?;
            let is_stopped = until(
                stop.as_mut(),
                lane::run(&writes, 0..writes.jobs.len(), Limits::singly(THROUGH_OUTAGES), self.pace),
            )
            .await
            .is_none();
            let undone = writes.advance(progress)?;
            saved(progress, &undone).await?;
            writes.fault.take().map_or(Ok(()), Err)?;
            if is_stopped {
                break;
            }
        }
        Ok(())
    }

    /// Asked again whenever a repair is planned again, since the item may have become another.
    fn judge(&self, decision: &Decision<'_, '_>) -> Verdict {
        let Assignment { types, allow_removals, dry_run, .. } = self.assignment;
        match decision.class.name() {
            None if decision.class.findings.has(Finding::Ignored) => Verdict::Nothing,
            None => Verdict::Untyped,
            Some(name) if !types.is_empty() && !types.iter().any(|wanted| wanted == name) => Verdict::Nothing,
            Some(_) if decision.repair.is_empty() => decision.barred_by().map_or(Verdict::Nothing, barred),
            Some(_) if !decision.repair.remove.is_empty() && !allow_removals => Verdict::Undone(Reason::NeedsRemovals),
            Some(_) if *dry_run => Verdict::Repaired,
            Some(_) => Verdict::Open,
        }
    }
}

fn barred(by: Finding) -> Verdict {
    Verdict::Undone(if by == Finding::Signed { Reason::Signed } else { Reason::TooLarge })
}

/// A scan's cost is known only afterwards, so each page waits until those before it are paid for.
pub async fn read_page(
    client: &dyn Table,
    budget: &Budget,
    table: &str,
    segment: Segment,
    after: Option<&str>,
) -> Result<Page, Fault> {
    budget.spend(0.0).await;
    let request = ScanRequest { segment, after, limit: budget.units_per_second().and_then(page_limit) };
    let page = through_outages(async || client.scan(table, request).await).await?;
    budget.charge(page.read_units);
    Ok(page)
}

/// A full page would take a small table's capacity for minutes at one stroke. These many items are about a second's.
fn page_limit(read_units_per_second: f64) -> Option<u32> {
    const FULL_PAGE_UNITS: f64 = 128.0;
    const ITEMS_PER_UNIT: f64 = 4.0;
    const FEWEST_ITEMS: u32 = 25;
    (read_units_per_second < FULL_PAGE_UNITS).then(|| FEWEST_ITEMS.max((read_units_per_second * ITEMS_PER_UNIT) as u32))
}

async fn until<T>(stop: Pin<&mut impl Future<Output = ()>>, work: impl Future<Output = T>) -> Option<T> {
    match select(stop, pin!(work)).await {
        Either::Left(_) => None,
        Either::Right((result, _)) => Some(result),
    }
}

/// The writes of one page.
struct Writes<'w> {
    sweep: &'w Sweep<'w>,
    page: &'w Page,
    /// By position in the page.
    verdicts: RefCell<Vec<Verdict>>,
    jobs: Vec<usize>,
    write_units: Cell<u64>,
    fault: RefCell<Option<Fault>>,
}

impl<'w> Writes<'w> {
    fn new(sweep: &'w Sweep<'w>, page: &'w Page) -> Result<Self, Fault> {
        let judged = page.items.iter().map(|json| Ok(sweep.judge(&decide(sweep.rules, &Item::parse(json)?))));
        let verdicts: Vec<_> = judged.collect::<Result<_, Fault>>()?;
        let at = |wanted: fn(&Verdict) -> bool| {
            (0..verdicts.len()).filter(|&position| wanted(&verdicts[position])).collect::<Vec<_>>()
        };
        let estimated = at(|verdict| matches!(verdict, Verdict::Repaired))
            .iter()
            .map(|&position| units_for(&page.items[position]))
            .sum();
        let jobs = at(|verdict| matches!(verdict, Verdict::Open));
        Ok(Self {
            sweep,
            page,
            jobs,
            verdicts: RefCell::new(verdicts),
            write_units: Cell::new(estimated),
            fault: RefCell::new(None),
        })
    }

    fn advance(&self, progress: &mut Progress) -> Result<Vec<Undone>, Fault> {
        let verdicts = self.verdicts.take();
        let key_at = |position: usize| {
            Ok::<_, Fault>(Item::parse(&self.page.items[position])?.project(self.sweep.rules.table.keys()))
        };
        let first_open = verdicts.iter().position(|verdict| matches!(verdict, Verdict::Open));
        let passed = first_open.unwrap_or(verdicts.len());
        let mut undone = Vec::new();
        for (position, verdict) in verdicts.into_iter().enumerate() {
            match verdict {
                // Also past the cursor: the next look will find that item right.
                Verdict::Repaired => progress.counts.repaired += 1,
                Verdict::Untyped if position < passed => progress.counts.untyped += 1,
                Verdict::Undone(reason) if position < passed => {
                    undone.push(Undone { key: key_at(position)?, reason, detail: None });
                }
                Verdict::Refused(detail) if position < passed => {
                    undone.push(Undone { key: key_at(position)?, reason: Reason::Refused, detail: Some(detail) });
                }
                _ => {}
            }
        }
        progress.counts.scanned += passed as u64;
        progress.counts.write_units += self.write_units.get();
        progress.note(&undone);
        match first_open {
            None => (progress.done, progress.cursor) = (self.page.last_key.is_none(), self.page.last_key.clone()),
            Some(0) => {}
            Some(position) => progress.cursor = Some(key_at(position - 1)?),
        }
        Ok(undone)
    }

    async fn write(&self, image: &str) -> Result<Verdict, Fault> {
        let sweep = self.sweep;
        let estimate = units_for(image);
        sweep.writes.spend(estimate as f64).await;
        let (mender, mut cost) = (Mender { rules: sweep.rules, client: sweep.client }, Cost::default());
        let latest = RefCell::new(Verdict::Open);
        let permit = |decision: &Decision<'_, '_>| {
            latest.replace(sweep.judge(decision));
            matches!(*latest.borrow(), Verdict::Open)
        };
        let outcome = mender.mend(&sweep.assignment.table, image, permit, &mut cost).await;
        // Index writes and lost races come on top.
        sweep.writes.charge(cost.write_units.saturating_sub(estimate) as f64);
        self.write_units.update(|units| units + cost.write_units);
        Ok(match outcome {
            Ok(Outcome::Written { .. }) => Verdict::Repaired,
            Ok(Outcome::Needless) => Verdict::Nothing,
            Ok(Outcome::Withheld { .. }) => latest.into_inner(),
            Ok(Outcome::Barred(finding)) => barred(finding),
            Ok(Outcome::Outrun) => Verdict::Undone(Reason::KeptChanging),
            Err(fault) if fault.is_of_the_record() => {
                Verdict::Refused(fault.in_full().chars().take(MAX_DETAIL_LETTERS).collect())
            }
            Err(fault) => return Err(fault),
        })
    }
}

impl Work for Writes<'_> {
    type Entry = ();

    fn is_wanted(&self, _job: usize) -> bool {
        self.fault.borrow().is_none()
    }

    fn prepare(&self, _job: usize) -> ((), usize) {
        ((), 0)
    }

    async fn call(&self, entries: Vec<(usize, ())>) -> Vec<Result<(), Fault>> {
        let position = self.jobs[entries[0].0];
        let verdict = self.write(&self.page.items[position]).await;
        vec![verdict.map(|verdict| self.verdicts.borrow_mut()[position] = verdict)]
    }

    fn finish(&self, _job: usize, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.fault.replace(Some(fault));
        }
    }
}

//! What `backfill` and `undo` share: their budgets, their files, and running in segments here or on the state machine.

mod files;
mod journal_file;
mod state_machine;

use anyhow::{Result, anyhow};
use aws_sdk_dynamodb::types::TableDescription;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use indicatif::ProgressBar;
use typestamp_engine::backfill::{BackfillRequest, Counts, Progress, Rate};
use typestamp_engine::retry::{ConcurrencyLimit, Fault, RateLimiter};

use crate::aws::OnConflict;
use crate::commands::at_least;
use crate::output::{count, note, table};

pub use files::{DiskFolder, create_private_folder, file_name_for, read_state, replace_file};
pub use journal_file::JournalFile;
pub use state_machine::{StateMachine, execution_status};

pub const DEFAULT_SEGMENTS: u32 = 8;
const SEGMENTS_AT_ONCE: usize = 16;
/// The segments share one concurrency limit, so throttling in one slows them all.
const WRITES_PER_SEGMENT: u16 = 16;

#[derive(clap::Args)]
pub struct JobArgs {
    /// The table
    #[arg(long, value_name = "NAME")]
    pub table: String,
    /// Count what would be written, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Write units a second, index writes included [default: a quarter of the table's or its smallest index's
    /// capacity, 1000 at most]
    #[arg(long, value_name = "N", value_parser = at_least::<1>)]
    max_wcu: Option<f64>,
    /// Read units a second [default: a quarter of the table's capacity, 4000 at most]
    #[arg(long, value_name = "N", value_parser = at_least::<1>)]
    max_rcu: Option<f64>,
    /// Go on although the deployed processor would write the changes back, or cannot be asked
    #[arg(long)]
    pub ignore_deployed: bool,
    /// The processor to ask [default: every reader with a TYPESTAMP_ variable]
    #[arg(long, value_name = "NAME", conflicts_with = "ignore_deployed")]
    pub function: Option<String>,
    /// Segments that work side by side [default: 8, or 16 with --distributed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub segments: Option<u32>,
    /// Run in the deployed stack's state machine, and show its progress
    #[arg(long)]
    pub distributed: bool,
    /// The stack's BackfillStateMachine output [default: the only one in the region]
    #[arg(long, value_name = "ARN", requires = "distributed")]
    pub state_machine: Option<String>,
}

pub struct Budget {
    pub writes: RateLimiter,
    pub reads: RateLimiter,
    pub concurrency: ConcurrencyLimit,
}

impl JobArgs {
    pub fn on_conflict(&self) -> OnConflict {
        if self.dry_run { OnConflict::Warn } else { OnConflict::Refuse }
    }

    /// Also prints the rates.
    pub fn budget(&self, table: &TableDescription) -> Budget {
        let (reads, writes) = (Rate::for_reads(table, self.max_rcu), Rate::for_writes(table, self.max_wcu));
        note!("{reads}\n{writes}");
        Budget {
            writes: RateLimiter::new(writes.units_per_second),
            reads: RateLimiter::new(reads.units_per_second),
            concurrency: ConcurrencyLimit::new(WRITES_PER_SEGMENT),
        }
    }

    pub fn request(&self) -> BackfillRequest {
        let default = BackfillRequest::default();
        BackfillRequest {
            table: Some(self.table.clone()),
            segments: self.segments.unwrap_or(default.segments),
            max_wcu: self.max_wcu,
            max_rcu: self.max_rcu,
            dry_run: self.dry_run,
            ..default
        }
    }
}

/// Ends at the first error.
pub async fn run_segments(resumed: Vec<Progress>, run: impl AsyncFn(u32, Progress) -> Result<()>) -> Result<()> {
    let segments = stream::iter((0..).zip(resumed)).map(|(number, progress)| run(number, progress));
    let result = segments.buffer_unordered(SEGMENTS_AT_ONCE).try_collect::<()>().await;
    // On the owner's terminal DynamoDB's words are welcome, whatever they quote.
    result.map_err(|error| error.downcast::<Fault>().map_or_else(|other| other, |fault| anyhow!(fault.in_full())))
}

/// `verbs` are for the items that were looked at, and for those that were written.
pub fn show_progress(bar: &ProgressBar, counts: &Counts, [seen, written]: [&str; 2]) {
    // A resumed run starts in the middle, which is not a burst of speed.
    let is_first = bar.position() == 0;
    bar.set_position(counts.scanned);
    if is_first {
        bar.reset_eta();
    }
    bar.set_message(format!("{} {seen}, {} {written}", count(counts.scanned), count(counts.repaired)));
}

/// Why items were skipped, and what to do about each reason.
pub fn reasons_table(counts: &Counts) -> String {
    let rows = counts
        .skipped
        .iter()
        .map(|(reason, &items)| vec![reason.to_string(), count(items), reason.remedy().to_owned()]);
    table(&["reason", "items", "remedy"], &rows.collect::<Vec<_>>())
}

//! The command's side of a job: its flags, its state, and running it here or on the state machine.

mod files;
mod journal_folder;
mod runner;
mod skipped;
mod state;
mod state_machine;
mod undos;

use aws_sdk_dynamodb::types::TableDescription;
use typestamp_engine::distributed::{JobRequest, Task};
use typestamp_engine::job::{Budget, Rate};

use crate::aws::OnConflict;
use crate::flags::at_least;
use crate::output::note;

pub use files::{DiskFolder, create_private_folder, file_name_for, replace_file};
pub use journal_folder::JournalFolder;
pub use runner::Runner;
pub use skipped::{print_reasons, print_skipped, skipped_examples, skipped_json};
pub use state::{JobState, Lock, StateFile};
pub use state_machine::{StateMachine, execution_status};
pub use undos::{UNDONE_MARK, undos_folder, undos_known};

pub const DEFAULT_SEGMENTS: u32 = 8;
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
    #[command(flatten)]
    pub spread: Spread,
}

/// How a job's work is shared out.
#[derive(clap::Args)]
pub struct Spread {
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

impl JobArgs {
    pub fn on_conflict(&self) -> OnConflict {
        if self.dry_run { OnConflict::Warn } else { OnConflict::Refuse }
    }

    /// Also prints the rates.
    pub fn budget(&self, table: &TableDescription) -> Budget {
        let (reads, writes) = (Rate::for_reads(table, self.max_rcu), Rate::for_writes(table, self.max_wcu));
        note!("{reads}");
        note!("{writes}");
        Budget::new(writes.units_per_second, reads.units_per_second, WRITES_PER_SEGMENT)
    }

    pub fn request(&self, task: Task) -> JobRequest {
        let Self { max_wcu, max_rcu, dry_run, .. } = *self;
        JobRequest { table: Some(self.table.clone()), segments: self.spread.segments, max_wcu, max_rcu, dry_run, task }
    }
}

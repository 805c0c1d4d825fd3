//! What the state machine, the backfill function and the command tell each other. Each kind of job has its variants here.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use typestamp_core::decide::TableIndex;

use crate::backfill::BackfillOptions;
use crate::job::Progress;
use crate::journal::JournalHeader;
use crate::seed::{SeedOptions, SeedRequest};

pub const PROGRESS_VERSION: u32 = 1;
pub const DEFAULT_SEGMENTS: u32 = 16;

/// The state machine's input. Every field has a default.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobRequest {
    /// When given, it must be the function's table.
    pub table: Option<String>,
    pub segments: Option<u32>,
    /// For all segments together, like `max_rcu`. Without it, a share of the table's capacity.
    pub max_wcu: Option<f64>,
    pub max_rcu: Option<f64>,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(flatten, deserialize_with = "backfill_by_default")]
    pub task: Task,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum Task {
    Backfill(BackfillTask),
    Undo(Worklist),
    Seed(SeedTask),
}

fn backfill_by_default<'d, D: Deserializer<'d>>(fields: D) -> Result<Task, D::Error> {
    let mut fields = Map::deserialize(fields)?;
    fields.entry("job").or_insert("backfill".into());
    serde_json::from_value(Value::Object(fields)).map_err(D::Error::custom)
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackfillTask {
    /// When given, the function's rules must have this digest.
    pub rules: Option<String>,
    pub types: Vec<String>,
    pub allow_removals: bool,
    pub restamp: Vec<String>,
    pub no_journal: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SeedTask {
    pub route: String,
    /// When given, the function's rules must have this `Rules::digest`.
    pub rules: Option<String>,
    #[serde(default)]
    pub types: Vec<String>,
    /// For all segments together.
    pub max_events: Option<f64>,
}

/// An undo's worklist in the bucket.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Worklist {
    pub prefix: String,
    pub parts: u32,
    /// Only the command has looked at what made the repairs.
    pub single_writer_region: bool,
}

impl JobRequest {
    pub fn keeps_a_journal(&self) -> bool {
        !self.dry_run && matches!(&self.task, Task::Backfill(task) if !task.no_journal)
    }
}

/// What every segment of one run shares.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobPlan {
    pub run: String,
    pub bucket: String,
    pub segments: u32,
    /// In a seed, its events a second.
    pub wcu_per_segment: f64,
    pub rcu_per_segment: f64,
    pub task: PlannedTask,
}

/// A task, with what the table said of itself.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlannedTask {
    Backfill {
        /// `Rules::repair_digest`.
        rules: String,
        options: BackfillOptions,
        indexes: Vec<TableIndex>,
        journal: Option<Box<JournalHeader>>,
    },
    Undo {
        worklist: Worklist,
        time_to_live: Option<String>,
        dry_run: bool,
    },
    Seed {
        options: SeedOptions,
        /// Without events.
        request: SeedRequest,
    },
}

/// One segment, from one invocation to the next.
#[derive(Debug, Serialize, Deserialize)]
pub struct SegmentRun {
    pub plan: JobPlan,
    pub segment: u32,
    #[serde(default)]
    pub progress: Progress,
}

/// What the state machine calls the function with. The names are those in template.yaml.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Invocation {
    Plan { run: String, bucket: String, request: JobRequest },
    RunSegment(Box<SegmentRun>),
}

/// A segment's progress in the bucket, where the command reads it.
#[derive(Debug, Serialize, Deserialize)]
pub struct PublishedProgress {
    pub version: u32,
    pub progress: Progress,
}

pub fn progress_prefix(run: &str) -> String {
    format!("backfill/{run}/")
}

/// For a route's unconfirmed keys. It is the same for every execution, so that a new one finds what a failed one left.
pub fn seed_prefix(route: &str) -> String {
    format!("backfill/seed={route}/")
}

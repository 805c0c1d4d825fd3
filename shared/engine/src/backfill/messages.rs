//! What the state machine, the backfill function and the command line tell each other.

use serde::{Deserialize, Serialize};

use super::{BackfillOptions, JournalHeader, Progress};

pub const PROGRESS_VERSION: u32 = 1;

/// The state machine's input. Every field has a default.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackfillRequest {
    /// When given, it must be the function's table.
    pub table: Option<String>,
    /// When given, the function's rules must have this digest.
    pub rules: Option<String>,
    pub segments: u32,
    /// For all segments together, like `max_rcu`. Without it, a share of the table's capacity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_wcu: Option<f64>,
    pub max_rcu: Option<f64>,
    pub types: Vec<String>,
    pub allow_removals: bool,
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restamp: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_journal: bool,
    /// Work through this list, in place of a scan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<Worklist>,
}

/// An undo's worklist in the bucket.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worklist {
    pub prefix: String,
    pub parts: u32,
    /// Only the command has looked at what made the repairs.
    pub single_writer_region: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Backfill {
        /// `Rules::repair_digest`.
        rules: String,
        journal: Option<JournalHeader>,
    },
    Undo {
        worklist: Worklist,
        time_to_live: Option<String>,
    },
}

impl Default for BackfillRequest {
    fn default() -> Self {
        Self {
            table: None,
            rules: None,
            segments: 16,
            max_wcu: None,
            max_rcu: None,
            types: Vec::new(),
            allow_removals: false,
            dry_run: false,
            restamp: Vec::new(),
            no_journal: false,
            undo: None,
        }
    }
}

impl BackfillRequest {
    pub fn keeps_a_journal(&self) -> bool {
        !self.no_journal && !self.dry_run && self.undo.is_none()
    }
}

/// What every segment of one run shares.
#[derive(Debug, Serialize, Deserialize)]
pub struct BackfillPlan {
    pub run: String,
    pub job: Job,
    pub options: BackfillOptions,
    pub wcu_per_segment: f64,
    pub rcu_per_segment: f64,
}

/// One segment, from one invocation to the next.
#[derive(Debug, Serialize, Deserialize)]
pub struct SegmentRun {
    pub plan: BackfillPlan,
    pub segment: u32,
    #[serde(default)]
    pub progress: Progress,
}

/// What the state machine calls the function with. The names are those in template.yaml.
#[derive(Deserialize)]
pub enum Invocation {
    #[serde(rename = "plan")]
    Plan {
        run: String,
        #[serde(rename = "order")]
        request: BackfillRequest,
    },
    #[serde(rename = "sweep")]
    RunSegment(SegmentRun),
}

/// A segment's progress in the bucket, where the command line reads it.
#[derive(Debug, Serialize, Deserialize)]
pub struct PublishedProgress {
    pub version: u32,
    pub progress: Progress,
}

pub fn progress_prefix(run: &str) -> String {
    format!("backfill/{run}/")
}

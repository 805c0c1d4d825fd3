//! What the state machine, the backfill function and the command line tell each other.

use serde::{Deserialize, Serialize};

use crate::sweep::{Assignment, Progress};

pub const PROGRESS_VERSION: u32 = 1;

/// The state machine's input. Every field has a default.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Order {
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
}

impl Default for Order {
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
        }
    }
}

/// What every segment of one run shares.
#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub run: String,
    pub rules: String,
    pub assignment: Assignment,
    pub wcu_per_segment: f64,
    pub rcu_per_segment: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Leg {
    pub plan: Plan,
    pub segment: u32,
    #[serde(default)]
    pub progress: Progress,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Plan { run: String, order: Order },
    Sweep(Leg),
}

/// A segment's progress in the bucket, where the command line reads it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Published {
    pub version: u32,
    pub progress: Progress,
}

pub fn progress_prefix(run: &str) -> String {
    format!("backfill/{run}/")
}

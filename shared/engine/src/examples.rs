//! A few keys for each thing that an alarm counts, so that it leads to items. Users store these: see docs/formats.md.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use typestamp_core::decide::Finding;

use crate::quarantine::path_segment;
use crate::versioned::{json_line, read_versioned};

pub const EXAMPLES_PREFIX: &str = "findings/";
const VERSION: u32 = 1;

/// What is wrong with an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    Finding(Finding),
    LeftOutOfIndex,
    RepairWithheld,
    EventWithheld,
}

impl Trouble {
    pub fn all() -> impl Iterator<Item = Self> {
        let findings = Finding::ALL.iter().copied().filter(|finding| finding.is_problem()).map(Self::Finding);
        [Self::LeftOutOfIndex, Self::RepairWithheld, Self::EventWithheld].into_iter().chain(findings)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Finding(finding) => finding.name(),
            Self::LeftOutOfIndex => "left_out_of_index",
            Self::RepairWithheld => "repair_withheld",
            Self::EventWithheld => "event_withheld",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Finding(finding) => finding.meaning(),
            Self::LeftOutOfIndex => "an index rule takes the item, and its keys cannot be built or written",
            Self::RepairWithheld => "writes are off, or the repair was not safe",
            Self::EventWithheld => "routes are off",
        }
    }

    /// Each store replaces the one before, so the bucket does not grow.
    pub fn object_key(self, table: &str) -> String {
        format!("{}{}.json", examples_folder(table), self.name())
    }
}

pub fn examples_folder(table: &str) -> String {
    format!("{EXAMPLES_PREFIX}{}/", path_segment(table))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredExamples {
    version: u32,
    /// In epoch seconds.
    pub time: i64,
    /// In DynamoDB JSON.
    pub keys: Vec<Box<RawValue>>,
}

impl StoredExamples {
    pub(crate) fn write(time: i64, keys: &[&str]) -> String {
        let keys = keys.iter().filter_map(|key| RawValue::from_string((*key).to_owned()).ok()).collect();
        json_line(&Self { version: VERSION, time, keys })
    }

    pub fn read(json: &str) -> Result<Self, String> {
        read_versioned(json, VERSION)
    }
}

//! The first line of each of a journal's files.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use typestamp_core::rules::Rules;

pub const JOURNAL_VERSION: u32 = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JournalHeader {
    pub version: u32,
    pub table: String,
    /// Staging, production and a restored copy can share a name.
    pub table_id: Option<String>,
    /// `Rules::repair_digest`.
    pub rules: String,
    pub single_writer_region: bool,
    /// The rules file. Of a writer's numbered files, only the first has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules_text: Option<String>,
    /// `None` for a file that stands alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Numbering>,
}

/// A file's place among those of its writer, and which others must exist.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Numbering {
    pub writer: String,
    pub number: u64,
    /// Every number below this was stored, but for `unconfirmed`.
    pub stored: u64,
    pub unconfirmed: BTreeSet<u64>,
}

impl Numbering {
    pub fn name_of(writer: &str, number: u64) -> String {
        format!("{writer}-{number:06}.jsonl")
    }
}

impl JournalHeader {
    pub fn new(rules: &Rules, table: &str, table_id: Option<String>) -> Self {
        Self {
            version: JOURNAL_VERSION,
            table: table.to_owned(),
            table_id,
            rules: rules.repair_digest(),
            single_writer_region: rules.table.single_writer_region,
            rules_text: Some(rules.source().to_owned()),
            file: None,
        }
    }
}

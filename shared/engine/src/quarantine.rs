//! What is kept in the bucket, and under which keys. Users store these objects: see docs/formats.md.

use std::fmt;

use serde::{Deserialize, Serialize};
use typestamp_core::item::Scanner;
use typestamp_core::stream::Envelope;
use typestamp_core::text::fingerprint;

use crate::versioned::read_versioned;

pub const QUARANTINE_PREFIX: &str = "quarantine/";
pub const OVERSIZED_PREFIX: &str = "events/";
/// Lambda's own, for the batches that it gave up on.
pub const ON_FAILURE_PREFIX: &str = "aws/lambda/";
pub const COPIES_PREFIX: &str = "journal/processor/";
pub const RECEIPTS_PREFIX: &str = "replayed/";
const VERSION: u32 = 1;

/// The part of a record's work that a lane does.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Decode,
    Repair,
    Route(String),
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decode => f.write_str("decode"),
            Self::Repair => f.write_str("repair"),
            Self::Route(name) => write!(f, "route-{name}"),
        }
    }
}

/// A record that was quarantined, whole.
#[derive(Debug, Serialize, Deserialize)]
pub struct Quarantined {
    version: u32,
    pub reason: String,
    stage: String,
    route: Option<String>,
    /// It stays text, since serde_json does not take every attribute name.
    #[serde(skip)]
    pub record: String,
}

impl Quarantined {
    pub(crate) fn write(stage: &Stage, reason: String, record: &str) -> Result<String, serde_json::Error> {
        let (stage, route) = match stage {
            Stage::Route(name) => ("route".to_owned(), Some(name.clone())),
            other => (other.to_string(), None),
        };
        let head = serde_json::to_string(&Self { version: VERSION, reason, stage, route, record: String::new() })?;
        Ok(format!(r#"{},"record":{record}}}"#, head.trim_end_matches('}')))
    }

    pub fn read(json: &str) -> Result<Self, String> {
        let Some(record) = Scanner::member_of(json, "record") else {
            return read_versioned::<Self>(json, VERSION).and(Err("it has no `record`".to_owned()));
        };
        Ok(Self { record: record.to_owned(), ..read_versioned(&json.replacen(record, "null", 1), VERSION)? })
    }

    /// People correct these objects by hand, and a guess could send a record to every route.
    pub fn stage(&self) -> Result<Stage, String> {
        match (self.stage.as_str(), &self.route) {
            ("route", Some(route)) => Ok(Stage::Route(route.clone())),
            ("repair", None) => Ok(Stage::Repair),
            ("decode", None) => Ok(Stage::Decode),
            _ => Err("its stage must be `decode` or `repair` with a null route, or `route` with a name".to_owned()),
        }
    }
}

/// The same record and stage always get the same name, so a retry stores no second copy.
pub(crate) fn object_name(stage: &Stage, envelope: &Envelope<'_>) -> String {
    let digest = fingerprint(&[&stage.to_string(), envelope.json]);
    format!("{}-{}.json", path_segment(&envelope.id), &digest[..16])
}

pub(crate) fn quarantine_folder(table: &str, stage: &Stage) -> String {
    format!("{QUARANTINE_PREFIX}{}/{}/", path_segment(table), path_segment(&stage.to_string()))
}

/// Where the processor keeps the writers' values that its repairs replace or remove.
pub fn copies_folder(table: &str) -> String {
    format!("{COPIES_PREFIX}{}/", path_segment(table))
}

/// Where one route's oversized events are, and no other's, so that a subscriber can be granted just these.
pub fn oversized_folder(table: &str, route: &str) -> String {
    // No name has a `=`, so two routes never share a folder.
    format!("{OVERSIZED_PREFIX}{}/route-{}/", path_segment(table), route.replace(':', "="))
}

pub(crate) fn path_segment(text: &str) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || "-.".contains(letter) { letter } else { '_' };
    if text.trim_matches('.').is_empty() { "_".to_owned() } else { text.chars().take(255).map(safe).collect() }
}

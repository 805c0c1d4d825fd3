//! The keys that were sent and not yet confirmed, in a file for each segment: see docs/formats.md.
//!
//! A scan that is resumed does not find an item that was deleted meanwhile. Only these keys can take it out of the copy.

use std::cell::RefCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::retry::{Cause, Fault, through_outages};
use crate::services::Folder;
use crate::versioned::{json_line, read_versioned};

const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SentKey {
    /// DynamoDB JSON.
    pub key: String,
    pub entity: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    keys: Vec<SentKey>,
}

pub struct Unconfirmed<'f> {
    folder: &'f dyn Folder,
    /// By segment. A file may still hold more, which a resumed run confirms a second time.
    known: RefCell<HashMap<u32, Vec<SentKey>>>,
}

pub fn unconfirmed_file(segment: u32) -> String {
    format!("unconfirmed-{segment}.json")
}

impl<'f> Unconfirmed<'f> {
    pub fn new(folder: &'f dyn Folder) -> Self {
        Self { folder, known: RefCell::default() }
    }

    /// Before a run starts. Returns its segments, which are more than `wanted` if an earlier run left keys in a later one.
    pub async fn prepare(&self, wanted: u32) -> Result<u32, Fault> {
        let mut segments = wanted;
        for segment in 0.. {
            match self.read(segment).await {
                Ok(keys) if keys.is_empty() => {}
                Ok(_) => segments = segments.max(segment + 1),
                Err(fault) if !fault.is_a_missing_file() => return Err(fault),
                Err(_) if segment < wanted => self.store(segment, Vec::new()).await?,
                Err(_) => break,
            }
        }
        Ok(segments)
    }

    async fn read(&self, segment: u32) -> Result<Vec<SentKey>, Fault> {
        let name = unconfirmed_file(segment);
        let text = through_outages(async || self.folder.read(&name).await).await?;
        let unreadable = |why| Fault::new(Cause::Configuration, format!("cannot read the seed's {name}: {why}"));
        Ok(read_versioned::<File>(&text, VERSION).map_err(unreadable)?.keys)
    }

    pub(super) async fn of(&self, segment: u32) -> Result<Vec<SentKey>, Fault> {
        let known = self.known.borrow_mut().remove(&segment);
        match known {
            Some(keys) => Ok(keys),
            None => self.read(segment).await.map_err(|fault| match fault.is_a_missing_file() {
                true => fault
                    .with_detail("the unconfirmed keys are lost: empty the subscriber's copy, and give --start-over"),
                false => fault,
            }),
        }
    }

    /// Once this returns, the keys outlive a crash.
    pub(super) async fn store(&self, segment: u32, keys: Vec<SentKey>) -> Result<(), Fault> {
        let (name, text) = (unconfirmed_file(segment), json_line(&File { version: VERSION, keys }));
        through_outages(async || self.folder.write(&name, text.clone()).await).await
    }

    /// For the segment's next page.
    pub(super) fn carry(&self, segment: u32, keys: Vec<SentKey>) {
        self.known.borrow_mut().insert(segment, keys);
    }
}

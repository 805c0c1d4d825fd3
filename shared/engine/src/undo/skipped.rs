//! The lists of what an undo skipped. They can hold millions of items, so they are files beside the worklist.
//!
//! A run that crashed may have written a list which its progress does not cover, and that write may even arrive after
//! the run has resumed. So no two lists share a name. Each names the one before it, and the progress names the last.

use serde::{Deserialize, Serialize};
use typestamp_core::undo::{Key, OldValues};
use uuid::Uuid;

use super::{Cursor, WORKLIST_VERSION, damaged, read_file};
use crate::job::{Progress, Reason};
use crate::retry::{Fault, through_outages};
use crate::services::Folder;
use crate::versioned::json_line;

/// An item of which something was not put back.
#[derive(Debug, Serialize, Deserialize)]
pub struct SkippedItem {
    pub key: Key,
    pub reason: Reason,
    /// What each attribute that was skipped had before the repairs. Null is absent.
    pub old_values: OldValues,
    /// Those of them that a writer has set since, with the other keys of their indexes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_date: Vec<String>,
    /// DynamoDB's words, if it refused the write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct List {
    version: u32,
    previous: Option<String>,
    items: Vec<SkippedItem>,
}

/// Returns the new list's name.
pub(super) async fn write_list(
    worklist: &dyn Folder,
    previous: Option<String>,
    items: Vec<SkippedItem>,
) -> Result<String, Fault> {
    let name = format!("skipped-{}.json", Uuid::new_v4().simple());
    let text = json_line(&List { version: WORKLIST_VERSION, previous, items });
    through_outages(async || worklist.write(&name, text.clone()).await).await?;
    Ok(name)
}

/// Visits exactly the items that these segments count as skipped, reading one list at a time.
pub async fn for_each_skipped<E: From<Fault>>(
    worklist: &dyn Folder,
    segments: &[Progress],
    mut visit: impl FnMut(SkippedItem) -> Result<(), E>,
) -> Result<(), E> {
    let mismatch = || damaged("its lists do not hold as many skipped items as it counted");
    for progress in segments {
        let mut unlisted: u64 = progress.counts.skipped.values().sum();
        let mut next = Cursor::of(progress)?.and_then(|cursor| cursor.last_list);
        while let Some(name) = next {
            let list: List = read_file(worklist, &name).await?;
            // No list is written empty, so this also ends a chain that runs in a circle.
            let listed = list.items.len() as u64;
            unlisted = unlisted.checked_sub(listed).filter(|_| listed > 0).ok_or_else(mismatch)?;
            list.items.into_iter().try_for_each(&mut visit)?;
            next = list.previous;
        }
        if unlisted > 0 {
            return Err(mismatch().into());
        }
    }
    Ok(())
}

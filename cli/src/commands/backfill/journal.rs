//! Opens the journal of a backfill on this machine.

use std::path::Path;

use anyhow::Result;
use aws_config::SdkConfig;
use typestamp_engine::aws::{AwsClock, S3Bucket, S3Folder};
use typestamp_engine::backfill::Journal;
use typestamp_engine::journal::{FolderJournal, JournalHeader};

use crate::aws::{as_folder, split_url};
use crate::jobs::JournalFolder;
use crate::output::note;

/// A journal that the user named is made at once. Any other waits for the first write, to leave no empty folders.
pub async fn open(
    config: &SdkConfig,
    place: &str,
    header: JournalHeader,
    clock: AwsClock,
    is_named: bool,
) -> Result<Journal> {
    let now = move || clock.now().as_millisecond();
    let journal = if place.starts_with("s3://") {
        let (bucket, prefix) = split_url(place)?;
        let folder = S3Folder { bucket: S3Bucket::new(config, bucket.to_owned()), prefix: as_folder(prefix) };
        Journal::with_clock(FolderJournal::new(folder, header), now)
    } else {
        Journal::with_clock(FolderJournal::new(JournalFolder::new(Path::new(place)), header), now)
    };
    if is_named {
        journal.append(String::new()).await?;
    }
    note!("Each write goes to the journal in {} first. It holds item values.", place);
    Ok(journal)
}

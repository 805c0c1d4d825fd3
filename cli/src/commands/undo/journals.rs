//! Finds a journal's files, in a folder or on S3.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use aws_config::SdkConfig;
use futures_util::{StreamExt as _, stream};
use typestamp_core::words::counted;
use typestamp_engine::journal::JOURNAL_FILE_START;

use super::journal_reader::JournalReader;
use super::spool::Spool;
use crate::aws::{Objects, as_folder, split_url};
use crate::jobs::UNDONE_MARK;
use crate::output::progress;

const DOWNLOADS_AT_ONCE: usize = 16;

fn is_journal_file(path: &str) -> bool {
    path.rsplit(['/', std::path::MAIN_SEPARATOR]).next().is_some_and(|name| name.starts_with(JOURNAL_FILE_START))
}

/// The files of the journal at this place, with their sizes. On S3 these are keys.
async fn files_of(config: &SdkConfig, place: &str) -> Result<Vec<(String, u64)>> {
    if place.starts_with("s3://") {
        let (bucket, prefix) = split_url(place)?;
        let listed = Objects::new(config, bucket).list(&as_folder(prefix)).await?;
        return Ok(listed.into_iter().filter(|(key, _)| is_journal_file(key)).collect());
    }
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(place).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        let name = entry.path().display().to_string();
        if entry.file_type().is_file() && (entry.depth() == 0 || is_journal_file(&name)) {
            files.push((name, entry.metadata()?.len()));
        }
    }
    Ok(files)
}

pub async fn total_bytes(config: &SdkConfig, places: &[String]) -> Option<u64> {
    let mut total = 0;
    for place in places {
        total += files_of(config, place).await.ok()?.iter().map(|(_, bytes)| bytes).sum::<u64>();
    }
    Some(total)
}

pub async fn read(config: &SdkConfig, place: &str, reader: &mut JournalReader<'_>, spool: &mut Spool) -> Result<()> {
    let (bar, files) = (progress(None), files_of(config, place).await?);
    ensure!(!files.is_empty(), "it has no file named {JOURNAL_FILE_START}…; give the place that the backfill printed");
    let bucket = place.starts_with("s3://").then(|| split_url(place)).transpose()?;
    let objects = bucket.map(|(bucket, _)| Objects::new(config, bucket));
    let open = async |(name, _): &(String, u64)| -> Result<Box<dyn Read + Send>> {
        Ok(match &objects {
            Some(objects) => Box::new(Cursor::new(objects.bytes(name).await?)) as Box<dyn Read + Send>,
            None => Box::new(File::open(name)?),
        })
    };
    let mut opened = stream::iter(&files).map(open).buffered(DOWNLOADS_AT_ONCE).zip(stream::iter(&files));
    while let Some((bytes, (name, _))) = opened.next().await {
        bytes.and_then(|bytes| reader.read_file(name, bytes, spool)).with_context(|| name.clone())?;
        bar.set_message(counted(reader.writes, "write"));
    }
    Ok(())
}

/// So that a backfill which stopped halfway starts over. A journal that cannot be written to still undoes.
pub fn mark_as_undone(place: &str, undo: &str) {
    let entries = walkdir::WalkDir::new(place).follow_links(true).into_iter().flatten();
    let files = entries.filter(|entry| is_journal_file(&entry.file_name().to_string_lossy()));
    for folder in
        std::collections::BTreeSet::from_iter(files.filter_map(|file| file.path().parent().map(Path::to_owned)))
    {
        let _ = File::create(folder.join(format!("{UNDONE_MARK}{undo}")));
    }
}

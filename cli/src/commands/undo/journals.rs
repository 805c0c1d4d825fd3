//! Reads journals, from folders and from S3.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead as _, Cursor, Read};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use futures_util::{StreamExt as _, stream};
use typestamp_core::undo::Step;
use typestamp_core::words::counted;
use typestamp_engine::journal::{JOURNAL_FILE_START, JOURNAL_VERSION, JournalHeader};
use typestamp_engine::table_facts::{key_names, table_id};
use typestamp_engine::versioned::read_versioned;

use super::spool::Spool;
use crate::aws::{Objects, as_folder, split_url};
use crate::output::progress;
use crate::source::text_of;

const DOWNLOADS_AT_ONCE: usize = 16;
/// An entry holds at most an item's values twice, which is under 10 MB as JSON.
const MAX_LINE_BYTES: u64 = 16 << 20;

pub struct Journals<'t> {
    table: &'t TableDescription,
    /// Every attribute that they have written.
    pub attributes: BTreeSet<String>,
    pub single_writer_region: bool,
    writes: u64,
}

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

impl<'t> Journals<'t> {
    pub fn of(table: &'t TableDescription) -> Self {
        Self { table, attributes: BTreeSet::new(), single_writer_region: false, writes: 0 }
    }

    /// Returns how many writes it holds, made or not.
    pub async fn read(&mut self, config: &SdkConfig, place: &str, spool: &mut Spool) -> Result<u64> {
        let (bar, files) = (progress(None), files_of(config, place).await?);
        ensure!(
            !files.is_empty(),
            "it has no file named {JOURNAL_FILE_START}…; give the place that the backfill printed"
        );
        let objects = place
            .starts_with("s3://")
            .then(|| split_url(place))
            .transpose()?
            .map(|(bucket, _)| Objects::new(config, bucket));
        let open = async |(name, _): &(String, u64)| -> Result<Box<dyn Read + Send>> {
            Ok(match &objects {
                Some(objects) => Box::new(Cursor::new(objects.text(name).await?)) as Box<dyn Read + Send>,
                None => Box::new(File::open(name)?),
            })
        };
        let mut opened = stream::iter(&files).map(open).buffered(DOWNLOADS_AT_ONCE).zip(stream::iter(&files));
        self.writes = 0;
        while let Some((bytes, (name, _))) = opened.next().await {
            bytes.and_then(|bytes| self.read_file(bytes, spool)).with_context(|| name.clone())?;
            bar.set_message(counted(self.writes, "write"));
        }
        Ok(self.writes)
    }

    fn read_file(&mut self, bytes: impl Read + Send + 'static, spool: &mut Spool) -> Result<()> {
        let (mut text, mut line, mut has_header) = (text_of(bytes)?, Vec::new(), false);
        for number in 1.. {
            line.clear();
            let length = (&mut text).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
            ensure!(
                (length as u64) < MAX_LINE_BYTES,
                "line {number} is over the limit of 16 MiB, so this is no journal"
            );
            let (json, is_last) = (String::from_utf8_lossy(&line), !line.ends_with(b"\n"));
            // A crash can cut the last line short. Its write was never sent.
            let is_cut_short =
                is_last && serde_json::from_str::<serde::de::IgnoredAny>(&json).is_err_and(|error| error.is_eof());
            if !json.trim().is_empty() && !is_cut_short {
                self.read_line(&json, &mut has_header, spool).with_context(|| format!("line {number}"))?;
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    fn read_line(&mut self, json: &str, has_header: &mut bool, spool: &mut Spool) -> Result<()> {
        // Files that were joined with `cat` have several headers.
        if !*has_header || json.starts_with(r#"{"version""#) {
            *has_header = true;
            return self.check_header(&read_versioned(json, JOURNAL_VERSION).map_err(anyhow::Error::msg)?);
        }
        let step: Step =
            serde_json::from_str(json).map_err(|error| anyhow!("it is damaged ({error}); copy the journal again"))?;
        let keys = key_names(self.table.key_schema());
        ensure!(
            step.key().keys().map(String::as_str).eq(BTreeSet::from_iter(keys)),
            "its key is not one of this table"
        );
        match &step {
            Step::Write(entry) => {
                self.writes += 1;
                self.attributes.extend(entry.repair.attributes.keys().cloned());
            }
            Step::Made { .. } | Step::NotMade { .. } => {}
            Step::Stream(_) => bail!("it is damaged; copy the journal again"),
        }
        spool.add(&step)
    }

    fn check_header(&mut self, header: &JournalHeader) -> Result<()> {
        let name = &header.table;
        let is_named_so = [self.table.table_name(), self.table.table_arn()].contains(&Some(name));
        ensure!(is_named_so || header.table_id == table_id(self.table), "it is a journal of the table {name}");
        ensure!(
            header.table_id == table_id(self.table),
            "it is of another table named {name}: in another account or region, or since replaced"
        );
        self.single_writer_region |= header.single_writer_region;
        Ok(())
    }
}

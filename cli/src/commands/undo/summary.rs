//! What an undo has done, and every item that it skipped, with the old values.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use typestamp_core::item::Canonical;
use typestamp_core::words::{count, counted};
use typestamp_engine::job::{Counts, Progress};
use typestamp_engine::services::Folder;
use typestamp_engine::undo::{SkippedItem, for_each_skipped};

use super::record::Record;
use super::state::Gathered;
use crate::commands::{Common, Status};
use crate::jobs::{JobArgs, print_reasons};
use crate::output::{note, write_line};

/// A journal can lack thousands of files.
const MAX_GAPS_SHOWN: usize = 20;

pub struct Ran {
    pub segments: Vec<Progress>,
    /// Where the lists of skipped items are.
    pub worklist: Box<dyn Folder>,
}

impl Ran {
    pub fn is_finished(&self) -> bool {
        self.segments.iter().all(|segment| segment.done)
    }

    /// Returns the file, if anything was skipped.
    pub async fn save_skipped(&self, record: &Record) -> Result<Option<PathBuf>> {
        if Counts::sum(&self.segments).skipped.is_empty() {
            return Ok(None);
        }
        let mut list = record.skipped_list()?;
        self.for_each_skipped(|item| list.add(&item)).await?;
        list.save().map(Some)
    }

    async fn for_each_skipped(&self, visit: impl FnMut(SkippedItem) -> Result<()>) -> Result<()> {
        for_each_skipped(&*self.worklist, &self.segments, visit)
            .await
            .context("cannot list the skipped items; a new undo, with another --state, lists them again")
    }
}

/// A span such as `3h` would mean a later time by then.
pub fn how_to_repeat(stream_start: &str) -> String {
    format!("To run this again, give --since {stream_start}")
}

pub struct Summary<'s> {
    pub job: &'s JobArgs,
    pub key_names: &'s [&'s str],
    pub gathered: &'s Gathered,
    pub ran: &'s Ran,
    pub skipped_file: Option<PathBuf>,
}

impl Summary<'_> {
    pub async fn print(&self, common: &Common) -> Result<Status> {
        let Self { job, key_names, gathered, ran, skipped_file } = self;
        let warnings =
            Vec::from_iter(gathered.warning.iter().chain(gathered.gaps.iter().take(MAX_GAPS_SHOWN)).cloned());
        let (counts, mut out) = (Counts::sum(&ran.segments), BufWriter::new(std::io::stdout()));
        if common.json {
            let report = json!({
                "items": gathered.items,
                "checked": counts.scanned,
                "restored": counts.repaired,
                "agreed": counts.agreed,
                "skipped": counts.skipped,
                "skipped_file": skipped_file.as_ref().map(|path| path.display().to_string()),
                "write_units": counts.write_units,
                "finished": ran.is_finished(),
                "dry_run": job.dry_run,
                "since": gathered.stream_start,
                "not_seen": gathered.gaps,
                "warning": (!warnings.is_empty()).then(|| warnings.join(". Also, ")),
            });
            write_json(&mut out, &report, ran).await?;
        } else {
            write_words(&mut out, job.dry_run, key_names, &counts, ran).await?;
            if let Some(path) = skipped_file {
                write_line(&mut out, &format!("The skipped items and their old values are in {}", path.display()))?;
            }
            if let Some(start) = &gathered.stream_start {
                writeln!(out, "{}", how_to_repeat(start))?;
            }
        }
        out.flush()?;
        warnings.iter().for_each(|warning| note!("warning: {warning}"));
        if !gathered.gaps.is_empty() {
            note!(
                "Repairs may be left, because of {}. --json lists all in `not_seen`.",
                counted(gathered.gaps.len() as u64, "such gap")
            );
        }
        Ok(Status::fine_if(ran.is_finished() && counts.skipped.is_empty() && gathered.gaps.is_empty()))
    }
}

/// The report, with `skipped_items` as its last member. serde would want them all in memory.
async fn write_json(out: &mut impl Write, report: &Value, ran: &Ran) -> Result<()> {
    let members = format!("{report:#}");
    write!(out, "{},\n  \"skipped_items\": [", members.strip_suffix("\n}").unwrap_or(&members))?;
    let mut separator = "";
    let write_item = |item| {
        write!(out, "{}\n    ", std::mem::replace(&mut separator, ","))?;
        Ok(write!(out, "{}", serde_json::to_string(&item)?)?)
    };
    ran.for_each_skipped(write_item).await?;
    Ok(writeln!(out, "\n  ]\n}}")?)
}

async fn write_words(
    out: &mut impl Write,
    dry_run: bool,
    key_names: &[&str],
    counts: &Counts,
    ran: &Ran,
) -> Result<()> {
    if !counts.skipped.is_empty() {
        writeln!(out, "Skipped, with what they had before the repairs")?;
        ran.for_each_skipped(|item| Ok(write_line(out, &format!("  {}", in_words(&item, key_names)?))?)).await?;
        writeln!(out)?;
        out.flush()?;
        print_reasons(counts)?;
        writeln!(out)?;
    }
    let (verb, caveat) = if dry_run { ("would restore", ", index writes aside") } else { ("restored", "") };
    let (items, units) = (counted(counts.scanned, "item"), counted(counts.write_units, "write unit"));
    writeln!(out, "Checked {items} and {verb} {}, for {units}{caveat}.", count(counts.repaired))?;
    if counts.agreed > 0 {
        writeln!(out, "On {}, repairs stay that the corrected rules agree with.", counted(counts.agreed, "item"))?;
    }
    if !ran.is_finished() {
        writeln!(out, "Not finished: the same command {}.", if dry_run { "starts over" } else { "goes on from here" })?;
    }
    Ok(())
}

/// No value is cut short, since this may be its last copy.
fn in_words(item: &SkippedItem, key_names: &[&str]) -> Result<String> {
    let plain = |value: Option<&Canonical>| {
        let Some(value) = value else { return anyhow::Ok("absent".to_owned()) };
        let mut text = String::new();
        // One from a damaged journal is no value.
        let Ok(whole) = value.value() else { return Ok(value.json().to_owned()) };
        whole.write_plain(&mut text);
        Ok(text)
    };
    let key = key_names.iter().map(|name| plain(item.key.get(*name))).collect::<Result<Vec<_>>>()?;
    let values = item.old_values.iter().map(|(name, value)| {
        let mark = if item.out_of_date.contains(name) { " (out of date)" } else { "" };
        Ok(format!("{name} was {}{mark}", plain(value.as_ref())?))
    });
    let detail = item.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
    Ok(format!("{}  {}{detail}: {}", key.join(" / "), item.reason, values.collect::<Result<Vec<_>>>()?.join(", ")))
}

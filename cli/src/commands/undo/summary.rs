//! What an undo has done, and every item that it skipped, with the old values.

use std::io::{BufWriter, Write};

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use typestamp_core::item::Canonical;
use typestamp_core::words::{count, counted};
use typestamp_engine::job::{Counts, Progress};
use typestamp_engine::services::Folder;
use typestamp_engine::undo::{SkippedItem, for_each_skipped};

use super::state::Gathered;
use crate::commands::{Common, Status};
use crate::jobs::{JobArgs, print_reasons};
use crate::output::{note, write_line};

const GROWN: &str =
    "a backfill has added to the journal since this undo read it; once both have ended, run the undo again";

pub struct Ran {
    pub segments: Vec<Progress>,
    /// Where the lists of skipped items are.
    pub worklist: Box<dyn Folder>,
}

impl Ran {
    pub fn is_finished(&self) -> bool {
        self.segments.iter().all(|segment| segment.done)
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

pub async fn print(
    common: &Common,
    job: &JobArgs,
    key_names: &[&str],
    gathered: &Gathered,
    ran: &Ran,
    has_journal_grown: bool,
) -> Result<Status> {
    let warnings = Vec::from_iter(gathered.warning.as_deref().into_iter().chain(has_journal_grown.then_some(GROWN)));
    let (counts, mut out) = (Counts::sum(&ran.segments), BufWriter::new(std::io::stdout()));
    if common.json {
        let report = json!({
            "items": gathered.items,
            "checked": counts.scanned,
            "restored": counts.repaired,
            "skipped": counts.skipped,
            "write_units": counts.write_units,
            "finished": ran.is_finished(),
            "dry_run": job.dry_run,
            "since": gathered.stream_start,
            "warning": (!warnings.is_empty()).then(|| warnings.join(". Also, ")),
        });
        write_json(&mut out, &report, ran).await?;
    } else {
        write_words(&mut out, job.dry_run, key_names, &counts, ran).await?;
        if let Some(start) = &gathered.stream_start {
            writeln!(out, "{}", how_to_repeat(start))?;
        }
    }
    out.flush()?;
    warnings.iter().for_each(|warning| note!("warning: {warning}"));
    Ok(Status::fine_if(ran.is_finished() && counts.skipped.is_empty() && !has_journal_grown))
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
        value.value()?.write_plain(&mut text);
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

//! What an undo has done, and every item that it left, with the old values.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use typestamp_core::item::Item;
use typestamp_core::text::printable;
use typestamp_engine::backfill::{Counts, Progress};
use typestamp_engine::undo::LeftItem;

use super::state::Gathered;
use crate::aws::Objects;
use crate::commands::{Common, Status};
use crate::jobs::{JobArgs, reasons_table};
use crate::output::{count, counted, note};

/// The files whose names start with `prefix`.
pub enum LeftLists {
    OnDisk { folder: PathBuf, prefix: String },
    InBucket { objects: Objects, prefix: String },
}

pub struct Ran {
    pub segments: Vec<Progress>,
    pub left: LeftLists,
}

impl Ran {
    pub fn is_finished(&self) -> bool {
        self.segments.iter().all(|segment| segment.done)
    }
}

impl LeftLists {
    /// A file at a time, since there can be millions of items.
    async fn each(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        match self {
            Self::OnDisk { folder, prefix } => {
                let mut names =
                    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
                names.retain(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()));
                names.sort_unstable();
                names
                    .iter()
                    .try_for_each(|name| fs::read_to_string(folder.join(name))?.lines().try_for_each(&mut visit))
            }
            Self::InBucket { objects, prefix } => {
                for (key, _) in objects.list(prefix).await? {
                    objects.text(&key).await?.lines().try_for_each(&mut visit)?;
                }
                Ok(())
            }
        }
    }
}

pub async fn print(
    common: &Common,
    job: &JobArgs,
    key_names: &[&str],
    gathered: &Gathered,
    ran: &Ran,
) -> Result<Status> {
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
            "warning": gathered.warning,
        });
        write_json(&mut out, &report, &ran.left).await?;
    } else {
        write_words(&mut out, job.dry_run, key_names, &counts, ran).await?;
    }
    out.flush()?;
    gathered.warning.iter().for_each(|warning| note!("warning: {warning}"));
    Ok(Status::fine_if(ran.is_finished() && counts.skipped.is_empty()))
}

/// The report, with `skipped_items` as its last member. serde would want them all in memory.
async fn write_json(out: &mut impl Write, report: &Value, left: &LeftLists) -> Result<()> {
    let members = format!("{report:#}");
    write!(out, "{},\n  \"skipped_items\": [", members.strip_suffix("\n}").unwrap_or(&members))?;
    let mut separator = "";
    left.each(|line| Ok(write!(out, "{}\n    {line}", std::mem::replace(&mut separator, ","))?)).await?;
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
        ran.left
            .each(|line| Ok(writeln!(out, "  {}", printable(&in_words(&serde_json::from_str(line)?, key_names)?))?))
            .await?;
        writeln!(out, "\n{}\n", reasons_table(counts))?;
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
fn in_words(item: &LeftItem, key_names: &[&str]) -> Result<String> {
    let plain = |value: Option<&Value>| {
        let Some(value) = value else { return anyhow::Ok("absent".to_owned()) };
        let (wrapped, mut text) = (json!({ "value": value }).to_string(), String::new());
        Item::parse(&wrapped)?.attributes().iter().for_each(|each| each.value.write_plain(&mut text));
        Ok(text)
    };
    let key = key_names.iter().map(|name| plain(item.key.get(*name))).collect::<Result<Vec<_>>>()?;
    let values = item.old_values.iter().map(|(name, value)| Ok(format!("{name} was {}", plain(value.as_ref())?)));
    let detail = item.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
    Ok(format!("{}  {}{detail}: {}", key.join(" / "), item.reason, values.collect::<Result<Vec<_>>>()?.join(", ")))
}

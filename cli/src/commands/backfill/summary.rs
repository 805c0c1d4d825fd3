//! What a backfill has done, and what it left.

use std::fs::{File, OpenOptions};
use std::io::{BufReader, Read as _};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use indicatif::ProgressBar;
use serde_json::{Value, json};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_engine::backfill::{Counts, Progress, Reason, Skipped};

use crate::commands::{Common, Status};
use crate::output::{count, counted, key_text, print_json, say, table};

const MAX_LISTED: usize = 20;

pub fn show(bar: &ProgressBar, counts: &Counts) {
    // A resumed run starts in the middle, which is not a burst of speed.
    let is_first = bar.position() == 0;
    bar.set_position(counts.scanned);
    if is_first {
        bar.reset_eta();
    }
    bar.set_message(format!("{} scanned, {} repaired", count(counts.scanned), count(counts.repaired)));
}

pub fn skipped_json(item: &Skipped) -> Value {
    let mut json =
        json!({ "key": serde_json::from_str::<Value>(&item.key).unwrap_or_default(), "reason": item.reason });
    if let Some(detail) = &item.detail {
        json["detail"] = detail.as_str().into();
    }
    json
}

fn remedy(reason: Reason) -> &'static str {
    match reason {
        Reason::NeedsRemovals => "run again with --allow-removals",
        Reason::KeptChanging => "run again; the function also repairs what changes",
        Reason::TooLarge => "make the items smaller",
        Reason::Signed => "leave the managed attributes out of the signature, then set write_signed_items",
        Reason::Refused => "correct what DynamoDB says of each item",
    }
}

pub fn print(common: &Common, rules: &Rules, segments: &[Progress], dry_run: bool) -> Result<Status> {
    let (counts, is_finished) = (Counts::sum(segments), segments.iter().all(|segment| segment.done));
    let examples: Vec<_> = segments.iter().flat_map(|segment| &segment.examples).take(MAX_LISTED).collect();
    let status = Status::fine_if(is_finished && counts.skipped.is_empty());
    if common.json {
        let mut report = serde_json::to_value(&counts)?;
        report["finished"] = is_finished.into();
        report["dry_run"] = dry_run.into();
        report["undone_examples"] = examples.into_iter().map(skipped_json).collect();
        return print_json(&report).map(|()| status);
    }
    let (verb, caveat) = if dry_run { ("would repair", ", index writes aside") } else { ("repaired", "") };
    say!(
        "Scanned {} and {verb} {}, for {}{caveat}.",
        counted(counts.scanned, "item"),
        count(counts.repaired),
        counted(counts.write_units, "write unit")
    )?;
    if counts.untyped > 0 {
        say!("No type fits {}: `typestamp audit` shows their shapes.", counted(counts.untyped, "item"))?;
    }
    if !counts.skipped.is_empty() {
        let reasons = counts
            .skipped
            .iter()
            .map(|(&reason, &items)| vec![reason.to_string(), count(items), remedy(reason).to_owned()]);
        say!("\nLeft undone\n{}", table(&["reason", "items", "remedy"], &reasons.collect::<Vec<_>>()))?;
        let row = |item: &Skipped| {
            let reason = item.detail.clone().unwrap_or_else(|| item.reason.to_string());
            Ok(vec![key_text(&Item::parse(&item.key)?, rules.table.keys()), reason])
        };
        let rows = examples.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        say!("\nAmong them (--undone FILE lists all)\n{}", table(&["item", "reason"], &rows))?;
    }
    if !is_finished && dry_run {
        say!("Not finished. A dry run keeps no state, so the next one starts over.")?;
    } else if !is_finished {
        say!("Not finished: the same command goes on from here.")?;
    }
    Ok(status)
}

/// Opens the file of `--undone`. It must be new or hold such a list, so that no other file gets lines added.
pub fn open_skipped_list(path: &Path) -> Result<File> {
    const LONGEST_LINE: u64 = 1 << 16;
    let cannot_write = || format!("cannot write {}", path.display());
    if path.is_file() {
        let file = BufReader::new(File::open(path).with_context(cannot_write)?.take(LONGEST_LINE));
        let first = serde_json::Deserializer::from_reader(file).into_iter::<Value>().next();
        ensure!(
            first.is_none_or(|first| first.is_ok_and(|first| first["key"].is_object() && first["reason"].is_string())),
            "--undone would add to {}, which holds something else; give another name, such as undone.jsonl",
            path.display()
        );
    }
    OpenOptions::new().create(true).append(true).open(path).with_context(cannot_write)
}

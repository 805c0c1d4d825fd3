//! What a backfill has done, and what it left.

use std::fs::{File, OpenOptions};
use std::io::Write as _;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use typestamp_core::rules::Rules;
use typestamp_core::words::{count, counted};
use typestamp_engine::backfill::BackfillOptions;
use typestamp_engine::job::{Counts, Progress, Skipped};
use typestamp_engine::versioned::json_line;

use crate::commands::{Common, Status};
use crate::jobs::{print_skipped, skipped_examples, skipped_json};
use crate::output::{holds_a_list_of, print_json, say, shell_word};

/// A backfill that has ended or was interrupted.
pub struct Ran {
    pub segments: Vec<Progress>,
    pub journal: Option<String>,
    /// A run that was killed may have made writes that it never counted.
    pub has_written_before: bool,
}

pub fn print(
    common: &Common,
    rules: &Rules,
    options: &BackfillOptions,
    Ran { segments, journal, has_written_before }: &Ran,
) -> Result<Status> {
    let dry_run = options.dry_run;
    let (counts, is_finished) = (Counts::sum(segments), segments.iter().all(|segment| segment.done));
    let status = Status::fine_if(is_finished && counts.skipped.is_empty());
    // Not `repaired`, which misses a write whose answer was lost.
    let journal = journal.as_ref().filter(|_| counts.write_units > 0 || *has_written_before);
    if common.json {
        let mut report = serde_json::to_value(&counts)?;
        report["finished"] = is_finished.into();
        report["dry_run"] = dry_run.into();
        report["undone_examples"] = skipped_examples(segments).map(skipped_json).collect();
        report["journal"] = journal.map(String::as_str).into();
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
    if counts.mistyped > 0 {
        let items = counted(counts.mistyped, "item");
        say!(
            "The stored type is wrong on {items}, and stays: `typestamp plan` shows them, and --restamp replaces it."
        )?;
    }
    if !options.restamp.is_empty() && is_finished && counts.skipped.is_empty() && counts.write_units == 0 {
        say!("--restamp found nothing to replace. `typestamp plan` lists the stored types that are wrong.")?;
    }
    if let Some(journal) = journal {
        let (table, journal) = (shell_word(&options.table), shell_word(journal));
        say!("To take it back: typestamp undo --table {table} --journal {journal}")?;
    }
    print_skipped(rules, segments, "Among them (--skipped FILE lists all)")?;
    if !is_finished && dry_run {
        say!("Not finished. A dry run keeps no state, so the next one starts over.")?;
    } else if !is_finished {
        say!("Not finished: the same command goes on from here.")?;
    }
    Ok(status)
}

/// Opens the file of `--skipped`. It must be new or hold such a list, so that no other file gets lines added.
pub fn open_skipped_list(path: &Path) -> Result<File> {
    let cannot_write = || format!("cannot write {}", path.display());
    ensure!(
        holds_a_list_of(path, "reason").with_context(cannot_write)?,
        "--skipped would add to {}, which holds something else; give another name, such as skipped.jsonl",
        path.display()
    );
    crate::git::ignore_file(path).context("cannot keep the list out of git")?;
    OpenOptions::new().create(true).append(true).open(path).with_context(cannot_write)
}

pub fn list_skipped(list: Option<&File>, skipped: &[Skipped]) -> Result<()> {
    let lines = String::from_iter(skipped.iter().map(|item| json_line(&skipped_json(item))));
    Ok(list.map_or(Ok(()), |mut list| list.write_all(lines.as_bytes()))?)
}

//! What a seed has sent, and what it left.

use anyhow::Result;
use serde_json::json;
use typestamp_core::rules::Rules;
use typestamp_core::words::{count, counted};
use typestamp_engine::job::{Counts, Progress};
use typestamp_engine::seed::SeedOptions;

use crate::commands::{Common, Status};
use crate::jobs::{print_skipped, skipped_examples, skipped_json};
use crate::output::{print_json, say};

pub fn print(common: &Common, rules: &Rules, options: &SeedOptions, segments: &[Progress]) -> Result<Status> {
    let (counts, is_finished) = (Counts::sum(segments), segments.iter().all(|segment| segment.done));
    let status = Status::fine_if(is_finished && counts.skipped.is_empty());
    if common.json {
        let report = json!({
            "route": options.route,
            "dry_run": options.dry_run,
            "finished": is_finished,
            "scanned": counts.scanned,
            "items": counts.repaired,
            "events": counts.events,
            "skipped": counts.skipped,
            "skipped_examples": Vec::from_iter(skipped_examples(segments).map(skipped_json)),
        });
        return print_json(&report).map(|()| status);
    }
    let (scanned, items, route) = (counted(counts.scanned, "item"), count(counts.repaired), &options.route);
    if options.dry_run {
        say!("Scanned {scanned} and would send {items} to `{route}`.")?;
    } else {
        say!("Scanned {scanned} and seeded `{route}` with {items}, in {}.", counted(counts.events, "event"))?;
    }
    print_skipped(rules, segments, "Among them")?;
    if !is_finished && !options.dry_run {
        say!("Not finished: the same command goes on from here.")?;
    }
    Ok(status)
}

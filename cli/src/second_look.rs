//! On a live table some repair is always on its way. So a gate reads an item again before it fails for it.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::words::counted;
use typestamp_engine::job::KEYS_AT_ONCE;
use typestamp_engine::retry::Fault;

use crate::aws::{LiveTable, Processor};
use crate::flags::span;
use crate::output::note;

/// Past these, the table is not merely behind, and further items count as they were scanned.
pub const MAX_SUSPECTS: usize = 50_000;
const MAX_SUSPECT_BYTES: usize = 64 << 20;
const PAUSE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct RecheckArgs {
    /// How long a live item may take to be repaired [default: 10s more than the processor's batch window]
    #[arg(long, value_name = "SPAN", value_parser = span)]
    recheck: Option<Duration>,
}

impl RecheckArgs {
    pub fn patience(&self, table: &LiveTable, processor: Option<&Processor>) -> Duration {
        let has_a_stream = table.description.stream_specification().is_some_and(|stream| stream.stream_enabled);
        self.recheck.unwrap_or(match processor {
            Some(processor) if processor.is_repairing() => processor.batch_window + Duration::from_secs(10),
            // A processor that we cannot see may read it.
            None if has_a_stream => Duration::from_secs(5),
            _ => Duration::ZERO,
        })
    }
}

/// Gives `look` a hundred suspects at a time until it has cleared them all or time is up, and returns the rest.
pub async fn look_again<S>(
    mut suspects: Vec<S>,
    patience: Duration,
    mut look: impl AsyncFnMut(Vec<S>) -> Result<Vec<S>>,
) -> Result<Vec<S>> {
    let started = Instant::now();
    loop {
        let (is_the_last_round, mut waiting) = (started.elapsed() >= patience, std::mem::take(&mut suspects));
        while !waiting.is_empty() {
            let is_late = started.elapsed() >= patience;
            let some = waiting.split_off(waiting.len().saturating_sub(KEYS_AT_ONCE));
            let (before, left) = (some.len(), look(some).await?);
            let cleared_none = left.len() == before;
            suspects.extend(left);
            // The run fails for these, so reading the others would only cost.
            if is_late && cleared_none {
                suspects.append(&mut waiting);
                return Ok(suspects);
            }
        }
        if suspects.is_empty() || is_the_last_round {
            return Ok(suspects);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// A signed item cannot, nor one that would grow too large.
pub fn can_be_repaired(rules: &Rules, item: &Item<'_>) -> bool {
    decide(rules, item).blocked_by().is_none()
}

/// Holds back the scanned items that would fail the run, and counts them once they have had their time.
pub struct SecondLook<'s> {
    table: &'s LiveTable,
    rules: &'s Rules,
    patience: Duration,
    /// Whether a processor is known to repair by these rules.
    is_repaired: bool,
    /// With their bytes.
    held: Mutex<(Vec<String>, usize)>,
}

impl<'s> SecondLook<'s> {
    pub async fn new(
        table: &'s LiveTable,
        rules: &'s Rules,
        args: &RecheckArgs,
        processor: Option<&Processor>,
    ) -> Self {
        let is_repaired = processor.is_some_and(|it| it.is_repairing() && it.description.repairs_like(rules))
            && matches!(table.problem_for_repairs(rules).await, Ok(None));
        Self { table, rules, patience: args.patience(table, processor), is_repaired, held: Mutex::default() }
    }

    /// False when there is no room, and the caller must count the item now.
    pub fn hold(&self, item: &Item<'_>) -> bool {
        let (images, bytes) = &mut *self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let has_room = images.len() < MAX_SUSPECTS && *bytes < MAX_SUSPECT_BYTES;
        if has_room {
            *bytes += item.json().len();
            images.push(item.json().to_owned());
        }
        has_room
    }

    /// Calls `count` for each held item that still exists, with the last that is known of it.
    pub async fn finish(
        &self,
        would_fail: impl Fn(&Item<'_>) -> bool,
        mut count: impl FnMut(&Item<'_>) -> Result<()>,
    ) -> Result<()> {
        let (held, _) = std::mem::take(&mut *self.held.lock().unwrap_or_else(PoisonError::into_inner));
        if !held.is_empty() && !self.patience.is_zero() {
            note!(
                "Looking again at {}, in case a repair is on its way (--recheck).",
                counted(held.len() as u64, "item")
            );
        }
        let (mut may_read, mut cleared) = (true, Vec::new());
        let left = look_again(held, self.patience, async |images: Vec<String>| {
            let looked =
                if may_read { self.look(&images, &would_fail, &mut cleared).await } else { return Ok(images) };
            cleared.drain(..).try_for_each(|image: String| count(&Item::parse(&image)?))?;
            match looked {
                Err(error) if error.downcast_ref().is_some_and(Fault::is_denied) => {
                    note!(
                        "warning: items count as they were scanned, since this role may not call dynamodb:BatchGetItem"
                    );
                    may_read = false;
                    Ok(images)
                }
                looked => looked,
            }
        });
        left.await?.iter().try_for_each(|image| count(&Item::parse(image)?))
    }

    /// Returns those that would still fail.
    async fn look(
        &self,
        images: &[String],
        would_fail: impl Fn(&Item<'_>) -> bool,
        cleared: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let before = images.iter().map(|image| Item::parse(image)).collect::<Result<Vec<_>, _>>()?;
        let keys = Vec::from_iter(before.iter().map(|item| self.table.key_of(item)));
        let (found, mut left) = (self.table.items(&keys).await?, Vec::new());
        for (before, image) in before.iter().zip(&keys).filter_map(|(before, key)| Some((before, found.get(key)?))) {
            let now = Item::parse(image)?;
            if !would_fail(&now) {
                cleared.push(image.clone());
            } else if self.is_repaired && now.digest() != before.digest() && can_be_repaired(self.rules, &now) {
                // A busy item is behind at any look. This write's record has yet to bring its repair.
                cleared.push(decide(self.rules, &now).repair.applied_to(&now));
            } else {
                left.push(image.clone());
            }
        }
        Ok(left)
    }
}

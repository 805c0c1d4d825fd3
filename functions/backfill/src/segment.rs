//! One invocation's work on one segment.

use std::cell::Cell;
use std::time::Duration;

use lambda_runtime::{Context, Error};
use tokio::time::Instant;
use typestamp_engine::aws::S3Journal;
use typestamp_engine::backfill::{
    Backfill, BackfillPlan, JOURNAL_PREFIX, Job, Journal, PROGRESS_VERSION, Progress, PublishedProgress, SegmentRun,
    progress_prefix,
};
use typestamp_engine::function::deadline;
use typestamp_engine::retry::{ConcurrencyLimit, Fault, RateLimiter, with_retries};
use typestamp_engine::services::{Bucket as _, Segment};
use typestamp_engine::undo::Undo;

use crate::function::Function;

const MAX_WRITES_AT_ONCE: u16 = 64;
const PUBLISH_EVERY: Duration = Duration::from_secs(10);

impl Function {
    pub async fn run_segment(&self, mut run: SegmentRun, context: &Context) -> Result<SegmentRun, Error> {
        let SegmentRun { plan, segment, progress } = &mut run;
        let before = progress.clone();
        match self.work(plan, *segment, progress, deadline(context, Duration::from_secs(15))).await? {
            // An error would make the state machine repeat this invocation from its old cursor.
            Some(fault) if progress.cursor != before.cursor => {
                tracing::warn!(segment, %fault, "ending this invocation early")
            }
            // The command shows this to the table's owner.
            Some(fault) => return Err(fault.in_full().into()),
            // Success would have the state machine call us again for weeks, and show no reason.
            None if !progress.done
                && progress.cursor == before.cursor
                && progress.counts.repaired == before.counts.repaired =>
            {
                return Err("no progress in a whole invocation: DynamoDB fails or throttles every call, or max_wcu is too low for this many segments".into());
            }
            None => {}
        }
        self.publish(&plan.run, *segment, progress).await?;
        tracing::info!(
            segment,
            done = progress.done,
            scanned = progress.counts.scanned,
            repaired = progress.counts.repaired,
            "ending this invocation"
        );
        Ok(run)
    }

    /// Returns the fault that ended the work before its time, if one did.
    async fn work(
        &self,
        plan: &BackfillPlan,
        segment: u32,
        progress: &mut Progress,
        until: Instant,
    ) -> Result<Option<Fault>, Error> {
        let (client, options, stop) = (&self.client, &plan.options, tokio::time::sleep_until(until));
        let (writes, reads) = (&RateLimiter::new(plan.wcu_per_segment), &RateLimiter::new(plan.rcu_per_segment));
        let concurrency = &ConcurrencyLimit::new(MAX_WRITES_AT_ONCE);
        let published_at = Cell::new(Instant::now());
        let saved = async |progress: &Progress| {
            if published_at.get().elapsed() >= PUBLISH_EVERY {
                published_at.set(Instant::now());
                // This only feeds a progress bar, which is no reason to stop.
                if let Err(fault) = self.publish(&plan.run, segment, progress).await {
                    tracing::warn!(segment, %fault, "cannot publish the progress");
                }
            }
            Ok::<_, Fault>(())
        };
        let ended = match &plan.job {
            Job::Backfill { rules, journal } => {
                self.require_rules(rules)?;
                let folder = || self.folder(format!("{JOURNAL_PREFIX}{}/", plan.run));
                let journal = journal
                    .as_ref()
                    .map(|header| folder().map(|at| Journal::new(S3Journal::new(at, header))))
                    .transpose()?;
                let backfill = Backfill {
                    rules: &self.rules,
                    client,
                    options,
                    writes,
                    reads,
                    concurrency,
                    journal: journal.as_ref(),
                };
                backfill.run(segment, progress, stop, async |progress: &Progress, _: &[_]| saved(progress).await).await
            }
            Job::Undo { worklist, time_to_live } => {
                let undo = Undo {
                    client,
                    table: &self.table,
                    time_to_live: time_to_live.as_deref(),
                    dry_run: options.dry_run,
                    worklist: &self.folder(worklist.prefix.clone())?,
                    parts: worklist.parts,
                    writes,
                    reads,
                    concurrency,
                };
                undo.run(Segment { number: segment, of: options.segments }, progress, stop, saved).await
            }
        };
        Ok(ended.err())
    }

    async fn publish(&self, run: &str, segment: u32, progress: &Progress) -> Result<(), Error> {
        let Some(bucket) = &self.bucket else { return Ok(()) };
        let json = serde_json::to_string(&PublishedProgress { version: PROGRESS_VERSION, progress: progress.clone() })?;
        Ok(with_retries(async || bucket.put(format!("{}{segment}.json", progress_prefix(run)), json.clone()).await)
            .await?)
    }
}

//! One invocation's work on one segment.

use std::cell::Cell;
use std::time::Duration;

use lambda_runtime::{Context, Error};
use tokio::time::Instant;
use typestamp_engine::backfill::{Backfill, Journal};
use typestamp_engine::distributed::{
    JobPlan, PROGRESS_VERSION, PlannedTask, PublishedProgress, SegmentRun, progress_prefix, seed_prefix,
};
use typestamp_engine::function::deadline;
use typestamp_engine::job::{Budget, Progress, run_segment};
use typestamp_engine::journal::{FolderJournal, JOURNAL_PREFIX, JournalHeader};
use typestamp_engine::retry::{Fault, with_retries};
use typestamp_engine::seed::{Seed, Unconfirmed};
use typestamp_engine::services::{Folder as _, Segment};
use typestamp_engine::undo::{Undo, UndoRules};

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
                return Err("no progress in a whole invocation: DynamoDB fails or throttles every call, or the rates are too low for this many segments".into());
            }
            None => {}
        }
        self.publish(plan, *segment, progress).await?;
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
        plan: &JobPlan,
        segment: u32,
        progress: &mut Progress,
        until: Instant,
    ) -> Result<Option<Fault>, Error> {
        let (client, stop) = (&self.client, tokio::time::sleep_until(until));
        let budget = &Budget::new(plan.wcu_per_segment, plan.rcu_per_segment, MAX_WRITES_AT_ONCE);
        let published_at = Cell::new(Instant::now());
        let save = async |progress: &Progress, _: &[_]| {
            if published_at.get().elapsed() >= PUBLISH_EVERY {
                published_at.set(Instant::now());
                // This only feeds a progress bar, which is no reason to stop.
                if let Err(fault) = self.publish(plan, segment, progress).await {
                    tracing::warn!(segment, %fault, "cannot publish the progress");
                }
            }
            Ok::<_, Fault>(())
        };
        let segment = Segment { number: segment, of: plan.segments };
        let ended = match &plan.task {
            PlannedTask::Backfill { rules, options, indexes, journal } => {
                self.require_rules(rules)?;
                let folder = || self.folder(&plan.bucket, format!("{JOURNAL_PREFIX}{}/", plan.run));
                let journal = journal.as_ref().map(|header| {
                    let header = JournalHeader { rules_text: Some(self.rules.source().to_owned()), ..*header.clone() };
                    Journal::new(FolderJournal::new(folder(), header))
                });
                let job = Backfill { rules: &self.rules, client, options, indexes, budget, journal: journal.as_ref() };
                let ended = run_segment(&job, segment, progress, stop, save).await;
                job.close_journal().await.and(ended)
            }
            PlannedTask::Undo { worklist, time_to_live, dry_run } => {
                let folder = self.folder(&plan.bucket, worklist.prefix.clone());
                let rules = UndoRules::read(&folder).await?;
                let job = Undo {
                    client,
                    table: &self.table,
                    scope: rules.scope(time_to_live.as_deref()),
                    dry_run: *dry_run,
                    worklist: &folder,
                    parts: worklist.parts,
                    budget,
                };
                run_segment(&job, segment, progress, stop, save).await
            }
            PlannedTask::Seed { options, request } => {
                let folder = self.folder(&plan.bucket, seed_prefix(&options.route));
                let job = Seed {
                    route: self.seeded_route(&options.route, Some(&request.rules))?,
                    options,
                    client,
                    sender: &self.through_processor(request)?,
                    unconfirmed: &Unconfirmed::new(&folder),
                    budget,
                    sharing: 1,
                };
                run_segment(&job, segment, progress, stop, save).await
            }
        };
        Ok(ended.err())
    }

    async fn publish(&self, plan: &JobPlan, segment: u32, progress: &Progress) -> Result<(), Error> {
        let (folder, name) = (self.folder(&plan.bucket, progress_prefix(&plan.run)), format!("{segment}.json"));
        let json = serde_json::to_string(&PublishedProgress { version: PROGRESS_VERSION, progress: progress.clone() })?;
        Ok(with_retries(async || folder.write(&name, json.clone()).await).await?)
    }
}

//! The state machine's first call: checks the request, and shares it out among the segments.

use aws_sdk_dynamodb::types::TableDescription;
use lambda_runtime::Error;
use typestamp_engine::backfill::BackfillOptions;
use typestamp_engine::distributed::{DEFAULT_SEGMENTS, JobPlan, JobRequest, PlannedTask, Task};
use typestamp_engine::job::{Rate, segments_within};
use typestamp_engine::journal::JournalHeader;
use typestamp_engine::seed::UNLIMITED_EVENTS;
use typestamp_engine::table_checks::{problem_for_writes, problem_of_other_regions, time_to_live, unanswered};
use typestamp_engine::table_facts::{indexes, table_id};
use typestamp_engine::targets::lambda::unreserved_concurrency;

use crate::function::Function;

/// The list of segments, and the map's results, must each fit Step Functions' 256 KB.
const MAX_DISTRIBUTED_SEGMENTS: u32 = 1_000;

impl Function {
    pub async fn plan(&self, run: String, bucket: String, request: JobRequest) -> Result<serde_json::Value, Error> {
        self.check(&request)?;
        let description = self.client.describe(&self.table).await?;
        // Too many segments would take the concurrency that the processor needs.
        let concurrency = unreserved_concurrency(&self.config).await;
        let concurrency = concurrency.map_err(|fault| unanswered("how many functions the account can run", &fault))?;
        let segments = segments_within(request.segments.unwrap_or(DEFAULT_SEGMENTS), concurrency);
        let reads = Rate::for_reads(&description, request.max_rcu);
        let writes = match &request.task {
            Task::Seed(task) => task.max_events.unwrap_or(UNLIMITED_EVENTS).max(1.0),
            _ => Rate::for_writes(&description, request.max_wcu).units_per_second,
        };
        // With a smaller share, a seed's page would outlast an invocation.
        let is_a_seed = matches!(request.task, Task::Seed(_));
        let segments =
            if is_a_seed { segments.min(writes.min(reads.units_per_second) as u32).max(1) } else { segments };
        let (task, segments) = self.plan_task(request, segments, &bucket, &description).await?;
        tracing::info!(segments, writes, "{reads}");
        let plan = JobPlan {
            task,
            run,
            bucket,
            segments,
            // All segments run at once, so equal shares add up to the rate.
            wcu_per_segment: writes / f64::from(segments),
            rcu_per_segment: reads.units_per_second / f64::from(segments),
        };
        Ok(serde_json::json!({ "plan": plan, "segments": (0..segments).collect::<Vec<_>>() }))
    }

    fn check(&self, request: &JobRequest) -> Result<(), Error> {
        if request.table.as_ref().is_some_and(|table| *table != self.table) {
            let table = &self.table;
            return Err(
                format!("this stack backfills the table {table}; use the stack of the table that you named").into()
            );
        }
        if request.segments.is_some_and(|segments| !(1..=MAX_DISTRIBUTED_SEGMENTS).contains(&segments))
            || [request.max_wcu, request.max_rcu].into_iter().flatten().any(|units| units < 1.0)
        {
            return Err(format!(
                "give 1 to {MAX_DISTRIBUTED_SEGMENTS} segments, and a max_wcu and max_rcu of at least 1"
            )
            .into());
        }
        Ok(())
    }

    async fn plan_task(
        &self,
        request: JobRequest,
        segments: u32,
        bucket: &str,
        table: &TableDescription,
    ) -> Result<(PlannedTask, u32), Error> {
        let (facts, dry_run) = (self.client.read_facts(&self.table).await?, request.dry_run);
        let journal = request.keeps_a_journal().then(|| JournalHeader {
            // The plan must fit Step Functions' 256 KB. Each segment has the rules anyway.
            rules_text: None,
            ..JournalHeader::new(&self.rules, &self.table, table_id(table))
        });
        let task = match request.task {
            Task::Seed(task) => return self.plan_seed(task, dry_run, segments, bucket, table).await,
            Task::Backfill(task) => {
                task.rules.iter().try_for_each(|digest| self.require_rules(digest))?;
                problem_for_writes(&self.rules, table, &facts).map_or(Ok(()), Err)?;
                let options = BackfillOptions {
                    table: self.table.clone(),
                    segments,
                    types: self.rules.declared_names(&task.types)?,
                    allow_removals: task.allow_removals,
                    dry_run,
                    restamp: self.rules.stored_names(&task.restamp),
                };
                PlannedTask::Backfill {
                    rules: self.rules.repair_digest(),
                    options,
                    indexes: indexes(table),
                    journal: journal.map(Box::new),
                }
            }
            Task::Undo(worklist) => {
                problem_of_other_regions(&facts, worklist.single_writer_region).map_or(Ok(()), Err)?;
                PlannedTask::Undo { worklist, time_to_live: time_to_live(&facts)?.map(str::to_owned), dry_run }
            }
        };
        Ok((task, segments))
    }
}

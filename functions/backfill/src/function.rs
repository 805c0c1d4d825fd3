//! The backfill function, which the state machine calls: once to plan, then for each segment until it is done.

use std::time::Duration;

use aws_config::SdkConfig;
use lambda_runtime::{Context, Error, LambdaEvent, service_fn};
use typestamp_core::rules::Rules;
use typestamp_engine::aws::{DynamoDb, S3Bucket, sdk_loader};
use typestamp_engine::backfill::{
    Backfill, BackfillOptions, BackfillPlan, BackfillRequest, Invocation, PROGRESS_VERSION, Progress,
    PublishedProgress, Rate, SegmentRun, progress_prefix, segments_within,
};
use typestamp_engine::function::{deadline, require_lambda, rules_path, variable};
use typestamp_engine::retry::{ConcurrencyLimit, Fault, RateLimiter, with_retries};
use typestamp_engine::rules_file::load_rules;
use typestamp_engine::services::Bucket as _;
use typestamp_engine::table_checks::{TableFacts, problem_for_writes};
use typestamp_engine::targets::lambda::unreserved_concurrency;

/// The list of segments, and the map's results, must each fit Step Functions' 256 KB.
const MAX_DISTRIBUTED_SEGMENTS: u32 = 1_000;

const MAX_WRITES_AT_ONCE: u16 = 64;
const PUBLISH_EVERY: Duration = Duration::from_secs(10);

struct Function {
    rules: Rules,
    table: String,
    config: SdkConfig,
    client: DynamoDb,
    bucket: Option<S3Bucket>,
}

pub async fn serve() -> Result<(), Error> {
    let rules = load_rules(&rules_path()?)?;
    let table = variable("TYPESTAMP_TABLE").ok_or("TYPESTAMP_TABLE is not set; set it to the table's name")?;
    require_lambda()?;
    let config = sdk_loader().load().await;
    let bucket = variable("TYPESTAMP_BUCKET").map(|name| S3Bucket::new(&config, name));
    let function = Function { rules, table, client: DynamoDb::new(&config), bucket, config };
    lambda_runtime::run(service_fn(async |event: LambdaEvent<Invocation>| -> Result<_, Error> {
        match event.payload {
            Invocation::Plan { run, request } => function.plan(run, request).await,
            Invocation::RunSegment(run) => Ok(serde_json::to_value(function.run_segment(run, &event.context).await?)?),
        }
    }))
    .await
}

impl Function {
    async fn plan(&self, run: String, request: BackfillRequest) -> Result<serde_json::Value, Error> {
        let BackfillRequest { table, rules, segments, max_wcu, max_rcu, types, allow_removals, dry_run } = request;
        if table.is_some_and(|table| table != self.table) {
            return Err(format!(
                "this stack backfills the table {}; use the stack of the table that you named",
                self.table
            )
            .into());
        }
        rules.map_or(Ok(()), |digest| self.require_rules(&digest))?;
        if !(1..=MAX_DISTRIBUTED_SEGMENTS).contains(&segments)
            || [max_wcu, max_rcu].into_iter().flatten().any(|units| units < 1.0)
        {
            return Err(format!(
                "give 1 to {MAX_DISTRIBUTED_SEGMENTS} segments, and a max_wcu and max_rcu of at least 1"
            )
            .into());
        }
        let types = self.rules.declared_names(&types)?;
        let description = self.client.describe(&self.table).await?;
        let facts = TableFacts::read(&self.client, &self.table).await?;
        facts
            .unknowns()
            .iter()
            .for_each(|(unknown, fault)| tracing::warn!(%fault, "{unknown}, so the backfill goes on"));
        problem_for_writes(&self.rules, &description, &facts).map_or(Ok(()), Err)?;
        let segments = match unreserved_concurrency(&self.config).await {
            Ok(concurrency) => segments_within(segments, concurrency),
            Err(fault) => {
                tracing::warn!(%fault, "cannot read the account's Lambda concurrency, so all segments run");
                segments
            }
        };
        let (writes, reads) = (Rate::for_writes(&description, max_wcu), Rate::for_reads(&description, max_rcu));
        tracing::info!(segments, "{writes} {reads}");
        let plan = BackfillPlan {
            run,
            rules: self.rules.repair_digest(),
            options: BackfillOptions { table: self.table.clone(), segments, types, allow_removals, dry_run },
            // All segments run at once, so equal shares add up to the rate.
            wcu_per_segment: writes.units_per_second / f64::from(segments),
            rcu_per_segment: reads.units_per_second / f64::from(segments),
        };
        Ok(serde_json::json!({ "plan": plan, "segments": (0..segments).collect::<Vec<_>>() }))
    }

    fn require_rules(&self, digest: &str) -> Result<(), Error> {
        if digest == self.rules.repair_digest() {
            return Ok(());
        }
        Err("the deployed rules are not those that this backfill was given; deploy, then start it again".into())
    }

    async fn run_segment(&self, mut run: SegmentRun, context: &Context) -> Result<SegmentRun, Error> {
        let SegmentRun { plan, segment, progress } = &mut run;
        self.require_rules(&plan.rules)?;
        let backfill = Backfill {
            rules: &self.rules,
            client: &self.client,
            options: &plan.options,
            writes: &RateLimiter::new(plan.wcu_per_segment),
            reads: &RateLimiter::new(plan.rcu_per_segment),
            concurrency: &ConcurrencyLimit::new(MAX_WRITES_AT_ONCE),
        };
        let stop = tokio::time::sleep_until(deadline(context, Duration::from_secs(15)));
        let (before, mut published_at) = (progress.clone(), tokio::time::Instant::now());
        let running = backfill.run(*segment, progress, stop, async |progress: &Progress, _: &[_]| {
            if published_at.elapsed() >= PUBLISH_EVERY {
                published_at = tokio::time::Instant::now();
                // This only feeds a progress bar, which is no reason to stop.
                if let Err(fault) = self.publish(&plan.run, *segment, progress).await {
                    tracing::warn!(segment, %fault, "cannot publish the progress");
                }
            }
            Ok::<_, Fault>(())
        });
        match running.await {
            // An error would make the state machine repeat this invocation from its old cursor.
            Err(fault) if progress.cursor != before.cursor => {
                tracing::warn!(segment, %fault, "ending this invocation early")
            }
            // Success would have the state machine call us again for weeks, and show no reason.
            Ok(())
                if !progress.done
                    && progress.cursor == before.cursor
                    && progress.counts.repaired == before.counts.repaired =>
            {
                return Err("no progress in a whole invocation: DynamoDB fails or throttles every call, or max_wcu is too low for this many segments".into());
            }
            // The command shows this to the table's owner.
            other => other.map_err(|fault| fault.in_full())?,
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

    async fn publish(&self, run: &str, segment: u32, progress: &Progress) -> Result<(), Error> {
        let Some(bucket) = &self.bucket else { return Ok(()) };
        let json = serde_json::to_string(&PublishedProgress { version: PROGRESS_VERSION, progress: progress.clone() })?;
        Ok(with_retries(async || bucket.put(format!("{}{segment}.json", progress_prefix(run)), json.clone()).await)
            .await?)
    }
}

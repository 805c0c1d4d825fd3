//! The backfill function, which the state machine calls: once to plan, then for each segment until it is done.

mod messages;

use std::time::Duration;

use aws_config::SdkConfig;
use futures_util::future::LocalBoxFuture;
use lambda_runtime::{Context, LambdaEvent, service_fn};

pub use messages::{Order, PROGRESS_VERSION, Published, progress_prefix};

use super::{environment, logging};
use crate::aws::{DynamoDb, S3Bucket, s3_client, sdk_loader, unreserved_concurrency};
use crate::budget::Budget;
use crate::error::Error;
use crate::fault::Fault;
use crate::lane::{Pace, patiently};
use crate::rules::Rules;
use crate::services::{Bucket as _, Replication, Table as _};
use crate::sweep::{Assignment, Progress, Rate, Sweep, segments_within, unfit_to_write};
use messages::{Leg, Plan, Request};

/// The list of segments, and the map's results, must each fit Step Functions' 256 KB.
const MAX_DISTRIBUTED_SEGMENTS: u32 = 1_000;

const MAX_WRITES_AT_ONCE: u16 = 64;
const PUBLISH_EVERY: Duration = Duration::from_secs(10);

struct Backfill {
    rules: Rules,
    table: String,
    config: SdkConfig,
    client: DynamoDb,
    bucket: Option<S3Bucket>,
}

pub fn run_backfill_function() -> LocalBoxFuture<'static, Result<(), Error>> {
    logging::init();
    let served = async {
        let rules = environment::rules()?;
        let table =
            environment::variable("TYPESTAMP_TABLE").ok_or("TYPESTAMP_TABLE is not set; set it to the table's name")?;
        environment::require_lambda()?;
        let config = sdk_loader().load().await;
        let bucket =
            environment::variable("TYPESTAMP_BUCKET").map(|name| S3Bucket { client: s3_client(&config), name });
        let backfill = Backfill { rules, table, client: DynamoDb::new(&config), bucket, config };
        lambda_runtime::run(service_fn(async |event: LambdaEvent<Request>| -> Result<_, Error> {
            match event.payload {
                Request::Plan { run, order } => backfill.plan(run, order).await,
                Request::Sweep(leg) => Ok(serde_json::to_value(backfill.sweep(leg, &event.context).await?)?),
            }
        }))
        .await
    };
    Box::pin(async { served.await.map_err(logging::stopped) })
}

impl Backfill {
    async fn plan(&self, run: String, order: Order) -> Result<serde_json::Value, Error> {
        let Order { table, rules, segments, max_wcu, max_rcu, types, allow_removals, dry_run } = order;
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
        let replication = patiently(async || self.client.replication(&self.table).await).await?;
        if let Replication::Unknown(fault) = &replication {
            tracing::warn!(%fault, "cannot tell whether this is a global table, so the backfill goes on");
        }
        unfit_to_write(&self.rules, &description, &replication).map_or(Ok(()), Err)?;
        let segments = match unreserved_concurrency(&self.config).await {
            Ok(concurrency) => segments_within(segments, concurrency),
            Err(fault) => {
                tracing::warn!(%fault, "cannot read the account's Lambda concurrency, so all segments run");
                segments
            }
        };
        let (writes, reads) = (Rate::for_writes(&description, max_wcu), Rate::for_reads(&description, max_rcu));
        tracing::info!(segments, "{writes} {reads}");
        let plan = Plan {
            run,
            rules: self.rules.repair_digest(),
            assignment: Assignment { table: self.table.clone(), segments, types, allow_removals, dry_run },
            // All segments run at once, so equal shares add up to the budget.
            wcu_per_segment: writes.units_per_second / f64::from(segments),
            rcu_per_segment: Some(reads.units_per_second / f64::from(segments)),
        };
        Ok(serde_json::json!({ "plan": plan, "segments": (0..segments).collect::<Vec<_>>() }))
    }

    fn require_rules(&self, digest: &str) -> Result<(), Error> {
        if digest == self.rules.repair_digest() {
            return Ok(());
        }
        Err("the deployed rules are not those that this backfill was given; deploy, then start it again".into())
    }

    async fn sweep(&self, mut leg: Leg, context: &Context) -> Result<Leg, Error> {
        let Leg { plan, segment, progress } = &mut leg;
        self.require_rules(&plan.rules)?;
        let sweep = Sweep {
            rules: &self.rules,
            client: &self.client,
            assignment: &plan.assignment,
            writes: &Budget::new(Some(plan.wcu_per_segment)),
            reads: &Budget::new(plan.rcu_per_segment),
            pace: &Pace::new(MAX_WRITES_AT_ONCE),
        };
        let stop = tokio::time::sleep_until(environment::deadline(context, Duration::from_secs(15)));
        let (started_at, mut published_at) = (progress.cursor.clone(), tokio::time::Instant::now());
        let swept = sweep.run(*segment, progress, stop, async |progress: &Progress, _: &[_]| {
            if published_at.elapsed() >= PUBLISH_EVERY {
                published_at = tokio::time::Instant::now();
                // This only feeds a progress bar, which is no reason to stop.
                if let Err(fault) = self.publish(&plan.run, *segment, progress).await {
                    tracing::warn!(segment, %fault, "cannot publish the progress");
                }
            }
            Ok::<_, Fault>(())
        });
        match swept.await {
            // An error would make the state machine repeat this leg from its old cursor.
            Err(fault) if progress.cursor != started_at => tracing::warn!(segment, %fault, "ending this leg early"),
            // The command shows this to the table's owner.
            other => other.map_err(|fault| fault.in_full())?,
        }
        self.publish(&plan.run, *segment, progress).await?;
        tracing::info!(
            segment,
            done = progress.done,
            scanned = progress.counts.scanned,
            repaired = progress.counts.repaired,
            "swept"
        );
        Ok(leg)
    }

    async fn publish(&self, run: &str, segment: u32, progress: &Progress) -> Result<(), Error> {
        let Some(bucket) = &self.bucket else { return Ok(()) };
        let json = serde_json::to_string(&Published { version: PROGRESS_VERSION, progress: progress.clone() })?;
        Ok(patiently(async || bucket.put(format!("{}{segment}.json", progress_prefix(run)), json.clone()).await)
            .await?)
    }
}

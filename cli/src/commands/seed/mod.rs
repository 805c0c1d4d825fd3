//! `typestamp seed`: sends a route's target the items that exist already, while the table stays live.

mod live_route;
mod state;
mod summary;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use typestamp_core::process::SeededRoute;
use typestamp_engine::aws::{DynamoDb, S3Bucket};
use typestamp_engine::distributed::{JobRequest, SeedTask, Task};
use typestamp_engine::job::{Budget, Progress, Rate};
use typestamp_engine::retry::{ConcurrencyLimit, RetryPolicy};
use typestamp_engine::seed::{
    CALLS_AT_ONCE, Seed, SeedOptions, SeedRequest, SeedSender, SeededTable, ThroughProcessor, ToTarget,
    UNLIMITED_EVENTS, Unconfirmed,
};
use typestamp_engine::services::Bucket;
use typestamp_engine::table_checks::key_problem;
use typestamp_engine::targets::{Endpoint, endpoint_of};

use crate::aws::{self, Deployed};
use crate::commands::{Common, Status};
use crate::flags::at_least;
use crate::jobs::{Runner, Spread, StateMachine};
use crate::output::note;

/// Send a route's target the items that already exist. It writes nothing to the table
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp seed --table app --route search --dry-run\n  typestamp seed --table app --route search --max-events 500\n  typestamp seed --table app --route search --distributed"
)]
pub struct Args {
    /// The table
    #[arg(long, value_name = "NAME")]
    table: String,
    /// The route, which must be deployed
    #[arg(long, value_name = "NAME")]
    route: String,
    /// Send only this type; may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Count what would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Events a second [default: as many as the reads allow]
    #[arg(long, value_name = "N", value_parser = at_least::<1>)]
    max_events: Option<f64>,
    /// Read units a second [default: a quarter of the table's capacity, 4000 at most]
    #[arg(long, value_name = "N", value_parser = at_least::<1>)]
    max_rcu: Option<f64>,
    /// Take the rules from the file and the target from the environment, and ask no processor
    #[arg(long, conflicts_with = "distributed")]
    ignore_deployed: bool,
    /// The processor that has the route [default: the stream's reader with a TYPESTAMP_ variable]
    #[arg(long, value_name = "NAME", conflicts_with = "ignore_deployed")]
    function: Option<String>,
    #[command(flatten)]
    spread: Spread,
    /// Where progress is kept, to resume from [default: typestamp-seed-TABLE-ROUTE.json, removed at the end]
    #[arg(long, value_name = "FILE", conflicts_with = "distributed")]
    state: Option<PathBuf>,
    /// Scan from the start, though an earlier seed is unfinished
    #[arg(long, conflicts_with = "distributed")]
    start_over: bool,
}

/// What has been found out before anything is sent.
struct Prepared<'p> {
    config: SdkConfig,
    client: DynamoDb,
    table: TableDescription,
    processor: Option<Deployed>,
    route: SeededRoute<'p>,
    options: SeedOptions,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let config = aws::config().await?;
    let (client, table) = aws::open_table(&config, &args.table).await?;
    let (rules, processor) = match args.ignore_deployed {
        true => (common.rules()?, None),
        false => live_route::find(common, &config, &table, &args).await.map(|(rules, found)| (rules, Some(found)))?,
    };
    let route = SeededRoute::new(&rules, &args.route).map_err(Error::msg)?;
    key_problem(&rules, &table).map_or(Ok(()), Err)?;
    let types = route.types(&args.types).map_err(Error::msg)?;
    let options = SeedOptions { table: args.table.clone(), route: args.route.clone(), types, dry_run: args.dry_run };
    let reads = Rate::for_reads(&table, args.max_rcu);
    note!("{reads}");
    let runner = Runner::new(table.item_count().map(i64::unsigned_abs), ["scanned", "seeded"]);
    let seed = Prepared { config, client, table, processor, route, options };
    let segments = match args.spread.distributed {
        true => seed.run_distributed(&args, runner).await?,
        false => seed.run_here(&args, &reads, runner).await?,
    };
    summary::print(common, &rules, &seed.options, &segments)
}

impl Prepared<'_> {
    async fn run_distributed(&self, args: &Args, runner: Runner) -> Result<Vec<Progress>> {
        let machine = StateMachine::find(&self.config, args.spread.state_machine.as_deref()).await?;
        let (SeedOptions { table, route, types, dry_run }, rules) = (self.options.clone(), self.route.rules.digest());
        let request = JobRequest {
            table: Some(table),
            segments: args.spread.segments,
            max_wcu: None,
            max_rcu: args.max_rcu,
            dry_run,
            task: Task::Seed(SeedTask { route, rules: Some(rules), types, max_events: args.max_events }),
        };
        Ok(machine.follow(&machine.start(&request).await?, &request, &runner).await?.segments)
    }

    async fn run_here(&self, args: &Args, reads: &Rate, runner: Runner) -> Result<Vec<Progress>> {
        let Self { config, client, route, options, .. } = self;
        let (table, variables) =
            (SeededTable::of(&self.table), |name: &str| aws::variable_of(self.processor.as_ref(), name));
        let bucket = variables("TYPESTAMP_BUCKET").map(|name| S3Bucket::new(config, name));
        let request = SeedRequest {
            rules: route.rules.digest(),
            route: options.route.clone(),
            table: table.clone(),
            events: Vec::new(),
        };
        let processor =
            self.processor.as_ref().map(|function| ThroughProcessor::new(config, function.name.clone(), request));
        let endpoint = endpoint_of(route.route(), config, &variables).map_err(Error::msg)?;
        let sender: &dyn SeedSender = match (&endpoint, &processor) {
            (Endpoint::Aws(target), _) => &ToTarget {
                route: *route,
                table: &table,
                target: &**target,
                bucket: bucket.as_ref().map(|bucket| bucket as &dyn Bucket),
                concurrency: &ConcurrencyLimit::new(CALLS_AT_ONCE),
                retries: RetryPolicy::SEED_TARGET,
            },
            (Endpoint::Handler(_), Some(processor)) => processor,
            (Endpoint::Handler(_), None) => {
                bail!("only the deployed processor has this route's handler; leave out --ignore-deployed")
            }
        };
        let address = route.route().address(&variables).unwrap_or_default();
        let (mut file, folder) =
            state::open(args, state::SeedState::new(route.rules, &self.table, options, address)).await?;
        let job = Seed {
            route: *route,
            options,
            client,
            sender,
            unconfirmed: &Unconfirmed::new(&folder),
            budget: &Budget::new(args.max_events.unwrap_or(UNLIMITED_EVENTS), reads.units_per_second, CALLS_AT_ONCE),
            sharing: u32::try_from(file.state.segments.len())?,
        };
        tokio::select! {
            ended = runner.run(&job, &mut file, |_| Ok(())) => ended?,
            error = until_it_changes(processor.as_ref()) => return Err(error),
        }
        state::close(file, &folder, args.state.is_none())
    }
}

/// A seed runs for hours. A deployment meanwhile may hide one more attribute, or switch the routes off.
async fn until_it_changes(processor: Option<&ThroughProcessor>) -> Error {
    let Some(processor) = processor else { return std::future::pending().await };
    loop {
        tokio::time::sleep(Duration::from_secs(30)).await;
        if let Some(fault) = processor.check().await.err().filter(|fault| !fault.is_transient()) {
            return Error::msg(fault.in_full()).context("it stopped");
        }
    }
}

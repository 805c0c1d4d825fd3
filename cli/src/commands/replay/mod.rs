//! `typestamp replay`: finishes the records in our quarantine and in Lambda's on-failure objects.
//!
//! Neither kind of object is changed. A receipt beside it says what is done, so a second run repeats nothing.

mod scope;
mod store;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use aws_config::SdkConfig;
use futures_util::{StreamExt as _, stream};
use serde::Serialize;
use typestamp_core::process::Message;
use typestamp_core::rules::{Route, Rules};
use typestamp_core::words::{count, counted};
use typestamp_engine::aws::{DynamoDb, S3Bucket};
use typestamp_engine::batch::{Engine, Services, Settings};
use typestamp_engine::function::{Variables, replay_request};
use typestamp_engine::metrics::Metric;
use typestamp_engine::quarantine::Stage;
use typestamp_engine::retry::{Cause, Fault};
use typestamp_engine::services::Target;
use typestamp_engine::targets::handler::Handler;
use typestamp_engine::targets::{Endpoint, endpoint_of};

use crate::aws::{self, Deployed, Objects, OnConflict};
use crate::commands::{Common, Status};
use crate::output::{print_json, progress, say};
use scope::{Ending, ReplayScope};
use store::{Store, Stored};

const AT_ONCE: usize = 8;

/// Deliver and repair what was quarantined. Safe to run twice
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp replay --function app-processor --dry-run\n  SEARCH_QUEUE_URL=https://… typestamp replay --bucket app-quarantine --route search"
)]
pub struct Args {
    /// The deployed processor, whose variables name the bucket and the targets
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The bucket [default: TYPESTAMP_BUCKET]
    #[arg(long, value_name = "NAME")]
    bucket: Option<String>,
    /// Refuse the records of any other table [default: TYPESTAMP_TABLE]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Deliver to this route only, and repair nothing
    #[arg(long, value_name = "NAME")]
    route: Option<String>,
    /// Count what would be sent and written
    #[arg(long)]
    dry_run: bool,
    /// Go on although the deployed processor has other rules, or cannot be asked
    #[arg(long, conflicts_with = "function")]
    ignore_deployed: bool,
}

#[derive(Default, Serialize)]
struct Totals {
    dry_run: bool,
    objects: u64,
    already_replayed: u64,
    events: u64,
    repairs: u64,
    /// By object, why it is not finished.
    left: BTreeMap<String, String>,
}

struct Replay {
    engine: Engine,
    store: Store,
    only: Option<Stage>,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let totals = Replay::prepare(common.rules()?, &args).await?.all(args.dry_run).await;
    if common.json {
        print_json(&totals)?;
    } else {
        totals.print()?;
    }
    Ok(Status::fine_if(totals.left.is_empty()))
}

/// A receipt is for good, so it must not be written under rules that lack a route.
async fn require_agreement(function: &Deployed, rules: &Rules, args: &Args) -> Result<()> {
    let (described, name) = (function.describe().await?, &function.name);
    ensure!(described.rules == rules.digest(), "{name} runs other rules; give those with --rules");
    let is_on = described.routes && (described.writes || args.route.is_some());
    ensure!(is_on || args.dry_run, "{name} has its writes or routes off; switch them on first");
    Ok(())
}

/// Also tells the engine where the tables are, so that it refuses another account's records.
async fn check_tables(config: &SdkConfig, engine: &Engine, tables: &BTreeSet<String>, args: &Args) -> Result<()> {
    let is_writing = !args.dry_run && args.route.is_none() && engine.rules.writes_anything();
    let on_conflict = if is_writing { OnConflict::Refuse } else { OnConflict::Warn };
    for table in tables {
        match aws::open_table(config, table).await {
            Ok((_, description)) => {
                engine.set_home(description.table_arn().unwrap_or_default());
                if !args.ignore_deployed {
                    aws::check_deployed_rules(config, &engine.rules, &description, None, on_conflict).await?;
                }
            }
            Err(_) if args.ignore_deployed => {}
            Err(error) => on_conflict.cannot_tell(&format!("{error:#}"))?,
        }
    }
    Ok(())
}

impl Totals {
    fn print(&self) -> Result<()> {
        let (sent, repaired) = if self.dry_run { ("would send", "repair") } else { ("sent", "repaired") };
        let (objects, events, items) =
            (counted(self.objects, "object"), counted(self.events, "event"), counted(self.repairs, "item"));
        say!(
            "From {objects}: {sent} {events} and {repaired} {items}. Replayed before: {}.",
            count(self.already_replayed)
        )?;
        Ok(self.left.iter().try_for_each(|(key, reason)| say!("left: {}: {}", key, reason))?)
    }
}

impl Replay {
    async fn prepare(rules: Rules, args: &Args) -> Result<Self> {
        if let Some(name) = &args.route {
            let names: Vec<_> = rules.routes.iter().map(|route| route.name.as_str()).collect();
            ensure!(names.contains(&name.as_str()), "the rules have no route `{name}`; they have {names:?}");
        }
        let config = aws::config().await?;
        let mut deployed = None;
        if let Some(name) = &args.function {
            require_agreement(deployed.insert(Deployed::read(&config, name).await?), &rules, args).await?;
        }
        let variables = |name: &str| match name {
            "TYPESTAMP_BUCKET" if args.bucket.is_some() => args.bucket.clone(),
            "TYPESTAMP_TABLE" if args.table.is_some() => args.table.clone(),
            _ => aws::variable_of(deployed.as_ref(), name),
        };
        let bucket = variables("TYPESTAMP_BUCKET");
        let bucket = bucket.context("no bucket is named; give --bucket, or --function to read it from there")?;
        let targets = rules.routes.iter().map(|route| target_of(route, &config, &variables, deployed.as_ref()));
        let services = Services {
            table: Box::new(DynamoDb::new(&config)),
            targets: targets.collect(),
            bucket: Some(Box::new(S3Bucket::new(&config, bucket.clone()))),
        };
        let settings = Settings { table: variables("TYPESTAMP_TABLE"), writes: !args.dry_run, routes: !args.dry_run };
        let store = Store::list(Objects::new(&config, &bucket)).await?;
        let engine = Engine::new(rules, settings, services);
        match (&deployed, &engine.settings.table) {
            (Some(function), _) => engine.set_home(&function.arn),
            (None, Some(table)) => check_tables(&config, &engine, &BTreeSet::from([table.clone()]), args).await?,
            (None, None) => check_tables(&config, &engine, &store.tables().await, args).await?,
        }
        Ok(Self { engine, store, only: args.route.clone().map(Stage::Route) })
    }

    async fn all(&self, dry_run: bool) -> Totals {
        let (objects, already_replayed) = (self.store.open.len() as u64, self.store.finished as u64);
        let mut totals = Totals { dry_run, objects, already_replayed, ..Totals::default() };
        let bar = progress(Some(objects)).with_message("replayed");
        let mut results =
            stream::iter(&self.store.open).map(async |key| (key, self.object(key).await)).buffered(AT_ONCE);
        while let Some((key, result)) = results.next().await {
            let (events, repairs, ending) = result.unwrap_or_else(|error| (0, 0, Ending::Left(format!("{error:#}"))));
            totals.events += events;
            totals.repairs += repairs;
            if let Ending::Left(reason) = ending {
                totals.left.insert(key.clone(), reason);
            }
            bar.inc(1);
        }
        totals
    }

    /// Also gives the events sent and the items repaired.
    async fn object(&self, key: &str) -> Result<(u64, u64, Ending)> {
        let Stored { payload, stage, mut done } = self.store.read(key).await?;
        let scope = ReplayScope { stored_for: stage, only: self.only.clone() };
        let is_open = |record: usize, stage: &Stage| scope.wants(stage) && !done.contains(&(record, stage.clone()));
        let replayed = self.engine.replay(&payload, is_open).await?;

        let reasons: Vec<_> =
            replayed.faults.iter().map(|(stage, fault)| format!("{stage}: {}", fault.in_full())).collect();
        let did_any = !replayed.done.is_empty();
        let ending = scope.ending(did_any, (replayed.left > 0).then(|| reasons.join("; ")));
        if self.engine.settings.routes && (did_any || ending == Ending::Finished) {
            done.extend(replayed.done);
            self.store.write_receipt(key, done, ending == Ending::Finished).await?;
        }
        let total = |metrics: [Metric; 2]| metrics.map(|metric| replayed.counters.total(metric)).iter().sum();
        let events = total([Metric::Deliveries, Metric::DeliveriesWithheld]);
        Ok((events, total([Metric::Writes, Metric::WritesWithheld]), ending))
    }
}

/// A route that cannot be reached from here fails only when an event is due for it.
fn target_of(
    route: &Route,
    config: &SdkConfig,
    variables: Variables<'_>,
    deployed: Option<&Deployed>,
) -> Box<dyn Target> {
    match (endpoint_of(route, config, variables), deployed) {
        (Ok(Endpoint::Aws(target)), _) => target,
        (Ok(Endpoint::Handler(_)), Some(function)) => Box::new(handler_in(function.clone())),
        (Ok(Endpoint::Handler(_)), None) => Box::new(unreachable_target(
            "only the deployed processor has this handler: name it with --function".to_owned(),
        )),
        (Err(reason), _) => Box::new(unreachable_target(reason)),
    }
}

fn handler_in(function: Deployed) -> Handler {
    Handler::from_fn(move |Message { delivery, .. }| {
        let function = function.clone();
        Box::pin(async move {
            let request = replay_request(&delivery.route().name, delivery.envelope.json);
            function.invoke(request.map_err(|error| Fault::new(Cause::Record, error.to_string()))?).await.map(drop)
        })
    })
}

fn unreachable_target(reason: String) -> Handler {
    Handler::from_fn(move |_| Box::pin(std::future::ready(Err(Fault::new(Cause::Configuration, reason.clone())))))
}

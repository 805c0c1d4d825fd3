//! `typestamp replay`: finishes the records in our quarantine and in Lambda's on-failure objects.
//!
//! Neither kind of object is changed. A receipt beside it says what is done, so a second run repeats nothing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use futures_util::{StreamExt as _, stream};
use serde::{Deserialize, Serialize};
use typestamp::internal::{
    Bucket as _, Cause, DynamoDb, Engine, Fault, Handler, Message, Metric, QUARANTINE_PREFIX, Quarantined, S3Bucket,
    Settings, Stage, Task, assemble, patiently, printable, read_versioned, replay_request,
};

use crate::aws::{self, Deployed, Objects};
use crate::output::{count, counted, print_json, progress, say};
use crate::{Common, Status};

const ON_FAILURE_PREFIX: &str = "aws/lambda/";
const FINISHED_PREFIX: &str = "replayed/all/";
const PARTLY_PREFIX: &str = "replayed/part/";
const RECEIPT_VERSION: u32 = 1;
const AT_ONCE: usize = 8;

/// Deliver and repair what was set aside. Safe to run twice
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp replay --function app-processor --dry-run\n  SEARCH_QUEUE_URL=https://… typestamp replay --bucket app-aside --route search"
)]
pub struct Args {
    /// The deployed function, whose variables name the bucket and the targets
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The bucket [default: TYPESTAMP_BUCKET]
    #[arg(long, value_name = "NAME")]
    bucket: Option<String>,
    /// The table to repair [default: TYPESTAMP_TABLE, else each record's own]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Deliver to this route only, and repair nothing
    #[arg(long, value_name = "NAME")]
    route: Option<String>,
    /// Count what would be sent and written
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    version: u32,
    done: BTreeSet<Task>,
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
    objects: Objects,
    receipts: S3Bucket,
    partly_done: BTreeSet<String>,
    only: Option<Stage>,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let rules = common.rules()?;
    if let Some(name) = &args.route {
        let names: Vec<_> = rules.routes.iter().map(|route| route.name.as_str()).collect();
        ensure!(names.contains(&name.as_str()), "the rules have no route `{name}`; they have {names:?}");
    }
    let config = aws::config().await?;
    let deployed =
        futures_util::future::OptionFuture::from(args.function.as_ref().map(|name| Deployed::read(&config, name)))
            .await
            .transpose()?;
    if let Some(function) = &deployed {
        // A receipt is for good, so it must not be written under rules that lack a route.
        let (described, name) = (function.describe().await?, &function.name);
        ensure!(described.rules == rules.digest(), "{name} runs other rules; give those with --rules");
        let is_on = described.routes && (described.writes || args.route.is_some());
        ensure!(is_on || args.dry_run, "{name} has its writes or routes off; switch them on first");
    }
    let variables = |name: &str| {
        args.bucket
            .clone()
            .filter(|_| name == "TYPESTAMP_BUCKET")
            .or_else(|| Deployed::variable(deployed.as_ref(), name))
    };
    let bucket = variables("TYPESTAMP_BUCKET")
        .context("no bucket is named; give --bucket, or --function to read it from there")?;
    let settings = Settings {
        table: args.table.clone().or_else(|| variables("TYPESTAMP_TABLE")),
        writes: !args.dry_run,
        routes: !args.dry_run,
    };
    let engine = assemble(rules, settings, DynamoDb::new(&config), &config, &variables, |_, address| {
        let no_function = "only the deployed function has this handler: name it with --function";
        Ok(Box::new(elsewhere(address.and_then(|_| deployed.clone().ok_or(no_function)).map_err(str::to_owned))))
    });

    let objects = Objects::new(&config, &bucket);
    let under = async |prefix: &str| {
        anyhow::Ok(
            objects
                .list(prefix)
                .await?
                .into_iter()
                .map(|(key, _)| key[prefix.len()..].to_owned())
                .collect::<BTreeSet<_>>(),
        )
    };
    let (finished, partly_done) = (under(FINISHED_PREFIX).await?, under(PARTLY_PREFIX).await?);
    let stored = [objects.list(ON_FAILURE_PREFIX).await?, objects.list(QUARANTINE_PREFIX).await?].concat();
    let (old, open): (Vec<_>, Vec<_>) = stored
        .into_iter()
        .map(|(key, _)| key)
        .filter(|key| !key.ends_with('/'))
        .partition(|key| finished.contains(key));
    let receipts = S3Bucket { client: objects.client.clone(), name: bucket };
    let replay = Replay {
        engine: engine.map_err(anyhow::Error::msg)?,
        objects,
        receipts,
        partly_done,
        only: args.route.map(Stage::Route),
    };

    let mut totals = Totals {
        dry_run: args.dry_run,
        objects: open.len() as u64,
        already_replayed: old.len() as u64,
        ..Totals::default()
    };
    let bar = progress(Some(totals.objects)).with_message("replayed");
    let mut results = stream::iter(&open).map(async |key| (key, replay.object(key).await)).buffered(AT_ONCE);
    while let Some((key, result)) = results.next().await {
        let (events, repairs, left) = result.unwrap_or_else(|error| (0, 0, Some(format!("{error:#}"))));
        (totals.events, totals.repairs) = (totals.events + events, totals.repairs + repairs);
        totals.left.extend(left.map(|reason| (key.clone(), reason)));
        bar.inc(1);
    }
    drop(bar);
    if common.json {
        print_json(&totals)?
    } else {
        totals.print()?
    }
    Ok(Status::fine_if(totals.left.is_empty()))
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
        Ok(self.left.iter().try_for_each(|(key, reason)| say!("left: {}: {}", printable(key), printable(reason)))?)
    }
}

impl Replay {
    /// The events sent, the items repaired, and why the object is not finished, if it is not.
    async fn object(&self, key: &str) -> Result<(u64, u64, Option<String>)> {
        let (payload, stage) = records_of(key, &self.objects.text(key).await?)?;
        let mut receipt = Receipt { version: RECEIPT_VERSION, done: BTreeSet::new() };
        if self.partly_done.contains(key) {
            let text = self.objects.text(&format!("{PARTLY_PREFIX}{key}")).await?;
            receipt = read_versioned(&text, RECEIPT_VERSION)
                .map_err(anyhow::Error::msg)
                .context("cannot read its receipt")?;
        }
        let is_asked = |stage: &Stage| self.only.as_ref().is_none_or(|only| only == stage);
        let is_open = |record: usize, this: &Stage| {
            let is_the_objects = stage.as_ref().is_none_or(|stage| stage == this);
            let is_asked_for = is_the_objects && is_asked(this);
            // A record that still cannot be read may hide work for any stage.
            (is_asked_for || (*this == Stage::Decode && stage.as_ref().is_none_or(is_asked)))
                && !receipt.done.contains(&(record, this.clone()))
        };
        let replayed = self.engine.replay(&payload, is_open).await?;
        let reasons: Vec<_> =
            replayed.faults.iter().map(|(stage, fault)| format!("{stage}: {}", fault.in_full())).collect();
        let mut left = (replayed.left > 0).then(|| reasons.join("; "));
        if let Some(Stage::Route(name)) =
            stage.as_ref().filter(|stage| is_asked(stage) && left.is_none() && replayed.done.is_empty())
        {
            left = Some(format!(
                "these rules do not send it to the route `{name}`; replay with the earlier rules, or delete it"
            ));
        }
        let is_finished = left.is_none() && stage.as_ref().map_or(self.only.is_none(), is_asked);
        if self.engine.settings.routes && (is_finished || !replayed.done.is_empty()) {
            receipt.done.extend(replayed.done);
            let (name, json) = (
                format!("{}{key}", if is_finished { FINISHED_PREFIX } else { PARTLY_PREFIX }),
                serde_json::to_string(&receipt)?,
            );
            patiently(async || self.receipts.put(name.clone(), json.clone()).await)
                .await
                .context("cannot store its receipt")?;
        }
        let total = |metrics: [Metric; 2]| metrics.map(|metric| replayed.tally.total(metric)).iter().sum();
        Ok((
            total([Metric::Deliveries, Metric::DeliveriesWithheld]),
            total([Metric::Writes, Metric::WritesWithheld]),
            left,
        ))
    }
}

/// A stream payload, and the one stage that is open for it. `None` is every stage.
fn records_of(key: &str, object: &str) -> Result<(String, Option<Stage>)> {
    #[derive(Deserialize)]
    struct OnFailure {
        payload: String,
    }
    if key.starts_with(ON_FAILURE_PREFIX) {
        return Ok((
            serde_json::from_str::<OnFailure>(object).context("it is not an on-failure record of Lambda's")?.payload,
            None,
        ));
    }
    let object = Quarantined::read(object).map_err(anyhow::Error::msg)?;
    Ok((format!(r#"{{"Records":[{}]}}"#, object.record), Some(object.stage()).filter(|stage| *stage != Stage::Decode)))
}

/// A handler, reached through the deployed function; or why a target cannot be reached from here.
fn elsewhere(function: Result<Deployed, String>) -> Handler {
    Handler::from_fn(move |Message { about, .. }| {
        let function = function.clone().map_err(|reason| Fault::new(Cause::SetUp, reason));
        Box::pin(
            async move { function?.invoke(replay_request(&about.route.name, about.envelope.json)).await.map(drop) },
        )
    })
}

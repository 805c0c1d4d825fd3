//! `typestamp backfill`: the function's guarded write, for the items that the stream never sees.

mod distributed;
mod state;
mod summary;

use std::cell::RefCell;
use std::io::Write as _;
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow};
use aws_sdk_dynamodb::types::TableDescription;
use futures_util::{FutureExt as _, StreamExt as _, TryStreamExt as _, stream};
use typestamp_core::rules::Rules;
use typestamp_core::text::printable;
use typestamp_engine::aws::DynamoDb;
use typestamp_engine::backfill::{Backfill, BackfillOptions, Counts, Progress, Rate, Skipped};
use typestamp_engine::retry::{ConcurrencyLimit, Fault, RateLimiter};
use typestamp_engine::table_checks::{TableFacts, problem_for_writes};

use crate::aws::{self, OnConflict};
use crate::commands::{Common, Status, at_least};
use crate::output::{note, progress};
use state::{State, StateFile};

const DEFAULT_SEGMENTS: u32 = 8;
const SEGMENTS_AT_ONCE: usize = 16;
/// The segments share one concurrency limit, so throttling in one slows them all.
const WRITES_PER_SEGMENT: u16 = 16;

/// Repair the items that are already in a table. Subscribers get no event from it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp backfill --table app --dry-run\n  typestamp backfill --table app --max-wcu 500 --allow-removals\n  typestamp backfill --table app --distributed --state-machine arn:aws:states:…"
)]
pub struct Args {
    #[arg(long, value_name = "NAME")]
    table: String,
    /// Repair only this type; may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Count what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Also repair items that lose attributes by it, such as stale index keys
    #[arg(long)]
    allow_removals: bool,
    /// Write units a second, index writes included [default: a quarter of the table's or its smallest index's
    /// capacity, 1000 at most]
    #[arg(long, value_name = "N", value_parser = at_least::<1>)]
    max_wcu: Option<f64>,
    /// Read units a second [default: a quarter of the table's capacity, 4000 at most]
    #[arg(long, value_name = "N", value_parser = at_least::<1>)]
    max_rcu: Option<f64>,
    /// Go on although the deployed function has other rules, and would write the changes back
    #[arg(long)]
    ignore_deployed: bool,
    /// The stream function whose rules to compare [default: every reader with a TYPESTAMP_ variable]
    #[arg(long, value_name = "NAME", conflicts_with = "ignore_deployed")]
    function: Option<String>,
    /// Scan segments [default: 8, or 16 with --distributed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    segments: Option<u32>,
    /// Where progress is kept, to resume from [default: typestamp-backfill-NAME.json, removed at the end]
    #[arg(long, value_name = "FILE", conflicts_with = "distributed")]
    state: Option<PathBuf>,
    /// Append the key of every item left undone to this file
    #[arg(long, value_name = "FILE", conflicts_with = "distributed")]
    undone: Option<PathBuf>,
    /// Run in the deployed stack's state machine, and show its progress
    #[arg(long)]
    distributed: bool,
    /// The stack's BackfillStateMachine output [default: the only one in the region]
    #[arg(long, value_name = "ARN", requires = "distributed")]
    state_machine: Option<String>,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let rules = common.rules()?;
    let types = rules.declared_names(&args.types).map_err(anyhow::Error::msg)?;
    let config = aws::config().await?;
    let (client, description) = aws::open_table(&config, &args.table).await?;
    let facts = TableFacts::read(&client, &args.table).await?;
    for (unknown, fault) in facts.unknowns() {
        note!("warning: {unknown}: {}", printable(&fault.in_full()));
    }
    problem_for_writes(&rules, &description, &facts).map_or(Ok(()), Err)?;
    if !args.ignore_deployed {
        let on_conflict = if args.dry_run { OnConflict::Warn } else { OnConflict::Refuse };
        aws::check_deployed_rules(&config, &rules, &description, args.function.as_deref(), on_conflict).await?;
    }
    note!("{}", Rate::for_reads(&description, args.max_rcu));
    note!("{}", Rate::for_writes(&description, args.max_wcu));

    let segments = if args.distributed {
        distributed::run(&config, &rules, &args, types, description.item_count().map(i64::unsigned_abs)).await?
    } else {
        let segments = args.segments.unwrap_or(DEFAULT_SEGMENTS);
        let options = BackfillOptions {
            table: args.table.clone(),
            segments,
            types,
            allow_removals: args.allow_removals,
            dry_run: args.dry_run,
        };
        backfill_here(&client, &rules, &args, options, &description).await?
    };
    summary::print(common, &rules, &segments, args.dry_run)
}

async fn backfill_here(
    client: &DynamoDb,
    rules: &Rules,
    args: &Args,
    options: BackfillOptions,
    table: &TableDescription,
) -> Result<Vec<Progress>> {
    let file = StateFile::open(args.state.as_deref(), State::new(rules, table, options), args.segments.is_some())?;
    let (options, resumed) = (file.state.options.clone(), file.state.segments.clone());
    let skipped_file = args.undone.as_deref().map(summary::open_skipped_list).transpose()?;
    let (file, bar) = (RefCell::new(file), progress(table.item_count().map(i64::unsigned_abs)));
    let saved = |number: usize, progress: &Progress, skipped: &[Skipped]| {
        if let Some(mut list) = skipped_file.as_ref() {
            list.write_all(
                skipped
                    .iter()
                    .map(|item| summary::skipped_json(item).to_string() + "\n")
                    .collect::<String>()
                    .as_bytes(),
            )?;
        }
        let mut file = file.borrow_mut();
        file.state.segments[number] = progress.clone();
        summary::show(&bar, &Counts::sum(&file.state.segments));
        file.save()
    };

    let writes = RateLimiter::new(Rate::for_writes(table, args.max_wcu).units_per_second);
    let reads = RateLimiter::new(Rate::for_reads(table, args.max_rcu).units_per_second);
    let concurrency = ConcurrencyLimit::new(WRITES_PER_SEGMENT);
    let backfill =
        Backfill { rules, client, options: &options, writes: &writes, reads: &reads, concurrency: &concurrency };
    let interrupted = tokio::signal::ctrl_c().map(drop).shared();
    let segments = stream::iter(resumed.into_iter().enumerate()).map(async |(number, mut progress)| {
        let saved = async |progress: &Progress, skipped: &[Skipped]| saved(number, progress, skipped);
        backfill.run(u32::try_from(number)?, &mut progress, interrupted.clone(), saved).await
    });
    let result = segments.buffer_unordered(SEGMENTS_AT_ONCE).try_collect::<()>().await;
    // On the owner's terminal DynamoDB's words are welcome, whatever they quote.
    let result =
        result.map_err(|error| error.downcast::<Fault>().map_or_else(|other| other, |fault| anyhow!(fault.in_full())));
    result.context(if args.dry_run {
        "the dry run stopped"
    } else {
        "the backfill stopped; the same command resumes it"
    })?;
    file.into_inner().close()
}

//! `typestamp backfill`: the function's guarded write, for the items that the stream never sees.

mod chosen;
mod journal;
mod state;
mod summary;

use std::path::PathBuf;

use anyhow::Result;
use aws_config::SdkConfig;
use typestamp_core::rules::Rules;
use typestamp_core::words::counted;
use typestamp_engine::aws::AwsClock;
use typestamp_engine::backfill::{Backfill, BackfillOptions};
use typestamp_engine::distributed::{BackfillTask, Task};
use typestamp_engine::journal::JournalHeader;
use typestamp_engine::services::Table;
use typestamp_engine::table_checks::problem_for_writes;
use typestamp_engine::table_facts::{indexes, table_id};

use crate::aws;
use crate::commands::{Common, Status};
use crate::jobs::{DEFAULT_SEGMENTS, JobArgs, Runner, StateMachine};
use crate::output::note;
use chosen::{ChosenItems, ChosenKeys};
use state::BackfillState;
use summary::Ran;

/// Repair the items that are already in a table. Subscribers get no event from it, unless it replaces a type
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp backfill --table app --dry-run\n  typestamp backfill --table app --max-wcu 500 --allow-removals\n  typestamp backfill --table app --restamp User --allow-removals\n  typestamp backfill --table app --keys keys.jsonl\n  typestamp backfill --table app --distributed --state-machine arn:aws:states:…"
)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Repair only this type; may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Repair only the item with this key, in plain JSON or DynamoDB JSON; may be repeated
    #[arg(long, value_name = "JSON", conflicts_with_all = ["distributed", "segments"])]
    key: Vec<String>,
    /// Repair only the items in this file: that of `audit --keys` or --skipped, or a key on each line
    #[arg(long, value_name = "FILE", conflicts_with_all = ["distributed", "segments"])]
    keys: Option<PathBuf>,
    /// Also repair items that lose attributes by it, such as stale index keys
    #[arg(long)]
    allow_removals: bool,
    /// Replace this stored type where it is undeclared or its match fails, and one other type's holds; may be repeated
    #[arg(long, value_name = "NAME")]
    restamp: Vec<String>,
    /// Record each write here first, for `undo`: a folder or s3://…. It holds item values [default: a new folder
    /// beside the state file; with --distributed, journal/ in the stack's bucket]
    #[arg(long, value_name = "DIR", conflicts_with = "distributed")]
    journal: Option<String>,
    /// Keep no journal, so that `undo` cannot take this backfill back
    #[arg(long, conflicts_with = "journal")]
    no_journal: bool,
    /// Where progress is kept, to resume from [default: typestamp-backfill-NAME.json, removed at the end]
    #[arg(long, value_name = "FILE", conflicts_with = "distributed")]
    state: Option<PathBuf>,
    /// Append the key of every item that is skipped to this file
    #[arg(long, alias = "undone", value_name = "FILE", conflicts_with = "distributed")]
    skipped: Option<PathBuf>,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let rules = common.rules()?;
    let keys = ChosenKeys::read(&rules, &args)?;
    let options = BackfillOptions {
        table: args.job.table.clone(),
        segments: args.job.spread.segments.unwrap_or(if keys.is_some() { 1 } else { DEFAULT_SEGMENTS }),
        types: rules.declared_names(&args.types).map_err(anyhow::Error::msg)?,
        allow_removals: args.allow_removals,
        dry_run: args.job.dry_run,
        restamp: rules.stored_names(&args.restamp),
    };
    let config = aws::config().await?;
    let (client, table) = aws::open_table(&config, &options.table).await?;
    problem_for_writes(&rules, &table, &client.read_facts(&options.table).await?).map_or(Ok(()), Err)?;
    keys.iter().try_for_each(|keys| keys.check(&table))?;
    if !args.job.ignore_deployed {
        aws::check_deployed_rules(&config, &rules, &table, args.job.function.as_deref(), args.job.on_conflict())
            .await?;
    }
    let budget = args.job.budget(&table);
    let runner = Runner::new(
        keys.as_ref().map(ChosenKeys::count).or(table.item_count().map(i64::unsigned_abs)),
        ["scanned", "repaired"],
    );
    let ran = if args.job.spread.distributed {
        run_distributed(&args, &rules, &options, &config, runner).await?
    } else {
        let mut file = state::open(
            &args,
            &rules,
            BackfillState::new(&rules, &table, options.clone(), keys.as_ref().map(ChosenKeys::digest)),
        )?;
        let has_written_before = file.state.has_journaled();
        let place = if args.no_journal { None } else { state::choose_journal(&mut file, args.journal.as_deref())? };
        let header = JournalHeader::new(&rules, &options.table, table_id(&table));
        let clock = AwsClock::read(&client, &options.table).await?;
        let journal = match &place {
            Some(place) => Some(journal::open(&config, place, header, clock, args.journal.is_some()).await?),
            None => None,
        };
        let chosen = keys.as_ref().map(|keys| ChosenItems {
            keys,
            client: &client,
            rules: &rules,
            reads: &budget.reads,
            absent: 0.into(),
        });
        let job = Backfill {
            rules: &rules,
            client: chosen.as_ref().map_or(&client as &dyn Table, |chosen| chosen),
            options: &options,
            indexes: &indexes(&table),
            budget: &budget,
            journal: journal.as_ref(),
        };
        let list = args.skipped.as_deref().map(summary::open_skipped_list).transpose()?;
        let ended = runner.run(&job, &mut file, |skipped| summary::list_skipped(list.as_ref(), skipped)).await;
        let closed = job.close_journal().await;
        ended?;
        closed?;
        drop(runner);
        if let Some(absent @ 1..) = chosen.map(|chosen| chosen.absent.get()) {
            note!("warning: there is no item for {}", counted(absent, "key"));
        }
        let state = if file.state.is_finished() && args.state.is_none() { file.remove()? } else { file.state };
        Ran { segments: state.segments, journal: place, has_written_before }
    };
    summary::print(common, &rules, &options, &ran)
}

async fn run_distributed(
    args: &Args,
    rules: &Rules,
    options: &BackfillOptions,
    config: &SdkConfig,
    runner: Runner,
) -> Result<Ran> {
    let machine = StateMachine::find(config, args.job.spread.state_machine.as_deref()).await?;
    let request = args.job.request(Task::Backfill(BackfillTask {
        rules: Some(rules.repair_digest()),
        types: options.types.clone(),
        allow_removals: options.allow_removals,
        restamp: options.restamp.clone(),
        no_journal: args.no_journal,
    }));
    let finished = machine.follow(&machine.start(&request).await?, &request, &runner).await?;
    let journal = request.keeps_a_journal().then(|| machine.journal_of(&finished.run));
    Ok(Ran { segments: finished.segments, journal, has_written_before: false })
}

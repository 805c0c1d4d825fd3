//! `typestamp backfill`: the function's guarded write, for the items that the stream never sees.

mod journal;
mod state;
mod summary;

use std::cell::RefCell;
use std::io::Write as _;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use futures_util::FutureExt as _;
use indicatif::ProgressBar;
use typestamp_core::rules::Rules;
use typestamp_core::text::printable;
use typestamp_engine::aws::DynamoDb;
use typestamp_engine::backfill::{
    Backfill, BackfillOptions, BackfillRequest, Counts, JournalHeader, Progress, Skipped,
};
use typestamp_engine::table_checks::{problem_for_writes, shared_keys};
use typestamp_engine::table_facts::table_id;

use crate::aws;
use crate::commands::{Common, Status};
use crate::jobs::{self, Budget, DEFAULT_SEGMENTS, JobArgs, StateMachine};
use crate::output::{note, progress};
use state::{State, StateFile};
use summary::Ran;

/// Repair the items that are already in a table. Subscribers get no event from it, unless it replaces a type
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp backfill --table app --dry-run\n  typestamp backfill --table app --max-wcu 500 --allow-removals\n  typestamp backfill --table app --restamp User --allow-removals\n  typestamp backfill --table app --distributed --state-machine arn:aws:states:…"
)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Repair only this type; may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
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
    /// Append the key of every item left undone to this file
    #[arg(long, value_name = "FILE", conflicts_with = "distributed")]
    undone: Option<PathBuf>,
}

struct Job<'j> {
    args: &'j Args,
    rules: &'j Rules,
    config: SdkConfig,
    client: DynamoDb,
    table: TableDescription,
    options: BackfillOptions,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let rules = common.rules()?;
    let options = BackfillOptions {
        table: args.job.table.clone(),
        segments: args.job.segments.unwrap_or(DEFAULT_SEGMENTS),
        types: rules.declared_names(&args.types).map_err(anyhow::Error::msg)?,
        allow_removals: args.allow_removals,
        dry_run: args.job.dry_run,
        restamp: rules.stored_names(&args.restamp),
    };
    let config = aws::config().await?;
    let (client, table) = aws::open_table(&config, &options.table).await?;
    problem_for_writes(&rules, &table, &client.read_facts(&options.table).await?).map_or(Ok(()), Err)?;
    for shared in shared_keys(&rules, &table).iter().filter(|_| args.allow_removals) {
        note!("warning: {}", printable(&shared.problem.to_string()));
    }
    if !args.job.ignore_deployed {
        aws::check_deployed_rules(&config, &rules, &table, args.job.function.as_deref(), args.job.on_conflict())
            .await?;
    }
    let budget = args.job.budget(&table);
    let job = Job { args: &args, rules: &rules, config, client, table, options };
    let ran = if args.job.distributed { job.run_distributed().await? } else { job.run_here(&budget).await? };
    summary::print(common, &rules, &job.options, &ran)
}

fn show(bar: &ProgressBar, counts: &Counts) {
    jobs::show_progress(bar, counts, ["scanned", "repaired"]);
}

impl Job<'_> {
    fn progress_bar(&self) -> ProgressBar {
        progress(self.table.item_count().map(i64::unsigned_abs))
    }

    async fn run_distributed(&self) -> Result<Ran> {
        let machine = StateMachine::find(&self.config, self.args.job.state_machine.as_deref()).await?;
        let request = BackfillRequest {
            rules: Some(self.rules.repair_digest()),
            types: self.options.types.clone(),
            allow_removals: self.options.allow_removals,
            restamp: self.options.restamp.clone(),
            no_journal: self.args.no_journal,
            ..self.args.job.request()
        };
        let bar = self.progress_bar();
        let execution = machine.start(&request).await?;
        let finished = machine.follow(&execution, &request, |counts| show(&bar, counts)).await?;
        let journal = request.keeps_a_journal().then(|| machine.journal_of(&finished.run));
        Ok(Ran { segments: finished.segments, journal })
    }

    async fn run_here(&self, budget: &Budget) -> Result<Ran> {
        let Self { args, rules, client, table, .. } = self;
        let fresh = State::new(rules, table, self.options.clone());
        let mut file = StateFile::open(args.state.as_deref(), fresh, args.job.segments.is_some())?;
        let place = if args.no_journal { None } else { file.choose_journal(args.journal.as_deref())? };
        let header = JournalHeader::new(rules, &self.options.table, table_id(table));
        let journal = match &place {
            Some(place) => Some(journal::open(&self.config, place, &header, args.journal.is_some()).await?),
            None => None,
        };
        let (options, resumed) = (&file.state.options.clone(), file.state.segments.clone());
        let skipped_file = args.undone.as_deref().map(summary::open_skipped_list).transpose()?;
        let (file, bar) = (RefCell::new(file), self.progress_bar());
        let saved = |number: u32, progress: &Progress, skipped: &[Skipped]| {
            if let Some(mut list) = skipped_file.as_ref() {
                let lines: String = skipped.iter().map(|item| summary::skipped_json(item).to_string() + "\n").collect();
                list.write_all(lines.as_bytes())?;
            }
            let mut file = file.borrow_mut();
            file.state.segments[number as usize] = progress.clone();
            show(&bar, &Counts::sum(&file.state.segments));
            file.save()
        };

        let Budget { writes, reads, concurrency } = budget;
        let backfill = Backfill { rules, client, options, writes, reads, concurrency, journal: journal.as_ref() };
        let interrupted = tokio::signal::ctrl_c().map(drop).shared();
        let result = jobs::run_segments(resumed, async |number, mut progress| {
            let saved = async |progress: &Progress, skipped: &[Skipped]| saved(number, progress, skipped);
            backfill.run(number, &mut progress, interrupted.clone(), saved).await
        });
        let stopped =
            if options.dry_run { "the dry run stopped" } else { "the backfill stopped; the same command resumes it" };
        result.await.context(stopped)?;
        Ok(Ran { segments: file.into_inner().close()?, journal: place })
    }
}

//! `typestamp undo`: takes repairs back. It gathers its sources into a worklist, then works through that.

mod gather;
mod journal_reader;
mod journals;
mod record;
mod rules;
mod shards;
mod spool;
mod state;
mod stream;
mod summary;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use aws_sdk_sfn::types::ExecutionStatus;
use futures_util::{StreamExt as _, TryStreamExt as _};
use typestamp_engine::aws::{AwsClock, DynamoDb, S3Bucket, S3Folder};
use typestamp_engine::distributed::{Task, Worklist};
use typestamp_engine::job::{Budget, Progress};
use typestamp_engine::retry::with_retries;
use typestamp_engine::services::Folder as _;
use typestamp_engine::table_checks::{problem_of_other_regions, time_to_live};
use typestamp_engine::table_facts::{key_names, table_id};
use typestamp_engine::undo::{Undo, UndoRules, WorklistPart};

use crate::aws;
use crate::commands::{Common, Status};
use crate::jobs::{DEFAULT_SEGMENTS, JobArgs, Runner, StateMachine, execution_status};
use crate::output::note;
use gather::Gatherer;
use record::Record;
use rules::GivenRules;
use state::{Sources, Workspace};
use summary::{Ran, Summary};

const GROWN: &str =
    "a backfill has added to the journal since this undo read it; once both have ended, run the undo again";

/// Take back the repairs that your corrected rules disagree with, from a journal or the stream. Switch writes off first
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("sources").required(true).multiple(true),
    after_help = "Examples:\n  typestamp undo --table app --journal typestamp-backfill-app-journal/20260105T093000.000Z --dry-run\n  typestamp undo --table app --stream --since 2h\n  typestamp undo --table app --stream --wrong bad.toml --all\n  typestamp undo --table app --journal s3://BUCKET/journal/RUN --stream --distributed"
)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// A backfill's journal, or the processor's copies: a folder or s3://…; may be repeated
    #[arg(long, value_name = "DIR", group = "sources")]
    journal: Vec<String>,
    /// What the processor did in the last 24 hours, as the table's stream shows it
    #[arg(long, group = "sources")]
    stream: bool,
    /// Read the stream from here: a time such as 2026-01-05T09:30:00Z, or a span such as 90m. A journal is read whole
    #[arg(long, value_name = "TIME", requires = "stream")]
    since: Option<String>,
    /// Rules that made the repairs, where no journal or processor tells them; may be repeated. --rules means the same
    #[arg(long, value_name = "FILE")]
    wrong: Vec<PathBuf>,
    /// The corrected rules. What they agree with stays [default: typestamp.toml, unless that made the repairs]
    #[arg(long, value_name = "FILE")]
    corrected: Option<PathBuf>,
    /// Take back every repair, the right ones too
    #[arg(long, conflicts_with = "corrected")]
    all: bool,
    /// Take back only this attribute, and the other keys of its index; may be repeated
    #[arg(long = "attribute", value_name = "NAME")]
    attributes: Vec<String>,
    /// Take back only the repairs of this type, as the wrong rules saw it; may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// A folder for the worklist and progress, to resume from. It is removed at the end [default: typestamp-undo-NAME]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let (job, config) = (&args.job, aws::config().await?);
    let (client, table) = aws::open_table(&config, &job.table).await?;
    let clock = AwsClock::read(&client, &job.table).await?;
    let since = args.since.as_deref().map(|since| stream::parse_since(since, clock.now())).transpose()?;
    let given = GivenRules::read(common, &args, &table)?;
    let facts = client.read_facts(&job.table).await?;
    let time_to_live = time_to_live(&facts)?;
    let processors = match job.ignore_deployed {
        true => Vec::new(),
        false => aws::check_writes_are_off(&config, &table, job.function.as_deref(), job.on_conflict()).await?,
    };
    let machine = match job.spread.distributed {
        true => Some(StateMachine::find(&config, job.spread.state_machine.as_deref()).await?),
        false => None,
    };

    let mut workspace = Workspace::open(&args, Sources::new(&args, &table, &given))?;
    if workspace.file.state.gathered.is_none() {
        let gatherer = Gatherer { config: &config, table: &table, args: &args, since, clock, processors: &processors };
        match gatherer.worklist(given, &workspace).await {
            Ok(gathered) => workspace.keep(gathered)?,
            Err(error) => return workspace.remove().and(Err(error)),
        }
    } else {
        rules::tell(&UndoRules::read(&workspace.folder).await?);
    }
    let mut gathered = workspace.file.state.gathered.clone().unwrap_or_default();
    if let Some(start) = &gathered.stream_start {
        note!("{}", summary::how_to_repeat(start));
    }
    problem_of_other_regions(&facts, gathered.single_writer_region).map_or(Ok(()), Err)?;

    let is_recorded = !job.dry_run && gathered.items > 0;
    let record = is_recorded.then(|| open_record(&args, &table, clock, &mut workspace)).transpose()?;
    let (budget, runner) = (job.budget(&table), Runner::new(Some(gathered.items), ["checked", "restored"]));
    let ran = match machine {
        Some(machine) => run_distributed(&config, &machine, job, &mut workspace, &runner).await?,
        None => {
            if let Some(execution) = &workspace.file.state.execution {
                // Two runs would write at twice the rate.
                let is_running = execution_status(&config, execution).await? == Some(ExecutionStatus::Running);
                ensure!(!is_running, "this undo is still running as {execution}; give --distributed to follow it");
            }
            run_here(&client, job, time_to_live, &budget, &mut workspace, &runner).await?
        }
    };
    drop(runner);
    // A journal that has grown calls for another run. Starting over could lose repairs that have left the stream.
    let journal_bytes = journals::total_bytes(&config, &args.journal).await;
    if journal_bytes.zip(gathered.journal_bytes).is_some_and(|(now, then)| now > then) {
        gathered.gaps.push(GROWN.to_owned());
    }
    // The list is safe before anything is printed, and before the worklist goes.
    let skipped_file = match &record {
        Some(record) => ran.save_skipped(record).await?,
        None => None,
    };
    let summary =
        Summary { job, key_names: &key_names(table.key_schema()), gathered: &gathered, ran: &ran, skipped_file };
    let status = summary.print(common).await?;
    if ran.is_finished() {
        record.as_ref().map_or(Ok(()), Record::close)?;
        workspace.remove()?;
    }
    Ok(status)
}

fn open_record(args: &Args, table: &TableDescription, clock: AwsClock, workspace: &mut Workspace) -> Result<Record> {
    let name = workspace.file.state.record.get_or_insert_with(|| Record::new_name(clock)).clone();
    workspace.file.save()?;
    args.journal.iter().for_each(|place| journals::mark_as_undone(place, &name));
    Record::open(&workspace.undos, &name, &workspace.folder.0, table_id(table), clock)
}

async fn run_here(
    client: &DynamoDb,
    job: &JobArgs,
    time_to_live: Option<&str>,
    budget: &Budget,
    workspace: &mut Workspace,
    runner: &Runner,
) -> Result<Ran> {
    if workspace.file.state.segments.is_empty() {
        workspace.file.state.segments =
            vec![Progress::default(); job.spread.segments.unwrap_or(DEFAULT_SEGMENTS) as usize];
    }
    let (worklist, parts) = (&workspace.folder, workspace.parts());
    let rules = UndoRules::read(worklist).await?;
    let undo = Undo {
        client,
        table: &job.table,
        scope: rules.scope(time_to_live),
        dry_run: job.dry_run,
        worklist,
        parts,
        budget,
    };
    runner.run(&undo, &mut workspace.file, |_| Ok(())).await?;
    Ok(Ran { segments: workspace.file.state.segments.clone(), worklist: Box::new(worklist.clone()) })
}

async fn run_distributed(
    config: &SdkConfig,
    machine: &StateMachine,
    job: &JobArgs,
    workspace: &mut Workspace,
    runner: &Runner,
) -> Result<Ran> {
    let last = workspace.file.state.execution.clone();
    let last_status = match &last {
        Some(execution) => execution_status(config, execution).await?,
        None => None,
    };
    // A new execution gets a new copy, since the bucket may have dropped the old one.
    let is_under_way = matches!(last_status, Some(ExecutionStatus::Running | ExecutionStatus::Succeeded));
    let prefix = match workspace.file.state.uploaded_to.clone() {
        Some(prefix) if is_under_way => prefix,
        _ => upload(config, &machine.bucket, workspace).await?,
    };
    let single_writer_region =
        workspace.file.state.gathered.as_ref().is_some_and(|gathered| gathered.single_writer_region);
    let worklist = Worklist { prefix: prefix.clone(), parts: workspace.parts(), single_writer_region };
    let request = job.request(Task::Undo(worklist));
    let execution = match last {
        Some(last) if last_status == Some(ExecutionStatus::Succeeded) => last,
        _ => machine.start(&request).await?,
    };
    workspace.file.state.execution = Some(execution.clone());
    workspace.file.save()?;
    let finished = machine.follow(&execution, &request, runner).await?;
    let worklist = S3Folder { bucket: S3Bucket::new(config, machine.bucket.clone()), prefix };
    let ran = Ran { segments: finished.segments, worklist: Box::new(worklist) };
    if !ran.is_finished() {
        // Its progress in the bucket is not whole, so only a new execution can give the report.
        workspace.file.state.execution = None;
        workspace.file.save()?;
    }
    Ok(ran)
}

/// Returns the worklist's prefix. It is under `backfill/`, which the function may read and which expires.
async fn upload(config: &SdkConfig, bucket: &str, workspace: &mut Workspace) -> Result<String> {
    const UPLOADS_AT_ONCE: usize = 16;
    let prefix = format!("backfill/undo-{}/", uuid::Uuid::new_v4().simple());
    note!("Copying the worklist to s3://{bucket}/{prefix}");
    let (from, to) = (&workspace.folder, S3Folder { bucket: S3Bucket::new(config, bucket.to_owned()), prefix });
    let copy = async |name: String| with_retries(async || to.write(&name, from.read(&name).await?).await).await;
    let copies =
        futures_util::stream::iter((0..workspace.parts()).map(WorklistPart::name).chain([UndoRules::FILE.to_owned()]))
            .map(copy);
    copies.buffer_unordered(UPLOADS_AT_ONCE).try_collect::<()>().await.context("cannot copy the worklist")?;
    workspace.file.state.uploaded_to = Some(to.prefix.clone());
    workspace.file.save().map(|()| to.prefix)
}

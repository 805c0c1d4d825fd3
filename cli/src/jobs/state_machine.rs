//! Starts the stack's state machine, or joins its running execution, and follows the progress in the bucket.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use aws_config::SdkConfig;
use aws_sdk_sfn::Client;
use aws_sdk_sfn::operation::describe_execution::DescribeExecutionOutput;
use aws_sdk_sfn::types::ExecutionStatus;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use typestamp_engine::aws::{call_once, call_with_retries};
use typestamp_engine::distributed::{
    DEFAULT_SEGMENTS, JobRequest, PROGRESS_VERSION, PublishedProgress, progress_prefix,
};
use typestamp_engine::job::{Progress, segments_within};
use typestamp_engine::journal::JOURNAL_PREFIX;
use typestamp_engine::retry::{Fault, KnownErrors, through_outages};
use typestamp_engine::targets::lambda::unreserved_concurrency;
use typestamp_engine::versioned::read_versioned;

use super::runner::Runner;
use crate::aws::{Objects, error_message};
use crate::output::note;

/// Where our definition passes the bucket to the backfill function. No other state machine has this.
const BUCKET: &str = "/States/Plan/Parameters/Payload/plan/bucket";

const STATE_MACHINE_ERRORS: KnownErrors = KnownErrors::with_remedy("check that the stack is deployed in this region");

pub struct StateMachine {
    config: SdkConfig,
    client: Client,
    arn: String,
    pub bucket: String,
}

pub struct Finished {
    /// The execution's name.
    pub run: String,
    pub segments: Vec<Progress>,
}

impl StateMachine {
    pub async fn find(config: &SdkConfig, given: Option<&str>) -> Result<Self> {
        let client = Client::new(config);
        let (arn, bucket) = find_machine(&client, given).await?;
        Ok(Self { config: config.clone(), client, arn, bucket })
    }

    /// Where a backfill of this name keeps its journal.
    pub fn journal_of(&self, run: &str) -> String {
        format!("s3://{}/{JOURNAL_PREFIX}{run}", self.bucket)
    }

    /// Returns the ARN of a new execution, or of the one that already runs this request.
    pub async fn start(&self, request: &JobRequest) -> Result<String> {
        // The function cuts the segments down by the same rule. This only tells the user.
        if let Ok(concurrency) = unreserved_concurrency(&self.config).await {
            let segments = segments_within(request.segments.unwrap_or(DEFAULT_SEGMENTS), concurrency);
            note!(
                "Running {segments} segments, within a quarter of the account's Lambda concurrency of {concurrency}."
            );
        }
        start_or_join(&self.client, &self.arn, request).await
    }

    /// Shows the progress until the execution ends.
    pub async fn follow(&self, execution: &str, request: &JobRequest, runner: &Runner) -> Result<Finished> {
        let Self { config, client, bucket, .. } = self;
        note!("Following {execution}");
        note!("It goes on without this command. While it runs, the same command follows it again.");
        let run = execution.rsplit(':').next().unwrap_or_default().to_owned();
        if request.keeps_a_journal() {
            note!("Its journal is at {}", self.journal_of(&run));
        }

        let (objects, prefix) = (Objects::new(config, bucket), progress_prefix(&run));
        let mut pause = Duration::from_millis(250);
        loop {
            pause = (pause * 5 / 4).min(Duration::from_secs(10));
            let describe = client.describe_execution().execution_arn(execution);
            let described =
                through_outages(async || call_once(&STATE_MACHINE_ERRORS, describe.clone().send()).await).await?;
            let mut segments = read_progress(&objects, &prefix).await?;
            runner.show(&segments);
            match described.status() {
                ExecutionStatus::Running => tokio::time::sleep(pause).await,
                ExecutionStatus::Succeeded => {
                    // The output lists the segments that ran.
                    let ran = serde_json::from_str::<Vec<u32>>(described.output().unwrap_or_default());
                    segments.resize(
                        ran.map_or(request.segments.unwrap_or(DEFAULT_SEGMENTS) as usize, |ran| ran.len()),
                        Progress::default(),
                    );
                    return Ok(Finished { run, segments });
                }
                other => {
                    let cause = match cause_in_a_segment(client, execution).await {
                        Ok(Some(cause)) => cause,
                        Ok(None) => cause_of(&described),
                        Err(fault) => format!("{} (cannot look at its segments: {fault})", cause_of(&described)),
                    };
                    bail!(
                        "the execution ended as {other}: {cause}. A redrive keeps its progress, and a new run starts over"
                    )
                }
            }
        }
    }
}

/// `None` if Step Functions no longer knows the execution.
pub async fn execution_status(config: &SdkConfig, execution: &str) -> Result<Option<ExecutionStatus>> {
    let client = Client::new(config);
    let describe = || async {
        match client.describe_execution().execution_arn(execution).send().await {
            Err(error) if error.as_service_error().is_some_and(|error| error.is_execution_does_not_exist()) => Ok(None),
            described => described.map(|execution| Some(execution.status)),
        }
    };
    Ok(call_with_retries(&STATE_MACHINE_ERRORS, describe).await?)
}

fn cause_of(execution: &DescribeExecutionOutput) -> String {
    error_message(execution.cause().or(execution.error()).unwrap_or("no cause given"))
}

/// Each segment is an execution of its own. The whole run's cause says only that one of them failed.
async fn cause_in_a_segment(client: &Client, execution: &str) -> Result<Option<String>, Fault> {
    let runs =
        call_with_retries(&STATE_MACHINE_ERRORS, || client.list_map_runs().execution_arn(execution).send()).await?;
    for run in runs.map_runs() {
        let failed = client.list_executions().map_run_arn(run.map_run_arn()).status_filter(ExecutionStatus::Failed);
        if let Some(segment) =
            call_with_retries(&STATE_MACHINE_ERRORS, || failed.clone().send()).await?.executions().first()
        {
            let describe = || client.describe_execution().execution_arn(segment.execution_arn()).send();
            return Ok(Some(format!(
                "a segment failed: {}",
                cause_of(&call_with_retries(&STATE_MACHINE_ERRORS, describe).await?)
            )));
        }
    }
    Ok(None)
}

/// Its ARN and its bucket.
async fn find_machine(client: &Client, given: Option<&str>) -> Result<(String, String)> {
    let candidates = match given {
        Some(arn) => vec![arn.to_owned()],
        None => {
            let list = || client.list_state_machines().into_paginator().items().send().try_collect();
            call_with_retries(&STATE_MACHINE_ERRORS, list)
                .await?
                .into_iter()
                .filter(|machine| machine.name.contains("Backfill"))
                .map(|machine| machine.state_machine_arn)
                .collect()
        }
    };
    let mut found = Vec::new();
    for arn in candidates {
        let described =
            call_with_retries(&STATE_MACHINE_ERRORS, || client.describe_state_machine().state_machine_arn(&arn).send())
                .await?;
        let definition: serde_json::Value = serde_json::from_str(&described.definition).unwrap_or_default();
        let bucket = definition.pointer(BUCKET).and_then(|bucket| bucket.as_str());
        found.extend(bucket.map(|bucket| (arn, bucket.to_owned())));
    }
    ensure!(
        found.len() == 1,
        "found {} typestamp state machines; give the stack's BackfillStateMachine output with --state-machine",
        found.len()
    );
    Ok(found.remove(0))
}

/// Two executions would write at twice the rate.
async fn start_or_join(client: &Client, machine: &str, request: &JobRequest) -> Result<String> {
    let input = serde_json::to_value(request)?;
    let running = client.list_executions().state_machine_arn(machine).status_filter(ExecutionStatus::Running);
    let running = call_with_retries(&STATE_MACHINE_ERRORS, || running.clone().send()).await?;
    if let Some(running) = running.executions.into_iter().next() {
        let describe = || client.describe_execution().execution_arn(&running.execution_arn).send();
        let described = call_with_retries(&STATE_MACHINE_ERRORS, describe).await?;
        let is_the_same = serde_json::from_str(described.input().unwrap_or_default()).ok() == Some(input);
        ensure!(
            is_the_same,
            "a backfill, undo or seed with other settings is running; wait for {}, or stop it",
            running.execution_arn
        );
        return Ok(running.execution_arn);
    }
    let start = client.start_execution().state_machine_arn(machine).input(input.to_string());
    Ok(call_once(&STATE_MACHINE_ERRORS, start.send()).await.context("cannot start the state machine")?.execution_arn)
}

async fn read_progress(objects: &Objects, prefix: &str) -> Result<Vec<Progress>> {
    let read = async |(key, _): (String, u64)| {
        let published = read_versioned::<PublishedProgress>(&objects.text(&key).await?, PROGRESS_VERSION);
        Ok(published.map_err(anyhow::Error::msg).with_context(|| objects.url(&key))?.progress)
    };
    stream::iter(objects.list(prefix).await?).map(read).buffered(16).try_collect().await
}

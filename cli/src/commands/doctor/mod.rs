//! `typestamp doctor`: holds a live table and its wiring against the rules. It changes nothing.

mod items;
mod table;
mod targets;
mod wiring;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use typestamp_engine::aws::Location;
use typestamp_engine::table_checks::TableProblem;

use crate::aws;
use crate::commands::{Common, Status};
use crate::output::{print_json, say, shell_word};

/// Check a table, its stream, the deployed processor and the targets against the rules
#[derive(clap::Args)]
#[command(after_help = "Example:\n  typestamp doctor --table app")]
pub struct Args {
    #[arg(long, value_name = "NAME")]
    table: String,
    /// The processor [default: the stream's reader that has a TYPESTAMP_ variable]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
}

#[derive(Serialize, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize, Debug)]
struct Check {
    check: &'static str,
    status: Level,
    detail: String,
    remedy: Option<String>,
    /// Of a few items, each as JSON text for `explain --key`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    keys: Vec<String>,
}

impl Check {
    fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self { check, status: Level::Ok, detail: detail.into(), remedy: None, keys: Vec::new() }
    }

    fn warn(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { check, status: Level::Warn, detail: detail.into(), remedy: Some(remedy.into()), keys: Vec::new() }
    }

    fn fail(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Level::Fail, ..Self::warn(check, detail, remedy) }
    }

    fn unless(check: &'static str, problem: Option<TableProblem>, fine: impl Into<String>) -> Self {
        problem.map_or_else(|| Self::ok(check, fine), |problem| Self::fail(check, problem.problem, problem.remedy))
    }
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let (rules, config) = (common.rules()?, aws::config().await?);
    let (client, description) = aws::open_table(&config, &args.table).await?;
    let facts = client.read_facts(&args.table).await?;
    let mut checks = table::checks(&rules, &description, &facts);
    let (wiring, deployed) =
        wiring::checks(&config, &rules, description.latest_stream_arn(), args.function.as_deref()).await;
    checks.extend(wiring);
    let home = Location::of_arn(description.table_arn().unwrap_or_default());
    checks.extend(targets::checks(&config, &rules, home, &|name| aws::variable_of(deployed.as_ref(), name)).await);
    let has_a_bucket = checks.iter().any(|check| check.check == "bucket" && check.status == Level::Ok);
    if let Some(bucket) = aws::variable_of(deployed.as_ref(), "TYPESTAMP_BUCKET").filter(|_| has_a_bucket) {
        checks.extend(items::checks(&config, &bucket, &args.table).await);
    }

    let is_fine = checks.iter().all(|check| check.status != Level::Fail);
    if common.json {
        print_json(&json!({ "ok": is_fine, "checks": checks }))?;
        return Ok(Status::fine_if(is_fine));
    }
    for check in &checks {
        let status = ["ok", "warn", "FAIL"][check.status as usize];
        say!("{status:<5} {:<11} {}", check.check, check.detail)?;
        check.keys.iter().try_for_each(|key| say!("{:20} {}", "", shell_word(key)))?;
        check.remedy.iter().try_for_each(|remedy| say!("{:17} -> {}", "", remedy))?;
    }
    Ok(Status::fine_if(is_fine))
}

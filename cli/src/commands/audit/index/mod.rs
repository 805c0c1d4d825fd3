//! `audit --index`: whether an index may be queried.

mod comparison;
mod entries;
mod readiness;

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::time::Instant;
use typestamp_core::rules::{IndexRule, Rules, did_you_mean};
use typestamp_engine::table_checks::{
    TableProblem, index_problem, index_status_problem, key_problem, mistyped_keys, written_key_problems,
};

use super::Args;
use crate::aws::{LiveTable, Processor};
use crate::commands::{Common, Status};
use crate::output::{note, print_json};
use comparison::Comparer;
use readiness::Readiness;

/// Each try with a comparison scans the table, so the pauses after those grow.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub async fn run(common: &Common, rules: &Rules, index: &str, args: &Args) -> Result<Status> {
    let known = || rules.with_observed().indexes.iter().map(|rule| rule.name.as_str());
    if known().all(|name| name != index) {
        bail!(
            "no rule is for the index `{index}`; {}",
            did_you_mean(index, known()).as_deref().unwrap_or("name one that has a rule")
        );
    }
    // The rules are read once, so no wait makes one live.
    let wait = args.wait.filter(|_| live_rules(rules, index).next().is_some()).unwrap_or_default();
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    let readiness = loop {
        let left = wait.saturating_sub(started.elapsed());
        let readiness = examine(rules, index, args, left.is_zero()).await?;
        if readiness.is_ready || left.is_zero() {
            break readiness;
        }
        note!("Not yet: {}.", readiness.reasons().join("; "));
        tokio::time::sleep(pause.min(left)).await;
        pause = (pause * 2).min(if readiness.comparison.is_some() { LONGEST_PAUSE } else { FIRST_PAUSE * 10 });
    };
    if common.json {
        print_json(&readiness)?;
    } else {
        readiness.report(rules).print()?;
    }
    Ok(Status::fine_if(readiness.is_ready))
}

/// Before the last try, it spares the scans while the answer is no whatever they find.
async fn examine(rules: &Rules, index: &str, args: &Args, is_the_last_try: bool) -> Result<Readiness> {
    let table = LiveTable::open(args.source.table.as_deref().unwrap_or_default(), args.source.max_rcu).await?;
    key_problem(rules, &table.description).map_or(Ok(()), Err)?;
    let mut problems = Vec::from_iter(problem_of_the_index(rules, index, &table));
    let schema = table.schema.indexes.iter().find(|schema| schema.name == index).filter(|_| problems.is_empty());
    let is_its_key = |name: &str| schema.is_some_and(|schema| schema.keys.iter().any(|key| key == name));
    let mut processor = None;
    if mistyped_keys(rules, &table.description).any(|key| is_its_key(key.attribute)) {
        problems.extend(written_key_problems(rules, &table.description).iter().map(TableProblem::to_string));
    } else if !args.ignore_deployed {
        match keeping_processor(rules, index, &table, args.function.as_deref()).await {
            Ok(found) => processor = Some(found),
            Err(problem) => problems.push(format!("{problem:#}")),
        }
    }
    let comparison = match schema.filter(|_| problems.is_empty() || is_the_last_try) {
        Some(schema) => {
            let patience = args.recheck.patience(&table, processor.as_ref());
            let comparer = Comparer::new(rules, &table, schema, args, processor.is_some());
            Some(comparer.compare(patience).await?)
        }
        None => None,
    };
    Ok(Readiness::new(index, problems, comparison, &args.accepted))
}

fn live_rules<'r>(rules: &'r Rules, index: &str) -> impl Iterator<Item = &'r IndexRule> {
    rules.indexes.iter().filter(move |rule| rule.name.as_str() == index && !rule.is_retired)
}

fn problem_of_the_index(rules: &Rules, index: &str, table: &LiveTable) -> Option<String> {
    let mut live = live_rules(rules, index).peekable();
    if live.peek().is_none() {
        return Some(format!("no live rule keeps the index `{index}`; take `observe` or `retire` out of its rule"));
    }
    let problem = live.find_map(|rule| index_problem(rule, &table.description));
    problem.or_else(|| index_status_problem(index, &table.description)).as_ref().map(TableProblem::to_string)
}

/// The processor, if it keeps this index right from now on.
async fn keeping_processor(rules: &Rules, index: &str, table: &LiveTable, named: Option<&str>) -> Result<Processor> {
    let cannot_tell = |error| {
        anyhow!("cannot tell whether a processor keeps the index: {error:#}. To go on without, give --ignore-deployed")
    };
    let Some(processor) = Processor::of(&table.config, &table.description, named).await.map_err(cannot_tell)? else {
        bail!(
            "no processor reads the table's stream, so the next write can leave the index wrong; deploy one, or give --ignore-deployed"
        );
    };
    let name = &processor.function.name;
    if !processor.description.repairs_like(rules)
        && !processor.function.rules().await.map_err(cannot_tell)?.builds_index_like(rules, index)
    {
        bail!("{name} does not run this rule for `{index}`; deploy these rules");
    } else if !processor.description.writes {
        bail!("{name} has its writes off; deploy it with Writes=on");
    } else if !processor.reads_the_stream {
        bail!("the stream's mapping to {name} is disabled; enable it");
    } else if let Some(problem) = table.problem_for_repairs(rules).await? {
        bail!("{name} withholds repairs: {problem}");
    }
    Ok(processor)
}

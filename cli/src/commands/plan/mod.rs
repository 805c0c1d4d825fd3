//! `typestamp plan`: what the rules would do to the items as they are. It only reads.

mod changes;
mod omits;
mod redact;
mod sections;
mod summary;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_engine::rules_file::load_rules;

use crate::accepted::Accepted;
use crate::aws::{self, Deployed, LiveTable, Processor};
use crate::census::{Effect, Layout, Prices};
use crate::commands::{Common, Status};
use crate::output::{note, print_json};
use crate::second_look::{RecheckArgs, SecondLook};
use crate::source::{Source, SourceArgs};
use changes::{Changes, OldRules};
use summary::Plan;

/// Show what the rules would do to the items as they are, the destructive part first. Writes nothing
#[derive(clap::Args)]
#[command(
    after_help = "It exits 1 when anything would be replaced, removed or orphaned, or has the wrong stored type, when an `omit` is misspelt, and when a route would show what it hid. What the rules until now do too fails nothing.\n\nExamples:\n  typestamp plan --table app --sample 100000 --function app-processor\n  typestamp plan s3://exports/AWSDynamoDB/01234-abcd --from old.toml --markdown"
)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The rules until now. With them it also finds orphaned attributes, and routes that gain or lose items
    #[arg(long = "from", value_name = "OLD.toml")]
    old_rules: Option<PathBuf>,
    /// Take the rules until now from this deployed processor [default with --table: the one on its stream]
    #[arg(long, value_name = "NAME", conflicts_with = "old_rules")]
    function: Option<String>,
    /// Do not ask the table's processor for the rules until now
    #[arg(long, conflicts_with = "function")]
    ignore_deployed: bool,
    #[command(flatten)]
    accepted: Accepted,
    #[command(flatten)]
    recheck: RecheckArgs,
    /// Print Markdown, for a pull request. It holds no item's key or value
    #[arg(long)]
    markdown: bool,
    /// Put the keys and values of a few items into the Markdown too
    #[arg(long, requires = "markdown")]
    show_items: bool,
    #[command(flatten)]
    prices: Prices,
}

/// Also whether they are in force.
async fn old_rules(args: &Args, processor: Option<&Processor>) -> Result<Option<(Rules, bool)>> {
    Ok(match (&args.old_rules, &args.function, processor) {
        (Some(path), ..) => Some((load_rules(path)?, true)),
        (_, Some(name), _) => Some((Deployed::read(&aws::config().await?, name).await?.rules().await?, true)),
        (_, _, Some(processor)) => {
            note!("The rules until now are those of {}.", processor.function.name);
            Some((processor.function.rules().await?, processor.description.writes))
        }
        _ => None,
    })
}

async fn processor_of(table: &LiveTable, args: &Args) -> Result<Option<Processor>> {
    if args.ignore_deployed || args.old_rules.is_some() || args.function.is_some() {
        return Ok(None);
    }
    // Without the old rules, a route that now shows more would pass.
    Processor::of(&table.config, &table.description, None).await.map_err(|error| {
        anyhow!("cannot ask the processor for the rules until now: {error:#}. Give them with --from, or give --ignore-deployed")
    })
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    ensure!(!(common.json && args.markdown), "give --json or --markdown, not both");
    let rules = common.rules()?;
    let source = Source::open(&args.source, Some(&rules)).await?;
    let (name, schema, table) = (source.name.clone(), source.schema.clone(), source.live.clone());
    let processor = match &table {
        Some(table) => processor_of(table, &args).await?,
        None => None,
    };
    let old = old_rules(&args, processor.as_ref()).await?;
    let old = old.as_ref().map(|(rules, are_in_force)| OldRules { rules, are_in_force: *are_in_force });
    // The observed rules are shown as the next change: from the live rules to the whole file.
    let observed = rules.observed.as_deref().map(|whole| (whole, Some(OldRules { rules: &rules, are_in_force: true })));
    let steps = Vec::from_iter(
        [(&rules, old)].into_iter().chain(observed).map(|(new, old)| (Layout::new(new, schema.as_ref()), old)),
    );

    // A repair that is on its way is one of the old rules. Where those are in force, it fails nothing anyway.
    let table = table.filter(|_| !old.is_some_and(|old| old.are_in_force));
    let second_look = match &table {
        Some(table) => Some(SecondLook::new(table, &rules, &args.recheck, processor.as_ref()).await),
        None => None,
    };
    let would_fail = |item: &Item<'_>| {
        let is_harm =
            |(effect, name): (Effect, &str)| effect != Effect::Set && !args.accepted.has(effect.into(), Some(name));
        Effect::all_of(&decide(&rules, item).repair, item).any(is_harm)
    };
    let start = || Vec::from_iter(steps.iter().map(|(layout, old)| Changes::new(layout, *old)));
    let (of_workers, sample) = source.fold_sample(start, |of_steps, item| {
        if !second_look.as_ref().is_some_and(|later| would_fail(item) && later.hold(item)) {
            of_steps.iter_mut().for_each(|changes| changes.add(item));
        }
        Ok(())
    })?;
    let mut totals = start();
    for of_steps in of_workers {
        totals.iter_mut().zip(of_steps).for_each(|(total, more)| total.merge(more));
    }
    if let Some(second_look) = &second_look {
        let count = |item: &Item<'_>| {
            totals.iter_mut().for_each(|changes| changes.add(item));
            Ok(())
        };
        second_look.finish(would_fail, count).await?;
    }

    let plan_of = |changes| Plan::new(&name, changes, sample, schema.as_ref(), args.prices, &args.accepted);
    let mut plan = Plan { observed: totals.get(1).map(|changes| Box::new(plan_of(changes))), ..plan_of(&totals[0]) };
    if args.markdown && !args.show_items {
        redact::redact(&mut plan, &rules);
    }
    if common.json {
        print_json(&plan)?;
    } else if args.markdown {
        sections::report(&plan).print_markdown()?;
    } else {
        sections::report(&plan).print()?;
    }
    Ok(Status::fine_if(plan.verdict.fails.is_empty()))
}

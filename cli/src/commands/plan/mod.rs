//! `typestamp plan`: what the rules would do to the items as they are. It only reads.

mod changes;
mod omits;
mod redact;
mod sections;
mod summary;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use typestamp_core::rules::Rules;
use typestamp_engine::rules_file::load_rules;

use crate::aws::{self, Deployed};
use crate::census::{Layout, Prices};
use crate::commands::{Common, Status};
use crate::output::print_json;
use crate::source::{Source, SourceArgs};
use changes::Changes;
use summary::Plan;

/// Show what the rules would do to the items as they are, the destructive part first. Writes nothing
#[derive(clap::Args)]
#[command(
    after_help = "It exits 1 when anything would be replaced, removed or orphaned, or has the wrong stored type, and when an `omit` is misspelt.\n\nExamples:\n  typestamp plan --table app --sample 100000 --function app-processor\n  typestamp plan s3://exports/AWSDynamoDB/01234-abcd --from old.toml --markdown"
)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The rules until now. With them it also finds orphaned attributes, and routes that gain or lose items
    #[arg(long = "from", value_name = "OLD.toml")]
    old_rules: Option<PathBuf>,
    /// Take the rules until now from this deployed processor
    #[arg(long, value_name = "NAME", conflicts_with = "old_rules")]
    function: Option<String>,
    /// Print Markdown, for a pull request. It holds no item's key or value
    #[arg(long)]
    markdown: bool,
    /// Put the keys and values of a few items into the Markdown too
    #[arg(long, requires = "markdown")]
    show_items: bool,
    #[command(flatten)]
    prices: Prices,
}

async fn old_rules(args: &Args) -> Result<Option<Rules>> {
    Ok(match (&args.old_rules, &args.function) {
        (Some(path), _) => Some(load_rules(path)?),
        (_, Some(name)) => Some(Deployed::read(&aws::config().await?, name).await?.rules().await?),
        _ => None,
    })
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    ensure!(!(common.json && args.markdown), "give --json or --markdown, not both");
    let (rules, old) = (common.rules()?, old_rules(&args).await?);
    let source = Source::open(&args.source).await?;
    let (name, schema) = (source.name.clone(), source.schema.clone());
    // The observed rules are shown as the next change: from the live rules to the whole file.
    let steps =
        [(&rules, old.as_ref())].into_iter().chain(rules.observed.as_deref().map(|whole| (whole, Some(&rules))));
    let steps = Vec::from_iter(steps.map(|(new, old)| (Layout::new(new, schema.as_ref()), old)));

    let start = || Vec::from_iter(steps.iter().map(|(layout, old)| Changes::new(layout, *old)));
    let (of_workers, sample) = source.fold_sample(start, |of_steps, item| {
        of_steps.iter_mut().for_each(|changes| changes.add(item));
        Ok(())
    })?;
    let mut totals = start();
    for of_steps in of_workers {
        totals.iter_mut().zip(of_steps).for_each(|(total, more)| total.merge(more));
    }

    let plan_of = |changes| Plan::new(&name, changes, sample, schema.as_ref(), args.prices);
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
    Ok(Status::fine_if(plan.counts.is_harmless() && !plan.has_a_misspelt_omit()))
}

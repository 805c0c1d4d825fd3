//! `typestamp plan`: what the rules would do to the items as they are. It only reads.

mod census;
mod omits;
mod redact;
mod render;
mod report;
mod review;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use typestamp_core::rules::Rules;
use typestamp_engine::rules_file::load_rules;

use crate::aws::{self, Deployed};
use crate::census::{Prices, indexes};
use crate::commands::{Common, Status};
use crate::output::{print_json, say};
use crate::source::{Source, SourceArgs};
use census::{Census, Comparison};
use render::Format;
use report::Report;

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
    let compare = |new, old| Comparison::new(new, old, indexes::all(new, schema.as_ref()));
    // The observed rules are shown as the next change: from the live rules to the whole file.
    let comparisons: Vec<_> = [compare(&rules, old.as_ref())]
        .into_iter()
        .chain(rules.observed.as_deref().map(|whole| compare(whole, Some(&rules))))
        .collect();

    let start = || Vec::from_iter(comparisons.iter().map(Census::new));
    let (of_workers, sample) = source.fold_sample(start, |censuses, item| {
        censuses.iter_mut().for_each(|census| census.add(item));
        Ok(())
    })?;
    let mut totals = start();
    for censuses in of_workers {
        totals.iter_mut().zip(censuses).for_each(|(total, more)| total.merge(more));
    }

    let report_of = |census| Report::new(&name, census, sample, schema.as_ref(), args.prices);
    let mut report =
        Report { observed: totals.get(1).map(|census| Box::new(report_of(census))), ..report_of(&totals[0]) };
    if args.markdown && !args.show_items {
        redact::redact(&mut report, &rules);
    }
    if common.json {
        print_json(&report)?;
    } else {
        let format = if args.markdown { Format::Markdown } else { Format::Terminal };
        say!("{}", render::text(&review::of(&report), format))?;
    }
    Ok(Status::fine_if(report.counts.is_harmless() && !report.has_a_misspelt_omit()))
}

//! `typestamp infer`: drafts rules from the items themselves.
//!
//! A draft, run as printed, must never harm a working application. So every rule needs evidence, and where that is
//! thin the draft says so and has the rule only as a comment.
//!
//! `keys` sorts a sample's keys into shapes. Stored types then name the shapes, or their words do. `indexes` finds
//! how index keys are built. `verify` runs all of it through the real rules.

mod draft;
mod indexes;
mod keys;
mod library;
mod naming;
mod render;
mod sample;
mod spellings;
mod stamps;
mod type_field;
mod verify;

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use serde_json::json;
use typestamp_core::item::Item;
use typestamp_core::text::fingerprint;

use crate::commands::{Common, Status};
use crate::output::{print_json, say};
use crate::source::{Schema, Source, SourceArgs};
use draft::Draft;
use keys::tokens::plain;
use sample::Sample;
use verify::Score;

/// One item in this many is held out for the score.
const HELD_OUT: usize = 5;
const FEWEST_HELD_OUT: usize = 4;

/// Print draft rules for the items of a table
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp infer --table app --sample 100000 > typestamp.toml\n  typestamp infer --table app --indexes\n  typestamp infer ./export --partition-key id --sort-key range"
)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Needed where the source does not tell, and the name is not PK
    #[arg(long, value_name = "NAME")]
    partition_key: Option<String>,
    #[arg(long, value_name = "NAME")]
    sort_key: Option<String>,
    /// The attribute that holds, or is to hold, the type
    #[arg(long, value_name = "NAME")]
    type_field: Option<String>,
    /// What separates the parts of a key
    #[arg(long, value_name = "CHARACTER")]
    separator: Option<char>,
    /// Print the index rules live, and not as comments
    #[arg(long)]
    indexes: bool,
    /// Put the keys of a few real items into the comments. Do not commit such a draft
    #[arg(long)]
    show_items: bool,
}

#[derive(Serialize)]
struct Coverage {
    #[serde(flatten)]
    all: Score,
    sampled: usize,
    ignored: u64,
    /// Of a draft from the other items, on those that it did not see.
    held_out: Option<Score>,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let source = Source::open(&args.source).await?;
    let (name, schema) = (source.name.clone(), source.schema.clone());
    let sample = Sample::default();
    source.fold(
        || (),
        |(), item| {
            sample.add(item);
            Ok(())
        },
    )?;
    let sample = sample.into_weighted();
    let items = sample.iter().map(|(json, weight)| Ok((Item::parse(json)?, *weight))).collect::<Result<Vec<_>>>()?;
    ensure!(!items.is_empty(), "{name} holds no items to infer from");

    let keys = table_keys(&args, schema.as_ref(), &items)?;
    let held_out = score_on_held_out(&keys, &items, schema.as_ref(), &args)?;
    let mut draft = Draft::new(&keys, items, schema.as_ref(), &args);
    let (checked, type_attributes) = (verify::finish(&mut draft)?, &draft.type_attributes);
    let all = verify::score(&checked, &type_attributes.deciding, draft.rows.iter().map(|row| (&row.item, row.weight)))?;
    let coverage = Coverage { all, sampled: draft.rows.len(), ignored: draft.ignored.round() as u64, held_out };
    let rules = render::heading(&draft, &name, &coverage) + checked.source();
    if common.json {
        let type_attributes = [&type_attributes.deciding[..], &type_attributes.redundant].concat();
        print_json(&json!({ "rules": rules, "coverage": coverage, "type_attributes": type_attributes }))?;
    } else {
        say!("{}", rules.trim_end())?;
    }
    Ok(Status::Fine)
}

/// The draft that is printed is fitted on all items, so that it has the rare kinds too. This scores the method.
fn score_on_held_out(
    keys: &[String],
    items: &[(Item<'_>, f64)],
    schema: Option<&Schema>,
    args: &Args,
) -> Result<Option<Score>> {
    let mut shuffled: Vec<_> = items.iter().collect();
    shuffled.sort_by_cached_key(|(item, _)| fingerprint(&[&item.project(keys.iter().map(String::as_str))]));
    let (held_out, seen) = shuffled.split_at(items.len() / HELD_OUT);
    if held_out.len() < FEWEST_HELD_OUT {
        return Ok(None);
    }
    let mut draft = Draft::new(keys, seen.iter().copied().cloned().collect(), schema, args);
    let rules = verify::finish(&mut draft)?;
    verify::score(&rules, &draft.type_attributes.deciding, held_out.iter().map(|(item, weight)| (item, *weight)))
        .map(Some)
}

fn table_keys(args: &Args, schema: Option<&Schema>, items: &[(Item<'_>, f64)]) -> Result<Vec<String>> {
    let is_on_all =
        |name: &str| items.iter().all(|(item, _)| item.get(name).is_some_and(|value| value.kind().is_key_type()));
    let named_like = |usual: &[&str]| {
        let names = items[0].0.attributes().iter().map(|attribute| attribute.name.to_string());
        names.into_iter().find(|name| usual.contains(&plain(name).as_str()) && is_on_all(name))
    };
    let told = |position: usize| schema.map(|schema| schema.keys.get(position).cloned());
    let library = library::key_names(items.iter().map(|(item, _)| item)).filter(|_| schema.is_none());
    let (library_partition, library_sort) = library.unzip();
    let partition = args
        .partition_key
        .clone()
        .or_else(|| told(0)?)
        .or(library_partition)
        .or_else(|| named_like(&["pk", "partitionkey", "hashkey"]));
    let partition =
        partition.context("the source does not tell its keys; name them with --partition-key and --sort-key")?;
    let sort = args
        .sort_key
        .clone()
        .or_else(|| told(1).unwrap_or_else(|| library_sort.or_else(|| named_like(&["sk", "sortkey", "rangekey"]))));
    let keys: Vec<_> = [partition.clone()].into_iter().chain(sort.filter(|sort| *sort != partition)).collect();
    for key in &keys {
        ensure!(
            is_on_all(key),
            "not every item has `{key}`, so it is no key; name the keys with --partition-key and --sort-key"
        );
    }
    Ok(keys)
}

//! `typestamp infer`: drafts rules from the items themselves.
//!
//! A sample's keys are cut into tokens, and the tokens sorted into fixed words and ids: these are the shapes.
//! Stored types then name the shapes, or the words do. A pattern stays in the draft only if the real rules,
//! run on the sample without its types, get no item wrong.

mod draft;
mod index_names;
mod index_rules;
mod key_source;
mod library;
mod pattern;
mod render;
mod sample;
mod separate;
mod shapes;
mod tokens;
mod type_field;
mod verify;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use typestamp_core::item::Item;

use crate::commands::{Common, Status};
use crate::output::{print_json, say};
use crate::source::{Schema, Source, SourceArgs};
use draft::Draft;
use sample::Sample;

/// Print draft rules for the items of a table
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp infer --table app --sample 100000 > typestamp.toml\n  typestamp infer ./export --partition-key id --sort-key range"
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

    let keys = keys(&args, schema.as_ref(), &items)?;
    let mut draft = Draft::new(keys, items, schema.as_ref(), &args);
    let (rules, coverage) = verify::checked(&mut draft, &name)?;
    if common.json {
        print_json(&json!({ "rules": rules, "coverage": coverage }))?;
    } else {
        say!("{}", rules.trim_end())?;
    }
    Ok(Status::Fine)
}

fn keys(args: &Args, schema: Option<&Schema>, items: &[(Item<'_>, f64)]) -> Result<Vec<String>> {
    let is_on_all =
        |name: &str| items.iter().all(|(item, _)| item.get(name).is_some_and(|value| value.kind().is_key_type()));
    let named_like = |usual: &[&str]| {
        let names = items[0].0.attributes().iter().map(|attribute| attribute.name.to_string());
        names.into_iter().find(|name| usual.contains(&tokens::plain(name).as_str()) && is_on_all(name))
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

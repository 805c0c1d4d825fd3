//! Drafts rules from the items themselves. Nothing here touches a network, a file or a clock.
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
mod names;
mod naming;
mod render;
mod sample;
mod score;
mod spellings;
mod stamps;
mod syntax;
mod table_indexes;
mod type_field;
mod verify;

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use typestamp_core::item::Item;
use typestamp_core::schema::Schema;
use typestamp_core::text::fingerprint;

use draft::Draft;
use names::plain;
use score::{Coverage, Score};

pub use sample::Sample;

/// One item in this many is held out for the score.
const HELD_OUT: usize = 5;
const FEWEST_HELD_OUT: usize = 4;

/// What the user says of the table. The rest is worked out.
#[derive(Default)]
pub struct Options {
    pub partition_key: Option<String>,
    pub sort_key: Option<String>,
    pub type_field: Option<String>,
    pub separator: Option<char>,
    /// Whether index rules are live, and not comments.
    pub indexes: bool,
    /// Whether comments may hold the keys of real items.
    pub show_items: bool,
}

#[derive(Serialize)]
pub struct Inferred {
    /// The text of a rules file.
    pub rules: String,
    coverage: Coverage,
    type_attributes: Vec<String>,
}

/// `source` names the items in the draft and in errors.
pub fn infer(source: &str, sample: Sample, schema: Option<&Schema>, options: &Options) -> Result<Inferred> {
    let sample = sample.into_weighted();
    let items = sample.iter().map(|(json, weight)| Ok((Item::parse(json)?, *weight))).collect::<Result<Vec<_>>>()?;
    ensure!(!items.is_empty(), "{source} holds no items to infer from");

    let keys = table_keys(options, schema, &items)?;
    let held_out = score_on_held_out(&keys, &items, schema, options)?;
    let mut draft = Draft::new(&keys, items, schema, options);
    let (checked, attributes) = (verify::finish(&mut draft)?, &draft.type_attributes);
    let all = score::score(&checked, &attributes.deciding, draft.rows.iter().map(|row| (&row.item, row.weight)))?;
    let coverage = Coverage { all, sampled: draft.rows.len(), ignored: draft.ignored.round() as u64, held_out };
    let rules = render::heading(&draft, source, &coverage) + checked.source();
    Ok(Inferred { rules, coverage, type_attributes: [&attributes.deciding[..], &attributes.redundant].concat() })
}

/// The draft that is printed is fitted on all items, so that it has the rare kinds too. This scores the method.
fn score_on_held_out(
    keys: &[String],
    items: &[(Item<'_>, f64)],
    schema: Option<&Schema>,
    options: &Options,
) -> Result<Option<Score>> {
    let mut shuffled: Vec<_> = items.iter().collect();
    shuffled.sort_by_cached_key(|(item, _)| fingerprint(&[&item.project(keys.iter().map(String::as_str))]));
    let (held_out, seen) = shuffled.split_at(items.len() / HELD_OUT);
    if held_out.len() < FEWEST_HELD_OUT {
        return Ok(None);
    }
    let mut draft = Draft::new(keys, seen.iter().copied().cloned().collect(), schema, options);
    let rules = verify::finish(&mut draft)?;
    score::score(&rules, &draft.type_attributes.deciding, held_out.iter().map(|(item, weight)| (item, *weight)))
        .map(Some)
}

fn table_keys(options: &Options, schema: Option<&Schema>, items: &[(Item<'_>, f64)]) -> Result<Vec<String>> {
    let is_on_all =
        |name: &str| items.iter().all(|(item, _)| item.get(name).is_some_and(|value| value.kind().is_key_type()));
    let named_like = |usual: &[&str]| {
        let names = items[0].0.attributes().iter().map(|attribute| attribute.name.to_string());
        names.into_iter().find(|name| usual.contains(&plain(name).as_str()) && is_on_all(name))
    };
    let told = |position: usize| schema.map(|schema| schema.keys.get(position).cloned());
    let library = library::key_names(items.iter().map(|(item, _)| item)).filter(|_| schema.is_none());
    let (library_partition, library_sort) = library.unzip();
    let partition = options
        .partition_key
        .clone()
        .or_else(|| told(0)?)
        .or(library_partition)
        .or_else(|| named_like(&["pk", "partitionkey", "hashkey"]));
    let partition =
        partition.context("the source does not tell its keys; name them with --partition-key and --sort-key")?;
    let sort = options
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

//! `typestamp list`: every item of one type, through its index, with the shards merged in sort order.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::io::{BufWriter, Write as _};

use anyhow::{Context as _, Result};
use aws_sdk_dynamodb::types::AttributeValue;
use futures_util::future::try_join_all;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use typestamp_core::decide::classify;
use typestamp_core::item::{Decimal, Item, Kind};
use typestamp_core::rules::{IndexKey, IndexRule, Input, KeyError, KeySource, Operand, Rules, TypeRule};
use typestamp_core::schema::{IndexSchema, Schema};
use typestamp_engine::aws::{DynamoDb, SdkItem, TABLE_ERRORS, call_once, from_sdk, scalar_to_sdk};
use typestamp_engine::retry::through_outages;
use typestamp_engine::services::Table as _;
use typestamp_engine::table_facts::schema_of;

use crate::aws;
use crate::commands::{Common, Status};
use crate::output::note;

const AT_ONCE: usize = 16;
const MAX_BUFFERED_ITEMS: usize = 10_000;

/// Print every item of one type, a line of DynamoDB JSON each, through an index keyed on the type
#[derive(clap::Args)]
#[command(after_help = "Example:\n  typestamp list --table app --type Document --limit 20 --plain")]
pub struct Args {
    #[arg(long, value_name = "NAME")]
    table: String,
    #[arg(long = "type", value_name = "TYPE")]
    entity: String,
    /// Stop after this many items
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print plain JSON
    #[arg(long)]
    plain: bool,
}

/// An index, and those of its partitions that hold the type.
struct Way<'s> {
    index: &'s IndexSchema,
    /// Each has a value for every attribute of the partition key.
    partitions: Vec<Vec<AttributeValue>>,
    gaps: BTreeSet<Gap>,
}

/// Why an item of the type can be missing from an index, even after a backfill.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    /// A key is built from a capture of the type's `match`.
    Mismatch,
    /// This attribute is a key, or a key is built from it.
    Lacks(String),
    /// A filter can refuse this input.
    Unusable(String),
    Condition,
    Unstamped,
}

impl Gap {
    fn omitted_items(&self) -> String {
        match self {
            Self::Mismatch => "do not fit the type's `match`".to_owned(),
            Self::Lacks(attribute) => format!("lack `{}`", attribute),
            Self::Unusable(input) => format!("have a `{}` that its filters refuse", input),
            Self::Unstamped => "fail the type's `stamp_when`".to_owned(),
            Self::Condition => "fail the index rule's `when`".to_owned(),
        }
    }
}

/// The rule that sets an attribute on this type, and the attribute's key in each of its cases.
fn setter<'r>(rules: &'r Rules, entity: &'r TypeRule, attribute: &str) -> Option<(&'r IndexRule, Vec<&'r IndexKey>)> {
    rules.indexes_of(entity).filter(|rule| !rule.is_retired).find_map(|rule| {
        let position = rule.keys().iter().position(|key| key.attribute.as_str() == attribute)?;
        Some((rule, rule.cases.iter().filter_map(|case| case.keys.get(position)).collect()))
    })
}

/// The values that an attribute has on the type's items of one shard. `None` if it depends on anything else.
fn values_of(rules: &Rules, entity: &TypeRule, attribute: &str, shard: u32) -> Option<Vec<AttributeValue>> {
    if rules.table.type_field.as_deref() == Some(attribute) || rules.table.is_discriminator(attribute) {
        let aliases = entity.aliases.iter().map(|alias| AttributeValue::S(alias.to_string()));
        return Some(scalar_to_sdk(&entity.stamp).into_iter().chain(aliases).collect());
    }
    let value_of = |key: &IndexKey| {
        let KeySource::Template(template) = &key.source else { return None };
        let text = template.build(key.kind, |input| match input {
            Input::Type => Ok(Operand::untyped(entity.name.as_str())),
            Input::Shard => Ok(Operand::untyped(shard.to_string())),
            // Not `Missing`, which a default would fill in.
            Input::Named(_) => Err(KeyError::Illegal),
        });
        let text = text.ok()?;
        Some(if key.kind == Kind::N {
            AttributeValue::N(Decimal::parse(&text)?.to_string())
        } else {
            AttributeValue::S(text)
        })
    };
    setter(rules, entity, attribute)?.1.into_iter().map(value_of).collect()
}

/// A Query must give every attribute of the partition key, so each must follow from the type and the shard.
fn partitions_of(rules: &Rules, entity: &TypeRule, index: &IndexSchema) -> Option<Vec<Vec<AttributeValue>>> {
    let mut shard_counts = BTreeSet::new();
    for attribute in index.partition_keys() {
        if let Some((rule, keys)) = setter(rules, entity, attribute)
            && keys.iter().any(|key| key.is_sharded())
        {
            shard_counts.extend(rule.shards);
        }
    }
    // Rules that disagree on the number of shards give one item different shards.
    if shard_counts.len() > 1 {
        return None;
    }
    let mut partitions = Vec::new();
    for shard in 0..shard_counts.pop_first().unwrap_or(1) {
        let mut keys = vec![Vec::new()];
        for attribute in index.partition_keys() {
            keys = each_followed_by(&keys, &values_of(rules, entity, attribute, shard)?);
        }
        partitions.extend(keys);
    }
    // Several cases or shards can lead to one partition, whose items must be listed once.
    let mut seen = BTreeSet::new();
    partitions.retain(|key| seen.insert(format!("{key:?}")));
    (!partitions.is_empty()).then_some(partitions)
}

fn each_followed_by(starts: &[Vec<AttributeValue>], values: &[AttributeValue]) -> Vec<Vec<AttributeValue>> {
    let mut longer = Vec::new();
    for start in starts {
        longer.extend(values.iter().map(|value| [start, std::slice::from_ref(value)].concat()));
    }
    longer
}

fn gaps_of(rules: &Rules, entity: &TypeRule, index: &IndexSchema) -> BTreeSet<Gap> {
    let (mut gaps, mut needed) = (BTreeSet::new(), Vec::new());
    for attribute in &index.keys {
        let Some((rule, _)) = setter(rules, entity, attribute) else {
            needed.push(attribute.as_str());
            continue;
        };
        if rule.cases.iter().all(|case| case.when.is_some()) || rule.cases.iter().any(|case| case.keeps) {
            gaps.insert(Gap::Condition);
        }
        // A rule sets all of its keys or none, so the inputs of each count.
        for key in rule.cases.iter().flat_map(|case| &case.keys) {
            needed.extend(key.copied_from().map(|from| from.as_str()));
            for field in key.fields() {
                gaps.extend(
                    (field.can_fail() && field.input != Input::Shard)
                        .then(|| Gap::Unusable(field.input.name().to_owned())),
                );
                match &field.input {
                    Input::Named(name) if entity.captures(name) => drop(gaps.insert(Gap::Mismatch)),
                    Input::Named(name) if !field.has_default() => needed.push(name.as_str()),
                    _ => {}
                }
            }
        }
    }
    gaps.extend(entity.stamp_when.as_ref().map(|_| Gap::Unstamped));
    let is_on_every_item = |name: &str| {
        rules.table.is_key(name)
            || rules.table.type_field.as_deref() == Some(name)
            || entity.also_stamp.iter().any(|(stamped, _)| stamped.as_str() == name)
    };
    gaps.extend(needed.into_iter().filter(|name| !is_on_every_item(name)).map(|name| Gap::Lacks(name.to_owned())));
    gaps
}

/// An index without a `when` comes first, then one that omits nothing, then the order of the rules.
fn find_way<'s>(rules: &Rules, entity: &TypeRule, schema: &'s Schema) -> Result<Way<'s>> {
    let ways = schema.indexes.iter().filter_map(|index| {
        Some(Way { index, partitions: partitions_of(rules, entity, index)?, gaps: gaps_of(rules, entity, index) })
    });
    let rank = |way: &Way<'_>| {
        let rule_position = rules
            .indexes_of(entity)
            .filter(|rule| !rule.is_retired)
            .position(|rule| rule.name.as_str() == way.index.name);
        (way.gaps.contains(&Gap::Condition), !way.gaps.is_empty(), rule_position.unwrap_or(usize::MAX))
    };
    ways.min_by_key(rank).with_context(|| {
        format!(
            "no index of the table lists {} by type; add one whose whole partition key is the type attribute or \"{{$type}}#{{$shard}}\"",
            entity.name
        )
    })
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SortValue {
    Bytes(Vec<u8>),
    Number(Option<Decimal>),
}

type Head = Reverse<(Vec<SortValue>, usize)>;

struct Partition<'p> {
    key: &'p [AttributeValue],
    items: VecDeque<SdkItem>,
    after: Option<SdkItem>,
}

struct Lister<'l> {
    client: &'l DynamoDb,
    table: &'l str,
    index: &'l IndexSchema,
    page_size: i32,
}

impl Lister<'_> {
    /// Reads until the partition has an item or ends: a page can be empty.
    async fn fill(&self, partition: &mut Partition<'_>) -> Result<()> {
        let mut query = self.client.0.query().table_name(self.table).index_name(&self.index.name).limit(self.page_size);
        let mut tests = Vec::new();
        for (position, (name, value)) in self.index.partition_keys().iter().zip(partition.key).enumerate() {
            tests.push(format!("#key{position} = :key{position}"));
            query = query
                .expression_attribute_names(format!("#key{position}"), name)
                .expression_attribute_values(format!(":key{position}"), value.clone());
        }
        query = query.key_condition_expression(tests.join(" AND "));
        loop {
            query = query.set_exclusive_start_key(partition.after.take());
            let page = through_outages(async || call_once(&TABLE_ERRORS, query.clone().send()).await)
                .await
                .map_err(|fault| anyhow::anyhow!(fault.in_full()))?;
            (partition.items, partition.after) = (page.items.unwrap_or_default().into(), page.last_evaluated_key);
            if !partition.items.is_empty() || partition.after.is_none() {
                return Ok(());
            }
        }
    }

    fn next_sort_value(&self, partition: &Partition<'_>) -> Option<Vec<SortValue>> {
        let item = partition.items.front()?;
        let values = self.index.sort_keys().iter().filter_map(|name| match item.get(name)? {
            AttributeValue::S(text) => Some(SortValue::Bytes(text.clone().into_bytes())),
            AttributeValue::B(bytes) => Some(SortValue::Bytes(bytes.clone().into_inner())),
            AttributeValue::N(digits) => Some(SortValue::Number(Decimal::parse(digits))),
            _ => None,
        });
        Some(values.collect())
    }

    /// A partition's place in the merge, unless it is used up.
    fn head(&self, position: usize, partition: &Partition<'_>) -> Option<Head> {
        Some(Reverse((self.next_sort_value(partition)?, position)))
    }

    /// The next entries of all partitions together, in sort order.
    async fn take(
        &self,
        most: usize,
        partitions: &mut [Partition<'_>],
        heads: &mut BinaryHeap<Head>,
    ) -> Result<Vec<SdkItem>> {
        let mut entries = Vec::new();
        while entries.len() < most
            && let Some(Reverse((_, position))) = heads.pop()
        {
            let partition = &mut partitions[position];
            entries.extend(partition.items.pop_front());
            if partition.items.is_empty() && partition.after.is_some() {
                self.fill(partition).await?;
            }
            heads.extend(self.head(position, partition));
        }
        Ok(entries)
    }

    /// The whole item, where the index holds only a part.
    async fn whole(&self, rules: &Rules, entry: SdkItem) -> Result<Option<String>> {
        let json = from_sdk(entry);
        if self.index.projects_all() {
            return Ok(Some(json));
        }
        let key = Item::parse(&json)?.project(rules.table.keys());
        Ok(through_outages(async || self.client.get(self.table, &key).await).await?)
    }
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let rules = common.rules()?;
    let entity = rules.declared(&args.entity).map_err(anyhow::Error::msg)?;
    let (client, description) = aws::open_table(&aws::config().await?, &args.table).await?;
    let schema = schema_of(&description);
    let way = find_way(&rules, entity, &schema)?;
    if !way.gaps.is_empty() {
        let omitted: Vec<_> = way.gaps.iter().map(Gap::omitted_items).collect();
        note!(
            "note: this omits items that {}, since the index {} does not hold them; `typestamp split` gives them all",
            omitted.join(" or "),
            way.index.name
        );
    }
    let mut left = args.limit.unwrap_or(usize::MAX);
    let page_size = i32::try_from(left.min(MAX_BUFFERED_ITEMS / way.partitions.len()).max(1))?;
    let lister = Lister { client: &client, table: &args.table, index: way.index, page_size };
    let mut partitions: Vec<_> =
        way.partitions.iter().map(|key| Partition { key, items: VecDeque::new(), after: None }).collect();
    stream::iter(&mut partitions)
        .map(|partition| lister.fill(partition))
        .buffer_unordered(AT_ONCE)
        .try_collect::<()>()
        .await?;
    let mut heads: BinaryHeap<_> =
        partitions.iter().enumerate().filter_map(|(position, partition)| lister.head(position, partition)).collect();

    let mut out = BufWriter::new(std::io::stdout());
    while left > 0 && !heads.is_empty() {
        let entries = lister.take(left.min(AT_ONCE), &mut partitions, &mut heads).await?;
        let items = try_join_all(entries.into_iter().map(|entry| lister.whole(&rules, entry))).await?;
        for json in items.into_iter().flatten() {
            let (item, mut plain) = (Item::parse(&json)?, String::new());
            // An index can lag behind a change of type, or hold several types in one partition.
            if classify(&rules, &item).name() == Some(&entity.name) {
                args.plain.then(|| item.write_plain(&mut plain));
                writeln!(out, "{}", if args.plain { &plain } else { &json })?;
                left -= 1;
            }
        }
    }
    out.flush()?;
    Ok(Status::Fine)
}

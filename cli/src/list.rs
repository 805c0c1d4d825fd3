//! `typestamp list`: every item of one type, through its index, with the shards merged in sort order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io::{BufWriter, Write as _};

use anyhow::{Context as _, Result};
use aws_sdk_dynamodb::types::AttributeValue;
use futures_util::future::try_join_all;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use typestamp::internal::{
    Callee, Decimal, DynamoDb, IndexRule, Input, Item, KeySource, Rules, SdkItem, Table as _, TypeRule, Unbuilt,
    classify, from_sdk, patient_answer, patiently,
};

use crate::aws;
use crate::command::{Common, Status};
use crate::source::{IndexSchema, Schema};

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
    partitions: Vec<AttributeValue>,
    is_conditional: bool,
}

fn by_stamp<'s>(rules: &Rules, entity: &TypeRule, index: &'s IndexSchema) -> Option<Way<'s>> {
    let is_on_the_type = [&rules.table.type_field, &rules.table.discriminator]
        .iter()
        .any(|name| name.as_deref() == Some(&index.keys[0]));
    let aliases = entity.aliases.iter().map(|alias| AttributeValue::S(alias.to_string()));
    let partitions = entity.stamp.to_sdk().into_iter().chain(aliases).collect();
    is_on_the_type.then_some(Way { index, partitions, is_conditional: false })
}

fn by_rule<'s>(entity: &TypeRule, rule: &IndexRule, index: &'s IndexSchema) -> Option<Way<'s>> {
    let key =
        rule.keys.iter().find(|key| rule.name.as_str() == index.name && key.attribute.as_str() == index.keys[0])?;
    let KeySource::Template(template) = &key.source else { return None };
    let partition = |shard: u32| {
        template.build(|input| match input {
            Input::Type => Ok(entity.name.as_str().into()),
            Input::Shard => Ok(shard.to_string().into()),
            Input::Named(_) => Err(Unbuilt::Missing),
        })
    };
    let mut partitions = (0..rule.shards.unwrap_or(1)).map(partition).collect::<Result<Vec<_>, _>>().ok()?;
    partitions.dedup();
    Some(Way {
        index,
        partitions: partitions.into_iter().map(AttributeValue::S).collect(),
        is_conditional: rule.when.is_some(),
    })
}

fn find_way<'s>(rules: &Rules, entity: &TypeRule, schema: &'s Schema) -> Result<Way<'s>> {
    let ruled = rules
        .indexes_of(entity)
        .flat_map(|rule| schema.indexes.iter().filter_map(|index| by_rule(entity, rule, index)));
    let stamped = schema.indexes.iter().filter_map(|index| by_stamp(rules, entity, index));
    ruled.chain(stamped).min_by_key(|way| way.is_conditional).with_context(|| {
        format!("no index of the table lists {} by type; add one whose partition key is the type attribute or \"{{$type}}#{{$shard}}\"", entity.name)
    })
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SortValue {
    Bytes(Vec<u8>),
    Number(Option<Decimal>),
}

type Head = Reverse<(Vec<SortValue>, usize)>;

struct Partition<'p> {
    key: &'p AttributeValue,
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
        loop {
            let query = self.client.0.query().table_name(self.table).index_name(&self.index.name).limit(self.page_size);
            let query =
                query.key_condition_expression("#key = :key").expression_attribute_names("#key", &self.index.keys[0]);
            let query = query
                .expression_attribute_values(":key", partition.key.clone())
                .set_exclusive_start_key(partition.after.take());
            let page = patient_answer(Callee::Table, || query.clone().send())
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
        let values = self.index.keys[1..].iter().filter_map(|name| match item.get(name)? {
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
        Ok(patiently(async || self.client.get(self.table, &key).await).await?)
    }
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let rules = common.rules()?;
    let entity = rules.declared(&args.entity).map_err(anyhow::Error::msg)?;
    let (client, description) = aws::open_table(&aws::config().await?, &args.table).await?;
    let schema = Schema::of_table(&description);
    let way = find_way(&rules, entity, &schema)?;
    if way.is_conditional {
        eprintln!("note: the rule of {} has a `when`, so this lists only the items for which it holds", way.index.name);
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

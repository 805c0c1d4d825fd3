//! `typestamp list`: the items of one type, through an index, by the same query as the libraries'.

mod gaps;

use std::io::{BufWriter, Write as _};

use anyhow::{Context as _, Result, anyhow};
use futures_util::future::try_join_all;
use futures_util::{StreamExt as _, stream};
use serde_json::value::RawValue;
use typestamp_core::ask::{Fact, Facts, Question};
use typestamp_core::decide::classify;
use typestamp_core::item::Item;
use typestamp_core::query::{Query, QueryErrorKind, QueryOptions, QueryStep};
use typestamp_core::rules::{Rules, TypeRule, item_of_inline_table};
use typestamp_core::schema::IndexSchema;
use typestamp_engine::aws::questions::{page_as_json, query_of};
use typestamp_engine::aws::{DynamoDb, TABLE_ERRORS, call_once};
use typestamp_engine::retry::through_outages;
use typestamp_engine::services::Table as _;
use typestamp_engine::table_facts::schema_of;

use crate::aws;
use crate::commands::{Common, Status};
use crate::output::note;
use gaps::{Gap, gaps_of};

const FETCHES_AT_ONCE: usize = 16;
const ITEMS_A_PAGE: usize = 2_000;

/// Print the items of one type that an index holds, a line of DynamoDB JSON each
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp list --table app --type Document --limit 20 --plain\n  typestamp list --table app --type Order --index GSI1 --where '{ shop = \"acme\", total = { ge = 100 } }'"
)]
pub struct Args {
    #[arg(long, value_name = "NAME")]
    table: String,
    #[arg(long = "type", value_name = "TYPE")]
    entity: String,
    /// The index to read [default: the table's own keys if --where decides them, or else an index that it decides]
    #[arg(long, value_name = "NAME")]
    index: Option<String>,
    /// Attributes and captures, in TOML: a value, or one_of, lt, le, gt, ge and begins_with
    #[arg(long = "where", value_name = "CONDITION")]
    condition: Option<String>,
    /// From the highest sort key down
    #[arg(long)]
    reverse: bool,
    /// Stop after this many items
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print plain JSON
    #[arg(long)]
    plain: bool,
    /// Print each Query as a line for `aws dynamodb query --cli-input-json`, and read no item
    #[arg(long)]
    dry_run: bool,
}

/// One without a `when` comes first, then one that omits nothing, then the order of the rules. `None` is the table.
fn choose_index<'s>(
    rules: &Rules,
    entity: &TypeRule,
    indexes: &'s [IndexSchema],
    options: &QueryOptions,
) -> Result<Option<&'s IndexSchema>> {
    let plan = |index: Option<&IndexSchema>| {
        Query::requests(rules, &QueryOptions { index: index.map(|index| index.name.clone()), ..options.clone() })
    };
    let rank = |index: &&IndexSchema| {
        let position = rules.indexes_of(entity).position(|rule| !rule.is_retired && rule.name.as_str() == index.name);
        let gaps = gaps_of(rules, entity, index);
        (gaps.contains(&Gap::Condition), !gaps.is_empty(), position.unwrap_or(usize::MAX))
    };
    let mut ranked = Vec::from_iter(indexes);
    ranked.sort_by_cached_key(rank);
    let is_decided =
        |index: &Option<&IndexSchema>| !plan(*index).is_err_and(|error| error.kind == QueryErrorKind::Undecided);
    let (table, ranked) = (options.conditions.as_ref().map(|_| None), ranked.into_iter().map(Some));
    table.into_iter().chain(ranked).chain([None]).find(is_decided).with_context(|| {
        format!(
            "no index of the table lists {} by type; give --where the inputs of a partition key, or add an index whose whole partition key is the type attribute or \"{{$type}}#{{$shard}}\"",
            entity.name
        )
    })
}

fn note_gaps(rules: &Rules, entity: &TypeRule, index: &IndexSchema) {
    let omitted = Vec::from_iter(gaps_of(rules, entity, index).iter().map(Gap::omitted_items));
    if !omitted.is_empty() {
        note!(
            "note: this omits items that {}, since the index {} does not hold them; `typestamp split` gives them all",
            omitted.join(" or "),
            index.name
        );
    }
}

async fn read_page(client: &DynamoDb, rules: &Rules, options: QueryOptions) -> Result<QueryStep> {
    let ask = async |question: &Question| {
        let page =
            through_outages(async || call_once(&TABLE_ERRORS, query_of(&client.0, &question.request).send()).await)
                .await;
        page.map(|page| page_as_json(&page)).map_err(|fault| anyhow!(fault.in_full()))
    };
    let (mut query, mut pages) = (Query::new(options), Vec::<String>::new());
    loop {
        let step = query.step(rules, &Vec::from_iter(pages.iter().map(|page| Some(page.as_str()))))?;
        if step.questions.is_empty() {
            return Ok(step);
        }
        pages = try_join_all(step.questions.iter().map(ask)).await?;
    }
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let rules = common.rules()?;
    let entity = rules.declared(&args.entity).map_err(anyhow::Error::msg)?;
    let conditions = args.condition.as_deref().map(|text| item_of_inline_table(text, "--where")).transpose()?;
    let (client, description) = aws::open_table(&aws::config().await?, &args.table).await?;
    let indexes = schema_of(&description).indexes;
    let mut options = QueryOptions {
        table: args.table.clone(),
        type_name: args.entity.clone(),
        index: args.index.clone(),
        conditions: conditions.map(RawValue::from_string).transpose()?,
        reverse: Some(args.reverse),
        facts: Some(Facts { indexes: Fact::Known(indexes.clone()), ..Facts::default() }),
        ..QueryOptions::default()
    };
    if args.index.is_none() {
        options.index = choose_index(&rules, entity, &indexes, &options)?.map(|index| index.name.clone());
    }
    let index = indexes.iter().find(|index| Some(&index.name) == options.index.as_ref());
    if let Some(index) = index {
        note_gaps(&rules, entity, index);
    }
    let mut out = BufWriter::new(std::io::stdout());
    if args.dry_run {
        let requests = Query::requests(&rules, &QueryOptions { limit: args.limit, ..options })?;
        requests.iter().try_for_each(|request| writeln!(out, "{request}"))?;
        return Ok(out.flush().map(|()| Status::Fine)?);
    }

    let holds_a_part = index.is_some_and(|index| !index.projects_all());
    let whole = async |entry: &RawValue| {
        let key = Item::parse(entry.get())?.project(rules.table.keys());
        anyhow::Ok(if holds_a_part {
            through_outages(async || client.get(&args.table, &key).await).await?
        } else {
            Some(entry.get().to_owned())
        })
    };
    let mut left = args.limit.unwrap_or(usize::MAX);
    while left > 0 {
        let page =
            read_page(&client, &rules, QueryOptions { limit: Some(left.min(ITEMS_A_PAGE)), ..options.clone() }).await?;
        let mut items = stream::iter(&page.items).map(Box::as_ref).map(whole).buffered(FETCHES_AT_ONCE);
        while let Some(json) = items.next().await {
            let Some(json) = json? else { continue };
            let (item, mut plain) = (Item::parse(&json)?, String::new());
            // A part of an item may not show its stored type.
            if classify(&rules, &item).name() == Some(&entity.name) {
                args.plain.then(|| item.write_plain(&mut plain));
                writeln!(out, "{}", if args.plain { &plain } else { &json })?;
                left -= 1;
            }
        }
        options.cursor = page.cursor.clone();
        if options.cursor.is_none() {
            break;
        }
    }
    out.flush()?;
    Ok(Status::Fine)
}

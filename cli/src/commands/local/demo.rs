//! Scripted writes. All that is printed about them is read back from the table, its stream and the targets.

use std::collections::BTreeMap;

use anyhow::Result;
use aws_sdk_dynamodb::types::AttributeValue;
use serde_json::{Value, json};
use typestamp_core::item::from_plain;
use typestamp_core::rules::Rules;

use super::options::Options;
use super::show::{heading, show_items};
use super::stack::Stack;
use crate::commands::Status;
use crate::output::say;
use crate::report::print_table;

pub async fn demo() -> Result<Status> {
    let mut documents = start("documents", include_str!("documents.toml")).await?;
    say!("1. Four writes that forget their type. The stream's processor stamps them, and indexes the open document.")?;
    let items = [
        json!({ "PK": "WS#acme", "SK": "META", "name": "Acme" }),
        json!({ "PK": "WS#acme", "SK": "DOC#1", "status": "open", "updatedAt": "2026-01-05" }),
        json!({ "PK": "WS#acme", "SK": "DOC#2", "status": "draft", "updatedAt": "2026-01-06" }),
        json!({ "PK": "WS#acme", "SK": "DOC#1#CMT#9", "status": "open", "updatedAt": "2026-01-07" }),
    ];
    write(&mut documents, &items).await?;
    heading("2. A Query on the sparse index GSI1 returns open documents only: no workspace, comment or draft.")?;
    show_index(&documents).await?;

    heading("3. Two patches that know nothing of the index. One document leaves it and the other enters.")?;
    patch_status(&mut documents, "DOC#1", "closed").await?;
    patch_status(&mut documents, "DOC#2", "open").await?;
    show_index(&documents).await?;

    let mut rentals = start("rentals", include_str!("rentals.toml")).await?;
    heading("4. A second table, typed by how many key fields an item has. The boat names its own type and keeps it.")?;
    let items = [
        json!({ "state": "TX", "_sk": "TX" }),
        json!({ "state": "TX", "_sk": "TX|Austin", "facility": "Austin" }),
        json!({ "state": "TX", "_sk": "TX|Austin|V1", "facility": "Austin", "vehicle": "V1" }),
        json!({ "state": "TX", "_sk": "TX|Austin|B7", "facility": "Austin", "vehicle": "B7", "kind": "boat" }),
    ];
    write(&mut rentals, &items).await?;
    let scanned = rentals.client.0.scan().table_name(&rentals.table.name).send().await?;
    show_items(scanned.items.unwrap_or_default(), &["state", "_sk", "kind"])?;

    heading("5. What subscribers got: one event for each write, and none for a repair.")?;
    let mut received = BTreeMap::<_, u32>::new();
    documents
        .events
        .iter()
        .chain(&rentals.events)
        .for_each(|sent| *received.entry((&sent.route, sent.kind())).or_default() += 1);
    let rows: Vec<_> = received
        .into_iter()
        .map(|((route, kind), times)| vec![route.clone(), kind.to_owned(), times.to_string()])
        .collect();
    print_table(&["route", "event", "count"], rows)?;
    super::mistake::show().await?;
    Ok(Status::Fine)
}

async fn start(table: &str, rules: &str) -> Result<Stack> {
    Stack::start(Rules::parse(rules, table)?, &Options::of_demo(table)).await
}

async fn settle(stack: &mut Stack) -> Result<()> {
    stack.settle().await?;
    let happenings = std::mem::take(&mut stack.happenings);
    Ok(happenings.iter().flat_map(|happening| happening.in_words(stack.rules())).try_for_each(|line| say!("{line}"))?)
}

async fn write(stack: &mut Stack, items: &[Value]) -> Result<()> {
    for item in items {
        stack.table.put(&from_plain(&item.to_string())?)?;
        settle(stack).await?;
    }
    Ok(())
}

fn text(value: &str) -> AttributeValue {
    AttributeValue::S(value.to_owned())
}

async fn patch_status(stack: &mut Stack, document: &str, status: &str) -> Result<()> {
    let patch =
        stack.client.0.update_item().table_name(&stack.table.name).key("PK", text("WS#acme")).key("SK", text(document));
    let patch = patch.update_expression("SET #status = :status").expression_attribute_names("#status", "status");
    patch.expression_attribute_values(":status", text(status)).send().await?;
    settle(stack).await
}

async fn show_index(stack: &Stack) -> Result<()> {
    let query = stack
        .client
        .0
        .query()
        .table_name(&stack.table.name)
        .index_name("GSI1")
        .key_condition_expression("GSI1PK = :workspace");
    let found = query.expression_attribute_values(":workspace", text("WS#acme")).send().await?;
    show_items(found.items.unwrap_or_default(), &["GSI1PK", "GSI1SK", "SK", "EntityType", "status"])
}

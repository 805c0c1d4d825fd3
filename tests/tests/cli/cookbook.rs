//! Runs every Query of docs/cookbook.md against `typestamp local`.

use std::fs;

use serde_json::{Value, json};
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_tests::{Aws, Running, Sandbox, Table, repository};

fn between<'t>(text: &'t str, start: &str, end: &str) -> &'t str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

/// Starts the recipe with the items of its examples, and waits for their repairs.
fn start(source: &str) -> (Table, Running, Sandbox) {
    let (sandbox, rules) = (Sandbox::new(source), Rules::parse(source, "recipe").unwrap());
    let items: Vec<_> = rules.examples.iter().map(|example| example.item.as_str()).collect();
    let repairs = items.iter().filter(|item| !decide(&rules, &Item::parse(item).unwrap()).repair.is_empty()).count();
    sandbox.write("items.jsonl", items.join("\n"));
    let local = Running::start(sandbox.command("typestamp").args(["local", "--port", "0", "--load", "items.jsonl"]));
    local.wait_until(|log| log.matches("  repair  ").count() == repairs);
    let url = local.log().split_whitespace().find(|word| word.starts_with("http://127.0.0.1:")).unwrap().to_owned();
    (Table { aws: Aws::at(&url), name: "local" }, local, sandbox)
}

#[test]
fn each_query_finds_the_items_that_the_page_names_in_that_order() {
    let (page, mut queries) = (fs::read_to_string(repository().join("docs/cookbook.md")).unwrap(), 0);
    for recipe in page.split("\n## ").skip(1).filter(|section| section.contains("aws dynamodb query")) {
        let source = fs::read_to_string(repository().join(between(recipe, "](../", ")"))).unwrap();
        assert!(source.contains(between(recipe, "```toml\n", "```")), "the page and the file differ: {recipe}");
        let (table, _local, _sandbox) = start(&source);
        for query in recipe.split("aws dynamodb query").skip(1) {
            let values: Value = serde_json::from_str(between(query, "-values '", "'")).unwrap();
            let input = json!({
                "IndexName": between(query, "--index-name ", " "),
                "KeyConditionExpression": between(query, "-expression '", "'"),
                "ExpressionAttributeValues": values,
            });
            let answer = table.call("Query", input);
            let name = |item: &Value| {
                format!("`{}`", item[if item["SK"]["S"] == "META" { "PK" } else { "SK" }]["S"].as_str().unwrap())
            };
            let found: Vec<_> = answer["Items"].as_array().unwrap().iter().map(name).collect();
            assert_eq!(found.join(", "), between(query, "Finds ", ".\n"), "{recipe}");
            queries += 1;
        }
    }
    assert_eq!(queries, 9);
}

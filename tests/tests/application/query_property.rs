//! Each query's answer is that of a plain filter and sort of all items, at every limit.

use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::query::{Query, QueryOptions};
use typestamp_core::rules::Rules;
use typestamp_tests::{Aws, Table, typed};

use crate::{pick, rounds};

/// An index's rule, what `where` must give, and how its keys read the inputs that they do not take as stored.
type Index = (&'static str, &'static [&'static str], &'static [(&'static str, Meaning)]);

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Lower,
    Time,
    /// `none` stands for absent.
    WithDefault,
}

const TIME: &[(&str, Meaning)] = &[("at", Meaning::Time)];
const INDEXES: [Index; 22] = [
    (
        r#"keys = { P = "{shop}", S = "{owner.id|default:none}#{id}" }"#,
        &["shop"],
        &[("owner.id", Meaning::WithDefault)],
    ),
    (
        r#"cases = [
          { when = { n = { ge = 1, lt = 99 } }, keys = { P = "A#{shop}", S = "{id}" } },
          { when = { name = { gt = "a#" } }, keys = { P = "B#{shop}", S = "{id}" } },
          { keys = { P = "C#{shop}", S = "{id}" } },
        ]"#,
        &["shop"],
        &[],
    ),
    (r#"keys = { P = "S#{shop}", S = "{name}" }"#, &["shop"], &[]),
    (r#"keys = { P = "{shop}", S = "{name}#{id}" }"#, &["shop"], &[]),
    (r#"keys = { P = "{shop}", S = "{name}~{status}{id}" }"#, &["shop"], &[]),
    (r#"keys = { P = "{name|trim|lower}", S = "{status}#{n|pad:3}" }"#, &["name"], &[("name", Meaning::Lower)]),
    (r#"keys = { P = "{name|first:1}", S = "{name|first:2}#{n|desc:3}" }"#, &["name"], &[]),
    (r#"keys = { P = "{$type}#{$shard}", S = "{n|sortable}" }"#, &[], &[]),
    (r#"keys = { P = "{$shard}", S = "{n|desc:2}#{id}" }"#, &[], &[]),
    (r#"keys = { P = "ALL", S = "N#{n}" }"#, &[], &[]),
    (r#"keys = { P = "{shop}#{$shard}", S = "{at|date:%s|desc:10}" }"#, &["shop"], TIME),
    (r#"keys = { P = "{at|date:%Y-%m}", S = "{at|date:%FT%T}#{id}" }"#, &["at"], TIME),
    (r#"keys = { P = "{shop}#{at|date:%F}", S = "{at}" }"#, &["shop", "at"], TIME),
    (r#"keys = { P = "{at|date:%G-%V}", S = { template = "{at|date:%s}", type = "N" } }"#, &["at"], TIME),
    (r#"keys = { P = "{at|date:%a}", S = "{at|date:%d.%m.%Y}" }"#, &["at"], TIME),
    (r#"keys = { P = { from = "n", type = "N" }, S = { from = "bin", type = "B" } }"#, &["n"], &[]),
    (r#"keys = { P = { from = "bin", type = "B" }, S = { from = "n", type = "N" } }"#, &["bin"], &[]),
    (
        "partition_keys = 2\nkeys = { P = '{shop}', Q = '{$shard}', S = '{status}', U = { from = 'n', type = 'N' } }",
        &["shop"],
        &[],
    ),
    (r#"keys = { P = "{$shard}#{shop}" }"#, &["shop"], &[]),
    (
        r#"keys = { P = "{owner.id|default:none}", S = "{name|upper}" }"#,
        &["owner.id"],
        &[("owner.id", Meaning::WithDefault), ("name", Meaning::Lower)],
    ),
    (
        r#"cases = [
          { when = { status = "open" }, keys = { P = "OPEN#{shop}", S = "{n|pad:3}" } },
          { when = { status = { one_of = ["done", "lost"] } }, keys = { P = "{status}", S = "{name}#{id}" } },
          { when = { "owner.id" = { exists = true } }, keys = { P = "OPEN#{shop}", S = "X#{name}" } },
        ]"#,
        &["shop"],
        &[],
    ),
    ("", &["org"], &[]),
];
const HEAD: &str = r#"
table = { partition_key = "PK", sort_key = "SK", type_field = "T" }
types.Order.match = { PK = "ORG#{org}", SK = "O#{id}" }
types.Line.match = { PK = "ORG#{org}", SK = "O#{id}#L" }
"#;
const INPUTS: [&str; 9] = ["shop", "name", "status", "n", "at", "bin", "owner.id", "id", "org"];

fn random_value(name: &str) -> Value {
    let plain = match name {
        "bin" => {
            return json!({ "B": BASE64_STANDARD.encode(pick(&[&[0][..], &[0, 0], &[7], &[7, 255], &[255], &[255, 255]])) });
        }
        "shop" | "org" => json!(pick(&["a", "ab"])),
        "name" => json!(pick(&["a", "A", "a!", "a#", "a#b", "ab", "abc", "b", "B", "é"])),
        "status" => json!(pick(&["open", "done", "lost", "new"])),
        "owner.id" => json!(pick(&["ann", "bo", "none"])),
        "id" => json!(fastrand::u8(..90).to_string()),
        "n" => pick(&[
            json!(-20),
            json!(-1.5),
            json!(0),
            json!(1),
            json!(2.5),
            json!(9),
            json!(10),
            json!(99),
            json!(100),
            json!(1000),
        ]),
        _ => pick(&[
            json!("2026-01-31T23:30:00-02:00"),
            json!("2026-02-01T01:30:00Z"),
            json!("2026-02-01T00:30:00+02:00"),
            json!("2026-02-01"),
            json!("2026-01-15T12:00:00.5Z"),
            json!("20260209T080000Z"),
            json!("2025-12-31T23:59:59Z"),
            json!(1_769_904_000),
            json!(1_767_225_600),
        ]),
    };
    typed(json!({ "v": plain }))["v"].take()
}

#[derive(Debug, PartialEq, PartialOrd)]
enum Ordered {
    Bytes(Vec<u8>),
    Number(f64),
}

fn ordered(value: &Value, meaning: Option<Meaning>) -> Ordered {
    match (value["S"].as_str(), meaning) {
        (Some(text), Some(Meaning::Time)) => {
            let time = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00Z").parse()).unwrap();
            Ordered::Number(time.as_duration().as_secs_f64())
        }
        (Some(text), Some(Meaning::Lower)) => Ordered::Bytes(text.to_lowercase().into()),
        (Some(text), _) => Ordered::Bytes(text.into()),
        (None, _) => value["N"].as_str().map_or_else(
            || Ordered::Bytes(BASE64_STANDARD.decode(value["B"].as_str().unwrap()).unwrap()),
            |digits| Ordered::Number(digits.parse().unwrap()),
        ),
    }
}

fn meets(item: &Value, name: &str, test: &Value, meaning: Option<Meaning>) -> bool {
    let capture = |key: &str| json!({ "S": item[key]["S"].as_str().unwrap().split('#').nth(1) });
    let stored = match name {
        "org" => capture("PK"),
        "id" => capture("SK"),
        "owner.id" if item["owner"].is_null() && meaning.is_some() => json!({ "S": "none" }),
        "owner.id" => item["owner"]["M"]["id"].clone(),
        _ => item[name].clone(),
    };
    let passes = |(operator, wanted): (&String, &Value)| {
        let order = |wanted| ordered(&stored, meaning).partial_cmp(&ordered(wanted, meaning)).unwrap();
        match (operator.as_str(), ordered(&stored, meaning)) {
            ("one_of", _) => wanted["L"].as_array().unwrap().iter().any(|each| order(each).is_eq()),
            ("begins_with", Ordered::Bytes(bytes)) => {
                matches!(ordered(wanted, meaning), Ordered::Bytes(start) if bytes.starts_with(&start))
            }
            (operator, _) => {
                order(wanted) == if operator.starts_with('g') { Ordering::Greater } else { Ordering::Less }
                    || (operator.ends_with('e') && order(wanted).is_eq())
            }
        }
    };
    !stored.is_null() && test["M"].as_object().unwrap().iter().all(passes)
}

fn random_test(name: &str, is_required: bool) -> Value {
    let (low, high) = (pick(&["gt", "ge"]), pick(&["lt", "le"]));
    let operators = match fastrand::u8(..if is_required { 2 } else { 6 }) {
        1 if name == "at" => vec![low, high],
        0 | 1 => vec!["one_of"],
        2 => vec![low],
        3 => vec![high],
        4 if !["n", "at"].contains(&name) => vec!["begins_with"],
        _ => vec![low, high],
    };
    let value = |operator| match operator {
        "one_of" => json!({ "L": Vec::from_iter((0..fastrand::u8(1..4)).map(|_| random_value(name))) }),
        _ => random_value(name),
    };
    json!({ "M": Value::from_iter(operators.into_iter().map(|operator| (operator, value(operator)))) })
}

/// The table `docs` with the index `GSI` of these rules, and the items as the processor would leave them.
pub fn table_of(rules: &Rules, items: impl Iterator<Item = Value>) -> Table {
    let mut kinds = BTreeMap::from([("PK", "S"), ("SK", "S")]);
    let key = |name: &str, is_partition| json!({ "AttributeName": name, "KeyType": if is_partition { "HASH" } else { "RANGE" } });
    let mut input = json!({ "BillingMode": "PAY_PER_REQUEST", "KeySchema": [key("PK", true), key("SK", false)] });
    for rule in &rules.indexes {
        kinds.extend(rule.keys().iter().map(|key| (key.attribute.as_str(), key.kind.tag())));
        let keys = Value::from_iter(
            rule.attributes().enumerate().map(|(at, name)| key(name, at < rule.partition_key_count())),
        );
        input["GlobalSecondaryIndexes"] =
            json!([{ "IndexName": "GSI", "KeySchema": keys, "Projection": { "ProjectionType": "ALL" } }]);
    }
    input["AttributeDefinitions"] =
        kinds.iter().map(|(name, kind)| json!({ "AttributeName": name, "AttributeType": kind })).collect();
    let table = Table { aws: Aws::embedded(), name: "docs" };
    table.call("CreateTable", input);
    table.put_all(items.map(|item| {
        let json = item.to_string();
        let item = Item::parse(&json).unwrap();
        serde_json::from_str(&decide(rules, &item).repair.applied_to(&item)).unwrap()
    }));
    table
}

/// Adds the Queries, and the items that they read, to `cost`.
pub fn read_page(
    rules: &Rules,
    table: &Table,
    options: &Value,
    cost: &Cell<[usize; 2]>,
) -> (Vec<Value>, Option<String>) {
    let (mut query, mut answers) =
        (Query::new(serde_json::from_str::<QueryOptions>(&options.to_string()).unwrap()), Vec::<String>::new());
    loop {
        let step = query
            .step(rules, &Vec::from_iter(answers.iter().map(|answer| Some(answer.as_str()))))
            .unwrap_or_else(|error| panic!("{error}: {options}"));
        if step.questions.is_empty() {
            return (step.items.iter().map(|json| serde_json::from_str(json.get()).unwrap()).collect(), step.cursor);
        }
        answers.clear();
        for question in step.questions {
            let answer = table.call(json!(question.operation).as_str().unwrap(), question.request);
            answer["Items"]
                .as_array()
                .into_iter()
                .for_each(|items| cost.update(|[queries, read]| [queries + 1, read + items.len()]));
            answers.push(answer.to_string());
        }
    }
}

fn random_item(number: usize) -> Value {
    let mut item = typed(
        json!({ "PK": format!("ORG#{}", pick(&["a", "ab"])), "SK": format!("O#{number}{}", pick(&["", "", "", "#L"])) }),
    );
    for name in ["shop", "name", "status", "n", "at", "bin"].into_iter().filter(|_| fastrand::u8(..12) > 0) {
        item[name] = random_value(name);
    }
    if fastrand::bool() {
        item["owner"] = json!({ "M": { "id": random_value("owner.id") } });
    }
    item
}

#[test]
fn every_answer_is_that_of_a_filter_and_a_sort() {
    fastrand::seed(25);
    for (rule, required, meanings) in INDEXES {
        let shards = if rule.contains("$shard") { "shards = 3" } else { "" };
        let index = (!rule.is_empty())
            .then(|| format!("[[indexes]]\nname = 'GSI'\ntypes = ['Order', 'Line']\n{shards}\n{rule}"));
        let rules = Rules::parse(&format!("{HEAD}{}", index.clone().unwrap_or_default()), "rules").unwrap();
        let table = table_of(&rules, (0..90).map(random_item));
        let (items, mut found_in_all) = (table.items(), 0);
        let sort_keys = rules
            .indexes
            .first()
            .map_or(vec!["SK"], |rule| rule.attributes().skip(rule.partition_key_count()).collect());
        for _ in 0..rounds(30) {
            let is_tested =
                |name: &&str| required.contains(name) || fastrand::u8(..if rule.contains(*name) { 2 } else { 12 }) == 0;
            let meaning = |name: &str| meanings.iter().find(|(of, _)| *of == name).map(|(_, meaning)| *meaning);
            // Without a date filter, text and numbers are two kinds.
            let tested = INPUTS.into_iter().filter(is_tested).filter(|name| *name != "at" || meaning(name).is_some());
            let tests =
                Map::from_iter(tested.map(|name| (name.to_owned(), random_test(name, required.contains(&name)))));
            let is_reversed = fastrand::bool();
            let mut options = json!({ "table": "docs", "type": "Order", "index": index.as_ref().map(|_| "GSI"), "where": tests, "reverse": is_reversed });
            let story = format!("{rule}\n{options}");

            let is_held = |item: &&Value| item["T"]["S"] == "Order" && (index.is_none() || !item["P"].is_null());
            let mut wanted = Vec::from_iter(
                items
                    .iter()
                    .filter(is_held)
                    .filter(|item| tests.iter().all(|(name, test)| meets(item, name, test, meaning(name)))),
            );
            let position = |item: &Value| Vec::from_iter(sort_keys.iter().map(|key| ordered(&item[key], None)));
            wanted.sort_by(|one, other| {
                if is_reversed {
                    position(other).partial_cmp(&position(one))
                } else {
                    position(one).partial_cmp(&position(other))
                }
                .unwrap()
            });
            let (found, cursor) = read_page(&rules, &table, &options, &Cell::default());
            let keys = |items: Vec<&Value>| BTreeSet::from_iter(items.iter().map(|item| item["SK"].to_string()));
            assert_eq!((keys(found.iter().collect()), cursor), (keys(wanted.clone()), None), "{story}");
            assert_eq!(
                Vec::from_iter(found.iter().map(position)),
                Vec::from_iter(wanted.into_iter().map(position)),
                "{story}"
            );
            found_in_all += found.len();

            let (limit, mut paged) = (fastrand::usize(1..=found.len().min(12) + 1), Vec::new());
            options["limit"] = limit.into();
            loop {
                let (page, cursor) = read_page(&rules, &table, &options, &Cell::default());
                assert!(page.len() == limit || (page.len() < limit && cursor.is_none()), "{story}");
                paged.extend(page);
                options["cursor"] = json!(cursor);
                if cursor.is_none() || paged.len() > found.len() {
                    break;
                }
            }
            assert_eq!(paged, found, "{limit} a page: {story}");
        }
        assert!(found_in_all > 15, "{rule}: {found_in_all}");
    }
}

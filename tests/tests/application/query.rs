//! What a query costs, and what it refuses.

use std::cell::Cell;

use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use serde_json::{Value, json};
use typestamp::{Query, QueryErrorKind, Rules};
use typestamp_tests::{Aws, DOCS, Reply, Stub, doc, typed};

use crate::query_property::{read_page, table_of};
use crate::{client, sdk};

#[test]
fn it_reads_little_more_than_it_returns() {
    let year = json!({ "at": { "ge": "2026-01-01", "lt": "2027-01-01" } });
    let by_month = r#"keys = { P = "{at|date:%Y-%m}", S = "{at|date:%s}" }"#;
    let cases = r#"cases = [{ when = { n = 5 }, keys = { P = "A", S = "{id}" } }, { keys = { P = "B", S = "{id}" } }]"#;
    // Each has the items that it finds, and the most Queries and items that it may read.
    let queries = [
        ("shards = 8\nkeys = { P = '{$shard}', S = '{at|date:%s|desc:10}#{id}' }", json!({}), json!(20), 20, [9, 100]),
        (by_month, year.clone(), json!(20), 20, [1, 21]),
        (by_month, year.clone(), json!(40), 40, [2, 41]),
        (by_month, json!({ "at": { "ge": "2026-02-10", "lt": "2026-04-01" } }), Value::Null, 50, [2, 50]),
        (r#"keys = { P = "{at|date:%Y-%m}", S = "{at}" }"#, year, json!(20), 20, [21, 30]),
        (
            r#"keys = { P = "ALL", S = "{n|pad:3}#{id}" }"#,
            json!({ "n": { "gt": 10, "lt": 20 } }),
            Value::Null,
            9,
            [1, 9],
        ),
        (r#"keys = { P = "ALL", S = "{n|desc:3}" }"#, json!({ "n": { "one_of": [3, 300] } }), Value::Null, 2, [2, 2]),
        (
            r#"keys = { P = "ALL", S = "{at}#{id}" }"#,
            json!({ "at": { "begins_with": "2026-03" } }),
            Value::Null,
            31,
            [1, 31],
        ),
        (cases, json!({ "n": 5 }), Value::Null, 1, [1, 1]),
        (by_month, json!({ "at": { "one_of": ["2026-03-01T12:00:00Z"] } }), Value::Null, 1, [1, 1]),
        (
            "keys = { P = 'ALL', S = '{at|date:%s}' }",
            json!({ "at": { "ge": "2026-12-30", "le": "9999-12-31" } }),
            Value::Null,
            2,
            [1, 2],
        ),
        (
            "keys = { P = '{at|first:1|upper}', S = '{at|lower}' }",
            json!({ "at": "2026-03-01t12:00:00Z" }),
            Value::Null,
            1,
            [1, 1],
        ),
        ("keys = { P = 'ALL', S = '{n|default:0|pad:4}' }", json!({ "n": { "lt": 3 } }), Value::Null, 3, [1, 3]),
        // The other case needs an input that `where` does not give, or would read one in another way.
        (
            "cases = [{ when = { n = { ge = 100, lt = 200 } }, keys = { P = 'A', S = '{n|pad:3}' } }, { keys = { P = '{at}', S = '{id}' } }]",
            json!({ "n": { "ge": 150, "lt": 200 } }),
            Value::Null,
            50,
            [1, 50],
        ),
        (
            "cases = [{ when = { PK = 'a' }, keys = { P = '{PK|upper}', S = '{id}' } }, { keys = { P = '{at}', S = '{id}' } }]",
            json!({ "PK": "a", "id": "7" }),
            Value::Null,
            1,
            [1, 1],
        ),
        (
            "cases = [{ when = { n = 0 }, keys = { P = '{at|lower}', S = '{id}' } }, { keys = { P = '{at}', S = '{id}' } }]",
            json!({ "n": 0, "at": "2026-01-01t12:00:00z" }),
            Value::Null,
            1,
            [1, 1],
        ),
    ];
    for (rule, tests, limit, found, most) in queries {
        let head = "table = { partition_key = 'PK', sort_key = 'SK' }\ntypes.Order.match = { SK = 'O#{id}' }";
        let rules = typestamp_core::rules::Rules::parse(
            &format!("{head}\n[[indexes]]\nname = 'GSI'\ntypes = ['Order']\n{rule}"),
            "rules",
        )
        .unwrap();
        let days = jiff::civil::date(2026, 1, 1).series(jiff::Span::new().days(1)).take(365).enumerate();
        let table = table_of(
            &rules,
            days.map(|(n, day)| {
                typed(json!({ "PK": "a", "SK": format!("O#{n}"), "n": n, "at": format!("{day}T12:00:00Z") }))
            }),
        );
        let (options, cost) = (
            json!({ "table": "docs", "type": "Order", "index": "GSI", "where": typed(tests), "limit": limit }),
            Cell::default(),
        );
        assert_eq!(read_page(&rules, &table, &options, &cost).0.len(), found, "{options}");
        assert!(cost.get()[0] <= most[0] && cost.get()[1] <= most[1], "{rule}: {options} cost {:?}", cost.get());
    }
}

fn text(value: &str) -> aws_sdk_dynamodb::types::AttributeValue {
    S(value.to_owned())
}

#[tokio::test]
async fn a_cursor_works_only_as_it_was_given_and_only_for_its_own_query() {
    let (table, rules) = (Aws::embedded().table(&[]), DOCS.parse::<Rules>().unwrap());
    table.put_all((1..4).map(|number| doc(number, json!({}))));
    let (client, of) =
        (client(&table.aws.url), |workspace| Query::new("docs", "Document").eq("workspace", text(workspace)).limit(2));
    let cursor = rules.query(&client, of("acme")).await.unwrap().cursor.unwrap();
    let rest = rules.query(&client, of("acme").limit(9).cursor(Some(cursor.clone()))).await.unwrap();
    assert_eq!((rest.items, rest.cursor), (vec![sdk(&doc(3, json!({}))).unwrap()], None));
    let refusals = [
        (of("other"), cursor.clone(), "another query"),
        (of("acme").reverse(true), cursor.clone(), "another query"),
        (of("acme"), cursor[..cursor.len() - 4].to_owned(), "damaged"),
        (of("acme"), String::new(), "damaged"),
        (of("acme"), "é".repeat(60_000), "too long"),
    ];
    for (query, cursor, words) in refusals {
        let error = rules.query(&client, query.cursor(Some(cursor))).await.unwrap_err();
        assert!(error.kind() == QueryErrorKind::Cursor && error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn it_names_what_is_missing_and_never_answers_short() {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "KEYS_ONLY"]]);
    let (client, open) = (client(&table.aws.url), || Query::new("docs", "Document").index("GSI1"));
    let by_second = DOCS.replace("GSI1PK = \"WS#{workspace}\"", "GSI1PK = \"{doc|date:%s}\"");
    let copying = DOCS.replace("GSI1PK = \"WS#{workspace}\"", "GSI1PK = { from = \"n\", type = \"N\" }");
    let refusals = [
        (&*copying, open().eq("n", text("5")), "is of type S, and its key of type N"),
        (DOCS, open(), "needs `workspace`"),
        (DOCS, open().eq("workspace", text("a")).ge("updatedAt", text("1")), "does not project `updatedAt`"),
        (DOCS, open().index("GSI9"), "GSI9"),
        (DOCS, Query::new("docs", "Documnet"), "Document"),
        (&by_second, open().ge("doc", text("2026-01-01")).lt("doc", text("2026-01-02")), "10,000 partitions"),
        (&by_second, open().eq("doc", text("soon")), "`doc` in `where` is no time"),
    ];
    for (rules, query, words) in refusals {
        let error = rules.parse::<Rules>().unwrap().query(&client, query).await.unwrap_err();
        assert!(error.kind() == QueryErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_narrow_index_tells_each_items_type_or_names_what_it_lacks() {
    let order = "types.Order.match = { PK = 'O#{id}' }";
    let (stamped, by_id) = ("type_field = 'T'", json!({ "id": "1" }));
    // Each has the table's settings, the types, what is projected, the entry's own attributes, `where`, and the outcome.
    let cases = [
        (stamped, order, json!([]), json!({}), by_id.clone(), Ok(1)),
        (stamped, order, json!([]), json!({ "PK": "legacy" }), json!({}), Err("T")),
        (stamped, order, json!(["T"]), json!({ "PK": "legacy", "T": "Order" }), json!({}), Ok(1)),
        (
            stamped,
            "types.Order.match = { PK = 'O#{id}', n = { exists = true } }",
            json!(["T"]),
            json!({ "T": "Order" }),
            by_id,
            Err("n"),
        ),
        ("ignore = { org = { exists = false } }", order, json!([]), json!({}), json!({}), Err("org")),
        ("discriminator = ['T', 'cls']", "types.Order = {}", json!(["T"]), json!({}), json!({}), Err("cls")),
        (
            "discriminator = 'cls'\ntype_field = 'T'",
            "types.Order = {}",
            json!(["T"]),
            json!({ "T": "Order" }),
            json!({}),
            Ok(1),
        ),
        (
            "",
            "depth = { key_fields = ['a', 'b'], labels = ['A', 'Order'] }",
            json!(["a"]),
            json!({ "a": 1 }),
            json!({}),
            Err("b"),
        ),
        (
            "",
            &format!("{order}\ntypes.Other.match = {{ PK = 'O#{{id}}', n = {{ exists = false }} }}"),
            json!([]),
            json!({}),
            json!({}),
            Err("n"),
        ),
        (
            "",
            &format!("{order}\ntypes.Other.match = {{ PK = 'X#{{id}}', n = {{ exists = false }} }}"),
            json!([]),
            json!({}),
            json!({}),
            Ok(1),
        ),
    ];
    for (settings, types, projected, mut entry, tests, outcome) in cases {
        let text = format!(
            "{types}\n[table]\npartition_key = 'PK'\n{settings}\n[[indexes]]\nname = 'GSI'\ntypes = ['Order']\nkeys = {{ P = 'ALL' }}"
        );
        let rules = typestamp_core::rules::Rules::parse(&text, "rules").unwrap();
        let index = json!({
            "IndexName": "GSI",
            "KeySchema": [{ "AttributeName": "P", "KeyType": "HASH" }],
            "Projection": { "ProjectionType": "INCLUDE", "NonKeyAttributes": projected },
        });
        let description = json!({ "Table": { "KeySchema": [{ "AttributeName": "PK", "KeyType": "HASH" }], "GlobalSecondaryIndexes": [index] } }).to_string();
        entry.as_object_mut().unwrap().entry("PK").or_insert(json!("O#1"));
        let page = json!({ "Items": [typed(entry)] }).to_string();
        let options = json!({ "table": "docs", "type": "Order", "index": "GSI", "where": typed(tests) }).to_string();
        let mut query = typestamp_core::query::Query::new(serde_json::from_str(&options).unwrap());
        query.step(&rules, &[]).and_then(|_| query.step(&rules, &[Some(&description)])).unwrap();
        let found = query.step(&rules, &[Some(&page)]).map(|step| step.items.len()).map_err(|error| error.to_string());
        let lacking = found.as_ref().map_err(|error| error.split('`').nth(3).unwrap());
        assert_eq!(lacking.copied(), outcome, "{text}");
    }
}

#[tokio::test]
async fn where_it_may_not_ask_for_the_projection_it_has_dynamodb_check_that() {
    let front = Stub::start(|request| match &*request.operation {
        "Query" => Reply::ok(json!({ "Items": [] })),
        _ => Reply::error(400, "AccessDeniedException", ""),
    });
    let query = Query::new("docs", "Document").index("GSI1").eq("workspace", text("a"));
    DOCS.parse::<Rules>().unwrap().query(&client(&front.url), query).await.unwrap();
    assert_eq!(front.requests("Query")[0].json()["Select"], "ALL_ATTRIBUTES");
}

#[test]
fn a_key_is_built_only_from_inputs_that_read_back() {
    let rules = DOCS.parse::<Rules>().unwrap();
    let key = |id| rules.key("Document", [("workspace", text("acme")), ("doc", id)]);
    assert_eq!(key(N("7.0".into())).ok(), sdk(&doc(7, json!({}))));
    for id in ["7#CMT#1", ""] {
        assert!(key(text(id)).unwrap_err().to_string().contains("`doc` does not fit `SK`"));
    }
    assert!(rules.key("Document", [("doc", text("7"))]).unwrap_err().to_string().contains("needs `workspace`"));
}

//! `infer --indexes`: the rules that it finds, and those that it must not make live.

use serde_json::{Value, json};
use typestamp_tests::{Aws, Sandbox, typed};

use crate::{drafted, explain, with};

fn order(number: usize) -> Value {
    json!({
        "PK": format!("ORDER#{}", 500 + 13 * number),
        "SK": "INFO",
        "EntityType": "Order",
        "at": format!("2026-{:02}-{:02}T10:00:00Z", 1 + number % 12, 1 + number % 28),
        "epoch": 1_767_225_600 + 86_400 * 9 * number,
        "total": 7 * number,
        "status": (["open", "paid", "lost"][number % 3]),
        "isGift": number.is_multiple_of(2),
        "buyer": { "name": format!(" {}Buyer{number} ", ["Al", "Bo", "Cy", "Di"][number % 4]) },
    })
}

/// The draft for 60 orders with these further attributes. On 60 others it must write nothing.
fn draft_for(more: impl Fn(usize, &Value) -> Value) -> String {
    let item = |number| with(order(number), more(number, &order(number)));
    let (sandbox, draft) = drafted((0..60).map(item), "--indexes");
    for line in explain(&sandbox, (60..120).map(item)) {
        assert_eq!([&line["set"], &line["remove"]], [&json!({}), &json!([])], "{draft}");
    }
    draft
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn paths_filters_and_numbers_are_found() {
    type Build = fn(usize, &Value) -> Value;
    let cases: [(Build, &str); 9] = [
        (
            |_, item| json!(format!("B#{}", text(&item["buyer"]["name"]).trim().to_lowercase())),
            r#""B#{buyer.name|trim|lower}""#,
        ),
        (|_, item| json!(format!("{}/{}", item["isGift"], text(&item["status"]))), r#""{isGift}/{status}""#),
        (|_, item| json!(text(&item["at"])[..7].replace('-', "")), r#""{at|date:%Y%m}""#),
        (
            |_, item| json!((9_999_999_999 - item["epoch"].as_u64().unwrap()).to_string()),
            r#""{epoch|date:%s|desc:10}""#,
        ),
        (|number, _| json!(format!("T#{:05}", 99_999 - 7 * number)), r#""T#{total|desc:5}""#),
        (|_, item| json!(format!("S#{}", text(&item["status"])[..1].to_uppercase())), r#""S#{status|first:1|upper}""#),
        (|_, item| item["total"].clone(), r#"{ from = "total", type = "N" }"#),
        (|number, _| json!(202_601 + number % 12), r#"{ template = "{at|date:%Y%m}", type = "N" }"#),
        (|_, item| json!(format!("REF#{}", &text(&item["PK"])[6..])), r#""REF#{order}""#),
    ];
    for (build, source) in cases {
        let draft = draft_for(|number, item| json!({ "GSI1PK": build(number, item) }));
        assert!(
            draft.contains(&format!("\nkeys = {{ GSI1PK = {source} }}")) && draft.contains("\non_bad_input = \"keep\""),
            "{source}\n{draft}"
        );
    }
    let draft = draft_for(|number, _| match number % 4 {
        0 => json!({ "GSI1PK": "OWNER#nobody" }),
        _ => json!({ "GSI1PK": format!("OWNER#o{number}"), "owner": format!("o{number}") }),
    });
    assert!(draft.contains("OWNER#{owner|default:nobody}"), "{draft}");
}

#[test]
fn a_value_that_the_sample_lacks_neither_enters_nor_leaves() {
    let keyed = |number: usize, status: &str| {
        with(order(number), json!({ "status": status, "GSI1PK": format!("T#{}", 7 * number) }))
    };
    let item = |number: usize| if number.is_multiple_of(3) { keyed(number, "open") } else { order(number) };
    let (sandbox, draft) = drafted((0..60).map(item), "--indexes");
    let unkeyed = |status: &str| with(order(1), json!({ "status": status }));
    let planned = explain(&sandbox, [unkeyed("open"), keyed(1, "paid"), unkeyed("new"), keyed(1, "new")]);
    let writes = Vec::from_iter(
        planned.iter().map(|line| [line["set"].as_object().unwrap().len(), line["remove"].as_array().unwrap().len()]),
    );
    assert_eq!(writes, [[1, 0], [0, 1], [0, 0], [0, 0]], "{draft}");
}

#[test]
fn where_the_evidence_is_thin_the_rule_is_not_live_and_has_the_reason() {
    type Build = fn(usize, &Value) -> Value;
    let cases: [(Build, &str); 8] = [
        (|_, item| json!({ "GSI1PK": item["at"], "updatedAt": item["at"] }), "does not tell `at` from `updatedAt`"),
        (|_, item| json!({ "GSI1PK": format!("X#{}#eu", item["total"]), "region": "eu" }), "whether `eu` is fixed"),
        (|_, item| json!({ "GSI1PK": format!("TENANT#acme#{}", item["total"]) }), "follows from nothing else"),
        (
            |number, item| if number % 7 == 3 { json!({}) } else { json!({ "GSI1PK": item["at"] }) },
            "no one attribute tells why",
        ),
        (
            |number, _| {
                let tag = format!("t{}{number}", if number % 10 == 0 { "-" } else { "" });
                json!({ "tag": tag, "GSI1PK": format!("TAG#{}", tag.replace('-', "")) })
            },
            "would change the keys of 6 of 60 sampled items",
        ),
        (
            |number, item| match number % 10 {
                0 => json!({ "isUrgent": true, "GSI1PK": "AT#0" }),
                _ => json!({ "GSI1PK": format!("AT#{}", item["epoch"]) }),
            },
            "If those keys are stale, take `observe` out",
        ),
        // Refunds are filed with the paid orders.
        (
            |number, item| match number % 10 {
                0 => json!({ "status": "refunded", "GSI1PK": "STATUS#paid" }),
                _ => json!({ "GSI1PK": format!("STATUS#{}", text(&item["status"])) }),
            },
            "would change the keys of 6",
        ),
        // A worker claims an open order by taking its key away.
        (
            |number, item| {
                if item["status"] == "open" && number != 30 { json!({ "GSI1PK": item["at"] }) } else { json!({}) }
            },
            "would add to the index 1 of 60 sampled items. If",
        ),
    ];
    for (build, reason) in cases {
        let draft = draft_for(build);
        assert!(
            draft.contains(reason) && draft.contains("\n[[indexes]]") == draft.contains("\nobserve = true"),
            "{reason}\n{draft}"
        );
    }
}

#[test]
fn an_index_key_that_is_the_applications_own_data_is_never_managed() {
    let table = Aws::embedded().table(&[["ByStatus", "status", "sortBy", "ALL"]]);
    let item = |number| with(order(number), json!({ "sortBy": format!("AT#{}", text(&order(number)["at"])) }));
    table.put_all((0..30).map(item).map(typed));
    let sandbox = Sandbox::new("").at(&table.aws.url);
    let draft = sandbox
        .typestamp("infer --table docs --indexes")
        .exits(0)
        .says("partition_keys = 0\nkeys = { sortBy = \"AT#{at}\" }")
        .stdout;
    sandbox.write("typestamp.toml", draft);
    sandbox.typestamp("doctor --table docs").says("ByStatus has the keys of the rule");
}

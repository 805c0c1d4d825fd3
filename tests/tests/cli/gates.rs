//! What makes `audit` and `plan` fail, on a table that keeps changing.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Local, Reply, Sandbox, Stub, doc, typed};

use crate::lines;

fn keyed(updated: &str) -> Value {
    doc(
        1,
        json!({ "EntityType": "Document", "status": "open", "updatedAt": updated, "GSI1PK": "WS#acme", "GSI1SK": "1" }),
    )
}

#[test]
fn a_repair_that_arrives_fails_nothing_and_one_that_never_does_fails() {
    for command in ["audit", "plan"] {
        for (repaired_at_look, recheck, status) in [(3, "10m", 0), (usize::MAX, "600ms", 1)] {
            let (table, looks) = (Aws::embedded().table(&[]), AtomicUsize::new(0));
            table.put_all([keyed("2")]);
            let aws = Stub::start(move |request| {
                if request.operation == "BatchGetItem" && looks.fetch_add(1, SeqCst) == repaired_at_look {
                    table.patch(&keyed("2"), "GSI1SK", json!("2"));
                }
                table.aws.forward(request)
            });
            let report = Sandbox::new(DOCS)
                .at(&aws.url)
                .typestamp(&format!("{command} --table docs --json --recheck {recheck}"));
            let report = report.exits(status).json();
            assert_eq!([&report["items"], &report["repairs"]], [1, status], "{command}");
        }
    }
}

#[test]
fn a_role_that_may_only_scan_still_gets_a_verdict() {
    let table = Aws::embedded().table(&[]);
    table.put_all([keyed("2")]);
    let denied = || Reply::error(400, "AccessDeniedException", "");
    let aws = Stub::start(
        move |request| if request.operation == "BatchGetItem" { denied() } else { table.aws.forward(request) },
    );
    Sandbox::new(DOCS)
        .at(&aws.url)
        .typestamp("audit --table docs --recheck 0s")
        .exits(1)
        .notes("dynamodb:BatchGetItem");
}

#[test]
fn plan_fails_when_it_cannot_ask_for_the_old_rules() {
    let (sandbox, denied) = (Sandbox::new(DOCS), || Reply::error(403, "AccessDeniedException", ""));
    let local = Local::start(&sandbox, &[]);
    let table = local.table.clone();
    let aws = Stub::start(
        move |request| if request.path.contains("mappings") { denied() } else { table.aws.forward(request) },
    );
    let sandbox = Sandbox::new(DOCS).at(&aws.url);
    sandbox.typestamp("plan --table docs").exits(2).notes("--from");
    sandbox.typestamp("plan --table docs --from typestamp.toml").exits(0);
    sandbox.typestamp("audit --table docs").exits(0);
    sandbox.typestamp("audit --table docs --function named").exits(2);
}

#[test]
fn plan_is_about_the_change_and_asks_the_processor_for_the_old_rules() {
    let (sandbox, changed) = (Sandbox::new(DOCS), DOCS.replace("\"{updatedAt}", "\"AT#{updatedAt}"));
    let mistyped = typed(json!({ "PK": "WS#acme", "SK": "DOC#1#CMT#1", "EntityType": "Document" }));
    sandbox.write("items", lines([keyed("2"), mistyped]));
    sandbox.write("new.toml", changed);
    let same = sandbox.typestamp("plan items --from typestamp.toml --json").exits(0).json();
    assert_eq!([&same["replaced"], &same["due_anyway"]["replaced"]], [&json!({ "GSI1SK": 1 }); 2]);
    assert_eq!(
        sandbox.typestamp("plan items --json").exits(1).json()["fails"],
        json!(["mistyped:Document", "replaced:GSI1SK"])
    );
    let other = "plan items --from typestamp.toml --rules new.toml --json";
    assert_eq!(sandbox.typestamp(other).exits(1).json()["fails"], json!(["replaced:GSI1SK"]));
    sandbox.typestamp(&format!("{other} --accept replaced:GSI1SK")).exits(0);
    sandbox.typestamp(&format!("{other} --accept removed:GSI1SK")).exits(1);

    let local = Local::start(&sandbox, &[]);
    local.table.put_all([keyed("1")]);
    let without_the_index = Sandbox::new(DOCS.split("[[indexes]]").next().unwrap()).at(&local.table.aws.url);
    without_the_index.typestamp("plan --table docs").exits(1).says("orphaned:GSI1PK").notes("those of local-processor");
    without_the_index.typestamp("plan --table docs --ignore-deployed").exits(0);
}

#[test]
fn a_route_that_would_show_what_it_hid_fails_the_plan() {
    let route =
        |name: &str, settings: &str| format!("{DOCS}[[routes]]\nname = '{name}'\nto = {{ lambda = 'f' }}\n{settings}");
    let cases = [
        ("omit = ['secret']", "r", "", vec!["secret"]),
        ("omit = ['secret']", "renamed", "", vec!["secret"]),
        ("omit = ['on_no_item']", "r", "", vec!["on_no_item"]),
        ("omit = ['card.number']", "r", "omit = ['card.brand']", vec!["card", "card.number"]),
        ("omit = ['workspace']", "r", "images = 'none'", vec!["workspace"]),
        ("attributes = ['title']", "r", "attributes = ['title', 'secret']", vec!["secret"]),
        ("attributes = ['title', 'card']", "r", "omit = ['title']", vec!["$any", "secret"]),
        ("attributes = ['title', 'card', 'secret']", "r", "", vec!["$any"]),
        (
            "omit = ['secret']",
            "r",
            "omit = ['secret']\n[[routes]]\nname = 'second'\nto = { lambda = 'f' }",
            vec!["secret"],
        ),
        ("omit = ['secret']", "r", "omit = ['secret']\n[[routes]]\nname = 'second'\nto = { lambda = 'g' }", vec![]),
        (
            "[[routes]]\nname = 'public'\nto = { lambda = 'g' }\nomit = ['secret']",
            "public",
            "omit = ['secret']\n[[routes]]\nname = 'r'\nto = { lambda = 'g' }",
            vec!["secret"],
        ),
        ("images = 'none'", "r", "attributes = ['title']", vec!["title"]),
        ("omit = ['secret']", "r", "omit = ['secret']", vec![]),
        ("omit = ['card.number']", "r", "omit = ['card']", vec![]),
        ("omit = ['secret']", "r", "attributes = ['title']", vec![]),
        ("attributes = ['card.brand']", "r", "attributes = ['card.brand']", vec![]),
    ];
    for (before, name, now, shown) in cases {
        let sandbox = Sandbox::new(&route(name, now));
        sandbox.write("old.toml", route("r", before));
        sandbox.write(
            "items",
            lines([doc(1, json!({ "title": "t", "secret": "s", "card": { "number": "4", "brand": "v" } }))]),
        );
        let plan = sandbox.typestamp("plan items --from old.toml --json").exits(i32::from(!shown.is_empty())).json();
        assert_eq!(
            plan["fails"],
            Value::from_iter(shown.iter().map(|name| format!("shown:{name}"))),
            "{before} to {now}"
        );
    }
}

#[test]
fn only_what_is_named_is_accepted() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines([typed(json!({ "PK": "?", "SK": "?" })), doc(1, json!({ "status": "open" }))]));
    let fails = |flags: &str| sandbox.typestamp(&format!("audit items --json {flags}")).json()["fails"].take();
    assert_eq!(fails("--accept unknown"), json!(["missing_input:updatedAt", "set:EntityType"]));
    assert_eq!(
        fails("--accept missing_input:other --accept set:EntityType"),
        json!(["missing_input:updatedAt", "unknown"])
    );
    sandbox.typestamp("audit items --accept unknown --accept missing_input --accept set:EntityType").exits(0);
    sandbox.typestamp("audit items --accept unknwon").exits(2).notes("did you mean `unknown`");
    sandbox.typestamp("plan items --accept replaced").exits(2).notes("replaced:NAME");
}

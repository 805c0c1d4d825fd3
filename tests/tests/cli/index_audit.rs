//! `audit --index`.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Local, Reply, Request, Sandbox, Stub, Table, doc, typed};

use crate::with;

const AUDIT: &str = "audit --table docs --index GSI1 --ignore-deployed --recheck 0s --json";

fn indexed(number: usize, more: Value) -> Value {
    let right =
        json!({ "status": "open", "updatedAt": number.to_string(), "GSI1PK": "WS#acme", "GSI1SK": number.to_string() });
    doc(number, with(right, more))
}

/// Thirty items that are right, behind a stub on which `special` may answer first.
fn table_behind(special: impl Fn(&Table, &Request) -> Option<Reply> + Send + Sync + 'static) -> (Table, Sandbox) {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "KEYS_ONLY"]]);
    table.put_all((0..30).map(|number| indexed(number, json!({}))));
    let own = table.clone();
    let stub = Stub::start(move |request| special(&own, request).unwrap_or_else(|| own.aws.forward(request)));
    (table, Sandbox::new(DOCS).at(&stub.url))
}

fn counts(report: &Value) -> [&Value; 3] {
    [&report["missing"], &report["extra"], &report["misplaced"]]
}

#[test]
fn it_counts_the_missing_the_extra_and_the_misplaced_and_nothing_else() {
    let (table, sandbox) = table_behind(|_, _| None);
    table.put_all([typed(json!({ "PK": "of no", "SK": "type" })), doc(40, json!({ "status": "open" }))]);
    let report = sandbox.typestamp(AUDIT).exits(0).json();
    assert_eq!([&report["wanted"], &report["held"], &report["unbuildable"]["missing_input"]["updatedAt"]], [30, 30, 1]);

    let unkeyed = |number| doc(number, json!({ "status": "open", "updatedAt": "1" }));
    table.put_all([unkeyed(1), unkeyed(2), unkeyed(3)]);
    table.put_all([4, 5].map(|number| indexed(number, json!({ "status": "closed" }))));
    table.put_all([indexed(6, json!({ "updatedAt": "later" }))]);
    let report = sandbox.typestamp(AUDIT).exits(1).json();
    assert_eq!(
        (counts(&report), &report["examples"]["misplaced"]),
        ([&json!(3), &json!(2), &json!(1)], &json!([doc(6, json!({}))]))
    );
    sandbox.typestamp("backfill --table docs --allow-removals --ignore-deployed");
    sandbox.typestamp(AUDIT).exits(0);
}

#[test]
fn an_illegal_key_and_another_types_entry_fail_until_they_are_accepted() {
    let cases = [
        (doc(40, json!({ "status": "open", "updatedAt": "x".repeat(2_000) })), "illegal_key:updatedAt"),
        (typed(json!({ "PK": "WS#acme", "SK": "DOC#1#CMT#1", "GSI1PK": "a", "GSI1SK": "b" })), "extra:Comment"),
    ];
    for (item, what) in cases {
        let (table, sandbox) = table_behind(|_, _| None);
        table.put_all([item]);
        sandbox.typestamp(AUDIT).exits(1);
        sandbox.typestamp(&format!("{AUDIT} --accept {what}")).exits(0);
    }
}

#[test]
fn it_is_the_real_index_that_counts() {
    let (_, sandbox) = table_behind(|table, request| {
        let input = request.json();
        let mut answer: Value =
            serde_json::from_str(&input["IndexName"].as_str().map(|_| table.aws.forward(request).body)?).unwrap();
        match &*request.operation {
            "Scan" => answer["Items"].as_array_mut()?.retain(|item| item["SK"]["S"] != "DOC#7"),
            _ => answer["Count"] = json!(0),
        }
        Some(Reply::ok(answer))
    });
    assert_eq!(counts(&sandbox.typestamp(AUDIT).exits(1).json()), [1, 0, 0]);
}

#[test]
fn an_item_that_moves_between_the_two_scans_fails_nothing() {
    let (_, sandbox) = table_behind(|table, request| {
        if request.operation == "Scan" && request.json()["IndexName"].is_string() {
            table.put_all([
                indexed(1, json!({ "updatedAt": "9", "GSI1SK": "9" })),
                indexed(50, json!({})),
                doc(2, json!({})),
            ]);
            table.delete(&doc(3, json!({})));
        }
        None
    });
    sandbox.typestamp(AUDIT).exits(0);
}

#[test]
fn an_index_that_is_being_built_is_not_scanned_and_is_waited_for() {
    let descriptions = AtomicUsize::new(0);
    let (_, sandbox) = table_behind(move |table, request| {
        let mut answer = (request.operation == "DescribeTable").then(|| table.call("DescribeTable", json!({})))?;
        answer["Table"]["GlobalSecondaryIndexes"][0]["Backfilling"] = json!(descriptions.fetch_add(1, SeqCst) < 4);
        Some(Reply::ok(answer))
    });
    sandbox.typestamp("doctor --table docs").exits(1).says("is still being built");
    let report = sandbox.typestamp(AUDIT).exits(1).says("is still being built").json();
    assert_eq!([&report["ready"], &report["wanted"]], [&json!(false), &Value::Null]);
    sandbox.typestamp(&format!("{AUDIT} --wait 10m")).exits(0).notes("Not yet");
    sandbox.typestamp("audit --table docs --index GSl1").exits(2).notes("did you mean `GSI1`");
}

#[test]
fn the_processor_must_run_this_rule_whatever_else_differs() {
    let (_, nothing_deployed) = table_behind(|_, request| request.path.contains("mappings").then(|| Reply::ok("{}")));
    nothing_deployed.typestamp("audit --table docs --index GSI1").exits(1).says("no processor reads");

    let deployed = Sandbox::new(DOCS);
    let local = Local::start(&deployed, &[]);
    let another_index = format!("{DOCS}[[indexes]]\nname = 'GSI2'\ntypes = ['Comment']\nkeys = {{ GSI2PK = 'x' }}");
    let wider_type =
        DOCS.replace("[[indexes]]", "[types.Any]\nmatch = { PK = 'WS#{w}', SK = '{kind}#{id}' }\n[[indexes]]");
    for (rules, status) in [
        (another_index, 0),
        (wider_type, 1),
        (DOCS.replace("open", "draft"), 1),
        (DOCS.replace("DOC#{doc}\"", "D#{doc}\""), 1),
    ] {
        let sandbox = Sandbox::new(&rules).at(&local.table.aws.url);
        let said = sandbox.typestamp("audit --table docs --index GSI1").exits(status).stdout;
        assert_eq!(said.contains("does not run this rule"), status == 1, "{said}");
    }
}

#[test]
fn an_index_that_no_item_can_enter_is_not_ready() {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "KEYS_ONLY"]]);
    let with_rules = |rules: &str| Sandbox::new(rules).at(&table.aws.url);
    let numeric = DOCS.replace("\"{updatedAt}\"", "{ from = 'updatedAt', type = 'N' }");
    with_rules(&numeric).typestamp(AUDIT).exits(1).says("with the type S and the rules write N");

    let mismatched =
        json!({ "PK": "ws#acme", "SK": "DOC#2", "EntityType": "Document", "status": "open", "updatedAt": "1" });
    table.put_all([doc(1, json!({ "status": "open", "updatedAt": "1" })), typed(mismatched)]);
    let misspelt = with_rules(&DOCS.replace("{updatedAt}", "{updatdAt}"));
    misspelt.typestamp(AUDIT).exits(1).says("`updatdAt` is absent on 1 item");
    let report = misspelt.typestamp(&format!("{AUDIT} --accept missing_input:updatdAt")).exits(0).json();
    assert_eq!(report["unbuildable"]["key_mismatch"]["match"], 1);
}

#[test]
fn a_busy_item_passes_only_if_it_can_be_repaired() {
    for (is_signed, status) in [(false, 0), (true, 1)] {
        let deployed = Sandbox::new(DOCS);
        let local = Local::start(&deployed, &[]);
        let signature = json!({ "aws_dbe_head": "x", "aws_dbe_foot": "x" });
        let unkeyed = move |look: usize| {
            doc(
                1,
                with(
                    json!({ "status": "open", "updatedAt": look.to_string() }),
                    if is_signed { signature.clone() } else { json!({}) },
                ),
            )
        };
        // Each read of the table finds the item as a writer has just left it.
        let (table, looks) = (local.table.clone(), AtomicUsize::new(0));
        let aws = Stub::start(move |request| {
            let item = unkeyed(looks.fetch_add(1, SeqCst));
            match &*request.operation {
                "Scan" if request.json()["IndexName"].is_null() => Reply::ok(json!({ "Items": [item] })),
                "BatchGetItem" => Reply::ok(json!({ "Responses": { "docs": [item] } })),
                _ => table.aws.forward(request),
            }
        });
        let (sandbox, audit) = (Sandbox::new(DOCS).at(&aws.url), "audit --table docs --segments 1 --recheck 1s --json");
        sandbox.typestamp(audit).exits(status);
        assert_eq!(sandbox.typestamp(&format!("{audit} --index GSI1")).exits(status).json()["changing"], 1 - status);
    }
}

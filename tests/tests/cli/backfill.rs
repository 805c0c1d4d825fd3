use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Function, Reply, Running, Sandbox, Stub, doc, record, typed};

fn numbered(number: usize, mut more: Value) -> Value {
    (more["PK"], more["SK"]) = (json!(format!("WS#{}", number / 10)), json!(format!("DOC#{number}")));
    typed(more)
}

#[test]
fn it_survives_racing_writers_and_kill_9_and_leaves_a_clean_table() {
    const ITEMS: usize = 10_000;
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    table.put_all((0..ITEMS).map(|number| {
        numbered(number, json!({ "status": if number % 2 == 0 { "open" } else { "closed" }, "updatedAt": "1" }))
    }));
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    let command = "backfill --table docs --state state.json --segments 40 --max-wcu 100000";
    // These writers leave their items right, as the processor would.
    let theirs = |number| numbered(number, json!({ "EntityType": "Document", "status": "closed", "theirs": true }));
    let (is_over, raced) = (AtomicBool::new(false), AtomicUsize::new(0));
    let resumed = std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..ITEMS).step_by(7).take_while(|_| !is_over.load(SeqCst)) {
                if number % 3 == 0 {
                    table.delete(&theirs(number))
                } else {
                    table.put_all([theirs(number)])
                }
                raced.store(number, SeqCst);
            }
        });
        let first = Running::start(sandbox.command("typestamp").args(command.split(' ')));
        first.wait_until(|_| sandbox.read("state.json").contains("\"done\": true"));
        drop(first);
        assert!(sandbox.read("state.json").contains("\"done\": false"), "it ended before the kill");

        sandbox.write("other.toml", DOCS.replace("open", "draft"));
        sandbox.typestamp(&format!("{command} --rules other.toml")).exits(2).notes("under other rules");
        let resumed = sandbox.typestamp(&format!("{command} --json"));
        is_over.store(true, SeqCst);
        resumed
    });
    assert_eq!(resumed.exits(0).json()["finished"], true);
    let raced: Vec<_> = (0..=raced.into_inner()).step_by(7).collect();
    assert!(raced.len() > 20, "{raced:?}");
    for &number in &raced {
        assert_eq!(table.get(&theirs(number)), if number % 3 == 0 { Value::Null } else { theirs(number) });
    }
    let left = ITEMS - raced.iter().filter(|&number| number % 3 == 0).count();
    assert_eq!(sandbox.typestamp("audit --table docs --json").exits(0).json()["types"], json!({ "Document": left }));
    let again = sandbox.typestamp(&format!("{command} --json")).exits(0).json();
    assert_eq!(["scanned", "repaired", "write_units"].map(|name| &again[name]), [left, 0, 0]);
}

#[test]
fn it_writes_only_what_it_was_asked_to_and_no_subscriber_hears_of_it() {
    let table = Aws::embedded().table(&[]);
    let items = [
        doc(1, json!({})),
        doc(2, json!({ "GSI1PK": "stale" })),
        typed(json!({ "PK": "WS#acme", "SK": "DOC#1#CMT#1" })),
    ];
    table.put_all(items.clone());
    let sandbox = Sandbox::new(&format!("{DOCS}[[routes]]\nname = 'all'\nto = {{ lambda = 'f' }}"))
        .at(&table.aws.url)
        .with("TYPESTAMP_ROUTES", "off");
    let stamped = || items.each_ref().map(|item| table.get(item)["EntityType"].is_object());
    sandbox.typestamp("backfill --table docs --dry-run").exits(1).says("would repair 2");
    assert_eq!(stamped(), [false; 3]);
    sandbox.typestamp("backfill --table docs --type Comment").exits(0);
    assert_eq!(stamped(), [false, false, true]);
    sandbox
        .typestamp("backfill --table docs --undone undone.jsonl")
        .exits(1)
        .says("--allow-removals")
        .says("WS#acme / DOC#2");
    assert_eq!((stamped(), sandbox.read("undone.jsonl").lines().count()), ([true, false, true], 1));
    sandbox.typestamp("backfill --table docs --allow-removals").exits(0);
    assert!(stamped() == [true; 3] && !sandbox.path("typestamp-backfill-docs.json").exists());

    let function = Function::start(&sandbox, "processor");
    function.process(&[&table.records()[3..], &[record(9, Value::Null, items[0].clone())]].concat());
    assert_eq!(["Silent", "DeliveriesWithheld"].map(|name| function.metric(name)), [3, 1]);
    sandbox.typestamp("backfill --table docs --type Dokument").exits(2).notes("did you mean `Document`");
}

#[test]
fn it_waits_out_throttling_stops_at_ctrl_c_and_resumes_inside_a_page() {
    stop_and_resume("INT");
}

#[test]
fn it_stops_in_the_same_way_when_its_container_does() {
    stop_and_resume("TERM");
}

fn stop_and_resume(signal: &str) {
    let table = Aws::embedded().table(&[]);
    table.put_all((0..40).map(|number| doc(number, json!({}))));
    let (aws, writes) = (table.aws.clone(), AtomicUsize::new(0));
    let front =
        Stub::start(move |request| match request.operation == "UpdateItem" && writes.fetch_add(1, SeqCst) < 3 {
            true => Reply::error(400, "ThrottlingException", ""),
            false => aws.forward(request),
        });
    let sandbox = Sandbox::new(DOCS).at(&front.url);
    let mut slow =
        Running::start(sandbox.command("typestamp").args("backfill --table docs --segments 1 --max-wcu 3".split(' ')));
    slow.wait_until(|_| table.records().len() >= 44);
    sandbox.command("/bin/sh").args(["-c", &format!("kill -{signal} {}", slow.child.id())]).status().unwrap();
    assert_eq!(slow.child.wait().unwrap().code(), Some(1), "{}", slow.log());
    assert!(table.records().len() < 80, "the budget did not hold it back");
    assert_eq!(sandbox.typestamp("backfill --table docs --json").exits(0).json()["scanned"], 40);
    assert_eq!(table.records().len(), 80);
}

#[test]
fn a_state_file_of_format_1_resumes() {
    let table = Aws::embedded().table(&[]);
    table.put_all((1..4).map(|number| typed(json!({ "PK": "D#1", "SK": number.to_string() }))));
    let rules = "[table]\npartition_key = \"PK\"\nsort_key = \"SK\"\ntype_field = \"T\"\n[types.Doc]\nmatch = { PK = \"D#{id}\" }\n";
    let sandbox = Sandbox::new(rules).at(&table.aws.url);
    let state = r#"{"version":1,"rules":"fa9f025267a3ef33ec5e6578b710d682","table_id":"ID",
        "assignment":{"table":"docs","segments":1,"types":[],"allow_removals":false,"dry_run":false},
        "segments":[{"cursor":"{\"PK\":{\"S\":\"D#1\"},\"SK\":{\"S\":\"2\"}}","done":false,"examples":[],
                     "counts":{"scanned":2,"repaired":0,"untyped":0,"write_units":0,"undone":{}}}]}"#;
    sandbox.write("state.json", state.replace("\"version\":1", "\"version\":2"));
    sandbox.typestamp("backfill --table docs --state state.json").exits(2).notes("upgrade typestamp");
    sandbox.write("state.json", state);
    sandbox.typestamp("backfill --table docs --state state.json").exits(2).notes("another table named docs");
    let described = table.call("DescribeTable", json!({}));
    sandbox.write("state.json", state.replace("\"ID\"", &described["Table"]["TableId"].to_string()));

    sandbox.typestamp("backfill --table docs --state state.json").exits(0).says("Scanned 3 items and repaired 1");
}

#[test]
fn it_takes_a_quarter_of_a_provisioned_table_and_says_so() {
    let table = Aws::embedded().table(&[]);
    let capacity = json!({ "ReadCapacityUnits": 40, "WriteCapacityUnits": 80 });
    table.call("UpdateTable", json!({ "BillingMode": "PROVISIONED", "ProvisionedThroughput": capacity }));
    let aws = Stub::start(move |request| table.aws.forward(request));
    Sandbox::new(DOCS)
        .at(&aws.url)
        .typestamp("backfill --table docs --segments 1")
        .exits(0)
        .notes("10 read units a second (--max-rcu): a quarter of the table's provisioned 40")
        .notes("20 write units a second (--max-wcu): a quarter of the table's provisioned 80");
    assert_eq!(aws.requests("Scan")[0].json()["Limit"], 40);
}

#[test]
fn it_passes_on_dynamodbs_reason_and_promises_no_resuming_of_a_dry_run() {
    let table = Aws::embedded().table(&[]);
    table.put_all([doc(1, json!({}))]);
    let refusing = |operation: &'static str, message: &'static str| {
        let embedded = table.aws.clone();
        let aws = Stub::start(move |request| match request.operation == operation {
            true => Reply::error(400, "ValidationException", message),
            false => embedded.forward(request),
        });
        Sandbox::new(DOCS).at(&aws.url)
    };
    let of_the_item = refusing("UpdateItem", "Nesting Levels have exceeded supported limits");
    of_the_item.typestamp("backfill --table docs --undone undone.jsonl").exits(1).says("Nesting Levels");
    assert!(of_the_item.read("undone.jsonl").contains("Nesting Levels"));
    of_the_item.typestamp("backfill --table docs --undone undone.jsonl").exits(1);
    of_the_item.typestamp("backfill --table docs --undone typestamp.toml").exits(2).notes("holds something else");
    refusing("UpdateItem", "Something new")
        .typestamp("backfill --table docs")
        .exits(2)
        .notes("Something new")
        .notes("resumes");
    let dry = refusing("Scan", "Something new").typestamp("backfill --table docs --dry-run").exits(2);
    assert!(!dry.notes("it stopped: ").stderr.contains("resumes"));
}

#[test]
fn it_refuses_to_write_what_any_index_takes_with_another_type() {
    let table = Aws::embedded().table(&[["ByVersion", "version", "SK", "ALL"], ["ByType", "EntityType", "SK", "ALL"]]);
    let stamping = |value: &str| DOCS.replace("aliases", &format!("also_stamp = {{ version = {value} }}\naliases"));
    let cases = [
        (stamping("1"), "`version` is a key of ByVersion with the type S and the rules write N"),
        (stamping("''"), "the rules write an empty string"),
        (
            format!("{DOCS}[depth]\nkey_fields = ['a']"),
            "`EntityType` is a key of ByType with the type S and the rules write N",
        ),
    ];
    for (rules, problem) in cases {
        let sandbox = Sandbox::new(&rules).at(&table.aws.url);
        sandbox.typestamp("backfill --table docs").exits(2).notes(problem);
        sandbox.typestamp("doctor --table docs").exits(1).says(problem);
    }
    Sandbox::new(&stamping("'1'")).at(&table.aws.url).typestamp("backfill --table docs").exits(0);
}

#[test]
fn a_second_run_of_the_same_backfill_is_refused() {
    let table = Aws::embedded().table(&[]);
    table.put_all((0..20).map(|number| doc(number, json!({}))));
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    let first = Running::start(sandbox.command("typestamp").args("backfill --table docs --max-wcu 1".split(' ')));
    first.wait_until(|_| table.records().len() > 20);
    sandbox.typestamp("backfill --table docs").exits(2).notes("another backfill is running");
    drop(first);
    sandbox.typestamp("backfill --table docs").exits(0);
}

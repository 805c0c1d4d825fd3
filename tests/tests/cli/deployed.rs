//! The commands beside a deployed stack, which stubs play.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Function, Reply, Sandbox, Stub, Table, definition, doc, record};

/// What a real processor says of itself.
fn description(rules: &str, writes: &str) -> Value {
    let sandbox = Sandbox::new(rules).with("TYPESTAMP_WRITES", writes);
    Function::start(&sandbox, "processor").invoke(r#"{"typestamp":"describe"}"#, std::time::Duration::from_secs(60))
}

/// A table with one untyped item, a function on its stream, and a bucket with that item's repair.
fn stack(description: Value) -> (Table, Stub) {
    let table = Aws::embedded().table(&[]);
    table.put_all([doc(1, json!({}))]);
    let record = record(1, doc(1, json!({})), Value::Null);
    let embedded = table.aws.clone();
    let aws = Stub::start(move |request| match (&*request.operation, &*request.path) {
        (_, path) if path.contains("event-source-mappings") => {
            Reply::ok(json!({ "EventSourceMappings": [{ "FunctionArn": "arn:aws:lambda:us-east-1:1:function:f" }] }))
        }
        (_, path) if path.ends_with("/configuration") => {
            Reply::ok(json!({ "Environment": { "Variables": { "TYPESTAMP_BUCKET": "aside" } } }))
        }
        (_, path) if path.ends_with("/invocations") => Reply::ok(&description),
        ("GET", "/aside/") => {
            Reply::ok("<ListBucketResult><Contents><Key>quarantine/docs/1.json</Key></Contents></ListBucketResult>")
        }
        ("GET", _) => {
            Reply::ok(json!({ "version": 1, "reason": "x", "stage": "repair", "route": null, "record": record }))
        }
        ("PUT", _) => Reply::ok(""),
        _ => embedded.forward(request),
    });
    (table, aws)
}

#[test]
fn a_function_that_would_write_everything_back_stops_backfill_and_replay() {
    let other = DOCS.replace("open", "draft");
    let with_a_route = format!("{DOCS}[[routes]]\nname = 'r'\nto = {{ lambda = 'g' }}");
    let cases = [
        (description(&other, "on"), "", 2, Some("or give --ignore-deployed"), false),
        (description(&other, "on"), " --dry-run", 0, Some("warning: f runs other rules"), false),
        (description(&other, "on"), " --ignore-deployed", 0, None, true),
        (description(&other, "off"), "", 0, Some("Its writes are off"), true),
        (description(&with_a_route, "on"), "", 0, None, true),
        (json!("nonsense"), "", 2, Some("cannot tell"), false),
    ];
    for (description, flags, status, note, is_written) in cases {
        for command in ["backfill --table docs", "replay --bucket aside"] {
            let (table, aws) = stack(description.clone());
            let output = Sandbox::new(DOCS).at(&aws.url).typestamp(&format!("{command}{flags}")).exits(status);
            notes_only(&output.stderr, note);
            assert_eq!(table.get(&doc(1, json!({})))["EntityType"].is_object(), is_written, "{command}{flags}");
        }
    }
}

#[track_caller]
fn notes_only(stderr: &str, note: Option<&str>) {
    assert!(note.map_or(!stderr.contains("warning"), |note| stderr.contains(note)), "{note:?}: {stderr}");
}

#[test]
fn a_function_whose_writes_are_on_stops_an_undo() {
    let cases = [
        (description(DOCS, "on"), "", 2, Some("Writes=off first"), false),
        (description(DOCS, "on"), " --dry-run", 0, Some("warning: f has its writes on"), false),
        (description(DOCS, "on"), " --ignore-deployed", 0, None, true),
        (description(DOCS, "off"), "", 0, None, true),
        (json!("nonsense"), "", 2, Some("cannot tell"), false),
    ];
    for (description, flags, status, note, is_undone) in cases {
        let (table, aws) = stack(description);
        let sandbox = Sandbox::new(DOCS).at(&aws.url);
        sandbox.typestamp("backfill --table docs --journal j --ignore-deployed").exits(0);
        notes_only(&sandbox.typestamp(&format!("undo --table docs --journal j{flags}")).exits(status).stderr, note);
        assert_eq!(table.get(&doc(1, json!({})))["EntityType"].is_null(), is_undone, "{flags}");
    }
}

#[test]
fn a_failed_segments_own_reason_is_shown() {
    let table = Aws::embedded().table(&[]);
    let aws = Stub::start(move |request| match &*request.operation {
        "DescribeStateMachine" => Reply::ok(json!({ "definition": definition("aside") })),
        "StartExecution" => Reply::ok(json!({ "executionArn": "arn:run" })),
        "ListMapRuns" => Reply::ok(json!({ "mapRuns": [{ "mapRunArn": "arn:map" }] })),
        "ListExecutions" if request.body.contains("arn:map") => {
            Reply::ok(json!({ "executions": [{ "executionArn": "arn:child", "status": "FAILED" }] }))
        }
        "ListExecutions" => Reply::ok(json!({ "executions": [] })),
        "DescribeExecution" if request.body.contains("arn:child") => Reply::ok(
            json!({ "status": "FAILED", "cause": json!({ "errorMessage": "the key is disabled" }).to_string() }),
        ),
        "DescribeExecution" => Reply::ok(json!({ "status": "FAILED", "cause": "The failure threshold was exceeded" })),
        "GET" if request.path.contains("account-settings") => {
            Reply::ok(json!({ "AccountLimit": { "ConcurrentExecutions": 10 } }))
        }
        "GET" if request.path == "/aside/" => Reply::ok("<ListBucketResult></ListBucketResult>"),
        _ => table.aws.forward(request),
    });
    let run = Sandbox::new(DOCS).at(&aws.url).typestamp("backfill --table docs --distributed --state-machine arn");
    run.exits(2).notes("a segment failed: the key is disabled").notes("Running 2 segments");
}

const DISTRIBUTED_UNDO: &str = "undo --table docs --journal j --distributed --state-machine arn";

/// The command has started a distributed undo, and lost sight of it. The next look at the execution gives `next_look`.
fn unfollowed_undo(next_look: fn() -> Reply) -> (Stub, Sandbox) {
    let table = Aws::embedded().table(&[]);
    table.put_all([doc(1, json!({}))]);
    let looks = AtomicUsize::new(0);
    let counts = json!({ "scanned": 1, "repaired": 1, "untyped": 0, "write_units": 1, "undone": {} });
    let progress = json!({ "cursor": null, "done": true, "counts": counts, "examples": [] });
    let aws = Stub::start(move |request| match &*request.operation {
        "DescribeStateMachine" => Reply::ok(json!({ "definition": definition("aside") })),
        "ListExecutions" => Reply::ok(json!({ "executions": [] })),
        "StartExecution" => Reply::ok(json!({ "executionArn": "arn:run" })),
        "DescribeExecution" => match looks.fetch_add(1, SeqCst) {
            0 => Reply::error(400, "ExpiredTokenException", ""),
            1 => next_look(),
            _ => succeeded(),
        },
        "PUT" => Reply::ok(""),
        "GET" if request.path == "/aside/" => {
            Reply::ok("<ListBucketResult><Contents><Key>backfill/run/0.json</Key></Contents></ListBucketResult>")
        }
        "GET" if request.path.starts_with("/aside/") => Reply::ok(json!({ "version": 1, "progress": progress })),
        _ => table.aws.forward(request),
    });
    let sandbox = Sandbox::new(DOCS).at(&aws.url);
    sandbox.typestamp("backfill --table docs --journal j").exits(0);
    sandbox.typestamp(DISTRIBUTED_UNDO).exits(2);
    (aws, sandbox)
}

fn succeeded() -> Reply {
    Reply::ok(json!({ "status": "SUCCEEDED", "output": "[0]" }))
}

#[test]
fn a_distributed_undo_that_ended_while_nobody_followed_it_is_reported_and_not_run_again() {
    let (aws, sandbox) = unfollowed_undo(succeeded);
    sandbox.typestamp(DISTRIBUTED_UNDO).exits(0).says("restored 1");
    assert_eq!([aws.requests("PUT").len(), aws.requests("StartExecution").len()], [2, 1]);
}

#[test]
fn a_distributed_undo_that_aws_has_forgotten_is_copied_and_started_again() {
    let (aws, sandbox) = unfollowed_undo(|| Reply::error(400, "ExecutionDoesNotExist", ""));
    sandbox.typestamp(DISTRIBUTED_UNDO).exits(0).says("restored 1");
    assert_eq!([aws.requests("PUT").len(), aws.requests("StartExecution").len()], [4, 2]);
}

#[test]
fn a_distributed_undo_goes_on_locally_only_once_its_execution_has_ended() {
    let (aws, sandbox) = unfollowed_undo(|| Reply::ok(json!({ "status": "RUNNING" })));
    sandbox.typestamp("undo --table docs --journal j").exits(2).notes("still running as arn:run");
    assert!(aws.requests("GetItem").is_empty());
    sandbox.typestamp("undo --table docs --journal j").exits(0).notes("Resuming").says("restored 1");
}

#[test]
fn the_backfill_function_plans_within_the_accounts_concurrency_and_the_tables_capacity() {
    let table = Aws::embedded().table(&[]);
    let capacity = json!({ "ReadCapacityUnits": 40, "WriteCapacityUnits": 80 });
    table.call("UpdateTable", json!({ "BillingMode": "PROVISIONED", "ProvisionedThroughput": capacity }));
    let aws = Stub::start(move |request| match &*request.operation {
        "GET" => {
            Reply::ok(json!({ "AccountLimit": { "ConcurrentExecutions": 1000, "UnreservedConcurrentExecutions": 10 } }))
        }
        _ => table.aws.forward(request),
    });
    let sandbox = Sandbox::new(DOCS).at(&aws.url).with("TYPESTAMP_TABLE", "docs");
    let request = json!({ "plan": { "run": "r", "bucket": "aside", "request": {} } });
    let planned = Function::start(&sandbox, "backfill").invoke(request, std::time::Duration::from_secs(60));
    assert_eq!(planned["segments"], json!([0, 1]));
    assert_eq!([&planned["plan"]["wcu_per_segment"], &planned["plan"]["rcu_per_segment"]], [10.0, 5.0]);
}

#[test]
fn a_profile_from_aws_login_signs_the_calls() {
    let table = Aws::embedded().table(&[]);
    let aws = Stub::start(move |request| table.aws.forward(request));
    let sandbox = Sandbox::new(DOCS).at(&aws.url);
    sandbox.write("config", "[default]\nlogin_session = arn:aws:iam::111:user/ann\nregion = us-east-1\n");
    let key = json!({ "accessKeyId": "FROMLOGIN", "secretAccessKey": "s", "sessionToken": "t", "accountId": "111", "expiresAt": "2999-01-01T00:00:00Z" });
    // The file's name is the SHA-256 of the session's.
    sandbox.write(
        "cache/7e45849787b9583d162d33b6accc85fa94244553fe2391faa610e37f1ed5f0a9.json",
        json!({ "accessToken": key, "tokenType": "aws_sigv4", "refreshToken": "r", "clientId": "c", "dpopKey": "k" })
            .to_string(),
    );
    let mut command = sandbox.command("typestamp");
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    command.env("AWS_CONFIG_FILE", sandbox.path("config")).env("AWS_LOGIN_CACHE_DIRECTORY", sandbox.path("cache"));
    let output = command.args(["audit", "--table", "docs"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(aws.requests("Scan")[0].header("authorization").unwrap().contains("FROMLOGIN"));
}

#[test]
fn doctor_says_when_the_processor_is_of_another_release() {
    let mut described = description(DOCS, "on");
    let doctor = |described: &Value| {
        let (_table, aws) = stack(described.clone());
        Sandbox::new(DOCS).at(&aws.url).typestamp("doctor --table docs").stdout
    };
    assert!(!doctor(&described).contains("and this command is"));
    described["version"] = json!("0.0.9");
    assert!(
        doctor(&described).contains(concat!("f is typestamp 0.0.9, and this command is ", env!("CARGO_PKG_VERSION")))
    );
}

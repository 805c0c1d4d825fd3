use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use typestamp_core::rules::Rules;
use typestamp_tests::{Aws, DOCS, Reply, Sandbox, Stub, doc, record, repository};

#[test]
fn the_shipped_rules_pass_their_examples_without_a_warning() {
    let examples = fs::read_dir(repository().join("examples")).unwrap().map(|file| file.unwrap().path());
    let others = ["typestamp.toml", "examples/consumers/typestamp.toml", "examples/subscribers/typestamp.toml"]
        .map(|path| repository().join(path));
    for path in examples.filter(|path| path.is_file()).chain(others) {
        let report = Sandbox::new(&fs::read_to_string(&path).unwrap()).typestamp("check --json").exits(0).json();
        assert!(report["examples"].as_u64() > Some(0) && report["warnings"] == json!([]), "{path:?}: {report}");
    }
}

#[test]
fn check_tells_problems_from_being_unable_to_run() {
    let failing = format!(
        "{DOCS}[[examples]]\nitem = {{ PK = 'WS#a', SK = 'DOC#1' }}\ntype = 'Comment'\nset = {{}}\nremove = ['x']"
    );
    Sandbox::new(&failing)
        .typestamp("check")
        .exits(1)
        .says("its type is Document, not Comment")
        .says("the repair sets")
        .says("removes []");
    let refused = Sandbox::new("[table]\npartition_key = 1");
    assert_eq!(refused.typestamp("check --json").exits(1).json()["errors"][0]["line"], 2);
    refused.typestamp("explain -").exits(2).notes("typestamp.toml:2:17");
    refused.typestamp("check --rules absent.toml").exits(2).notes("typestamp infer");
    refused.typestamp("completions bash").exits(0).says("--allow-removals");
}

#[test]
fn the_policy_names_each_resource_and_grants_no_more_than_the_rules_need() {
    let routes = "[[routes]]\nname = 'a'\nto = { sqs = '${Q}' }\n[[routes]]\nname = 'b'\nto = { eventbridge = 'bus' }";
    let sandbox =
        Sandbox::new(&format!("{DOCS}{routes}")).with("Q", "https://sqs.eu-west-1.amazonaws.com/111/search.fifo");
    let statements = |flags: &str| {
        let mut policy = sandbox.typestamp(&format!("policy --table docs --account 222{flags}")).exits(0).json();
        let rows = policy["Statement"].as_array_mut().unwrap().iter_mut().map(|each| {
            assert_eq!(each["Effect"], "Allow");
            [each["Action"].take(), each["Resource"].take(), each["Condition"].take()]
        });
        json!(rows.collect::<Vec<_>>())
    };
    let (table, bucket) = ("arn:aws:dynamodb:us-east-1:222:table/docs", "arn:aws:s3:::aside");
    let under = |prefixes: &[&str]| Vec::from_iter(prefixes.iter().map(|prefix| format!("{bucket}/{prefix}*")));
    let stream = json!([
        ["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator", "dynamodb:ListStreams"],
        [format!("{table}/stream/*")],
        null
    ]);
    let repair = json!([["dynamodb:UpdateItem"], [table], null]);
    let checks = json!([
        ["dynamodb:DescribeGlobalTable", "dynamodb:DescribeTable", "dynamodb:DescribeTimeToLive"],
        [table, "arn:aws:dynamodb::222:global-table/docs"],
        null
    ]);
    let queue = json!([["sqs:SendMessage"], ["arn:aws:sqs:eu-west-1:111:search.fifo"], null]);
    let bus =
        json!([["events:DescribeEventBus", "events:PutEvents"], ["arn:aws:events:us-east-1:222:event-bus/bus"], null]);
    let list = json!([["s3:ListBucket"], [bucket], null]);
    let find = json!([["lambda:ListEventSourceMappings"], ["*"], null]);
    let ask = json!([
        ["lambda:GetFunctionConfiguration", "lambda:InvokeFunction"],
        ["arn:aws:lambda:us-east-1:222:function:f"],
        null
    ]);

    // Lambda refuses a mapping unless its role may write anywhere in the on-failure bucket.
    let store = json!([["s3:PutObject"], under(&[""]), { "StringEquals": { "s3:ResourceAccount": "222" } }]);
    let key = |actions: &[&str], service: &str, context: &str, of: Value| {
        let condition = json!({ "kms:ViaService": format!("{service}.us-east-1.amazonaws.com"), format!("kms:EncryptionContext:aws:{service}:{context}"): of });
        json!([actions, ["arn:aws:kms:us-east-1:222:key/*"], { "StringLike": condition }])
    };
    let table_key = key(&["kms:Decrypt"], "dynamodb", "tableName", json!("docs"));
    let bucket_key = key(&["kms:Decrypt", "kms:GenerateDataKey"], "s3", "arn", json!([bucket, format!("{bucket}/*")]));
    let processor = json!([stream, store, list, repair, checks, table_key, bucket_key, queue, bus]);
    assert_eq!(statements(" --bucket aside"), processor);
    let scan = json!([["dynamodb:BatchGetItem", "dynamodb:GetItem", "dynamodb:Scan"], [table], null]);
    let indexes = json!([["dynamodb:Query", "dynamodb:Scan"], [format!("{table}/index/*")], null]);
    let export = json!([["dynamodb:DescribeExport"], [format!("{table}/export/*")], null]);
    assert_eq!(
        statements(" --role backfill --function f"),
        json!([scan, indexes, export, repair, checks, find, ask, table_key])
    );
    let get = json!([["dynamodb:GetItem"], [table], null]);
    let read = json!([["s3:GetObject"], under(&["quarantine/", "aws/lambda/", "replayed/"]), null]);
    let receipts = json!([["s3:PutObject"], under(&["replayed/", "journal/processor/", "events/"]), null]);
    let replay = json!([get, list, read, receipts, repair, checks, find, ask, table_key, bucket_key, queue, bus]);
    assert_eq!(statements(" --role replay --function f --bucket aside"), replay);
    sandbox.write("typestamp.toml", "[table]\npartition_key = 'PK'");
    assert_eq!(statements(""), json!([stream, checks, table_key]));
}

#[test]
fn replay_holds_to_the_deployed_functions_rules_and_switches() {
    let digest = Rules::parse(DOCS, "docs").unwrap().digest();
    for (rules, writes, refusal) in
        [("other".to_owned(), true, "runs other rules"), (digest, false, "writes or routes off")]
    {
        let lambda = Stub::start(move |_| {
            Reply::ok(
                json!({ "version": "0.1.0", "rules": rules, "repair_rules": rules, "writes": writes, "routes": true }),
            )
        });
        Sandbox::new(DOCS).at(&lambda.url).typestamp("replay --function f --bucket aside").exits(2).notes(refusal);
    }
}

#[test]
fn the_shells_variables_do_not_redirect_a_deployed_functions_events() {
    let rules = format!("{DOCS}[[routes]]\nname = 'main'\nto = {{ sqs = '${{QUEUE}}' }}");
    let digest = Rules::parse(&rules, "docs").unwrap().digest();
    let record = record(1, doc(1, json!({})), Value::Null);
    let aws = Stub::start(move |request| match (&*request.operation, &*request.path) {
        ("SendMessageBatch", _) => Reply::ok(json!({ "Successful": [{ "Id": "0" }] })),
        ("POST", _) => Reply::ok(
            json!({ "version": "0.1.0", "rules": digest, "repair_rules": digest, "writes": true, "routes": true }),
        ),
        (_, path) if path.ends_with("/configuration") => {
            let variables = json!({ "QUEUE": "http://127.0.0.1/1/production", "TYPESTAMP_BUCKET": "aside" });
            Reply::ok(json!({ "Environment": { "Variables": variables } }))
        }
        (_, "/aside/quarantine/1.json") => {
            Reply::ok(json!({ "version": 1, "reason": "x", "stage": "route", "route": "main", "record": record }))
        }
        ("GET", "/aside/") => {
            Reply::ok("<ListBucketResult><Contents><Key>quarantine/1.json</Key></Contents></ListBucketResult>")
        }
        ("PUT", _) => Reply::ok(""),
        _ => Reply::error(404, "NotFound", ""),
    });
    let shell = Sandbox::new(&rules).with("QUEUE", "http://127.0.0.1/1/staging").with("TYPESTAMP_BUCKET", "other");
    shell.at(&aws.url).typestamp("replay --function f --route main");
    let queues: BTreeSet<_> =
        aws.requests("SendMessageBatch").iter().map(|sent| sent.json()["QueueUrl"].to_string()).collect();
    assert_eq!(queues, BTreeSet::from([json!("http://127.0.0.1/1/production").to_string()]));
}

#[test]
fn doctor_fails_when_it_cannot_tell_whether_a_reader_is_ours() {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    let aws = Stub::start(move |request| match &request.path {
        path if path.contains("event-source-mappings") => {
            Reply::ok(json!({ "EventSourceMappings": [{ "FunctionArn": "arn:aws:lambda:us-east-1:1:function:f" }] }))
        }
        path if path.contains("functions") => Reply::error(403, "AccessDeniedException", ""),
        _ => table.aws.forward(request),
    });
    let report = Sandbox::new(DOCS).at(&aws.url).typestamp("doctor --table docs").exits(1);
    assert!(!report.says("cannot read the function f").stdout.contains("no typestamp function"));
}

#[test]
fn a_closed_pipe_is_fine_only_where_the_status_carries_no_verdict() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items.json", doc(1, json!({})).to_string());
    for (command, status) in [("explain items.json", 0), ("schema", 0), ("audit items.json", 2), ("check", 2)] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = sandbox.command("typestamp").args(command.split(' ')).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(status), Vec::new()), "{command}");
    }
    sandbox.typestamp("demo --json").exits(2).notes("no JSON form");
}

#[test]
fn the_schema_in_the_repository_is_the_one_that_the_command_prints() {
    let stored = fs::read_to_string(repository().join("cli/rules.schema.json")).unwrap();
    let printed = Sandbox::new("").typestamp("schema").exits(0).stdout;
    assert!(stored == printed, "run `typestamp schema > cli/rules.schema.json`");
}

#[test]
fn the_policy_grants_topics_and_functions() {
    let topic = "arn:aws:sns:eu-west-1:111:news";
    let routes =
        format!("[[routes]]\nname = 'a'\nto = {{ sns = '{topic}' }}\n[[routes]]\nname = 'b'\nto = {{ lambda = 'f' }}");
    let policy =
        Sandbox::new(&format!("{DOCS}{routes}")).typestamp("policy --table docs --account 222").exits(0).json();
    let grants = policy["Statement"].as_array().unwrap().iter().map(|each| json!([each["Action"], each["Resource"]]));
    let function = "arn:aws:lambda:us-east-1:222:function:f";
    assert_eq!(
        Vec::from_iter(grants)[4..],
        [json!([["sns:Publish"], [topic]]), json!([["lambda:InvokeFunction"], [function]])]
    );
}

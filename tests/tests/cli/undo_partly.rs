//! `undo` with the corrected rules at hand.

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Function, Reply, Sandbox, Stub, Table, doc};

fn with_second_index(key: &str) -> String {
    format!("{DOCS}\n[[indexes]]\nname = 'GSI2'\ntypes = ['Document']\nkeys = {{ GSI2PK = '{key}' }}")
}

/// Two documents that only the rule of GSI2 harms, with the corrected rules in `typestamp.toml`.
fn harmed(by_a_backfill: bool) -> (Table, Sandbox) {
    let (table, bucket) = (Aws::embedded().table(&[]), Stub::start(|_| Reply::ok("")));
    let item = |number, status| {
        doc(number, json!({ "status": status, "updatedAt": "1", "GSI2PK": "own", "GSI1PK": "WS#acme" }))
    };
    table.put_all([item(1, "open"), item(2, "closed")]);
    let sandbox = Sandbox::new(&with_second_index("WRONG")).at(&table.aws.url);
    let sandbox = sandbox.with("TYPESTAMP_BUCKET", "aside").with("AWS_ENDPOINT_URL_S3", &bucket.url);
    if by_a_backfill {
        sandbox.typestamp("backfill --table docs --allow-removals --journal j").exits(0);
    } else {
        Function::start(&sandbox, "processor").process(&table.records());
    }
    // Writes are off by now, so this right key goes stale.
    table.patch(&doc(1, json!({})), "updatedAt", json!("2"));
    sandbox.write("bad.toml", with_second_index("WRONG"));
    sandbox.write("typestamp.toml", DOCS);
    (table, sandbox)
}

fn without_the_mistake() -> [Value; 2] {
    let open = json!({ "status": "open", "updatedAt": "2", "GSI1PK": "WS#acme", "GSI1SK": "1" });
    [(1, open), (2, json!({ "status": "closed", "updatedAt": "1" }))].map(|(number, mut item)| {
        (item["EntityType"], item["GSI2PK"]) = (json!("Document"), json!("own"));
        doc(number, item)
    })
}

#[test]
fn a_journal_tells_the_wrong_rules_however_the_corrected_ones_are_given() {
    for flags in ["", " --rules typestamp.toml", " --corrected typestamp.toml", " --rules bad.toml", " --stream"] {
        let (table, sandbox) = harmed(true);
        sandbox.typestamp(&format!("undo --table docs --journal j{flags}")).exits(0).notes("Taking back only what");
        assert_eq!(table.items(), without_the_mistake(), "{flags}");
    }
}

#[test]
fn everything_goes_back_with_all_or_with_only_the_wrong_rules() {
    for (flags, at_hand) in [(" --all", DOCS.to_owned()), ("", with_second_index("WRONG"))] {
        let (table, sandbox) = harmed(true);
        sandbox.write("typestamp.toml", at_hand);
        sandbox.typestamp(&format!("undo --table docs --journal j{flags}")).exits(0).notes("the right ones too");
        assert_eq!(Vec::from_iter(table.items().iter().map(|item| item["EntityType"].is_null())), [true, true]);
    }
}

#[test]
fn the_processor_tells_the_wrong_rules() {
    let (table, sandbox) = harmed(false);
    let off = Sandbox::new(&with_second_index("WRONG")).with("TYPESTAMP_WRITES", "off");
    let answers = [r#"{"typestamp":"describe"}"#, r#"{"typestamp":"rules"}"#]
        .map(|question| Function::start(&off, "processor").invoke(question, std::time::Duration::from_secs(60)));
    let embedded = table.aws.clone();
    let aws = Stub::start(move |request| match &*request.path {
        path if path.contains("event-source-mappings") => {
            Reply::ok(json!({ "EventSourceMappings": [{ "FunctionArn": "f" }] }))
        }
        path if path.ends_with("/configuration") => {
            Reply::ok(json!({ "Environment": { "Variables": { "TYPESTAMP_WRITES": "off" } } }))
        }
        path if path.ends_with("/invocations") => Reply::ok(&answers[usize::from(request.body.contains("rules"))]),
        _ => embedded.forward(request),
    });
    let sandbox = sandbox.at(&aws.url);
    sandbox
        .typestamp("undo --table docs --stream --rules typestamp.toml")
        .exits(2)
        .notes("either may be the corrected");
    sandbox.typestamp("undo --table docs --stream").exits(0).notes("The wrong rules are those of f");
    assert_eq!(table.items(), without_the_mistake());
}

#[test]
fn where_nothing_tells_the_wrong_rules_it_asks_for_them_and_writes_nothing() {
    let (table, sandbox) = harmed(false);
    table.call(
        "UpdateTable",
        json!({
            "AttributeDefinitions": [{ "AttributeName": "GSI2PK", "AttributeType": "S" }],
            "GlobalSecondaryIndexUpdates": [{ "Create": {
                "IndexName": "GSI2",
                "KeySchema": [{ "AttributeName": "GSI2PK", "KeyType": "HASH" }],
                "Projection": { "ProjectionType": "ALL" },
            } }],
        }),
    );
    let before = table.items();
    sandbox.typestamp("undo --table docs --stream").exits(2).notes("name the wrong rules with --wrong");
    sandbox
        .typestamp("undo --table docs --stream --rules typestamp.toml --corrected bad.toml")
        .exits(1)
        .notes("no wrong repair");
    assert_eq!(table.items(), before);
    sandbox.typestamp("undo --table docs --stream --rules bad.toml").exits(0);
    assert_eq!(table.items(), without_the_mistake());
}

#[test]
fn a_half_edited_rules_file_never_means_everything() {
    let (table, sandbox) = harmed(true);
    let before = table.items();
    sandbox.write("typestamp.toml", format!("{DOCS}[[indexes"));
    sandbox.typestamp("undo --table docs --journal j").exits(2).notes("--all");
    assert_eq!(table.items(), before);
}

#[test]
fn a_key_goes_back_to_its_last_right_value_through_two_wrong_deployments() {
    let (table, bucket) = (Aws::embedded().table(&[]), Stub::start(|_| Reply::ok("")));
    let item = doc(1, json!({ "status": "open", "updatedAt": "1" }));
    table.put_all([item.clone()]);
    let sandbox = Sandbox::new(DOCS)
        .at(&table.aws.url)
        .with("TYPESTAMP_BUCKET", "aside")
        .with("AWS_ENDPOINT_URL_S3", &bucket.url);
    for (name, key) in [("right", "{updatedAt}"), ("bad", "BAD"), ("worse", "WORSE")] {
        sandbox.write(&format!("{name}.toml"), DOCS.replace("{updatedAt}", key));
        sandbox.write("typestamp.toml", DOCS.replace("{updatedAt}", key));
        table.patch(&item, "title", json!(name));
        Function::start(&sandbox, "processor").process(table.records().last_chunk::<1>().unwrap());
    }
    sandbox.typestamp("undo --table docs --stream --wrong bad.toml --wrong worse.toml --corrected right.toml").exits(0);
    assert_eq!([&table.get(&item)["GSI1SK"]["S"], &table.get(&item)["EntityType"]["S"]], ["1", "Document"]);
}

#[test]
fn an_undo_of_everything_does_not_resume_once_the_rules_are_corrected() {
    let (table, sandbox) = harmed(true);
    let aws = table.aws.clone();
    let refusing = Stub::start(move |request| match &*request.operation {
        "UpdateItem" => Reply::error(400, "AccessDeniedException", ""),
        _ => aws.forward(request),
    });
    let sandbox = sandbox.at(&refusing.url);
    sandbox.write("typestamp.toml", with_second_index("WRONG"));
    sandbox.typestamp("undo --table docs --journal j").exits(2).notes("resumes it");
    sandbox.write("typestamp.toml", DOCS);
    sandbox.typestamp("undo --table docs --journal j").exits(2).notes("began with other rules in typestamp.toml");
}

#[test]
fn with_a_type_the_other_types_keep_their_repairs() {
    let table = Aws::embedded().table(&[]);
    let comment =
        |number: usize| typestamp_tests::typed(json!({ "PK": "WS#acme", "SK": format!("DOC#1#CMT#{number}") }));
    table.put_all([doc(1, json!({})), comment(1), comment(2)]);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    sandbox.typestamp("backfill --table docs --journal j").exits(0);
    table.delete(&comment(2));
    sandbox.typestamp("undo --table docs --journal j --type Documnet").exits(2).notes("did you mean `Document`");
    sandbox.typestamp("undo --table docs --journal j --type Doc").exits(0);
    assert_eq!(
        Vec::from_iter(table.items().iter().map(|item| item["EntityType"]["S"].as_str())),
        [None, Some("Comment")]
    );
}

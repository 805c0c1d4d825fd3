use serde_json::{Value, json};
use typestamp_tests::{Aws, Function, Reply, Sandbox, Stub, typed};

const RULES: &str = r#"
[table]
partition_key = "PK"
sort_key = "SK"
type_field = "T"
discriminator = ["T", "_et"]

[types.User]
match = { SK = "PROFILE" }
aliases = ["user"]

[types.Token]
match = { SK = "TOKEN#{token}" }
aliases = ["tok"]
also_stamp = { _et = "tok" }

[types.Session]
match = { SK = "TOKEN#both" }

[[indexes]]
name = "ByEmail"
types = ["User"]
keys = { GSI1PK = "{email}" }

[[indexes]]
name = "ByToken"
types = ["Token"]
keys = { GSI2PK = "{token}" }

[[routes]]
name = "all"
to = { lambda = "f" }
"#;

fn item(sort_key: &str, mut more: Value) -> Value {
    (more["PK"], more["SK"]) = (json!("USER#1"), json!(sort_key));
    typed(more)
}

#[test]
fn it_replaces_only_a_named_type_that_the_keys_contradict_and_subscribers_hear_of_it() {
    let table = Aws::embedded().table(&[]);
    let wrong = [
        item("TOKEN#1", json!({ "T": "User", "_et": "user" })),
        item("TOKEN#2", json!({ "T": "user", "GSI1PK": "a@example.com" })),
        item("TOKEN#3", json!({ "T": "Legacy" })),
    ];
    let untouched = [
        item("PROFILE", json!({ "T": "User", "email": "a", "GSI1PK": "a" })),
        item("OTHER", json!({ "T": "User", "email": "a", "GSI1PK": "a" })),
        item("TOKEN#both", json!({ "T": "User", "email": "a", "GSI1PK": "a" })),
    ];
    table.put_all(wrong.iter().chain(&untouched).cloned());
    let (sandbox, before) = (Sandbox::new(RULES).at(&table.aws.url), table.items());
    let token =
        |number: &str| item(&format!("TOKEN#{number}"), json!({ "T": "Token", "_et": "tok", "GSI2PK": number }));
    let now = || wrong.each_ref().map(|item| table.get(item));

    sandbox.typestamp("backfill --table docs --dry-run").says("The stored type is wrong on 3 items");
    sandbox.typestamp("backfill --table docs --restamp user --journal j").exits(1).says("needs_removals");
    assert_eq!(now(), [token("1"), wrong[1].clone(), wrong[2].clone()]);
    sandbox.typestamp("backfill --table docs --restamp User --restamp Legacy --allow-removals --journal j").exits(0);
    assert_eq!((now(), untouched.each_ref().map(|item| table.get(item))), (["1", "2", "3"].map(token), untouched));

    sandbox.typestamp("backfill --table docs --restamp Usr --dry-run").exits(0).says("found nothing to replace");

    let subscriber = Stub::start(|_| Reply::ok("null"));
    Function::start(&Sandbox::new(RULES).at(&subscriber.url), "processor").process(&table.records()[6..]);
    let events =
        subscriber.requests("POST").into_iter().flat_map(|call| call.json()["events"].as_array().unwrap().clone());
    let mut heard: Vec<_> =
        events.map(|event| format!("{} {}", event["data"]["previous_entity"], event["data"]["entity"])).collect();
    heard.sort();
    assert_eq!(heard, [r#""Legacy" "Token""#, r#""User" "Token""#, r#""User" "Token""#]);

    assert_eq!(sandbox.typestamp("undo --table docs --stream --all --json").exits(1).json()["items"], 0);
    sandbox.typestamp("undo --table docs --journal j").exits(0);
    assert_eq!(table.items(), before);
}

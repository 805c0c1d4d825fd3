//! `seed` on a real engine, with a queue that can race, refuse and fail.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Reply, Running, Sandbox, Stub, Table, doc, typed};

const SEED: &str = "seed --table docs --route copy --ignore-deployed --json";
const ROUTE: &str = "[[routes]]\nname = 'copy'\ntypes = ['Document']\nwhen = { status = 'open' }\nomit = ['secret']\nto = { sqs = '${QUEUE}' }\n";

struct World {
    table: Table,
    front: Stub,
    sandbox: Sandbox,
    accepted: Arc<Mutex<Vec<Value>>>,
}

fn open(number: usize, title: &str) -> Value {
    let plain =
        json!({ "PK": format!("WS#{number}"), "SK": format!("DOC#{number}"), "status": "open", "title": title });
    typed(crate::with(plain, json!({ "secret": "hidden" })))
}

/// `on_event` runs as the queue gets an event. It may give the code of an error for that entry.
fn world(items: usize, on_event: impl Fn(&Value, &Table) -> Option<&'static str> + Send + Sync + 'static) -> World {
    let (table, accepted) = (Aws::embedded().table(&[]), Arc::<Mutex<Vec<Value>>>::default());
    table.put_all((0..items).map(|number| open(number, "old")));
    let (behind, events) = (table.clone(), Arc::clone(&accepted));
    let front = Stub::start(move |request| {
        if request.operation != "SendMessageBatch" {
            return behind.aws.forward(request);
        }
        let (mut successful, mut failed) = (Vec::new(), Vec::new());
        for entry in request.json()["Entries"].as_array().unwrap() {
            let event: Value = serde_json::from_str(entry["MessageBody"].as_str().unwrap()).unwrap();
            match on_event(&event, &behind) {
                Some(code) => failed.push(json!({ "Id": entry["Id"], "Code": code, "SenderFault": true })),
                None => {
                    events.lock().unwrap().push(event);
                    successful.push(json!({ "Id": entry["Id"], "MessageId": "1", "MD5OfMessageBody": "0" }));
                }
            }
        }
        Reply::ok(json!({ "Successful": successful, "Failed": failed }))
    });
    let sandbox =
        Sandbox::new(&format!("{DOCS}{ROUTE}")).at(&front.url).with("QUEUE", &format!("{}/1/copy.fifo", front.url));
    World { table, front, sandbox, accepted }
}

fn is_of(event: &Value, number: usize) -> bool {
    event["data"]["keys"]["SK"]["S"] == format!("DOC#{number}")
}

impl World {
    fn events_of(&self, number: usize) -> Vec<Value> {
        self.accepted.lock().unwrap().iter().filter(|event| is_of(event, number)).cloned().collect()
    }

    /// A subscriber that applies the events as they come has the title of each open document.
    fn assert_the_copy_is_right(&self) {
        let mut copy = BTreeMap::new();
        for data in self.accepted.lock().unwrap().iter().map(|event| &event["data"]) {
            copy.insert(data["keys"]["SK"].to_string(), data["new"]["title"].clone());
        }
        copy.retain(|_, title| !title.is_null());
        let open = self.table.items().into_iter().filter(|item| item["status"]["S"] == "open");
        assert_eq!(copy, open.map(|item| (item["SK"].to_string(), item["title"].clone())).collect());
    }
}

#[test]
fn it_sends_what_the_route_shows_and_corrects_what_a_writer_overtook() {
    let world = world(30, |event, table| {
        if event["data"]["new"]["title"]["S"] == "old" {
            match (0..4).find(|&number| is_of(event, number)) {
                Some(0) => table.put_all([open(0, "new")]),
                Some(1) => table.delete(&open(1, "")),
                Some(2) => table.patch(&open(2, ""), "status", json!("draft")),
                Some(3) => table.patch(&open(3, ""), "secret", json!("hidden anew")),
                _ => {}
            }
        }
        None
    });
    world.table.put_all([doc(99, json!({ "status": "draft" }))]);
    let dry = world.sandbox.typestamp(&format!("{SEED} --dry-run")).exits(0).json();
    assert_eq!(
        (["scanned", "items", "events"].map(|name| &dry[name]), world.events_of(5).len()),
        ([&json!(31), &json!(30), &json!(0)], 0)
    );

    let report = world.sandbox.typestamp(SEED).exits(0).json();
    assert_eq!(["scanned", "items", "events"].map(|name| &report[name]), [31, 30, 33]);
    world.assert_the_copy_is_right();
    let kinds = |number| {
        Vec::from_iter(world.events_of(number).iter().map(|event| event["data"]["op"].to_string()))
            .join(" ")
            .replace('"', "")
    };
    assert_eq!([0, 1, 2, 3].map(kinds), ["insert insert", "insert remove", "insert remove", "insert"]);
    let event = &world.events_of(5)[0];
    assert_eq!(
        (&event["seeded"], &event["data"]["sequence"], &event["data"]["captures"]["doc"]),
        (&json!(true), &json!("0"), &json!("5"))
    );
    assert!(typestamp::Event::parse(&event.to_string()).unwrap().seeded);

    let calls = Vec::from_iter(world.front.requests("SendMessageBatch").iter().map(|call| call.json()));
    let entries = || calls.iter().flat_map(|call| call["Entries"].as_array().unwrap());
    assert!(entries().all(|entry| !["hidden", "draft"].iter().any(|word| entry.to_string().contains(word))));
    assert_eq!(BTreeMap::from_iter(entries().map(|entry| (entry["MessageDeduplicationId"].as_str(), ()))).len(), 33);
    assert!(world.front.requests("Scan").iter().all(|scan| scan.json()["ConsistentRead"] == true));
    assert!(
        world
            .front
            .requests("BatchGetItem")
            .iter()
            .all(|read| read.json()["RequestItems"]["docs"]["ConsistentRead"] == true)
    );
    assert_eq!(world.front.requests("UpdateItem").len(), 0);
    assert!(
        !world.sandbox.path("typestamp-seed-docs-copy.json").exists()
            && !world.sandbox.path("typestamp-seed-docs-copy.json.keys").exists()
    );
}

#[test]
fn an_item_that_is_deleted_while_the_seed_is_dead_leaves_the_copy() {
    let world = world(300, |_, _| None);
    let command = format!("{SEED} --max-events 50 --segments 2");
    let first = Running::start(world.sandbox.command("typestamp").args(command.split(' ')));
    first.wait_until(|_| world.accepted.lock().unwrap().len() > 10);
    world.sandbox.typestamp(SEED).exits(2).notes("another seed is running");
    drop(first);
    let sent = world.accepted.lock().unwrap()[0]["data"].clone();
    world.table.delete(&sent["keys"]);

    world.sandbox.write("typestamp.toml", format!("{DOCS}{}", ROUTE.replace("'secret'", "'secret', 'other'")));
    world.sandbox.typestamp(SEED).exits(2).notes("empty the subscriber's copy");
    world.sandbox.write("typestamp-seed-docs-copy.json.keys/mine", "the user's");
    world.sandbox.typestamp(&format!("{SEED} --start-over")).exits(0);
    assert_eq!(world.sandbox.read("typestamp-seed-docs-copy.json.keys/mine"), "the user's");
    world.assert_the_copy_is_right();
    let removal =
        world.accepted.lock().unwrap().iter().find(|event| event["type"] == "Document.remove").unwrap()["data"].clone();
    assert_eq!(
        [&removal["old"], &removal["captures"], &removal["outside"]],
        [&sent["keys"], &sent["captures"], &json!(["old"])]
    );
}

#[test]
fn a_target_that_is_down_stops_it_and_the_same_command_goes_on() {
    static IS_UP: AtomicBool = AtomicBool::new(false);
    let count = Mutex::new(0);
    let world = world(200, move |_, _| {
        *count.lock().unwrap() += 1;
        (*count.lock().unwrap() > 120 && !IS_UP.load(SeqCst)).then_some("AccessDenied")
    });
    let command = format!("{SEED} --segments 1 --max-rcu 100000 --max-events 100000");
    world.table.put_all((200..1_200).map(|number| doc(number, json!({}))));
    world
        .sandbox
        .typestamp(&command)
        .exits(2)
        .notes("the target of `copy` takes no events")
        .notes("the same command resumes");
    IS_UP.store(true, SeqCst);
    let report = world.sandbox.typestamp(&command).exits(0).json();
    assert_eq!(["scanned", "items"].map(|name| &report[name]), [1_200, 200]);
    world.assert_the_copy_is_right();
}

#[test]
fn items_that_never_settle_hold_up_no_other_and_the_next_run_tries_only_those() {
    static IS_CALM: AtomicBool = AtomicBool::new(false);
    let world = world(40, |event, table| {
        if is_of(event, 0) && !IS_CALM.load(SeqCst) {
            table.put_all([open(0, event["id"].as_str().unwrap())]);
        }
        (is_of(event, 1) && !IS_CALM.load(SeqCst)).then_some("InvalidMessageContents")
    });
    let report = world.sandbox.typestamp(SEED).exits(1).json();
    assert_eq!(
        (&report["finished"], &report["skipped"]),
        (&json!(true), &json!({ "kept_changing": 1, "undeliverable": 1 }))
    );
    let scans = world.front.requests("Scan").len();
    IS_CALM.store(true, SeqCst);
    world.sandbox.typestamp(SEED).exits(0);
    assert_eq!((world.front.requests("Scan").len(), world.events_of(2).len()), (scans, 1));
    world.assert_the_copy_is_right();
}

#[test]
fn a_table_at_its_limit_is_asked_only_for_the_keys_that_it_has_not_read() {
    let world = world(8, |_, _| None);
    let (queue, is_throttled) = (Aws::at(&world.front.url), AtomicBool::new(false));
    let front = Stub::start(move |request| {
        if request.operation != "BatchGetItem" {
            return queue.forward(request);
        } else if is_throttled.fetch_not(SeqCst) {
            return Reply::error(400, "ProvisionedThroughputExceededException", "");
        }
        let mut wanted = request.json();
        let rest = wanted["RequestItems"]["docs"]["Keys"].as_array_mut().unwrap().split_off(1);
        let mut answer = queue.call("dynamodb", "BatchGetItem", wanted);
        answer["UnprocessedKeys"] = if rest.is_empty() { json!({}) } else { json!({ "docs": { "Keys": rest } }) };
        Reply::ok(answer)
    });
    let sandbox =
        Sandbox::new(&format!("{DOCS}{ROUTE}")).at(&front.url).with("QUEUE", &format!("{}/1/copy", front.url));
    assert_eq!(sandbox.typestamp(&format!("{SEED} --segments 1")).exits(0).json()["events"], 8);
    assert_eq!(front.requests("BatchGetItem").len(), 15);
}

#[test]
fn it_refuses_a_route_that_keeps_no_copy_or_is_not_live() {
    let world = world(1, |_, _| None);
    let refusals = [
        ("observe = true", "", "only observed"),
        ("now = { status = 'open' }", "", "steps of a workflow"),
        ("on = ['modify', 'remove']", "", "no `insert`"),
        ("", " --type Comment", "does not take Comment"),
    ];
    for (setting, flags, words) in refusals {
        world.sandbox.write("typestamp.toml", format!("{DOCS}{ROUTE}{setting}"));
        world.sandbox.typestamp(&format!("{SEED}{flags}")).exits(2).notes(words);
    }
    world.sandbox.typestamp("seed --table docs --route copy").exits(2).notes("--ignore-deployed");
    assert_eq!(world.front.requests("Scan").len(), 0);
}

#[test]
fn its_role_reads_the_table_and_sends_to_one_route() {
    let other = "[[routes]]\nname = 'other'\nto = { lambda = 'f' }";
    let sandbox =
        Sandbox::new(&format!("{DOCS}{ROUTE}{other}")).with("QUEUE", "https://sqs.us-east-1.amazonaws.com/1/copy");
    let policy = sandbox.typestamp("policy --role seed --route copy --table docs --bucket b").exits(0).stdout;
    let wanted = ["dynamodb:Scan", "dynamodb:BatchGetItem", "sqs:SendMessage", "b/events/docs/route-copy/*"];
    assert!(wanted.iter().all(|word| policy.contains(word)), "{policy}");
    assert!(!policy.contains("UpdateItem") && !policy.contains("function:f"), "{policy}");
}

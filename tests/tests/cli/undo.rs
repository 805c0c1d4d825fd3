//! `undo` from a journal.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Reply, Running, Sandbox, Stub, Table, doc};

const UNDO: &str = "undo --table docs --journal j";

fn backfilled(items: impl IntoIterator<Item = Value>) -> (Table, Sandbox, Vec<Value>) {
    let table = Aws::embedded().table(&[]);
    table.put_all(items);
    let (sandbox, before) = (Sandbox::new(DOCS).at(&table.aws.url), table.items());
    sandbox
        .typestamp("backfill --table docs --allow-removals --journal j")
        .exits(0)
        .says("typestamp undo --table docs --journal j");
    (table, sandbox, before)
}

#[test]
fn with_no_other_writer_the_table_ends_as_it_began_and_a_second_run_writes_nothing() {
    let mut odd = doc(3, json!({}));
    odd["GSI1PK"] =
        json!({ "M": { "n": { "NS": ["1", "12345678901234567890123456789012345678"] }, "b": { "B": "AAE=" } } });
    odd["GSI1SK"] = json!({ "NULL": true });
    let open = json!({ "status": "open", "updatedAt": "mon", "GSI1SK": "theirs", "EntityType": null });
    let (table, sandbox, before) = backfilled([doc(1, json!({})), doc(2, open), odd]);
    let repaired = table.items();
    sandbox.typestamp(&format!("{UNDO} --dry-run")).exits(0).says("would restore 3");
    assert_eq!(table.items(), repaired);
    sandbox
        .typestamp(&format!("{UNDO} --attribute EntityType --attribute Other --dry-run"))
        .exits(0)
        .says("would restore 3");
    sandbox.typestamp(&format!("{UNDO} --attribute GSI1PK --dry-run")).exits(0).says("would restore 2");

    assert_eq!(sandbox.typestamp(&format!("{UNDO} --json")).exits(0).json()["restored"], 3);
    assert_eq!(table.items(), before);
    let records = table.records().len();
    let again = sandbox.typestamp(&format!("{UNDO} --json")).exits(0).json();
    assert_eq!([&again["checked"], &again["restored"], &again["write_units"]], [3, 0, 0]);
    assert!(table.records().len() == records && !sandbox.path("typestamp-undo-docs").exists());
}

#[test]
fn what_writers_did_since_stays_and_is_listed_with_the_old_values() {
    let stale = |number| doc(number, json!({ "EntityType": "Document", "GSI1PK": format!("own-{number}") }));
    let (table, sandbox, items) = backfilled([stale(1), stale(2), doc(3, json!({})), doc(4, json!({}))]);
    table.delete(&items[0]);
    table.patch(&items[1], "title", json!("new"));
    table.patch(&items[2], "EntityType", json!("Theirs"));
    table.patch(&items[3], "title", json!("new"));
    let mut wanted = table.items();
    wanted[2] = doc(4, json!({ "title": "new" }));

    sandbox
        .typestamp(UNDO)
        .exits(1)
        .says(r#""WS#acme" / "DOC#1"  deleted: GSI1PK was "own-1""#)
        .says("own-2")
        .says("EntityType was absent");
    assert_eq!(table.items(), wanted);
    let report = sandbox.typestamp(&format!("{UNDO} --json")).exits(1).json();
    assert_eq!(report["skipped"], json!({ "deleted": 1, "item_changed": 1, "overwritten": 1 }));
    let changed =
        json!({ "key": doc(2, json!({})), "reason": "item_changed", "old_values": { "GSI1PK": { "S": "own-2" } } });
    assert!(report["skipped_items"].as_array().unwrap().contains(&changed), "{report}");
    let list = sandbox.read(report["skipped_file"].as_str().unwrap());
    assert!(list.lines().count() == 3 && list.contains("own-1") && list.contains("own-2"), "{list}");
}

#[test]
fn a_writer_between_the_read_and_the_write_wins() {
    let (table, sandbox, items) = backfilled([doc(1, json!({ "GSI1PK": "own", "title": "old" })), doc(2, json!({}))]);
    let racing = table.clone();
    let front = Stub::start(move |request| {
        match &*request.operation {
            "UpdateItem" if request.body.contains("DOC#1") => racing.patch(&items[0], "title", json!("new")),
            "UpdateItem" => racing.delete(&items[1]),
            _ => {}
        }
        racing.aws.forward(request)
    });
    sandbox.at(&front.url).typestamp(UNDO).exits(1).says("item_changed").says("deleted");
    assert_eq!(table.items(), [doc(1, json!({ "title": "new" }))]);
    let reads = front.requests("GetItem");
    assert_eq!(Vec::from_iter(reads.iter().map(|read| read.json()["ConsistentRead"].clone())), [true, true]);
}

#[test]
fn an_old_value_that_a_writer_has_replaced_is_marked_among_those_that_may_be_wanted_back() {
    let (table, sandbox, items) = backfilled([doc(1, json!({ "GSI1PK": "own" }))]);
    table.patch(&items[0], "EntityType", json!("Theirs"));
    sandbox.typestamp(UNDO).exits(1).says("item_changed: EntityType was absent (out of date), GSI1PK was \"own\"\n");
    let report = sandbox.typestamp(&format!("{UNDO} --json")).exits(1).json();
    assert_eq!(report["skipped_items"][0]["out_of_date"], json!(["EntityType"]));
}

#[test]
fn such_a_value_is_also_marked_where_the_whole_item_is_skipped() {
    let stale = json!({ "status": "open", "updatedAt": "mon", "GSI1PK": "own", "GSI1SK": "own" });
    let (table, sandbox, items) = backfilled([doc(1, stale.clone()), doc(2, stale)]);
    items.iter().for_each(|item| table.patch(item, "EntityType", json!("Theirs")));
    let aws = table.aws.clone();
    let front = Stub::start(move |request| match &*request.operation {
        "UpdateItem" if request.body.contains("DOC#1") => {
            Reply::error(400, "ValidationException", "Item size to update has exceeded the maximum allowed size")
        }
        // The condition then fails each time, as if a writer had got there first.
        "UpdateItem" => {
            let (status, body) = aws.try_call("dynamodb", "UpdateItem", &request.body.replace("mon", "tue"));
            Reply { status, ..Reply::ok(body) }
        }
        _ => aws.forward(request),
    });
    let report = sandbox.at(&front.url).typestamp(&format!("{UNDO} --json")).exits(1).json();
    assert_eq!(report["skipped"], json!({ "kept_changing": 1, "refused": 1 }));
    for item in report["skipped_items"].as_array().unwrap() {
        assert_eq!(item["out_of_date"], json!(["EntityType"]), "{item}");
    }
}

#[test]
fn a_damaged_list_of_skipped_items_is_never_taken_for_a_whole_one() {
    let (table, sandbox, items) = backfilled((0..3).map(|number| doc(number, json!({}))));
    items.iter().for_each(|item| table.delete(item));
    // With nowhere to print its report, the undo keeps its folder.
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    sandbox.command("typestamp").args(UNDO.split(' ')).stdout(writer).output().unwrap();
    let files = std::fs::read_dir(sandbox.path("typestamp-undo-docs")).unwrap();
    let mut names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let name = names.find(|name| name.starts_with("skipped-")).unwrap();
    let path = format!("typestamp-undo-docs/{name}");
    let whole: Value = serde_json::from_str(&sandbox.read(&path)).unwrap();
    let with = |items: &Value, previous: Value| json!({ "version": 1, "items": items, "previous": previous });
    let (short, circular) = (with(&json!([whole["items"][0]]), Value::Null), with(&whole["items"], json!(name)));
    for damaged in [short, circular, with(&json!([]), json!(name)), json!("cut")] {
        sandbox.write(&path, damaged.to_string());
        sandbox.typestamp(UNDO).exits(2).notes("is damaged").notes("another --state");
    }
    sandbox.write(&path, whole.to_string());
    // As a shell completes a folder's name.
    sandbox.typestamp(&format!("{UNDO}/")).exits(1).notes("Resuming").says("DOC#2");
}

#[test]
fn a_write_that_failed_is_not_undone_where_a_writer_set_the_same_value() {
    let table = Aws::embedded().table(&[]);
    table.put_all([doc(1, json!({}))]);
    let racing = table.clone();
    let front = Stub::start(move |request| {
        if request.operation == "UpdateItem" {
            racing.patch(&doc(1, json!({})), "EntityType", json!("Document"));
        }
        racing.aws.forward(request)
    });
    let sandbox = Sandbox::new(DOCS).at(&front.url);
    sandbox.typestamp("backfill --table docs --journal j").exits(0);
    sandbox.at(&table.aws.url).typestamp(UNDO).exits(0);
    assert_eq!(table.items(), [doc(1, json!({ "EntityType": "Document" }))]);
}

#[test]
fn a_write_whose_answer_was_lost_is_undone() {
    let table = Aws::embedded().table(&[]);
    table.put_all([doc(1, json!({}))]);
    let (aws, has_failed) = (table.aws.clone(), AtomicBool::new(false));
    let front = Stub::start(move |request| match aws.forward(request) {
        _ if request.operation == "UpdateItem" && !has_failed.swap(true, SeqCst) => {
            Reply::error(500, "InternalServerError", "")
        }
        reply => reply,
    });
    let sandbox = Sandbox::new(DOCS).at(&front.url);
    sandbox.typestamp("backfill --table docs").exits(0).says("typestamp undo");
    sandbox.typestamp("undo --table docs --journal typestamp-backfill-docs-journal").exits(0);
    assert_eq!(table.items(), [doc(1, json!({}))]);
}

/// The writer's put takes the first try's stamp away, so the retry's condition holds too. Only the journal
/// tells that a restamp on the stream is ours.
#[test]
fn a_write_that_was_made_twice_is_undone() {
    let (table, written) = (Aws::embedded().table(&[]), doc(1, json!({ "EntityType": "Legacy", "title": "again" })));
    table.put_all([doc(1, json!({ "EntityType": "Legacy" }))]);
    let (behind, again, has_failed) = (table.clone(), written.clone(), AtomicBool::new(false));
    let front = Stub::start(move |request| match behind.aws.forward(request) {
        _ if request.operation == "UpdateItem" && !has_failed.swap(true, SeqCst) => {
            behind.put_all([again.clone()]);
            Reply::error(500, "InternalServerError", "")
        }
        reply => reply,
    });
    let sandbox = Sandbox::new(DOCS).at(&front.url);
    sandbox.typestamp("backfill --table docs --restamp Legacy --journal j").exits(0);
    let report = sandbox.typestamp(&format!("{UNDO} --stream --since 1h --json")).json();
    assert_eq!((table.items(), &report["restored"]), (vec![written], &json!(1)), "{report}");
}

#[test]
fn the_time_to_live_is_printed_and_never_put_back() {
    let (table, sandbox, _) = backfilled([doc(1, json!({ "EntityType": "Document", "GSI1SK": 1_700_000_000 }))]);
    table
        .call("UpdateTimeToLive", json!({ "TimeToLiveSpecification": { "AttributeName": "GSI1SK", "Enabled": true } }));
    sandbox.typestamp(UNDO).exits(1).says("time_to_live: GSI1SK was 1700000000");
    assert_eq!(table.items(), [doc(1, json!({ "EntityType": "Document" }))]);
}

#[test]
fn it_keeps_to_its_budget_and_resumes_after_ctrl_c_and_after_a_failure() {
    let (table, sandbox, before) = backfilled((0..40).map(|number| doc(number, json!({}))));
    table.delete(&before[39]);
    let mut slow = Running::start(sandbox.command("typestamp").args(format!("{UNDO} --max-wcu 3").split(' ')));
    slow.wait_until(|_| table.records().len() >= 85);
    sandbox.command("/bin/sh").args(["-c", &format!("kill -INT {}", slow.child.id())]).status().unwrap();
    assert_eq!(slow.child.wait().unwrap().code(), Some(1), "{}", slow.log());
    assert!(table.records().len() < 110, "the budget did not hold it back");

    sandbox.typestamp(&format!("{UNDO} --stream")).exits(2).notes("unfinished undo that began with no --stream");
    sandbox.typestamp("undo --table docs --journal k").exits(2).notes("began with --journal j;");
    let (aws, writes) = (table.aws.clone(), AtomicUsize::new(0));
    let front =
        Stub::start(move |request| match request.operation == "UpdateItem" && writes.fetch_add(1, SeqCst) == 3 {
            true => Reply::error(400, "AccessDeniedException", ""),
            false => aws.forward(request),
        });
    // The worklist is enough to go on.
    std::fs::remove_dir_all(sandbox.path("j")).unwrap();
    let sandbox = sandbox.at(&front.url);
    sandbox.typestamp(UNDO).exits(2).notes("the same command resumes it");
    let report = sandbox.typestamp(&format!("{UNDO} --json")).exits(1).json();
    assert_eq!((&report["checked"], report["skipped_items"].as_array().unwrap().len()), (&json!(40), 1));
    assert_eq!(table.items(), before[..39]);
}

#[test]
fn its_state_never_goes_into_a_folder_of_other_files() {
    let (_, sandbox, _) = backfilled([doc(1, json!({}))]);
    sandbox.write("mine/part-1.json", "mine");
    sandbox.typestamp(&format!("{UNDO} --state mine")).exits(2).notes("holds other files");
    assert_eq!(sandbox.read("mine/part-1.json"), "mine");
}

#[test]
fn an_unfinished_undo_says_when_its_journal_has_grown_and_shares_its_folder_with_no_other() {
    let (table, sandbox, _) = backfilled((0..20).map(|number| doc(number, json!({}))));
    let slow = Running::start(sandbox.command("typestamp").args(format!("{UNDO} --max-wcu 1").split(' ')));
    slow.wait_until(|_| table.records().len() > 40);
    sandbox.typestamp(UNDO).exits(2).notes("another undo is running");
    drop(slow);
    table.put_all([doc(20, json!({}))]);
    sandbox.typestamp("backfill --table docs --journal j").exits(0);
    sandbox
        .typestamp(&format!("{UNDO} --attribute entitytype --dry-run"))
        .exits(2)
        .notes("they wrote [\"EntityType\"]");
    sandbox.typestamp(UNDO).exits(1).notes("Resuming").notes("has added to the journal");
    sandbox.typestamp(UNDO).exits(0).notes("Read ");
    assert!(table.items().iter().all(|item| item["EntityType"].is_null()));
}

#[test]
fn it_refuses_when_it_may_not_ask_for_the_time_to_live() {
    let (table, sandbox, _) = backfilled([doc(1, json!({}))]);
    let (aws, repaired) = (table.aws.clone(), table.items());
    let front = Stub::start(move |request| match &*request.operation {
        "DescribeTimeToLive" => Reply::error(400, "AccessDeniedException", ""),
        _ => aws.forward(request),
    });
    sandbox.at(&front.url).typestamp(UNDO).exits(2).notes("time to live");
    assert_eq!(table.items(), repaired);
}

#[test]
fn large_old_values_come_back_whole_and_no_part_of_the_worklist_holds_many() {
    let large = |number: usize| doc(number, json!({ "GSI1PK": number.to_string().repeat(100_000) }));
    let (table, sandbox, before) = backfilled((10..25).map(large));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    sandbox.command("typestamp").args(UNDO.split(' ')).stdout(writer).output().unwrap();
    assert_eq!(table.items(), before);
    let sizes = [0, 1, 2].map(|part| sandbox.read(&format!("typestamp-undo-docs/part-{part}.json")).len() / 200_000);
    assert_eq!(sizes, [6, 6, 3]);
}

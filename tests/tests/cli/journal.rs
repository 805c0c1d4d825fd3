//! What a backfill records, and when.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Reply, Running, Sandbox, Stub, doc};

/// The journal's files under this folder.
pub fn files(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries
        .filter(|path| !path.ends_with(".gitignore"))
        .flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] })
        .collect()
}

fn text(folder: &std::path::Path) -> String {
    files(folder).iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn each_write_is_in_the_journal_when_it_arrives_also_one_that_is_planned_again() {
    let table = Aws::embedded().table(&[]);
    let item = doc(1, json!({ "status": "open", "updatedAt": "first-day" }));
    table.put_all([item.clone()]);
    let sandbox = Sandbox::new(DOCS);
    let (racing, folder, writes) = (table.clone(), sandbox.path("j"), AtomicUsize::new(0));
    let front = Stub::start(move |request| {
        if request.operation == "UpdateItem" {
            let day = if request.body.contains("first-day") { "first-day" } else { "second-day" };
            if !text(&folder).contains(day) {
                return Reply::error(400, "AccessDeniedException", "this write is not in the journal");
            }
            if writes.fetch_add(1, SeqCst) == 0 {
                racing.patch(&item, "updatedAt", json!("second-day"));
            }
        }
        racing.aws.forward(request)
    });
    let sandbox = sandbox.at(&front.url);
    sandbox.typestamp("backfill --table docs --journal j").exits(0).notes("It holds item values");
    let steps: Vec<Value> = text(&sandbox.path("j")).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kinds: Vec<_> =
        steps[1..].iter().map(|step| step.as_object().unwrap().keys().next().unwrap().as_str()).collect();
    assert_eq!((&steps[0]["version"], kinds), (&json!(1), vec!["write", "write", "not_made", "made"]));
}

#[test]
fn after_a_kill_at_any_write_the_undo_restores_the_table() {
    for fatal_write in [0, 7, 59] {
        let table = Aws::embedded().table(&[]);
        table.put_all((0..60).map(|number| doc(number, json!({ "GSI1PK": format!("own {number}") }))));
        let (before, aws, writes) = (table.items(), table.aws.clone(), AtomicUsize::new(0));
        let front = Stub::start(move |request| {
            let reply = aws.forward(request);
            // The write is made, and its answer never comes.
            if request.operation == "UpdateItem" && writes.fetch_add(1, SeqCst) >= fatal_write {
                std::thread::sleep(std::time::Duration::from_secs(4));
            }
            reply
        });
        let sandbox = Sandbox::new(DOCS).at(&front.url);
        let running =
            Running::start(sandbox.command("typestamp").args("backfill --table docs --allow-removals".split(' ')));
        running.wait_until(|_| table.records().len() > 60 + fatal_write);
        drop(running);
        wait_for_requests_under_way(&table, &front);
        assert_ne!(table.items(), before);
        sandbox.at(&table.aws.url).typestamp("undo --table docs --journal typestamp-backfill-docs-journal").exits(0);
        assert_eq!(table.items(), before);
    }
}

/// Requests that were sent before the kill still arrive.
fn wait_for_requests_under_way(table: &typestamp_tests::Table, front: &Stub) {
    while table.records().len() < 60 + front.requests("UpdateItem").len() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

#[test]
fn a_backfill_whose_journal_cannot_be_written_writes_nothing() {
    let table = Aws::embedded().table(&[]);
    table.put_all([doc(1, json!({}))]);
    let (before, aws) = (table.items(), table.aws.clone());
    let puts = AtomicUsize::new(0);
    let front = Stub::start(move |request| match &*request.operation {
        "PUT" if puts.fetch_add(1, SeqCst) == 0 => Reply::ok(""),
        "PUT" => Reply { status: 403, ..Reply::ok("<Error><Code>AccessDenied</Code></Error>") },
        _ => aws.forward(request),
    });
    let sandbox = Sandbox::new(DOCS).at(&front.url);
    sandbox.write("state-journal", "a file in the way");
    for flags in ["--journal typestamp.toml/j", "--journal s3://aside/j", "--state state.json"] {
        sandbox.typestamp(&format!("backfill --table docs {flags}")).exits(2).notes("cannot write the journal");
        assert_eq!(table.items(), before, "{flags}");
    }
    sandbox.typestamp("backfill --table docs --state state.json --no-journal").exits(0);
    assert_ne!(table.items(), before);
}

#[test]
fn each_run_has_a_journal_of_its_own_unless_it_writes_nothing() {
    let table = Aws::embedded().table(&[]);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    let run = |flags: &str| {
        sandbox.typestamp(&format!("backfill --table docs --json{flags}")).exits(0).json()["journal"].take()
    };
    table.put_all([doc(1, json!({}))]);
    assert_eq!((run(" --dry-run"), files(&sandbox.path(".")).len()), (Value::Null, 1));
    let first = run("");
    table.put_all([doc(2, json!({}))]);
    let (second, third) = (run(""), run(""));
    assert!(first != second && third.is_null());
    assert_eq!(files(&sandbox.path("typestamp-backfill-docs-journal")).len(), 2);
    sandbox.typestamp(&format!("undo --table docs --journal {}", second.as_str().unwrap())).exits(0);
    assert_eq!(table.items(), [doc(1, json!({ "EntityType": "Document" })), doc(2, json!({}))]);
}

#[test]
fn a_journal_of_format_1_is_read_as_users_keep_it() {
    let table = Aws::embedded().table(&[]);
    let id = table.call("DescribeTable", json!({}))["Table"]["TableId"].to_string();
    let journal = include_str!("journal-1.jsonl").replace(r#""TABLE_ID""#, &id);
    let sandbox = Sandbox::new("").at(&table.aws.url);
    let undo = |content: &[u8], status| {
        table.put_all([doc(1, json!({ "EntityType": "Document", "title": "a" }))]);
        sandbox.write("j/journal-1.jsonl", content);
        sandbox.typestamp("undo --table docs --journal j").exits(status)
    };
    let forms = [
        journal.clone().into_bytes(),
        format!("\u{feff}{}", journal.replace('\n', "\r\n")).into_bytes(),
        journal.repeat(2).into_bytes(),
        journal.as_bytes()[..journal.len() - 9].to_vec(),
        crate::gzip(&journal),
    ];
    for content in forms {
        undo(&content, 0);
        assert_eq!(table.items(), [doc(1, json!({ "GSI1PK": "own", "title": "a" }))]);
    }
    undo(journal.replace(r#""version":1"#, r#""version":2"#).as_bytes(), 2).notes("upgrade typestamp");
    undo(journal.replace(&id, "\"other\"").as_bytes(), 2).notes("another table named docs");
    undo(journal.replace("attributes", "a").as_bytes(), 2).notes("line 2").notes("damaged");
    assert!(table.items()[0]["EntityType"].is_object() && !sandbox.path("typestamp-undo-docs").exists());
    sandbox.typestamp("undo --table docs --journal nowhere").exits(2).notes("nowhere");
    sandbox.typestamp("undo --table docs").exits(2).notes("--journal");
}

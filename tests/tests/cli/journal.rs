//! What a backfill records, and when.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Reply, Running, Sandbox, Stub, doc};

/// The journal's files under this folder.
pub fn files(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    let mut files =
        Vec::from_iter(all.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("journal-")));
    files.sort();
    files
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
    let lines: Vec<Value> = text(&sandbox.path("j")).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kinds =
        lines.iter().filter_map(|line| ["write", "not_made", "made"].into_iter().find(|kind| line[kind].is_object()));
    assert_eq!((&lines[0]["version"], Vec::from_iter(kinds)), (&json!(2), vec!["write", "write", "not_made", "made"]));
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
    assert_eq!((run(" --dry-run"), files(&sandbox.path(".")).len()), (Value::Null, 0));
    let first = run("");
    table.put_all([doc(2, json!({}))]);
    let (second, third) = (run(""), run(""));
    assert!(first != second && third.is_null());
    assert_eq!(std::fs::read_dir(sandbox.path("typestamp-backfill-docs-journal")).unwrap().count(), 2);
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
    undo(journal.replace(r#""version":1"#, r#""version":3"#).as_bytes(), 2).notes("upgrade typestamp");
    undo(journal.replace(&id, "\"other\"").as_bytes(), 2).notes("another table named docs");
    undo(journal.replace("attributes", "a").as_bytes(), 1).notes("journal-1.jsonl is damaged in line 2");
    undo(journal.replace("own", "owl").as_bytes(), 1).says("damaged");
    undo(b"", 1).notes("journal-1.jsonl is empty");
    assert!(table.items()[0]["EntityType"].is_object() && !sandbox.path("typestamp-undo-docs").exists());
    sandbox.typestamp("undo --table docs --journal nowhere").exits(2).notes("nowhere");
    sandbox.typestamp("undo --table docs").exits(2).notes("--journal");
}

#[test]
fn a_damaged_journal_is_named_and_gives_back_only_what_is_whole() {
    let without = |text: &str, lines: std::ops::Range<usize>| {
        String::from_iter(
            text.split_inclusive('\n').enumerate().filter(|(at, _)| !lines.contains(at)).map(|(_, line)| line),
        )
    };
    type Harm<'h> = &'h dyn Fn(&str) -> Option<String>;
    // File 0 has the rules, file 1 the writes, and file 2 how they ended.
    let cases: [(usize, Harm<'_>, &str, usize); 9] = [
        (1, &|text| Some(without(text, 5..99)), "000001.jsonl is cut short", 4),
        (1, &|text| Some(without(text, 5..99) + "{\"wri"), "000001.jsonl is damaged in line 6", 4),
        (1, &|text| Some(without(text, 3..6)), "000001.jsonl lacks lines before line 4", 7),
        (1, &|text| Some(text.replace("own 3", "owl 3")), "000001.jsonl is damaged in line 5", 9),
        (1, &|text| Some(text.replace("docs", "dogs")), "000001.jsonl is damaged in line 1", 0),
        (1, &|_| Some(String::new()), "000001.jsonl is empty", 0),
        (0, &|_| None, "000000.jsonl", 10),
        (1, &|_| None, "000001.jsonl", 0),
        (2, &|_| None, "000002.jsonl", 10),
    ];
    for (file, harm, named, restored) in cases {
        let table = Aws::embedded().table(&[]);
        table.put_all((0..10).map(|number| doc(number, json!({ "GSI1PK": format!("own {number}") }))));
        let (before, sandbox) = (table.items(), Sandbox::new(DOCS).at(&table.aws.url));
        sandbox.typestamp("backfill --table docs --allow-removals --segments 1 --journal j").exits(0);
        let (repaired, path) = (table.items(), &files(&sandbox.path("j"))[file]);
        match harm(&std::fs::read_to_string(path).unwrap()) {
            Some(text) => std::fs::write(path, text).unwrap(),
            None => std::fs::remove_file(path).unwrap(),
        }
        sandbox.typestamp("undo --table docs --journal j").exits(1).notes(named);
        let among = |items: &[Value]| table.items().iter().filter(|item| items.contains(item)).count();
        assert_eq!((among(&before), among(&repaired)), (restored, 10 - restored), "{named}");
    }
}

#[test]
fn a_backfill_that_is_killed_after_its_writes_names_its_journal_when_it_resumes() {
    let table = Aws::embedded().table(&[]);
    table.put_all([doc(1, json!({}))]);
    let aws = table.aws.clone();
    let front = Stub::start(move |request| {
        let reply = aws.forward(request);
        if request.operation == "UpdateItem" {
            std::thread::sleep(std::time::Duration::from_secs(4));
        }
        reply
    });
    let sandbox = Sandbox::new(DOCS).at(&front.url);
    let running = Running::start(sandbox.command("typestamp").args("backfill --table docs".split(' ')));
    running.wait_until(|_| table.records().len() == 2);
    drop(running);
    sandbox.typestamp("backfill --table docs").exits(0).says("repaired 0").says("To take it back");
}

#[test]
fn a_backfill_that_had_stopped_halfway_starts_over_after_an_undo() {
    for undo in ["", " --state elsewhere/undo"] {
        let table = Aws::embedded().table(&[]);
        table.put_all((0..40).map(|number| doc(number, json!({}))));
        let (aws, writes) = (table.aws.clone(), AtomicUsize::new(0));
        let front =
            Stub::start(move |request| match request.operation == "UpdateItem" && writes.fetch_add(1, SeqCst) == 20 {
                true => Reply::error(400, "AccessDeniedException", ""),
                false => aws.forward(request),
            });
        let (sandbox, backfill) = (Sandbox::new(DOCS).at(&front.url), "backfill --table docs --segments 1 --journal j");
        sandbox.typestamp(backfill).exits(2);
        sandbox.typestamp(&format!("undo --table docs --journal j{undo}")).exits(0);
        sandbox.typestamp(backfill).exits(0).notes("Starting over").says("repaired 40");
    }
}

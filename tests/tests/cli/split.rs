use std::fs;
use std::io::{Read as _, Write as _};
use std::process::Stdio;

use parquet::file::reader::SerializedFileReader;
use parquet::record::Row;
use serde_json::{Value, json};
use typestamp_tests::{DOCS, Running, Sandbox, doc, typed};

use crate::{export, lines};

/// With a decoder that stops after the first gzip member.
fn items_in(sandbox: &Sandbox, folder: &str) -> Vec<Value> {
    let mut text = String::new();
    for file in fs::read_dir(sandbox.path(folder)).unwrap() {
        flate2::read::GzDecoder::new(fs::File::open(file.unwrap().path()).unwrap()).read_to_string(&mut text).unwrap();
    }
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["Item"].take()).collect()
}

#[test]
fn each_type_gets_its_folder_with_items_stamped_and_exact() {
    let exact = json!({ "PK": { "S": "WS#a" }, "SK": { "S": "DOC#1#CMT#1" }, "n": { "N": "9".repeat(38) }, "b": { "BS": ["AP8="] } });
    let mut items: Vec<_> = (0..3_000).map(|number| doc(number, json!({ "body": "x".repeat(500) }))).collect();
    items.extend([exact.clone(), typed(json!({ "PK": "?", "SK": "?" }))]);
    let sandbox = Sandbox::new(DOCS);
    export(&sandbox, &items);
    let report = sandbox.typestamp("split export --out out --json").exits(0).json();
    assert_eq!(
        report,
        json!({ "items": 3_002, "needs_removals": 0, "folders": { "Document": 3_000, "Comment": 1, "_unknown": 1 } })
    );
    let mut stamped = exact;
    stamped["EntityType"] = json!({ "S": "Comment" });
    assert_eq!((items_in(&sandbox, "out/Comment"), items_in(&sandbox, "out/Document").len()), (vec![stamped], 3_000));
    assert_eq!(sandbox.typestamp("audit out/Document --json").exits(0).json()["items"], 3_000);
    sandbox.typestamp("split export --out out").exits(2).notes("not empty");
}

#[test]
fn hostile_and_numerous_names_stay_inside_the_folder_with_few_file_handles() {
    let hostile = [
        "../escape",
        "/tmp/escape",
        "..",
        ".",
        "_unknown",
        "a/b",
        "a%2Fb",
        "nul\0",
        &"é".repeat(400),
        &"é".repeat(401),
    ]
    .map(str::to_owned);
    let names: Vec<_> = hostile.into_iter().chain((0..2_000).map(|number| format!("T{number}"))).collect();
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines(names.iter().map(|name| doc(1, json!({ "EntityType": name })))));
    let program = sandbox.command("typestamp").get_program().to_owned();
    let limited = sandbox
        .command("/bin/sh")
        .args(["-c", "ulimit -n 48 && exec \"$0\" split items --out in/out"])
        .arg(program)
        .output()
        .unwrap();
    assert!(limited.status.success(), "{limited:?}");
    let count = |folder| fs::read_dir(sandbox.path(folder)).unwrap().count();
    assert_eq!((count("in"), count("in/out"), sandbox.path("in/out/_unknown").exists()), (1, names.len(), false));
}

fn names_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// A split into `out` that has been given `items` and waits for more.
fn unfinished_split(sandbox: &Sandbox, items: &str) -> Running {
    let mut running =
        Running::start(sandbox.command("typestamp").args(["split", "-", "--out", "out"]).stdin(Stdio::piped()));
    running.child.stdin.as_mut().unwrap().write_all(items.as_bytes()).unwrap();
    running
}

#[test]
fn a_live_run_keeps_its_folder_and_a_killed_one_does_not() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines([doc(1, json!({}))]));
    let running =
        unfinished_split(&sandbox, &lines((0..3_000).map(|number| doc(number, json!({ "b": "x".repeat(999) })))));
    running.wait_until(|_| sandbox.path("out/.unfinished/folders/Document").exists());
    sandbox.typestamp("split items --out out").exits(2).notes("another split is writing");
    drop(running);
    sandbox.typestamp("split items --out out").exits(0);
    assert_eq!((names_in(&sandbox, "out"), items_in(&sandbox, "out/Document").len()), (vec!["Document".to_owned()], 1));
}

#[test]
fn folders_that_a_killed_run_had_moved_are_cleared_and_nothing_else() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines([doc(1, json!({}))]));
    sandbox.write("out/.unfinished/moving", "Comment\nDocument");
    sandbox.write("out/.unfinished/lock", "");
    for file in [".unfinished/folders/Document/0a1b2c3d-00000.json.gz", "Comment/0a1b2c3d-00000.json.gz", "mine/notes"]
    {
        sandbox.write(&format!("out/{file}"), "x");
    }
    sandbox.typestamp("split items --out out").exits(2).notes("not empty");
    assert_eq!(names_in(&sandbox, "out").len(), 3);
    fs::remove_dir_all(sandbox.path("out/mine")).unwrap();
    sandbox.typestamp("split items --out out").exits(0);
    assert_eq!((names_in(&sandbox, "out"), items_in(&sandbox, "out/Document").len()), (vec!["Document".to_owned()], 1));
}

#[cfg(target_os = "linux")]
#[test]
fn a_type_name_costs_little_memory() {
    let sandbox = Sandbox::new(DOCS);
    let item = |number: usize| doc(1, json!({ "EntityType": format!("T{number:060}") }));
    sandbox.write("items", lines((0..3_000).map(item)));
    // The report is more than a pipe holds, so the process is still there when its first byte comes.
    let mut command = sandbox.command("typestamp");
    let mut child = command.args(["split", "items", "--out", "out"]).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    assert!(child.wait_with_output().unwrap().status.success());
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    assert!(peak.parse::<u64>().unwrap() < 200_000, "{peak} KB");
}

#[test]
fn attributes_past_the_last_column_go_together() {
    let mut item = json!({ "PK": "WS#a", "SK": "DOC#1", "EntityType": "Document" });
    (0..499).for_each(|number| item[format!("a{number:03}")] = json!(number));
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines([item]));
    sandbox.typestamp("split items --out out --format parquet").exits(0);
    let rows = parquet_rows(&sandbox, "out/Document");
    assert_eq!((rows[0].len(), &*rows[0][500].1), (501, r#""{"a497":497,"a498":498}""#));
}

/// Each row as its columns' names and values, as the Parquet library reads and shows them.
fn parquet_rows(sandbox: &Sandbox, folder: &str) -> Vec<Vec<(String, String)>> {
    let open =
        |name: String| SerializedFileReader::new(fs::File::open(sandbox.path(folder).join(name)).unwrap()).unwrap();
    let columns = |row: Row| row.get_column_iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
    names_in(sandbox, folder).into_iter().flat_map(open).map(|row| columns(row.unwrap())).collect()
}

#[test]
fn parquet_reads_back_with_every_value_exact() {
    let mut first = doc(1, json!({ "count": -7, "done": true, "mixed": "a", "tags": ["x", 1] }));
    (first["huge"], first["price"]) = (json!({ "N": "9".repeat(38) }), json!({ "N": "-0.05" }));
    first["photo"] = json!({ "B": "AAH/" });
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines([first, doc(2, json!({ "mixed": 1, "price": 12 }))]));
    sandbox.typestamp("split items --out out --format parquet").exits(0);
    let shown = |row: &Vec<(String, String)>| {
        Vec::from_iter(row.iter().map(|(name, value)| format!("{name}={value}"))).join(" ")
    };
    let mut rows: Vec<_> = parquet_rows(&sandbox, "out/Document").iter().map(shown).collect();
    rows.sort();
    let (start, huge) = (r#"EntityType="Document" PK="WS#acme""#, "9".repeat(38));
    assert_eq!(
        rows,
        [
            format!(
                r#"{start} SK="DOC#1" count=-7 done=true huge={huge}. mixed=""a"" photo=[0, 1, 255] price=-0.05 tags="["x",1]""#
            ),
            format!(r#"{start} SK="DOC#2" count=null done=null huge=null mixed="1" photo=null price=12.00 tags=null"#),
        ]
    );
}

#[test]
fn a_folder_that_only_looks_unfinished_is_left_alone() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines([doc(1, json!({}))]));
    sandbox.write("out/.unfinished-notes/mine", "text");
    sandbox.typestamp("split items --out out").exits(2).notes("not empty");
}

#[test]
fn a_value_is_dropped_only_when_that_is_allowed() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines([doc(1, json!({ "GSI1PK": "own" }))]));
    sandbox.typestamp("split items --out kept").exits(0).says("--allow-removals");
    sandbox.typestamp("split items --out dropped --allow-removals").exits(0);
    assert_eq!(items_in(&sandbox, "kept/Document"), [doc(1, json!({ "EntityType": "Document", "GSI1PK": "own" }))]);
    assert_eq!(items_in(&sandbox, "dropped/Document"), [doc(1, json!({ "EntityType": "Document" }))]);
}

#[test]
fn a_users_file_is_never_taken_for_a_leftover() {
    for mine in [".unfinished-backup/notes", ".unfinished/notes", ".unfinished/folders/Document/notes"] {
        let sandbox = Sandbox::new(DOCS);
        sandbox.write("items", lines([doc(1, json!({}))]));
        sandbox.write(&format!("out/{mine}"), "mine");
        sandbox.typestamp("split items --out out").exits(2).notes("not empty");
        assert_eq!(sandbox.read(&format!("out/{mine}")), "mine");
    }
}

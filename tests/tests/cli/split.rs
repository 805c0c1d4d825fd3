use std::fs;
use std::io::Read as _;

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Sandbox, doc, typed};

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
    assert_eq!(report, json!({ "items": 3_002, "folders": { "Document": 3_000, "Comment": 1, "_unknown": 1 } }));
    let mut stamped = exact;
    stamped["EntityType"] = json!({ "S": "Comment" });
    assert_eq!((items_in(&sandbox, "out/Comment"), items_in(&sandbox, "out/Document").len()), (vec![stamped], 3_000));
    assert_eq!(sandbox.typestamp("audit out/Document --json").exits(0).json()["items"], 3_000);
    sandbox.typestamp("split export --out out").exits(2).says("not empty");

    sandbox.typestamp("split export --out columns --format parquet").exits(0);
    let files: Vec<_> = fs::read_dir(sandbox.path("columns/Comment"))
        .unwrap()
        .map(|file| fs::read(file.unwrap().path()).unwrap())
        .collect();
    assert!(files.len() == 1 && files[0].starts_with(b"PAR1") && files[0].ends_with(b"PAR1"));
    assert!(files[0].windows(16).any(|bytes| bytes == (10i128.pow(38) - 1).to_be_bytes()));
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

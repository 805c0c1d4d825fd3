use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Sandbox, doc, record};

use crate::{export, gzip, lines};

#[test]
fn every_form_of_file_gives_the_same_items() {
    let plain = [
        json!({ "PK": "WS#acme", "SK": "DOC#1", "status": "open", "updatedAt": "é", "Items": [1] }),
        json!({ "PK": "WS#acme", "SK": "DOC#2" }),
    ];
    let items = plain.clone().map(typestamp_tests::typed);
    let pretty = |value: Value| serde_json::to_string_pretty(&value).unwrap();
    let exported = lines(items.iter().map(|item| json!({ "Item": item })));
    let mut loose = items.clone();
    loose[0]["map"] = json!({ "M": { "M": { "n": { "N": "1" } } } });
    loose[1]["map"] = json!({ "M": { "n": 1 } });
    let utf16 =
        |text: String| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let forms: [Vec<u8>; 14] = [
        items.iter().flat_map(|item| utf16(pretty(json!({ "Items": [item] })))).collect(),
        items.iter().flat_map(|item| format!("\u{feff}{}\n", pretty(json!([item]))).into_bytes()).collect(),
        exported.clone().into(),
        gzip(&exported),
        lines(items.clone()).into(),
        format!("\u{feff}\r\n{}\r\n", lines(plain.clone()).replace('\n', "\r\n\r\n")).into(),
        json!(plain).to_string().into(),
        pretty(json!(items)).into(),
        (pretty(plain[0].clone()) + &pretty(json!({ "Item": items[1] }))).into(),
        utf16(pretty(json!({ "Items": items, "Count": 2, "ScannedCount": 2, "ConsumedCapacity": null }))),
        lines(items.iter().map(|item| json!({ "Items": [item], "Count": 1 }))).into(),
        pretty(
            json!({ "Records": [record(1, items[0].clone(), Value::Null), record(2, Value::Null, items[1].clone())] }),
        )
        .into(),
        pretty(json!({ "DataModel": [{ "TableData": [items[0]], "TableFacets": [{ "TableData": [items[1]] }] }] }))
            .into(),
        pretty(json!({ "DataModel": [{ "TableData": loose }] })).into(),
    ];
    let (sandbox, stamp) = (Sandbox::new(DOCS), json!({ "S": "Document" }));
    let expected = [
        json!({ "EntityType": stamp, "GSI1PK": { "S": "WS#acme" }, "GSI1SK": { "S": "é" } }),
        json!({ "EntityType": stamp }),
    ]
    .map(|set| json!({ "type": "Document", "by": "match", "set": set, "remove": [], "findings": [] }));
    for (number, form) in forms.iter().enumerate() {
        sandbox.write("items", form);
        let mut explained = sandbox.typestamp("explain items --json").exits(0).json_lines();
        // Only a stream event has these.
        for line in explained.iter_mut().filter_map(Value::as_object_mut) {
            line.retain(|name, _| !["op", "routes", "skipped"].contains(&name.as_str()));
        }
        assert_eq!(explained, expected, "form {number}");
    }
    let piped = sandbox
        .command("typestamp")
        .args(["explain", "-"])
        .stdin(std::fs::File::open(sandbox.path("items")).unwrap())
        .output()
        .unwrap();
    assert!(String::from_utf8(piped.stdout).unwrap().contains("WS#acme / DOC#2\n  type     Document, by its match"));
}

#[test]
fn a_bad_file_is_refused_by_name_with_its_cause() {
    let good = lines((0..200).map(|number| json!({ "Item": doc(number, json!({})) })));
    let zipped = gzip(&good);
    let cases: [(Vec<u8>, &str); _] = [
        ((good.clone() + &record(1, doc(1, json!({})), Value::Null).to_string()).into(), "line 201: this is a list"),
        (b"[]\n\n[,]".into(), "the document that starts on line 3"),
        ((good.clone() + r#"{"Items":[],"Count":0}"#).into(), "line 201: this is a list"),
        (zipped[..zipped.len() / 2].into(), "cut short"),
        (good[..good.len() - 9].into(), "line 200"),
        (b"[{\"PK\":\"a\"},".into(), "cut short"),
        (b"$ion_1_0 {Item:{PK:\"a\"}}\n".into(), "Amazon Ion"),
        (br#"{"Metadata":{"WriteTimestampMicros":{"N":"1"}},"Keys":{"PK":{"S":"a"}}}"#.into(), "incremental export"),
        (b"PK,SK\na,b\n".into(), "like CSV"),
        (b"PK SK\na b\n".into(), "not JSON"),
        (b"{\"PK\":\"caf\xe9\"}".into(), "not UTF-8"),
        (br#"{"PK":{"S":"a"},"n":{"N":"ten"}}"#.into(), "a number that DynamoDB can hold"),
        (format!(r#"{{"PK":"a","deep":{}1{}}}"#, "[".repeat(100_000), "]".repeat(100_000)).into(), "64 levels"),
    ];
    let sandbox = Sandbox::new(DOCS);
    for (content, cause) in cases {
        sandbox.write("bad.json", content);
        sandbox.typestamp("audit bad.json").exits(2).notes("bad.json").notes(cause);
    }
}

#[test]
fn an_export_must_agree_with_its_manifest() {
    let items: Vec<_> = (0..9).map(|number| doc(number, json!({}))).collect();
    let cases = [
        (
            "manifest-files.json",
            lines(vec![json!({ "itemCount": 3, "dataFileS3Key": "data/0.json.gz" }); 3]).into(),
            "it lists a file twice",
        ),
        (
            "data/1.json.gz",
            gzip(&lines([json!({ "Item": items[0] })])),
            "1.json.gz: it holds 1 items and the export's manifest says 3",
        ),
        ("manifest-summary.json", br#"{"itemCount":10}"#.into(), "manifest-summary.json says 10"),
        ("manifest-summary.json", br#"{"outputFormat":"ION"}"#.into(), "Amazon Ion"),
        ("manifest-summary.json", br#"{"exportType":"INCREMENTAL_EXPORT"}"#.into(), "incremental"),
        (
            "manifest-files.json",
            br#"{"itemCount":9,"dataFileS3Key":"data/9.json.gz"}"#.into(),
            "9.json.gz, which is missing",
        ),
    ];
    for (file, content, cause) in cases {
        let sandbox = Sandbox::new(DOCS);
        export(&sandbox, &items);
        assert_eq!(sandbox.typestamp("audit export --json").json()["items"], 9);
        sandbox.write(&format!("export/AWSDynamoDB/01-ab/{file}"), content);
        sandbox.typestamp("audit export").exits(2).notes(cause);
        sandbox.typestamp("split export --out out").exits(2);
        assert_eq!(std::fs::read_dir(sandbox.path("out")).into_iter().flatten().count(), 0);
    }
}

#[test]
fn an_item_is_never_taken_for_a_container_that_it_resembles() {
    let change = record(1, doc(9, json!({})), Value::Null);
    let lookalikes = [
        json!({ "DataModel": ["v1"] }),
        json!({ "DataModel": [], "ModelName": "m" }),
        json!({ "DataModel": [{ "TableData": [] }] }),
        json!({ "Records": [change] }),
        json!({ "Records": ["dynamodb"] }),
        json!({ "Items": [], "items": [] }),
        change,
    ];
    let sandbox = Sandbox::new(DOCS);
    for mut item in lookalikes {
        (item["PK"], item["SK"]) = (json!("WS#a"), json!("DOC#1#CMT#1"));
        for text in [lines([item.clone(), item.clone()]), json!([item, item]).to_string()] {
            sandbox.write("items", text);
            assert_eq!(sandbox.typestamp("audit items --json").json()["types"], json!({ "Comment": 2 }), "{item}");
        }
    }
    sandbox.write("items", json!({ "ModelName": "a key", "DataModel": ["v1"] }).to_string());
    sandbox.write("typestamp.toml", "[table]\npartition_key = 'ModelName'");
    assert_eq!(sandbox.typestamp("audit items --json").json()["items"], 1);
}

#[test]
fn a_folder_gives_each_file_once_and_names_what_it_skips() {
    let (sandbox, text) = (Sandbox::new(DOCS), lines([doc(1, json!({}))]));
    sandbox.write("data/a.json", &text);
    sandbox.write("data/a.json.gz", gzip(&text));
    sandbox.write("data/day/b.jsonl", &text);
    sandbox.write("data/c.json.zst", "");
    std::os::unix::fs::symlink("day", sandbox.path("data/latest")).unwrap();
    let audited =
        sandbox.typestamp("audit data --json").notes("skipped 2 files, such as data/a.json").notes("c.json.zst");
    assert_eq!(audited.json()["items"], 2);
}

#[test]
fn a_full_standard_error_changes_no_status() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("empty", "");
    for (source, status) in [("absent", 2), ("empty", 0)] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = sandbox.command("typestamp").args(["audit", source]).stderr(closed).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{source}");
    }
}

/// Gives these HTTP answers in turn, each on a connection of its own. Returns its URL and the requests.
fn scripted_server(answers: Vec<Vec<u8>>) -> (String, mpsc::Receiver<String>) {
    let (listener, (requests, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for answer in answers {
            let (mut connection, _) = listener.accept().unwrap();
            let head = BufReader::new(&connection).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let _ = requests.send(head.collect::<Vec<_>>().join("\n").to_lowercase());
            connection.write_all(&answer).unwrap();
        }
    });
    (url, received)
}

fn http(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

fn listing(key: &str, more: &str) -> Vec<u8> {
    http(200, "", format!("<ListBucketResult><Contents><Key>{key}</Key></Contents>{more}</ListBucketResult>"))
}

/// An answer that breaks off after `sent` bytes of the object.
fn dropped(object: &[u8], sent: usize) -> Vec<u8> {
    let whole = http(200, "etag: \"one\"\r\n", object);
    whole[..whole.len() - object.len() + sent].to_vec()
}

fn rest(object: &[u8], from: usize, e_tag: &str) -> Vec<u8> {
    let range = format!("bytes {from}-{}/{}", object.len() - 1, object.len());
    http(206, &format!("etag: \"{e_tag}\"\r\ncontent-range: {range}\r\n"), &object[from..])
}

#[test]
fn a_read_from_s3_outlasts_outages_and_dropped_downloads() {
    let data = gzip(&lines((0..500).map(|number| doc(number, json!({})))));
    let manifest = br#"{"itemCount":500,"dataFileS3Key":"e/a.json.gz"}"#;
    // More failures in a row than a first call puts up with.
    let outage = || vec![http(503, "", ""); 6];
    let answers = [
        vec![listing("e/a.json.gz", "<NextContinuationToken>2</NextContinuationToken>")],
        outage(),
        vec![
            listing("e/manifest-files.json", ""),
            dropped(manifest, 10),
            rest(manifest, 10, "one"),
            dropped(&data, 900),
        ],
        outage(),
        vec![rest(&data, 900, "one")],
    ];
    let (url, requests) = scripted_server(answers.concat());
    assert_eq!(Sandbox::new(DOCS).at(&url).typestamp("audit s3://bucket/e --json").exits(1).json()["items"], 500);
    let last = requests.try_iter().last().unwrap();
    assert!(last.contains("range: bytes=900-") && last.contains("if-match: \"one\""), "{last}");
}

#[test]
fn a_download_is_never_pieced_together_wrongly() {
    let data = lines((0..9).map(|number| doc(number, json!({})))).into_bytes();
    let cases = [
        (http(412, "", "<Error><Code>PreconditionFailed</Code></Error>"), "it was replaced"),
        (rest(&data, 50, "two"), "it was replaced"),
        (http(200, "etag: \"one\"\r\n", &data), "does not resume"),
    ];
    for (answer, cause) in cases {
        let (url, _) = scripted_server(vec![listing("e/a.json", ""), dropped(&data, 50), answer]);
        Sandbox::new(DOCS).at(&url).typestamp("audit s3://bucket/e").exits(2).notes("e/a.json").notes(cause);
    }
}

#[test]
fn a_hard_link_is_read_once() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("data/a.json", lines([doc(1, json!({}))]));
    std::fs::hard_link(sandbox.path("data/a.json"), sandbox.path("data/b.json")).unwrap();
    assert_eq!(sandbox.typestamp("audit data --json").json()["items"], 1);
}

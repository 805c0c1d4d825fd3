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
    let forms: [Vec<u8>; 12] = [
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
        assert_eq!(sandbox.typestamp("explain items --json").exits(0).json_lines(), expected, "form {number}");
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
    let cases: [(Vec<u8>, &str); 10] = [
        ((good.clone() + r#"{"Items":[],"Count":0}"#).into(), "line 201: this is a list"),
        (zipped[..zipped.len() / 2].into(), "cut short"),
        (good[..good.len() - 9].into(), "line 200"),
        (b"[{\"PK\":\"a\"},".into(), "cut short"),
        (b"$ion_1_0 {Item:{PK:\"a\"}}\n".into(), "Amazon Ion"),
        (br#"{"Metadata":{"WriteTimestampMicros":{"N":"1"}},"Keys":{"PK":{"S":"a"}}}"#.into(), "incremental export"),
        (b"PK,SK\na,b\n".into(), "not JSON"),
        (b"{\"PK\":\"caf\xe9\"}".into(), "not UTF-8"),
        (br#"{"PK":{"S":"a"},"n":{"N":"ten"}}"#.into(), "a number that DynamoDB can hold"),
        (format!(r#"{{"PK":"a","deep":{}1{}}}"#, "[".repeat(100_000), "]".repeat(100_000)).into(), "64 levels"),
    ];
    let sandbox = Sandbox::new(DOCS);
    for (content, cause) in cases {
        sandbox.write("bad.json", content);
        sandbox.typestamp("audit bad.json").exits(2).says("bad.json").says(cause);
    }
}

#[test]
fn an_export_must_agree_with_its_manifest() {
    let items: Vec<_> = (0..9).map(|number| doc(number, json!({}))).collect();
    let cases = [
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
        sandbox.typestamp("audit export").exits(2).says(cause);
        sandbox.typestamp("split export --out out").exits(2);
        assert_eq!(std::fs::read_dir(sandbox.path("out")).into_iter().flatten().count(), 0);
    }
}

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Sandbox, doc, typed};

use crate::explain;

/// Each case is an item in plain JSON, then its type, what is set, what is removed, and its findings.
fn assert_decides(rules: &str, cases: Value) {
    let cases = cases.as_array().unwrap();
    for (case, line) in cases.iter().zip(explain(&Sandbox::new(rules), cases.iter().map(|case| typed(case[0].clone()))))
    {
        let found = json!([line["type"], line["set"], line["remove"], line["findings"]]);
        assert_eq!(
            found,
            json!([case[1], typed(case[2].clone()), case[3], case[4]]),
            "{}",
            case[0].to_string().chars().take(200).collect::<String>()
        );
    }
}

#[test]
fn classification_goes_in_the_documented_order() {
    let rules = "[table]\npartition_key = 'PK'\ntype_field = 'T'\nignore = { PK = '_{_:.+}' }\n[depth]\nkey_fields = ['a', 'b']\n\
        [types.A]\nmatch = { PK = 'A{_}' }\naliases = ['a']\nrewrite_aliases = true\nalso_stamp = { v = 1 }\n[types.B]\nmatch = { PK = '{_}B' }\naliases = ['b']";
    assert_decides(
        rules,
        json!([
            [{ "PK": "_B", "T": "A" }, null, {}, [], ["ignored"]],
            [{ "PK": "A1" }, "A", { "T": "A", "v": 1 }, [], []],
            [{ "PK": "A1", "T": null, "v": 7 }, "A", { "T": "A" }, [], []],
            [{ "PK": "A1", "T": "a", "v": 1 }, "A", { "T": "A" }, [], ["alias"]],
            [{ "PK": "1B", "T": "b" }, "B", {}, [], ["alias"]],
            [{ "PK": "A1", "T": "B" }, "B", {}, [], ["key_mismatch"]],
            [{ "PK": "A1", "T": true }, "true", {}, [], ["undeclared"]],
            [{ "PK": "A1", "T": "" }, null, {}, [], ["invalid_type"]],
            [{ "PK": "A1", "T": ["A"] }, null, {}, [], ["invalid_type"]],
            [{ "PK": "AB", "a": 1 }, null, {}, [], ["ambiguous"]],
            [{ "PK": "x", "a": 1, "b": 1 }, "2", { "T": 2 }, [], []],
            [{}, null, {}, [], ["unknown"]],
        [{ "PK": "x", "a": null, "b": 1 }, null, {}, [], ["unknown"]],
            [{ "PK": "A1", "aws_dbe_head": "x" }, "A", {}, [], ["signed"]],
            [{ "PK": "A1", "x": "x".repeat(400 * 1024 - 6) }, "A", {}, [], ["too_large"]],
        ]),
    );
    assert_decides(
        "[table]\npartition_key = 'PK'\ntype_field = 'T'\ndiscriminator = 'kind'\n[types.A]",
        json!([
            [{ "PK": "x", "kind": "A" }, "A", { "T": "A" }, [], []],
            [{ "PK": "x", "kind": "A", "T": "B" }, "A", {}, [], ["stale_type"]],
            [{ "PK": "x", "T": "A" }, null, {}, [], ["unknown"]],
        ]),
    );
}

#[test]
fn index_keys_come_and_go_together() {
    let rules = "[table]\npartition_key = 'PK'\ndiscriminator = 'T'\n[types.A]\nmatch = { PK = 'A#{id}' }\n[types.B]\n\
        [[indexes]]\nname = 'G'\ntypes = ['A']\nexclusive = true\nwhen = { on = true }\nkeys = { P = '{id|upper}#{n|pad:3}', S = { from = 'n', type = 'N' } }";
    assert_decides(
        rules,
        json!([
            [{ "PK": "A#x", "on": true, "n": 7 }, "A", { "P": "X#007", "S": 7 }, [], []],
            [{ "PK": "A#x", "on": true, "n": 7.0, "P": "X#007", "S": 7 }, "A", {}, [], []],
            [{ "PK": "A#x", "on": false, "n": 7, "P": "p", "S": null }, "A", {}, ["P", "S"], []],
            [{ "PK": "A#x", "on": true, "P": "p" }, "A", {}, ["P"], ["missing_input"]],
            [{ "PK": "A#x", "on": true, "n": 1234, "S": 1 }, "A", {}, ["S"], ["illegal_key"]],
            [{ "PK": "A#x", "on": true, "n": "7" }, "A", {}, [], ["illegal_key"]],
            [{ "PK": format!("A#{}", "x".repeat(1021)), "on": true, "n": 1 }, "A", {}, [], ["illegal_key"]],
            [{ "PK": "?", "T": "A", "on": true, "P": "p" }, "A", {}, [], ["key_mismatch"]],
            [{ "PK": "?", "T": "A", "P": "p" }, "A", {}, ["P"], ["key_mismatch"]],
            [{ "PK": "?", "T": "B", "P": "p" }, "B", {}, ["P"], []],
            [{ "PK": "?", "T": "C", "P": "p" }, "C", {}, [], ["undeclared"]],
        ]),
    );
}

#[test]
fn shard_numbers_are_pinned() {
    let rules = "[table]\npartition_key = 'PK'\nsort_key = 'SK'\n[types.A]\nmatch = { PK = { exists = true } }\n\
        [[indexes]]\nname = 'G'\ntypes = ['A']\nshards = 10000\nkeys = { G = '{$shard}' }";
    let items = [doc(1, json!({})), json!({ "PK": { "N": "1.50E2" }, "SK": { "B": "AP8=" } })];
    let shards: Vec<_> =
        explain(&Sandbox::new(rules), items).iter().map(|line| line["set"]["G"]["S"].clone()).collect();
    // From Python's zlib.crc32.
    assert_eq!(shards, ["8694", "5937"]);
}

#[test]
fn an_item_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("item.json", json!({ "PK": "\u{1b}[2J", "SK": "x", "EntityType": "\u{1b}]0;x\u{7}" }).to_string());
    for (command, status) in
        [("explain item.json", 0), ("audit item.json", 1), ("infer item.json", 0), ("split item.json --out out", 0)]
    {
        assert!(!sandbox.typestamp(command).exits(status).stdout.contains(['\u{1b}', '\u{7}']), "{command}");
    }
}

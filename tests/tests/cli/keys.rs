//! What the commands say of keys that cannot be built, and of keys that would do harm.

use serde_json::json;
use typestamp_tests::{Aws, DOCS, Sandbox, doc};

use crate::lines;

#[test]
fn explain_and_audit_name_the_input_behind_a_finding() {
    let sandbox = Sandbox::new(&DOCS.replace("{updatedAt}", "{edit.at|date:%F}"));
    let open = |number, edit| doc(number, json!({ "status": "open", "edit": edit }));
    sandbox.write("items", lines([open(1, json!({})), open(2, json!({ "at": "soon" })), open(3, json!(7))]));
    sandbox.typestamp("explain items").exits(0).says("is absent (`edit.at`, for GSI1SK)");
    let explained = sandbox.typestamp("explain items --json").json_lines();
    assert_eq!(explained[1]["bad_inputs"], json!([{ "finding": "illegal_key", "input": "edit.at", "key": "GSI1SK" }]));
    let audited = sandbox.typestamp("audit items --json").json();
    assert_eq!(
        audited["bad_inputs"][0],
        json!({ "finding": "missing_input", "input": "edit.at", "key": "GSI1SK", "items": 2 })
    );
}

#[test]
fn audit_warns_of_a_partition_that_holds_most_of_a_large_index() {
    let sandbox = Sandbox::new(&DOCS.replace("GSI1PK = \"WS#{workspace}\"", "GSI1PK = \"{team}\""));
    let is_warned = |items: usize, teams: usize| {
        let open = |number| doc(number, json!({ "status": "open", "updatedAt": "1", "team": number % teams }));
        sandbox.write("items", lines((0..items).map(open)));
        sandbox.typestamp("audit items").stdout.contains("one partition holds most of GSI1")
    };
    assert_eq!([is_warned(10_000, 1), is_warned(10_000, 2), is_warned(100, 1)], [true, false, false]);
}

#[test]
fn no_rule_may_write_the_time_to_live() {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    table.call("UpdateTimeToLive", json!({ "TimeToLiveSpecification": { "Enabled": true, "AttributeName": "ttl" } }));
    let item = doc(1, json!({}));
    table.put_all([item.clone()]);
    let sandbox = Sandbox::new(&DOCS.replace("aliases", "also_stamp = { ttl = 1 }\naliases")).at(&table.aws.url);
    sandbox.typestamp("doctor --table docs").exits(1).says("could get an item deleted");
    sandbox.typestamp("backfill --table docs").exits(2).notes("could get an item deleted");
    assert_eq!(table.get(&item), item);
    Sandbox::new(DOCS).at(&table.aws.url).typestamp("backfill --table docs").exits(0);
}

#[test]
fn doctor_holds_partition_keys_to_the_index() {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    let fails = |count: usize| {
        let sandbox = Sandbox::new(&format!("{DOCS}partition_keys = {count}")).at(&table.aws.url);
        sandbox.typestamp("doctor --table docs").stdout.contains("correct partition_keys")
    };
    assert_eq!([0, 1, 2].map(fails), [true, false, true]);
    let inverted = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"], ["GSI2", "SK", "GSI1PK", "ALL"]]);
    let sandbox = Sandbox::new(&format!("{DOCS}partition_keys = 1")).at(&inverted.aws.url);
    sandbox.typestamp("backfill --table docs").exits(2).notes("it is a sort key of GSI2");
}

#[test]
fn list_reads_each_partition_of_a_rules_cases_once() {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    let case = |status: &str, key: &str| {
        format!("{{ when = {{ status = '{status}' }}, keys = {{ GSI1PK = '{key}', GSI1SK = '{{doc}}' }} }}")
    };
    let cases = [case("open", "OPEN"), case("new", "OPEN"), case("closed", "DONE")].join(", ");
    let rules = format!("{}cases = [{cases}]", DOCS.split_once("when = ").unwrap().0);
    table.put_all(
        ["closed", "new", "open", "draft"]
            .iter()
            .enumerate()
            .map(|(number, status)| doc(number, json!({ "status": status }))),
    );
    let sandbox = Sandbox::new(&rules).at(&table.aws.url);
    sandbox.typestamp("backfill --table docs").exits(0);
    let listed = sandbox.typestamp("list --type Document --table docs --json").exits(0).stdout;
    assert_eq!(["DOC#0", "DOC#1", "DOC#2", "DOC#3"].map(|key| listed.matches(key).count()), [1, 1, 1, 0], "{listed}");
}

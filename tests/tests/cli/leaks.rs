//! What the command prints and leaves behind holds no item, unless it is asked to.

use std::process::Command;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Sandbox, doc, typed};

use crate::{drafted, lines};

#[test]
fn a_draft_and_a_plan_in_markdown_hold_no_key_or_value() {
    let user = |number: usize| {
        let mail = format!("private{number}@x.org");
        typed(
            json!({ "PK": format!("USER#{mail}"), "SK": "PROFILE", "mail": mail, "GSI1PK": format!("private-{number}") }),
        )
    };
    let (sandbox, draft) = drafted((0..40).map(user), "");
    assert!(draft.contains("USER#") && !draft.contains("private"), "{draft}");
    sandbox.typestamp("infer items --show-items").exits(0).says("private");

    let rule = "[types.User]\nmatch = { PK = 'USER#{id}' }\n[[indexes]]\nname = 'I'\ntypes = ['User']\nkeys = { GSI1PK = '{mail}' }";
    sandbox.write("typestamp.toml", format!("[table]\npartition_key = 'PK'\nsort_key = 'SK'\n{rule}"));
    let plan = sandbox.typestamp("plan items --markdown").exits(1).stdout;
    assert!(plan.contains("GSI1PK") && !plan.contains("private"), "{plan}");
    sandbox.typestamp("plan items --markdown --show-items").exits(1).says("private");
}

#[test]
fn git_sees_no_journal_state_or_list_of_keys() {
    let table = Aws::embedded().table(&[]);
    table.put_all([doc(1, json!({ "GSI1PK": "own" })), doc(2, json!({}))]);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    let git = |arguments: &[&str]| Command::new("git").args(arguments).current_dir(sandbox.path("")).output().unwrap();
    git(&["init"]);
    sandbox.typestamp("audit --table docs --keys keys.jsonl").exits(1);
    sandbox.typestamp("backfill --table docs").exits(1);
    assert!(sandbox.path("typestamp-backfill-docs-journal").exists());
    assert_eq!(String::from_utf8(git(&["status", "--porcelain"]).stdout).unwrap(), "?? typestamp.toml\n");
}

#[test]
fn plan_fails_for_an_omit_that_the_items_spell_otherwise() {
    for (omit, status, spellings) in [
        ("pasword_hash", 1, json!(["password_hash"])),
        ("passwordHash", 1, json!(["password_hash"])),
        ("password", 1, json!(["password_hash"])),
        ("pwdHash", 1, json!(["password_hash"])),
        ("card.numbr", 1, json!(["card.number"])),
        ("password_hash", 0, Value::Null),
    ] {
        let sandbox =
            Sandbox::new(&format!("{DOCS}[[routes]]\nname = 'r'\nto = {{ lambda = 'f' }}\nomit = ['{omit}']"));
        sandbox.write("items", lines([doc(1, json!({ "password_hash": "h", "card": { "number": "1" } }))]));
        let plan = sandbox.typestamp("plan items --json").exits(status).json();
        assert_eq!(plan["unmatched_omits"][0]["items_have"], spellings, "{omit}");
    }
}

#[test]
fn an_example_fails_when_its_repair_removes_what_it_does_not_list() {
    let example = "[[examples]]\nitem = { PK = 'WS#a', SK = 'DOC#1', GSI1PK = 'own' }\ntype = 'Document'\n";
    Sandbox::new(&format!("{DOCS}{example}")).typestamp("check").exits(1).says("GSI1PK");
    Sandbox::new(&format!("{DOCS}{example}remove = ['GSI1PK']")).typestamp("check").exits(0);
}

#[test]
fn a_plan_in_markdown_hides_a_name_that_many_keys_share() {
    let sandbox = Sandbox::new(
        "[table]\npartition_key = 'PK'\nsort_key = 'SK'\ntype_field = 'T'\n# ACMECORP\n[types.A]\nmatch = { SK = 'DOC#{id}' }",
    );
    sandbox.write(
        "items",
        lines((0..40).map(|number| typed(json!({ "PK": "ORG#ACMECORP", "SK": format!("DOC#{number}") })))),
    );
    let plan = sandbox.typestamp("plan items --markdown").exits(0).stdout;
    assert!(plan.contains("DOC") && !plan.contains("ACMECORP"), "{plan}");
}

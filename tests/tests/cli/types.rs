//! `typestamp types`. `make e2e` gives its output to the compilers, and holds real events against it.

use std::fs;

use serde_json::json;
use typestamp_tests::{DOCS, Sandbox, doc, repository};

use crate::lines;

#[test]
fn the_example_consumers_have_what_the_command_prints() {
    let folder = repository().join("examples/consumers");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let sandbox = Sandbox::new(&read("typestamp.toml"));
    sandbox.write("items.jsonl", read("items.jsonl"));
    for (language, route, file) in [("typescript", "crm", "events.ts"), ("python", "closed", "events.py")] {
        let printed =
            sandbox.typestamp(&format!("types --lang {language} --route {route} items.jsonl")).exits(0).stdout;
        assert_eq!(printed, read(file), "generate {file} again, as the folder's README says");
    }
}

#[test]
fn an_attribute_is_required_only_if_every_event_will_have_it() {
    let route = "[[routes]]\nname = 'crm'\nomit = ['hash']\nto = { lambda = 'f' }";
    let items = [
        doc(1, json!({ "EntityType": "Document", "title": "a", "hash": "h", "note": "n", "size": 1 })),
        doc(2, json!({ "EntityType": "Document", "title": "b", "hash": "h", "size": null })),
    ];
    let image = |rules: &str, flags: &str| {
        let sandbox = Sandbox::new(rules);
        sandbox.write("items", lines(items.clone()));
        sandbox.typestamp(&format!("types --lang jsonschema items{flags}")).exits(0).json()["$defs"]["DocumentImage"]
            .take()
    };
    assert_eq!(image(DOCS, "")["required"], json!(["PK", "SK", "hash", "size", "title"]));
    assert_eq!(image(DOCS, "")["properties"]["size"]["anyOf"].as_array().unwrap().len(), 2);
    let hiding = format!("{DOCS}{route}");
    assert_eq!(image(&hiding, "")["required"], json!(["PK", "SK"]));
    // Under `omit`, any attribute may turn out to be a key that holds the hidden value.
    assert_eq!(image(&hiding, " --route crm")["required"], json!(["PK", "SK"]));
    let listing = hiding.replace("omit = ['hash']", "attributes = ['title', 'note']");
    assert_eq!(image(&listing, " --route crm")["required"], json!(["PK", "SK", "title"]));
    assert!(!image(&hiding, " --route crm").to_string().contains("hash"));
    assert_eq!(image(&format!("{hiding}\nimages = 'none'"), " --route crm")["required"], json!(["PK", "SK"]));
}

#[test]
fn routes_with_different_images_need_one_to_be_named() {
    let routes =
        "[[routes]]\nname = 'a'\nto = { lambda = 'f' }\n[[routes]]\nname = 'b'\nimages = 'json'\nto = { lambda = 'f' }";
    let sandbox = Sandbox::new(&format!("{DOCS}{routes}"));
    sandbox.typestamp("types --lang python").exits(2).notes("name the subscriber's with --route");
    Sandbox::new(&format!("{DOCS}{}", routes.replace("name = 'a'", "name = 'a'\nimages = 'none'")))
        .typestamp("types --lang python")
        .exits(2);
    sandbox.typestamp("types --lang python --route b").exits(0).says(r#""PK": str | float,"#);
}

#[test]
fn no_attribute_and_no_kind_is_dropped_short_of_the_limit() {
    let sandbox = typestamp_tests::Sandbox::new(typestamp_tests::DOCS);
    let long_name = "n".repeat(300);
    let item = |number: usize, names: usize| {
        let mut more = json!({ "total": if number == 5 { json!("n/a") } else { json!(7) }, &long_name: 1 });
        (0..names).for_each(|name| more[format!("seen_{number}_{name}")] = json!(1));
        typestamp_tests::doc(number, more)
    };
    sandbox.write("items", crate::lines((0..3_000).map(|number| item(number, 1))));
    let schema = sandbox.typestamp("types items --lang jsonschema").exits(0).json();
    let attributes = schema["$defs"]["DocumentImage"]["properties"].as_object().unwrap();
    assert_eq!((attributes.len(), attributes["total"]["anyOf"].as_array().unwrap().len()), (3_005, 2));
    assert!(attributes.contains_key("PK") && attributes.contains_key(&long_name));
    let contents = sandbox.typestamp("audit items --json").json()["contents"]["Document"].take();
    assert_eq!([&contents["more_attributes"], &contents["attributes"][0]["name"]], [&json!(true), &json!("PK")]);

    sandbox.write("items", crate::lines((0..101).map(|number| item(number, 1_000))));
    sandbox.typestamp("types items --lang python").exits(2).notes("over 100,000 attribute names");
}

//! What a draft must not conclude from a sample that also fits something else.

use serde_json::{Value, json};

use crate::{drafted, explain, with};

/// The types that a draft from these items gives them, in the order of their first use.
fn types_of(items: Vec<Value>) -> (Vec<Value>, String) {
    let (sandbox, draft) = drafted(items.clone(), "");
    let mut types = Vec::new();
    for line in explain(&sandbox, items) {
        types.extend((!types.contains(&line["type"])).then(|| line["type"].clone()));
    }
    (types, draft)
}

#[test]
fn an_id_a_version_and_a_code_make_no_types() {
    type Build = fn(usize) -> Value;
    let cases: [(Build, &str); 9] = [
        (
            |number| json!({ "PK": format!("{}{}", ["LH", "BA", "AF"][number % 3], 100 + number), "SK": "FLIGHT", "gate": 1 }),
            "Flight",
        ),
        (
            |number| json!({ "PK": format!("{}/projects/p{number}", ["acme", "globex"][number % 2]), "SK": "config", "at": 1 }),
            "ProjectsConfig",
        ),
        (
            |number| json!({ "PK": format!("SKU#{number}"), "SK": format!("VARIANT#{number}#{}", ["S", "M", "XL"][number % 3]), "stock": 1 }),
            "SkuVariant",
        ),
        (
            |number| json!({ "PK": format!("DEV#{number:02x}:{}:17", ["ad", "eb", "0c"][number % 3]), "SK": "INFO", "at": 1 }),
            "Dev",
        ),
        (
            |number| json!({ "PK": if number < 2 { "THING#ABC_DEF".to_owned() } else { format!("THING#{}", number / 2) }, "SK": format!("PART#{number}") }),
            "ThingPart",
        ),
        (
            |number| json!({ "PK": format!("GRANT#{}", number / 5), "SK": format!("v{}#{number}", number % 5) }),
            "GrantItem",
        ),
        (|number| json!({ "PK": format!("PAGE#{}", number / 3), "SK": format!("V{}", number % 3) }), "PageItem"),
        (
            |number| json!({ "PK": format!("SKU#{}", number / 5), "SK": format!("{}#{number}", ["US", "DE", "FR", "JP", "BR"][number % 5]), "price": 1 }),
            "SkuItem",
        ),
        (
            |number| json!({ "PK": format!("USER#{}", number / 4), "SK": format!("FILE#f{number}.{}", ["jpg", "png"][number % 2]) }),
            "UserFile",
        ),
    ];
    for (build, name) in cases {
        let (types, draft) = types_of((0..100).map(build).collect());
        assert_eq!(types, [name], "{draft}");
    }
}

#[test]
fn words_are_found_behind_any_separator() {
    for [one, other] in [
        ["*_PROFILE", "*_SETTINGS"],
        ["*.profile", "*.settings"],
        ["X#*:line:*", "X#*:note:*"],
        ["X#order-*", "X#order-*-line-*"],
    ] {
        let item = |number: usize| {
            let own = if other.contains("order") { ["total", "quantity"][number % 2] } else { "at" };
            json!({ "PK": format!("ORG#{}", number / 10), "SK": ([one, other][number % 2].replace('*', &(100 + number / 2).to_string())), own: 1 })
        };
        let (types, draft) = types_of((0..60).map(item).collect());
        assert!(types.len() == 2 && !types.contains(&Value::Null), "{draft}");
    }
}

#[test]
fn a_stub_gets_no_type_whether_the_sample_has_one_or_not() {
    let keys = |number: usize| json!({ "pk": format!("$chat#userid_u{}", number % 9), "sk": format!("$session_1#sessionid_s{number}") });
    let unmarked = |number: usize| {
        with(keys(number), json!({ "userId": format!("U{}", number % 9), "title": "a", "seenAt": number }))
    };
    let stub = |number: usize| with(keys(number), json!({ "seenAt": number }));
    for stubs in [0, 6] {
        let whole = (0..40).map(|number| with(unmarked(number), json!({ "__edb_e__": "session", "__edb_v__": "1" })));
        let (sandbox, draft) = drafted(whole.chain((40..40 + stubs).map(stub)), "");
        let stamps = Vec::from_iter(
            explain(&sandbox, [stub(90), unmarked(91)]).iter().map(|line| line["set"].as_object().unwrap().len()),
        );
        assert_eq!(stamps, [0, 2], "{draft}");
        sandbox.write(
            "typestamp.toml",
            draft + "[[indexes]]\nname = 'i'\ntypes = ['session']\nkeys = { ipk = '{userId}' }",
        );
        assert_eq!(explain(&sandbox, [unmarked(91)])[0]["set"]["ipk"]["S"], "U1", "no capture hides the attribute");
    }
}

#[test]
fn a_rule_with_a_rival_is_only_observed_and_says_which() {
    type Build = fn(usize) -> Value;
    let cases: [(Build, Option<&str>); 10] = [
        (|_| json!({ "GSI1PK": "TEAMS" , "GSI1SK": "QUEUED" }), Some("the key `QUEUED`")),
        (|number| json!({ "rank": number, "GSI1PK": "TEAMS", "GSI1SK": format!("RANK#{number}") }), None),
        (|number| json!({ "rank": number, "leadPK": format!("RANK#{number}") }), Some("only its name suggests")),
        (
            |number| {
                let tag = ["rust", "go", "zig"][number % 3];
                json!({ "tag": tag, "GSI1PK": format!("TAG#{tag}") })
            },
            Some("`{tag|lower}`"),
        ),
        (|number| json!({ "rank": number, "GSI1SK": format!("RANK#{number}") }), None),
        (
            |number| json!({ "rank": 100 + number, "GSI1SK": format!("RANK#{}", 100 + number) }),
            Some("whether a shorter one is padded"),
        ),
        (
            |number| json!({ "email": format!("a{number}@b.c"), "GSI1SK": format!("A#a{number}@b.c") }),
            Some("`{email|lower}`"),
        ),
        (
            |number| json!({ "status": "open", "rank": number, "GSI1SK": format!("RANK#{number}") }),
            Some("the same `status`"),
        ),
        (
            |number| match number % 2 {
                0 => json!({ "status": "open", "isPaid": false, "rank": number, "GSI1SK": format!("RANK#{number}") }),
                _ => json!({ "status": "done", "isPaid": true, "rank": number }),
            },
            Some("`isPaid` or `status`"),
        ),
        (
            |number| {
                if number > 55 {
                    json!({ "rank": number, "EntityType": null })
                } else {
                    json!({ "rank": number, "GSI1SK": format!("RANK#{number}") })
                }
            },
            Some("would add to the index 5"),
        ),
    ];
    for (build, rival) in cases {
        let item = |number| {
            with(json!({ "PK": format!("TEAM#t{}", 17 * number), "SK": "META", "EntityType": "Team" }), build(number))
        };
        let (sandbox, draft) = drafted((1..=60).map(item), "--indexes");
        assert!(
            draft.contains(rival.unwrap_or("\"RANK#{rank}\"")) && draft.contains("\nobserve = true") == rival.is_some(),
            "{draft}"
        );
        sandbox.write("typestamp.toml", draft.replace("\nobserve = true", ""));
        sandbox.typestamp("check").exits(0);
    }
}

#[test]
fn a_node_and_its_edges_are_two_types() {
    let item = |number: usize| match (format!("u{}", number / 3), number % 3) {
        (id, 0) => json!({ "PK": id, "SK": id, "name": "n" }),
        (id, step) => json!({ "PK": id, "SK": format!("u{}", number / 3 + step), "since": 1 }),
    };
    let (types, draft) = types_of((0..90).map(item).collect());
    assert!(types.len() == 2 && !types.contains(&Value::Null), "{draft}");
}

#[test]
fn an_attribute_that_only_sounds_like_a_type_or_an_index_key_is_never_written() {
    type Build = fn(usize) -> Value;
    let cases: [Build; 3] = [
        |_| json!({ "entityType": "LLC" }),
        |number| json!({ "recordType": (["A", "MX", "TXT"][number % 3]) }),
        |number| json!({ "INITIAL": format!("L{number}"), "RISK": format!("L{number}") }),
    ];
    for build in cases {
        let keys = |number: usize, sort: &str| json!({ "PK": format!("USER#{number}"), "SK": sort, "name": "n" });
        let users = (0..40).map(|number| keys(number, "PROFILE"));
        let (sandbox, draft) =
            drafted(users.chain((0..40).map(|number| with(keys(number, "COMPANY#7"), build(number)))), "--indexes");
        let set = explain(&sandbox, [with(keys(1, "COMPANY#7"), json!({ "INITIAL": "L1" }))])[0]["set"].take();
        assert_eq!(Vec::from_iter(set.as_object().unwrap().keys()), ["EntityType"], "{draft}");
    }
}

#[test]
fn a_stub_with_one_attribute_of_its_type_gets_no_type() {
    for whole in [json!({ "views": 1, "likes": 2, "status": "ok" }), json!({ "email": "a", "name": "n", "views": 1 })] {
        let keys = |number: usize| json!({ "PK": format!("POST#{number}"), "SK": "STATS" });
        let typed = (0..40).map(|number| with(with(keys(number), whole.clone()), json!({ "EntityType": "Stats" })));
        let (sandbox, draft) = drafted(typed, "");
        let untyped = [json!({ "views": 1 }), json!({ "email": "b" }), whole].map(|more| with(keys(99), more));
        let stamps =
            Vec::from_iter(explain(&sandbox, untyped).iter().map(|line| line["set"].as_object().unwrap().len()));
        assert_eq!(stamps, [0, 0, 1], "{draft}");
    }
}

#[test]
fn a_class_of_dotnet_is_stamped_as_its_readers_spell_it() {
    let class = |number: usize| ["Trip", "Fuel"][number % 2];
    let keys = |number: usize| json!({ "PK": format!("CAR#{}", number / 4), "SK": format!("{}#{number}", class(number)), "at": 1 });
    let typed = |number| with(keys(number), json!({ "$type": format!("Fleet.Domain.{}, Fleet", class(number)) }));
    let (sandbox, draft) = drafted((0..60).map(typed), "");
    let lines = explain(&sandbox, [keys(90), typed(91)]);
    assert_eq!([&lines[0]["type"], &lines[1]["type"]], ["Trip", "Fuel"], "{draft}");
    assert_eq!(
        [&lines[0]["set"], &lines[1]["set"]],
        [&json!({ "$type": { "S": "Fleet.Domain.Trip, Fleet" } }), &json!({})]
    );
}

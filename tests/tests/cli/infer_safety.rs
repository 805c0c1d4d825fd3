//! Types and stamps: what a draft must not write, and must not take for a type.

use serde_json::{Value, json};
use typestamp_tests::{Aws, Sandbox, typed};

use crate::{drafted, explain, with};

fn user(number: usize) -> Value {
    json!({ "PK": format!("USER#{}", 1_000 + 37 * number), "SK": "PROFILE", "email": format!("{number}@example.com") })
}

fn type_names(draft: &str) -> Vec<&str> {
    draft.lines().filter_map(|line| line.strip_prefix("[types.")?.strip_suffix(']')).collect()
}

#[test]
fn the_applications_own_attribute_is_never_the_stamp() {
    let meal = |number: usize, more| with(json!({ "PK": "KITCHEN#1", "SK": format!("MEAL#{number}") }), more);
    let slots = (0..40).map(|number| meal(number, if number % 8 > 0 { json!({ "type": "LUNCH" }) } else { json!({}) }));
    let seats = (0..40).map(|number| meal(number, json!({ "cls": (["economy", "first"][number % 2]) })));
    let subjects = (0..40).map(|number| meal(number, json!({ "entityType": (["User", "Meal"][number % 2]) })));
    for meals in [Vec::from_iter(slots), Vec::from_iter(seats), Vec::from_iter(subjects)] {
        let (_, draft) =
            drafted((0..10).map(|number| with(user(number), json!({ "status": "active" }))).chain(meals), "");
        assert!(draft.contains("type_field = \"EntityType\"") && draft.contains("is not the item's type"), "{draft}");
    }
}

#[test]
fn an_index_key_is_never_stamped() {
    let table = Aws::embedded().table(&[["ByType", "EntityType", "SK", "ALL"]]);
    table.put_all((0..20).map(|number| {
        typed(with(user(number), if number < 15 { json!({ "EntityType": "User" }) } else { json!({}) }))
    }));
    let sandbox = Sandbox::new("").at(&table.aws.url);
    let draft = sandbox.typestamp("infer --table docs").exits(0).says("it is an index key").stdout;
    sandbox.write("typestamp.toml", &draft);
    let audit = sandbox.typestamp("audit --table docs --json").exits(0).json();
    assert_eq!([&audit["types"]["User"], &audit["repairs"]], [20, 0], "{draft}");

    let by_shape = |number: usize| json!({ "PK": format!("{}#{number}", ["CAR", "BOAT", "BIKE"][number % 3]), "GSI1PK": (["CAR", "BOAT", "BIKE"][number % 3]) });
    assert!(drafted((0..30).map(by_shape), "").1.contains("type_field = \"EntityType\""));
}

#[test]
fn each_library_of_a_shared_table_gets_its_own_stamp() {
    let ticket = |number: usize, version: usize| json!({ "PK": format!("$desk#id_t{number}"), "SK": format!("$ticket_{version}"), "id": format!("T{number}") });
    let marks = |version: usize| json!({ "__edb_e__": "Ticket", "__edb_v__": version.to_string() });
    let toolbox = json!({ "_et": "User", "_ct": "2026-01-01", "_md": "2026-01-01" });
    let items = (0..12).flat_map(|number| {
        [with(ticket(number, 1 + number % 2), marks(1 + number % 2)), with(user(number), toolbox.clone())]
    });
    let (sandbox, draft) = drafted(items, "");
    assert_eq!(type_names(&draft), ["Ticket", "User"]);
    assert!(
        draft.contains("`__edb_e__` holds the type of 12 items") && draft.contains("`_et` holds the type of 12"),
        "{draft}"
    );
    assert!(draft.contains(r#"match = { PK = "$desk#id_{id_key}", SK = "$ticket_{version}" }"#), "{draft}");
    let legacy = [ticket(90, 2), user(91), with(user(92), json!({ "_ct": "2026-01-01", "_md": "2026-01-01" }))];
    let stamps = Vec::from_iter(explain(&sandbox, legacy).iter().map(|line| line["set"].clone()));
    assert_eq!(stamps, [typed(marks(2)), json!({}), typed(json!({ "_et": "User" }))], "{draft}");
}

#[test]
fn each_family_of_keys_is_cut_at_its_own_separator() {
    let families = |number: usize| {
        let keys = [["cart:c", "line:l"], ["ORG#o", "TEAM#t"], ["files/f", "part/p"], ["$app#id_i", "$note_1#n_x"]];
        keys.map(
            |[partition, sort]| json!({ "PK": format!("{partition}{number}"), "SK": format!("{sort}{}", 7 * number) }),
        )
    };
    let (sandbox, draft) = drafted((0..20).flat_map(families), "");
    assert_eq!(type_names(&draft), ["CartLine", "FilesPart", "Note", "OrgTeam"], "{draft}");
    let types = Vec::from_iter(explain(&sandbox, families(99)).iter().map(|line| line["type"].clone()));
    assert_eq!(types, ["CartLine", "OrgTeam", "FilesPart", "Note"]);
}

#[test]
fn values_and_odd_ids_make_no_types_and_the_number_of_parts_can() {
    let order = |number: usize| {
        let state = ["OPEN", "PAID", "SENT"][number % 3];
        json!({ "PK": format!("SHOP#{}", number % 4), "SK": format!("{state}#{number}"), "state": state.to_lowercase(), "shopId": (number % 4).to_string() })
    };
    let (_, draft) = drafted((0..30).map(order), "");
    assert!(type_names(&draft).len() == 1 && draft.contains("SHOP#{shop}"), "{draft}");

    let (_, draft) = drafted((0..30).map(user).chain([with(user(0), json!({ "PK": "USER#a#b" }))]), "--show-items");
    assert!(
        type_names(&draft) == ["User"] && draft.contains("odd keys of 1 sampled item, such as USER#a#b"),
        "{draft}"
    );

    let place = |number: usize| {
        let depth = number % 3;
        let path = [format!("c{number}"), format!("s{number}"), format!("t{number}")][..=depth].join("#");
        json!({ "PK": format!("PLACE#{path}"), "SK": "INFO", "EntityType": (["Country", "State", "Town"][depth]) })
    };
    assert!(drafted((0..30).map(place), "").1.contains("30 get that same type"));
}

#[test]
fn thin_evidence_gives_no_stamp() {
    let stamped = |number, more| with(with(user(number), json!({ "EntityType": "User" })), more);
    let one_of_many = Vec::from_iter((1..20).map(user).chain([stamped(0, json!({}))]));
    let of_another_kind = Vec::from_iter(
        (0..10).map(|number| stamped(number, json!({ "age": 3 }))).chain([with(user(11), json!({ "age": "3" }))]),
    );
    for (items, reason) in [(one_of_many, "Too few items"), (of_another_kind, "another data type")] {
        let (sandbox, draft) = drafted(items, "");
        assert!(draft.contains(reason) && explain(&sandbox, [user(99)])[0]["set"] == json!({}), "{draft}");
    }
}

#[test]
fn the_score_is_of_items_that_the_fit_did_not_see() {
    // Each item is of a kind of its own, so a draft from the others cannot know it.
    let unique = |number: u8| {
        let word = format!("KIND{}", char::from(b'A' + number));
        json!({ "PK": format!("{word}#{number}"), "EntityType": word })
    };
    let coverage = |items: Vec<Value>| drafted(items, "").0.typestamp("infer items --json").json()["coverage"].take();
    let (rare, common) = (coverage((0..25).map(unique).collect()), coverage((0..25).map(user).collect()));
    assert_eq!([&rare["covered"], &rare["held_out"]["items"], &rare["held_out"]["covered"]], [25, 5, 0]);
    assert_eq!(common["held_out"]["covered"], 5);
    assert_eq!(coverage((0..5).map(user).collect())["held_out"], Value::Null);
}

#[test]
fn an_attribute_that_names_what_an_item_is_about_is_not_its_type() {
    let items = |number: usize| {
        let (post, about) = (format!("POST#{number}"), ["Post", "User"][number % 2]);
        let like = if number.is_multiple_of(8) { json!({}) } else { json!({ "entityType": "Post" }) };
        [
            user(number),
            json!({ "PK": post, "SK": "META", "title": "a" }),
            with(json!({ "PK": post, "SK": format!("LIKE#{}", 3 * number) }), like),
            json!({ "PK": format!("AUDIT#{number}"), "SK": format!("AT#{}", 5 * number), "entityType": about }),
        ]
    };
    let (_, draft) = drafted((0..40).flat_map(items), "");
    assert!(draft.contains("type_field = \"EntityType\"") && draft.contains("`entityType` is not the"), "{draft}");
    assert_eq!(type_names(&draft), ["AuditAt", "Post", "PostLike", "User"]);
}

#[test]
fn a_value_in_an_electro_key_may_be_the_separator() {
    let subscription = |number: usize| {
        let (kind, ticket) =
            if number.is_multiple_of(3) { ("#", "#".to_owned()) } else { ("issue", format!("n{number}")) };
        json!({
            "pk": format!("$code#username_u{number}"),
            "sk": format!("$subscription_1#tickettype_{kind}#ticketnumber_{ticket}"),
            "gsi3pk": format!("$code#username_u{number}"),
            "username": format!("U{number}"), "ticketType": kind, "ticketNumber": ticket,
            "__edb_e__": "subscription", "__edb_v__": "1",
        })
    };
    let (sandbox, draft) = drafted((0..60).map(subscription), "--indexes");
    assert!(draft.contains("60 get that same type") && draft.contains("\n[[indexes]]"), "{draft}");
    assert!(explain(&sandbox, (60..66).map(subscription)).iter().all(|line| line["findings"] == json!([])), "{draft}");
}

#[test]
fn a_fixed_word_stays_fixed_when_another_attribute_repeats_it() {
    for (words, copy) in [(&["PROFILE"][..], "GSI1SK"), (&["PROFILE"], "section"), (&["PROFILE", "SETTINGS"], "GSI1PK")]
    {
        let item = |number: usize| {
            let word = words[number % words.len()];
            json!({ "PK": format!("USER#{number}"), "SK": word, copy: word })
        };
        let (sandbox, draft) = drafted((0..24).map(item), "");
        assert_eq!(type_names(&draft).len(), words.len(), "{draft}");
        let unseen = explain(&sandbox, [json!({ "PK": "USER#1", "SK": "LOCK" })]);
        assert_eq!(unseen[0]["findings"], json!(["unknown"]), "{draft}");
    }
}

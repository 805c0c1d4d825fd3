//! The hand-written scanner against serde_json.

#![no_main]

use serde_json::Value;
use typestamp_core::item::{Item, Kind, from_plain};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let scanned = Item::parse(text);
    let Ok(reference) = serde_json::from_str::<Value>(text) else {
        return assert!(scanned.is_err(), "only the scanner takes this for JSON");
    };
    if let Ok(item) = scanned {
        compare(&item, &reference);
    }
    // Whatever plain JSON we convert, the scanner must read in both our spelling and serde_json's.
    if let Ok(ours) = from_plain(text) {
        let typed: Value = serde_json::from_str(&ours).expect("from_plain wrote bad JSON");
        for spelling in [ours, format!("{typed:#}")] {
            compare(&Item::parse(&spelling).expect("the scanner refuses an item"), &typed);
        }
    }
});

fn compare(item: &Item<'_>, reference: &Value) {
    let reference = reference.as_object().expect("an item is an object");
    // JSON does not say which of two members with one name counts, and DynamoDB never sends two.
    if item.attributes().len() != reference.len() {
        return assert!(item.attributes().len() > reference.len(), "the scanner missed an attribute");
    }
    for attribute in item.attributes() {
        compare_value(attribute.value, &reference[&*attribute.name]);
    }
}

fn compare_value(value: typestamp_core::item::Value<'_>, reference: &Value) {
    let body = &reference[value.kind().tag()];
    match value.kind() {
        Kind::S => assert_eq!(value.string().as_deref(), body.as_str()),
        Kind::N => assert!(value.number().is_some() && body.is_string()),
        Kind::Bool => assert_eq!(value.boolean(), body.as_bool()),
        Kind::M => compare(&value.map().expect("a map that was scanned can be read"), body),
        Kind::L => {
            let (members, wanted) = (value.members(), body.as_array().expect("a list is an array"));
            assert_eq!(members.len(), wanted.len());
            members.into_iter().zip(wanted).for_each(|(member, wanted)| compare_value(member, wanted));
        }
        Kind::Ss | Kind::Ns | Kind::Bs => assert_eq!(Some(value.members().len()), body.as_array().map(Vec::len)),
        Kind::B | Kind::Null => assert!(!body.is_null()),
    }
}

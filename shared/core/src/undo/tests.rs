use serde_json::{Value as Json, json};

use super::*;
use crate::decide::restamp;
use crate::item::{Item, from_plain};
use crate::rules::Rules;

const RULES: &str = r#"
[table]
partition_key = "PK"
type_field = "T"

[types.Doc]
match = { PK = "DOC#{id}" }

[[indexes]]
name = "G"
types = ["Doc"]
when = { status = "open" }
keys = { GPK = "OPEN", GSK = "{day}" }
"#;

fn rules() -> Rules {
    Rules::parse(RULES, "rules").unwrap()
}

/// DynamoDB JSON of a document with these attributes.
fn doc(mut plain: Json) -> String {
    plain["PK"] = "DOC#1".into();
    from_plain(&plain.to_string()).unwrap()
}

/// The journal's entry for the repair of this document, and its outcome if that is known.
fn journaled(plain: Json, id: u64, was_made: Option<bool>) -> Vec<Step> {
    let (rules, json, time) = (rules(), doc(plain), id.cast_signed() * 1_000);
    let item = Item::parse(&json).unwrap();
    let entry = JournalEntry::new(&rules, &item, &restamp(&rules, &item, &[]), id, time).unwrap();
    let key = entry.key.clone();
    let outcome = was_made.map(|made| if made { Step::Made { key, id, time } } else { Step::NotMade { key, id } });
    [Step::Write(entry)].into_iter().chain(outcome).collect()
}

fn on_stream(old: Json, new: Json, place: u64, time: i64) -> Vec<Step> {
    let (old, new) = (doc(old), doc(new));
    let images = (&Item::parse(&old).unwrap(), Some(&Item::parse(&new).unwrap()));
    Vec::from_iter(
        StreamChange::new(&[&rules()], images, (0, place), time, |name| ["T", "GPK", "GSK"].contains(&name))
            .map(Step::Stream),
    )
}

fn fold(steps: Vec<Step>) -> Option<History> {
    History::fold(Timeline::of(steps)?)
}

/// The document after the undo, in plain JSON and without its key, and why something was skipped.
fn undone(steps: &[Vec<Step>], now: Json, time_to_live: Option<&str>) -> (Json, Option<Why>) {
    undone_within(steps, now, Scope { time_to_live, ..Scope::default() })
}

fn undone_within(steps: &[Vec<Step>], now: Json, scope: Scope<'_>) -> (Json, Option<Why>) {
    let (history, json) = (fold(steps.concat()).unwrap(), doc(now));
    let item = Item::parse(&json).unwrap();
    let restoration = history.restoration(Some(&item), scope).unwrap();
    let (after, mut plain) =
        (restoration.with_write(&history.key, &item, |write| write.applied_to(&item)).unwrap(), String::new());
    Item::parse(&Item::parse(&after).unwrap().without(|name| name == "PK")).unwrap().write_plain(&mut plain);
    (serde_json::from_str(&plain).unwrap(), restoration.why)
}

#[test]
fn each_attribute_gets_what_a_writer_last_gave_it() {
    let first = journaled(json!({ "status": "open", "day": "mon", "GSK": "own" }), 1, Some(true));
    let second =
        journaled(json!({ "T": "Doc", "status": "open", "day": "tue", "GPK": "OPEN", "GSK": "mon" }), 2, Some(true));
    let now = json!({ "T": "Doc", "status": "open", "day": "tue", "GPK": "OPEN", "GSK": "tue" });
    assert_eq!(
        undone(&[second, first.clone()], now.clone(), None),
        (json!({ "status": "open", "day": "tue", "GSK": "own" }), None)
    );

    let after_a_writer =
        journaled(json!({ "T": "Doc", "status": "open", "day": "tue", "GPK": "OPEN", "GSK": "newer" }), 2, Some(true));
    assert_eq!(undone(&[first, after_a_writer], now, None).0["GSK"], "newer");
}

#[test]
fn an_indexs_keys_go_back_together_or_not_at_all() {
    let repair = journaled(json!({ "status": "open", "day": "mon" }), 1, Some(true));
    let now = json!({ "T": "Doc", "GPK": "theirs", "GSK": "mon" });
    assert_eq!(undone(&[repair], now, None), (json!({ "GPK": "theirs", "GSK": "mon" }), Some(Why::Overwritten)));
}

#[test]
fn removed_keys_count_as_overwritten_once_a_writer_sets_one_of_them() {
    let removal = journaled(json!({ "T": "Doc", "GPK": "old", "GSK": "old" }), 1, Some(true));
    let now = json!({ "T": "Doc", "GPK": "theirs" });
    assert_eq!(undone(&[removal], now.clone(), None), (now, Some(Why::Overwritten)));
}

#[test]
fn a_write_that_failed_is_never_undone_and_one_in_doubt_is() {
    assert_eq!(fold(journaled(json!({}), 1, Some(false))), None);
    for now in [json!({ "T": "Doc" }), json!({})] {
        assert_eq!(undone(&[journaled(json!({}), 1, None)], now, None), (json!({}), None));
    }
}

#[test]
fn a_value_of_an_earlier_repair_counts_as_a_writers_once_a_later_one_is_certain() {
    let first = journaled(json!({ "T": "Doc", "status": "open", "day": "mon" }), 1, Some(true));
    let second = |was_made| {
        journaled(json!({ "T": "Doc", "status": "open", "day": "tue", "GPK": "OPEN", "GSK": "mon" }), 2, was_made)
    };
    let now = json!({ "GPK": "OPEN", "GSK": "mon" });
    assert_eq!(undone(&[first.clone(), second(Some(true))], now.clone(), None), (now.clone(), Some(Why::Overwritten)));
    assert_eq!(undone(&[first, second(None)], now, None), (json!({}), None));
}

#[test]
fn a_removed_value_comes_back_only_to_the_item_that_the_repair_left() {
    let before = json!({ "T": "Doc", "GPK": { "any": ["type"] }, "title": "a" });
    let removal = || [journaled(before.clone(), 1, Some(true))];
    assert_eq!(undone(&removal(), json!({ "title": "a", "T": "Doc" }), None), (before.clone(), None));
    for changed in [json!({ "T": "Doc", "title": "b" }), json!({ "T": "Doc", "title": "a", "more": 1 })] {
        assert_eq!(undone(&removal(), changed.clone(), None), (changed, Some(Why::ItemChanged)));
    }
    let as_left = json!({ "T": "Doc", "title": "a" });
    assert_eq!(undone(&removal(), as_left.clone(), Some("GPK")), (as_left, Some(Why::TimeToLive)));
}

#[test]
fn a_time_to_live_that_a_repair_added_is_taken_off() {
    assert_eq!(undone(&[journaled(json!({}), 1, Some(true))], json!({ "T": "Doc" }), Some("T")), (json!({}), None));
}

#[test]
fn the_guard_of_a_put_back_covers_the_other_attributes_that_fit() {
    let mut wide = json!({ "T": "Doc", "GPK": "own" });
    (0..200).for_each(|number| wide[format!("a{number}")] = number.into());
    let history = fold(journaled(wide.clone(), 1, Some(true))).unwrap();
    wide.as_object_mut().unwrap().remove("GPK");
    let json = doc(wide);
    let item = Item::parse(&json).unwrap();
    let guarded =
        history
            .restoration(Some(&item), Scope::default())
            .unwrap()
            .with_write(&history.key, &item, |write| write.expected.len());
    assert_eq!(guarded, Ok(120));
}

#[test]
fn the_stream_shows_a_writer_that_set_our_value_again() {
    let steps = [
        on_stream(json!({}), json!({ "T": "Doc" }), 1, 0),
        on_stream(json!({ "T": "Doc" }), json!({ "T": "Other" }), 2, 0),
        on_stream(json!({ "T": "Other" }), json!({ "T": "Doc" }), 3, 0),
    ];
    assert_eq!(undone(&steps[..1], json!({ "T": "Doc" }), None), (json!({}), None));
    assert_eq!(undone(&steps, json!({ "T": "Doc" }), None), (json!({ "T": "Doc" }), Some(Why::Overwritten)));
    assert_eq!(fold(on_stream(json!({}), json!({ "T": "Doc", "title": "a" }), 1, 0)), None);
}

#[test]
fn a_journals_write_takes_the_place_of_its_stream_record_whatever_the_clocks_say() {
    let (monday, tuesday) =
        (json!({ "T": "Doc", "status": "open", "day": "mon" }), json!({ "T": "Doc", "status": "open", "day": "tue" }));
    let keyed = |item: &Json, day: &str| {
        let mut item = item.clone();
        (item["GPK"], item["GSK"]) = ("OPEN".into(), day.into());
        item
    };
    // The backfill's clock is a minute ahead, so by time its write would be the last.
    let steps = [
        journaled(monday.clone(), 60, Some(true)),
        on_stream(monday.clone(), keyed(&monday, "mon"), 1, 0),
        on_stream(keyed(&tuesday, "mon"), keyed(&tuesday, "tue"), 2, 0),
    ];
    assert_eq!(undone(&steps, keyed(&tuesday, "tue"), None), (tuesday, None));
}

fn without_keys(status: &str, day: &str) -> Json {
    json!({ "T": "Doc", "status": status, "day": day })
}

fn with_keys(status: &str, day: &str, day_in_key: &str) -> Json {
    json!({ "T": "Doc", "status": status, "day": day, "GPK": "OPEN", "GSK": day_in_key })
}

#[test]
fn a_write_that_was_never_made_does_not_pass_a_repairs_value_off_as_a_writers() {
    // The processor sets the keys. A writer closes the document, and a backfill crashes before it removes them.
    let removal = journaled(with_keys("closed", "mon", "mon"), 60, None);
    // The backfill's clock may be ahead or behind.
    for time in [0, 120_000] {
        let steps = [on_stream(without_keys("open", "mon"), with_keys("open", "mon", "mon"), 1, time), removal.clone()];
        assert_eq!(undone(&steps, with_keys("open", "mon", "mon"), None), (without_keys("open", "mon"), None));
    }
}

#[test]
fn a_write_in_doubt_counts_where_something_shows_that_it_is_older_than_the_stream() {
    let to_tuesday = journaled(with_keys("open", "tue", "mon"), 2, None);
    let back_to_monday = |time| on_stream(with_keys("open", "mon", "tue"), with_keys("open", "mon", "mon"), 1, time);
    let now = || with_keys("open", "mon", "mon");

    let by_the_journal =
        [journaled(without_keys("open", "mon"), 1, Some(true)), to_tuesday.clone(), back_to_monday(3_000)];
    assert_eq!(undone(&by_the_journal, now(), None), (without_keys("open", "mon"), None));

    let by_the_clock = [to_tuesday.clone(), back_to_monday(3_600_000)];
    assert_eq!(undone(&by_the_clock, now(), None), (now(), None));

    // A backfill under other rules finds the item that it left, and sets the key back.
    let Step::Write(mut reverse) = to_tuesday[0].clone() else { unreachable!() };
    let values = reverse.repair.attributes.get_mut("GSK").unwrap();
    std::mem::swap(&mut values.before, &mut values.after);
    reverse.repair.digests.reverse();
    (reverse.id, reverse.time) = (3, 3_000);
    let recorded = on_stream(with_keys("open", "tue", "tue"), with_keys("open", "tue", "mon"), 1, 3_000);
    let (by_the_item, now) = ([to_tuesday, vec![Step::Write(reverse)], recorded], with_keys("open", "tue", "mon"));
    assert_eq!(undone(&by_the_item, now.clone(), None), (now, None));
}

#[test]
fn only_keeps_an_attribute_with_the_other_keys_of_its_index() {
    let history = fold(journaled(json!({ "status": "open", "day": "mon" }), 1, Some(true))).unwrap();
    let names =
        |only: &str| history.clone().only(&[only.to_owned()]).map(|some| Vec::from_iter(some.originals().into_keys()));
    assert_eq!(names("GSK").unwrap(), ["GPK", "GSK"]);
    assert_eq!((names("T").unwrap(), names("title")), (vec!["T".to_owned()], None));
}

/// Journals store digests, so this value is for good.
#[test]
fn a_digest_depends_on_meaning_alone() {
    let digest = |json: &str| Item::parse(json).unwrap().digest();
    let one = digest(r#"{"b":{"M":{"y":{"NS":["2","1.0"]},"x":{"NULL":true}}},"a":{"S":"\u00e9"}}"#);
    assert_eq!(one, digest(r#"{ "a": {"S":"é"}, "b": {"M":{"x":{"NULL":true},"y":{"NS":["1","2"]}}} }"#));
    assert_eq!(one, "418d71a196c7bdd1096f38fe243eab53");
    assert_ne!(digest(r#"{"a":{"L":[{"N":"1"},{"N":"2"}]}}"#), digest(r#"{"a":{"L":[{"N":"2"},{"N":"1"}]}}"#));
}

#[test]
fn a_partial_undo_leaves_what_the_corrected_rules_agree_with_even_when_it_has_gone_stale() {
    let repair = || [journaled(json!({ "status": "open", "day": "mon" }), 1, Some(true))];
    let partly = |corrected: &str, wrong: &[Rules], now: &Json| {
        let corrected = Rules::parse(corrected, "corrected").unwrap();
        undone_within(&repair(), now.clone(), Scope { corrected: Some(&corrected), wrong, ..Scope::default() })
    };
    let (fresh, stale) = (with_keys("open", "mon", "mon"), with_keys("open", "tue", "mon"));
    let (other_key, other_stamp) = (RULES.replace("{day}", "D#{day}"), RULES.replace("\"T\"", "\"Type\""));
    let unstamped = json!({ "status": "open", "day": "tue", "GPK": "OPEN", "GSK": "mon" });
    for (wrong, why) in [(&[rules()][..], None), (&[], Some(Why::RulesUnknown))] {
        assert_eq!(partly(&other_key, wrong, &fresh), (without_keys("open", "mon"), None));
        assert_eq!(partly(&other_stamp, wrong, &stale), (unstamped.clone(), why));
    }
    let from_before_the_index = Rules::parse(&RULES[..RULES.find("[[indexes]]").unwrap()], "older").unwrap();
    assert_eq!(partly(&other_stamp, &[from_before_the_index, rules()], &stale), (unstamped, None));
    assert_eq!(partly(&other_key, &[rules()], &stale), (without_keys("open", "tue"), None));
}

#[test]
fn a_partial_undo_does_not_bring_back_the_keys_of_a_former_type() {
    let (mut before, after) = (with_keys("open", "mon", "mon"), json!({ "T": "Old", "status": "open", "day": "mon" }));
    before["T"] = "Old".into();
    let Step::Write(mut entry) = journaled(with_keys("closed", "mon", "mon"), 1, None).remove(0) else {
        unreachable!()
    };
    entry.repair.digests = [&before, &after].map(|item| Item::parse(&doc(item.clone())).unwrap().digest());
    let (steps, corrected) = ([vec![Step::Write(entry)]], rules());
    assert_eq!(undone(&steps, after.clone(), None), (before, None));
    let scope = Scope { corrected: Some(&corrected), wrong: &[rules()], ..Scope::default() };
    assert_eq!(undone_within(&steps, after.clone(), scope), (after, None));
}

#[test]
fn a_write_follows_the_one_whose_value_it_found_whatever_two_clocks_say() {
    let by_clock = |clock, mut steps: Vec<Step>| {
        let Step::Write(entry) = &mut steps[0] else { unreachable!() };
        entry.clock = clock;
        steps
    };
    let first = by_clock(1, journaled(with_keys("open", "mon", "own"), 240, Some(true)));
    let second = by_clock(2, journaled(with_keys("open", "tue", "mon"), 1, Some(true)));
    assert_eq!(
        undone(&[first, second], with_keys("open", "tue", "tue"), None),
        (with_keys("open", "tue", "own"), None)
    );
}

#[test]
fn a_value_that_was_changed_in_the_journal_is_not_written() {
    let mut steps = journaled(with_keys("open", "mon", "own"), 1, Some(true));
    steps[0]
        .values_mut()
        .filter(|value| value.json().contains("own"))
        .for_each(|value| *value = json!({ "S": "owl" }).into());
    let now = with_keys("open", "mon", "mon");
    let narrowed = fold(steps.clone()).unwrap().only(&["GSK".to_owned()]).unwrap();
    assert_eq!(
        narrowed.restoration(Some(&Item::parse(&doc(now.clone())).unwrap()), Scope::default()).unwrap().why,
        Some(Why::Damaged)
    );
    assert_eq!(undone(&[steps], now.clone(), None), (now, Some(Why::Damaged)));
}

#[test]
fn a_key_that_the_wrong_rules_built_again_does_not_make_the_writers_value_out_of_date() {
    let (steps, now) = ([journaled(with_keys("open", "mon", "own"), 1, None)], with_keys("open", "tue", "tue"));
    let scope = Scope { wrong: &[rules()], ..Scope::default() };
    assert_eq!(undone_within(&steps, now.clone(), scope), (now, Some(Why::ItemChanged)));
}

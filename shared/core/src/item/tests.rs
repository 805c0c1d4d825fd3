use super::*;

fn value(json: &str) -> Value<'_> {
    Scanner::new(json).value().unwrap()
}

#[test]
fn numbers_have_one_canonical_spelling() {
    let cases = [
        ("1.50", "1.5"),
        ("+007", "7"),
        ("-0.0", "0"),
        ("-0", "0"),
        ("1e-7", "0.0000001"),
        ("12E3", "12000"),
        (".5", "0.5"),
        ("-1.234e2", "-123.4"),
        ("100", "100"),
    ];
    for (written, canonical) in cases {
        assert_eq!(value(&format!(r#"{{"N":"{written}"}}"#)).text().unwrap(), canonical);
    }
}

#[test]
fn numbers_that_dynamodb_cannot_hold_are_refused() {
    for text in ["", "-", ".", "1e", "1e126", "1e-131", "1e99999999999", "NaN", "1.2.3", " 1", &"1".repeat(39)] {
        assert!(!Decimal::is_valid(text), "{text}");
    }
    for text in ["9.9e125", "1e-130", &"9".repeat(38), &format!("1{}", "0".repeat(60))] {
        assert!(Decimal::is_valid(text), "{text}");
    }
}

#[test]
fn numbers_order_by_value_beyond_float_precision() {
    let wide = ["12345678901234567890123456789012345677", "12345678901234567890123456789012345678"];
    let ascending = ["-100", "-9.5", "-0.01", "0", "0.001", "0.01", "2", "10", wide[0], wide[1]];
    let numbers = ascending.map(|text| Decimal::parse(text).unwrap());
    assert!(numbers.windows(2).all(|pair| pair[0] < pair[1]));
}

#[test]
fn values_compare_by_meaning() {
    let cases = [
        (r#"{"N":"1"}"#, r#"{"N":"1.0"}"#, true),
        (r#"{"S":"é/"}"#, r#"{"S":"\u00e9\/"}"#, true),
        (r#"{"NS":["1","2"]}"#, r#"{"NS":["2.0","1"]}"#, true),
        (r#"{"M":{"a":{"N":"1"},"b":{"L":[]}}}"#, r#"{"M":{"b":{"L":[ ]},"a":{"N":"1"}}}"#, true),
        (r#"{"N":"1"}"#, r#"{"S":"1"}"#, false),
        (r#"{"L":[{"N":"1"},{"N":"2"}]}"#, r#"{"L":[{"N":"2"},{"N":"1"}]}"#, false),
        (r#"{"M":{"a":{"NULL":true}}}"#, r#"{"M":{}}"#, false),
        (r#"{"BOOL":true}"#, r#"{"BOOL":false}"#, false),
    ];
    for (one, other, same) in cases {
        assert_eq!(value(one).same_as(value(other)), same, "{one} {other}");
    }
}

#[test]
fn changes_are_found_in_wide_items_in_any_order() {
    let wide = |numbers: Vec<u32>, odd_one: u32| {
        let members = numbers.iter().map(|n| format!(r#""a{n}":{{"BOOL":{}}}"#, *n == odd_one));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    };
    let (old, new) = (wide((0..200).collect(), 0), wide((1..201).rev().collect(), 50));
    assert_eq!(Item::parse(&new).unwrap().changed_from(&Item::parse(&old).unwrap()), ["a0", "a200", "a50"]);
}

#[test]
fn size_follows_the_documented_rules() {
    let item = r#"{"ab":{"S":"é"},"n":{"N":"12300"},"b":{"B":"AQID"},"m":{"M":{"k":{"L":[{"NULL":true}]}}}}"#;
    assert_eq!(Item::parse(item).unwrap().size(), (2 + 2) + (1 + 3) + (1 + 3) + (1 + 3 + 1 + 1 + 3 + 1 + 1));
}

#[test]
fn plain_json_keeps_every_digit_both_ways() {
    let plain = r#"{"n":12345678901234567890.123456789,"l":[1.50,"{",null,{"t":true},[]],"s":"a\n["}"#;
    let mut back = String::new();
    Item::parse(&from_plain(plain).unwrap()).unwrap().write_plain(&mut back);
    assert_eq!(back, plain);

    back.clear();
    value(r#"{"NS":["+1",".5","01"]}"#).write_plain(&mut back);
    assert_eq!(back, "[1,0.5,1]");
}

#[test]
fn malformed_items_are_refused() {
    let deep = format!(r#"{{"a":{}{}}}"#, r#"{"L":["#.repeat(10_000), "]}".repeat(10_000));
    let cases = [
        r#"{"a":"untyped"}"#,
        r#"{"a":{"S":"x","N":"1"}}"#,
        r#"{"a":{"N":1}}"#,
        r#"{"a":{"S":"\ud800"}}"#,
        r#"{"a":{"S":"\u12é"}}"#,
        "{\"a\":{\"S\":\"line\nbreak\"}}",
        r#"{"a":{"S":"x"},}"#,
        r#"{"a":{"S":"x"}} more"#,
        &deep,
    ];
    for case in cases {
        assert!(Item::parse(case).is_err(), "{case:.60}");
    }
    assert!(from_plain(&format!(r#"{{"a":{}"#, "[".repeat(10_000))).is_err());
}

#[test]
fn a_canonical_value_is_equal_to_itself_however_it_was_stored() {
    let spellings = [
        r#"{"M":{"é":{"S":"a/\n\u0001\u007f😀"},"Z":{"NS":["10","2"]},"a\"":{"L":[{"NULL":true},{"BOOL":false}]}}}"#,
        r#"{ "M": { "a\u0022": {"L": [{"NULL": true}, {"BOOL": false}]}, "Z": {"NS": ["2.0", "1e1"]},
            "\u00e9": {"S": "a\/\u000a\u0001\u007F\ud83d\ude00"} } }"#,
    ];
    let [first, second] = spellings.map(|json| value(json).canonical());
    assert_eq!(first, second);
    for stored in [serde_json::to_string(&first).unwrap(), format!("{:#}", serde_json::json!(first))] {
        assert_eq!(serde_json::from_str::<Canonical>(&stored).unwrap(), first, "{stored}");
    }
    assert_ne!(value(r#"{"S":"1"}"#).canonical(), value(r#"{"N":"1"}"#).canonical());
}

#[test]
fn whatever_the_scanner_accepts_serde_dynamo_reads_the_same() {
    let seed =
        r#"{"s": {"S":"a\"é\ud83d\ude00 long enough"},"n":{"NS":["-1.5e3"]},"m":{"M":{"l":{"L":[{"BOOL":true}]}}}}"#;
    let alphabet: Vec<char> = r#"{}[]":,\ uSNLMe0d8é"#.chars().collect();
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut text: Vec<char> = seed.chars().collect();
        let at = rng.usize(..text.len());
        text.splice(at..(at + rng.usize(..3)).min(text.len()), rng.choice(&alphabet).copied().filter(|_| rng.bool()));
        let text: String = text.into_iter().collect();
        let Ok(item) = Item::parse(&text) else { continue };
        accepted += 1;
        let reference: serde_dynamo::Item = serde_json::from_str(&text).unwrap();
        let again = serde_json::to_string(&reference).unwrap();
        assert!(item.changed_from(&Item::parse(&again).unwrap()).is_empty(), "{text}");
    }
    assert!(accepted > 1_000, "{accepted}");
}

#[test]
fn a_member_is_found_only_in_one_whole_object() {
    for value in ["7", "120", "0", "1.5", "1e3", "-2", "[1,2]"] {
        assert_eq!(Scanner::member_of(&format!(r#"{{"a":{value},"b":{value}}} "#), "b"), Some(value));
    }
    for text in [r#"{"b":1}{"b":2}"#, r#"{"b":1} x"#, r#"{"b":01}"#, r#"{"b":1x}"#, r#"{"b":1"#] {
        assert_eq!(Scanner::member_of(text, "b"), None, "{text}");
    }
}

//! Random rules and items.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use typestamp_core::rules::{Rules, RulesError};

pub const ATTRIBUTES: [&str; 12] = ["a", "b", "c", "m", "m.x", "cls", "T", "kind", "V", "G1", "G2", "H"];

pub fn parse(source: &str) -> Result<Rules, RulesError> {
    Rules::parse(source, "rules")
}

pub fn pick<'o>(rng: &mut Rng, options: &[&'o str]) -> &'o str {
    options[rng.usize(..options.len())]
}

fn random_condition(rng: &mut Rng) -> String {
    let tests = [
        "'x'",
        "'{_}#{_}'",
        "1",
        "true",
        "{ exists = true }",
        "{ exists = false }",
        "{ not = 'x' }",
        "{ ge = 1 }",
        "{ lt = 'p' }",
        "{ contains = 'x' }",
        "{ one_of = ['A', 2] }",
    ];
    format!(
        "{{ {} = {} }}",
        pick(rng, &["a", "a", "b", "b", "c", "T", "G1", "'m.x'", "'m.l[0]'", "'V.x'", "'H.x'"]),
        pick(rng, &tests)
    )
}

/// The settings `keys` and, at times, `when`.
fn random_case(rng: &mut Rng, attributes: &[&str]) -> Vec<String> {
    let templates = [
        "'{a}'",
        "'{id}#{b|upper}'",
        "'{$type}#{$shard}'",
        "'{c|pad:3}'",
        "'{SK}'",
        "'{m.x|default:none}'",
        "'{m.l[0]}'",
        "'{m.x|date:%s|desc:10}'",
        "{ from = 'b', type = 'N' }",
        "{ template = '{m.x}', type = 'N' }",
    ];
    let keys: Vec<_> = attributes.iter().map(|key| format!("{key} = {}", pick(rng, &templates))).collect();
    let mut settings = vec![format!("keys = {{ {} }}", keys.join(", "))];
    settings.extend(rng.bool().then(|| format!("when = {}", random_condition(rng))));
    settings
}

pub fn random_rules(rng: &mut Rng) -> String {
    let stamps = [
        "type_field = 'T'",
        "type_field = 'T'",
        "type_field = 'T'\ndiscriminator = 'kind'",
        "discriminator = 'kind'",
        "type_field = 'T'\ndiscriminator = ['kind', 'T', 'cls']",
        "type_field = 'T'\ndiscriminator = ['T', 'cls']",
        "",
    ];
    let mut lines = vec![format!("[table]\npartition_key = 'PK'\nsort_key = 'SK'\n{}", pick(rng, &stamps))];
    lines.extend((rng.u8(..4) == 0).then(|| format!("ignore = {}", random_condition(rng))));
    lines.extend(
        (rng.u8(..3) == 0)
            .then(|| format!("[depth]\nkey_fields = ['a', 'b']\n{}", pick(rng, &["", "labels = ['A', 'D']"]))),
    );
    for name in ["A", "B", "C"] {
        lines.push(format!("[types.{name}]\naliases = ['{name}x']\nrewrite_aliases = {}", rng.u8(..6) == 0));
        let matches = [
            format!("match = {{ PK = '{name}#{{id}}' }}"),
            "match = { SK = '{id}#{_:.+}' }".into(),
            format!("match = {}", random_condition(rng)),
        ];
        lines.extend(matches.get(rng.usize(..8).saturating_sub(4)).cloned());
        let stamps = ["", "V = 1", "V = 'v{id}'", &format!("cls = '{name}x'")];
        lines.push(format!("also_stamp = {{ {} }}", pick(rng, &stamps)));
        lines.extend((rng.u8(..6) == 0).then(|| format!("stamp_when = {}", random_condition(rng))));
    }
    for attributes in [&["G1", "G2"][..], &["H"], &["G1", "G2"]].into_iter().take(rng.usize(..4)) {
        let types = pick(rng, &["'A'", "'B'", "'C'", "'A', 'B'"]);
        lines.push(format!("[[indexes]]\nname = 'I'\nshards = 4\ntypes = [{types}]\nexclusive = {}", rng.bool()));
        lines.push(pick(rng, &["", "", "on_bad_input = 'keep'"]).into());
        lines.push(if rng.bool() {
            random_case(rng, attributes).join("\n")
        } else {
            let cases = [(); 2].map(|()| format!("{{ {} }}", random_case(rng, attributes).join(", ")));
            format!("cases = [{}]", cases.join(", "))
        });
    }
    lines.join("\n")
}

fn random_map(rng: &mut Rng) -> Value {
    let members = [("x", random_value(rng)), ("y", random_value(rng)), ("l", json!({ "L": [random_value(rng)] }))];
    json!({ "M": Value::from_iter(members.into_iter().filter(|_| rng.u8(..4) > 0)) })
}

pub fn random_attribute(rng: &mut Rng, name: &str) -> Option<(String, Value)> {
    let is_present = rng.u8(..10) < if name == "m.x" || name == "cls" { 1 } else { 4 };
    let is_map = rng.u8(..10) < if name == "m" { 9 } else { 1 };
    is_present.then(|| (name.to_owned(), if is_map { random_map(rng) } else { random_value(rng) }))
}

pub fn random_value(rng: &mut Rng) -> Value {
    let others = [
        json!({"N": "1"}),
        json!({"N": "2.0"}),
        json!({"NULL": true}),
        json!({"BOOL": true}),
        json!({"SS": ["x"]}),
        json!({"B": "AA=="}),
    ];
    others
        .get(rng.usize(..14))
        .cloned()
        .unwrap_or_else(|| json!({ "S": pick(rng, &["x", "", "A", "B", "Ax", "Bx", "7", "p#q", "Z\"é"]) }))
}

pub fn random_item(rng: &mut Rng) -> Map<String, Value> {
    let mut item = Map::new();
    item.insert("PK".into(), json!({ "S": pick(rng, &["A#1", "A#2", "B#1", "C#1", "Z"]) }));
    item.insert("SK".into(), json!({ "S": pick(rng, &["s", "s", "s#t"]) }));
    for name in ATTRIBUTES {
        item.extend(random_attribute(rng, name));
    }
    item
}

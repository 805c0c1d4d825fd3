//! Reads the `[[indexes]]` sections.

use super::condition::read_condition;
use super::document::{Node, Reader, Section};
use super::types::read_type_list;
use crate::item::Kind;
use crate::rules::model::{Case, IndexKey, IndexRule, KeySource, OnBadInput, Rules, Template};
use crate::rules::name::Name;

const SETTINGS: [&str; 11] = [
    "name",
    "types",
    "when",
    "keys",
    "cases",
    "partition_keys",
    "on_bad_input",
    "shards",
    "exclusive",
    "retire",
    "observe",
];

const MAX_SHARDS: usize = 10_000;

/// DynamoDB's limit for a multi-attribute key.
const MAX_PARTITION_KEYS: usize = 4;

pub(super) fn read(reader: &mut Reader<'_>, node: &Node<'_>, rules: &Rules) -> Option<IndexRule> {
    let section = reader.section(node, &SETTINGS);
    let name = reader.required(&section, "name", "name = \"GSI1\"").and_then(|node| reader.name(node));
    let types = reader.required(&section, "types", "types = [\"Document\"]");
    let cases = read_cases(reader, &section, rules.table.separator);
    let most_partition_keys =
        cases.first().map_or(MAX_PARTITION_KEYS, |case| case.keys.len().clamp(1, MAX_PARTITION_KEYS));
    let on_bad_input = section
        .get("on_bad_input")
        .and_then(|node| reader.choice(node, &[("remove", OnBadInput::Remove), ("keep", OnBadInput::Keep)]));
    let rule = IndexRule {
        name: name.unwrap_or_default(),
        types: types.map(|node| read_type_list(rules, reader, node, None)).unwrap_or_default(),
        cases,
        partition_keys: section.get("partition_keys").and_then(|node| reader.count(node, 0..=most_partition_keys)),
        on_bad_input: on_bad_input.unwrap_or(OnBadInput::Remove),
        shards: section.get("shards").and_then(|node| reader.count(node, 1..=MAX_SHARDS)).map(|shards| shards as u32),
        exclusive: reader.flag(section.get("exclusive")),
        is_retired: reader.flag(section.get("retire")),
    };
    reader.flag(section.get("observe"));
    if let Some(key) = rule.sharded_key().filter(|_| section.get("shards").is_none()) {
        reader.refuse(key.attribute.at, "{$shard} needs the number of shards", "add shards = 8 to this rule");
    }
    Some(rule)
}

fn read_cases(reader: &mut Reader<'_>, rule: &Section<'_, '_>, separator: char) -> Vec<Case> {
    let Some(list) = rule.get("cases") else { return vec![read_case(reader, rule, separator)] };
    for node in ["when", "keys"].into_iter().filter_map(|setting| rule.get(setting)) {
        reader.refuse(node.span().start, "`cases` stands in place of `when` and `keys`", "move this into a case");
    }
    reader.refuse_empty(list);
    let mistakes_before = reader.problem_count();
    let mut cases = reader.each(Some(list), |reader, node| {
        let section = reader.section(node, &["when", "keys", "keep"]);
        Some(read_case(reader, &section, separator))
    });
    if let Some(first) = cases.first().filter(|first| first.keeps) {
        reader.refuse(first.at, "the first case must have keys", "put a case with keys before this one");
    }
    // A key that could not be read would also count as left out.
    if reader.problem_count() == mistakes_before
        && let Some((first, others)) = cases.split_first_mut()
    {
        others.iter_mut().filter(|case| !case.keeps).for_each(|case| align_keys(reader, first, case));
    }
    cases
}

fn read_case(reader: &mut Reader<'_>, section: &Section<'_, '_>, separator: char) -> Case {
    let keeps = reader.flag(section.get("keep"));
    if let Some(keys) = section.get("keys").filter(|_| keeps) {
        reader.refuse(keys.span().start, "a case has `keys` or `keep`, not both", "take one out");
    }
    let keys = if keeps { None } else { reader.required(section, "keys", "keys = { GSI1PK = \"WS#{workspace}\" }") };
    Case {
        keeps,
        at: section.at,
        when: section.get("when").map(|node| read_condition(reader, node, separator)),
        keys: keys.map(|node| read_keys(reader, node)).unwrap_or_default(),
    }
}

/// Puts a case's keys in the order of the first case's, which they must equal in name and type.
fn align_keys(reader: &mut Reader<'_>, first: &Case, case: &mut Case) {
    let at = case.keys.first().map_or(0, |key| key.attribute.at);
    case.keys.sort_by_key(|key| first.keys.iter().position(|known| known.attribute == key.attribute));
    let listed = |case: &Case| {
        Vec::from_iter(case.keys.iter().map(|key| format!("{} ({})", key.attribute, key.kind.tag()))).join(", ")
    };
    if listed(case) != listed(first) {
        let message = format!("this case sets {}, and the first sets {}", listed(case), listed(first));
        reader.refuse(at, message, "give every case the same attributes, with the same types");
    }
}

fn read_keys(reader: &mut Reader<'_>, table: &Node<'_>) -> Vec<IndexKey> {
    reader.refuse_empty(table);
    let entries = reader.entries(table);
    let read_key = |(attribute, node): (Name, &Node<'_>)| {
        reader.is_filled(&attribute);
        let (kind, source) = if node.get_ref().is_table() {
            read_typed_source(reader, node)?
        } else {
            (Kind::S, KeySource::Template(reader.parsed(node, Template::parse)?))
        };
        Some(IndexKey { attribute, kind, source })
    };
    entries.into_iter().filter_map(read_key).collect()
}

fn read_typed_source(reader: &mut Reader<'_>, node: &Node<'_>) -> Option<(Kind, KeySource)> {
    const KINDS: [(&str, Kind); 3] = [("S", Kind::S), ("N", Kind::N), ("B", Kind::B)];
    let section = reader.section(node, &["from", "template", "type"]);
    let (source, kinds) = match section.get("template") {
        Some(template) => {
            if let Some(from) = section.get("from") {
                reader.refuse(from.span().start, "a key has `from` or `template`, not both", "take one out");
            }
            (reader.parsed(template, Template::parse).map(KeySource::Template), &KINDS[..2])
        }
        None => {
            let from = reader.required(&section, "from", "from = \"price\", or template = \"{at|date:%s}\"");
            (from.and_then(|node| reader.name(node)).map(|from| KeySource::Copy { from }), &KINDS[..])
        }
    };
    let kind = reader.required(&section, "type", "type = \"N\"")?;
    let (kind, source) = reader.choice(kind, kinds).zip(source)?;
    if kind == Kind::N && matches!(&source, KeySource::Template(template) if !template.can_be_a_number()) {
        let remedy = "a number has up to 38 digits and no other text: take the rest out, or write type = \"S\"";
        reader.refuse(section.at, "this template does not build a number", remedy);
    }
    Some((kind, source))
}

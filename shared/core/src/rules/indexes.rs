//! The `[[indexes]]` sections.

use super::Rules;
use super::condition::Condition;
use super::document::{Name, Node, Reader, Section};
use super::template::{Field, Input, Template};
use super::types::TypeRule;
use crate::item::{Item, Kind};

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
const MAX_KEY_BYTES: usize = 1024;
const MAX_SOLE_PARTITION_KEY_BYTES: usize = 2048;

#[derive(Debug, PartialEq)]
pub enum KeySource {
    Template(Template),
    Copy { from: Name },
}

#[derive(Debug, PartialEq)]
pub struct IndexKey {
    pub attribute: Name,
    pub kind: Kind,
    pub source: KeySource,
}

impl IndexKey {
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        let template = if let KeySource::Template(template) = &self.source { Some(template) } else { None };
        template.into_iter().flat_map(Template::fields)
    }

    pub fn copied_from(&self) -> Option<&Name> {
        if let KeySource::Copy { from } = &self.source { Some(from) } else { None }
    }

    pub fn is_sharded(&self) -> bool {
        self.fields().any(|field| field.input == Input::Shard)
    }

    /// Whether all items of a type get the same value.
    pub(super) fn is_constant(&self) -> bool {
        self.copied_from().is_none() && self.fields().all(|field| field.input == Input::Type)
    }
}

/// One way to be in an index. A rule without `cases` has one.
#[derive(Debug)]
pub struct Case {
    pub when: Option<Condition>,
    /// In the order in which the rule's first case lists them.
    pub keys: Vec<IndexKey>,
    /// It has no keys, and leaves the item's as they are.
    pub keeps: bool,
    pub at: usize,
}

impl Case {
    /// The names in its templates: captures or attributes, depending on the type.
    pub fn named_inputs(&self) -> impl Iterator<Item = &Name> {
        self.keys.iter().flat_map(IndexKey::fields).filter_map(|field| match &field.input {
            Input::Named(name) => Some(name),
            Input::Type | Input::Shard => None,
        })
    }
}

/// What becomes of an item whose keys cannot be built.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnBadInput {
    Remove,
    Keep,
}

#[derive(Debug)]
pub struct IndexRule {
    pub name: Name,
    pub types: Vec<Name>,
    pub cases: Vec<Case>,
    /// How many of the keys are the index's partition key, if the rule says so.
    pub partition_keys: Option<usize>,
    pub on_bad_input: OnBadInput,
    pub shards: Option<u32>,
    pub exclusive: bool,
    /// No item belongs in the index any more.
    pub is_retired: bool,
}

impl IndexRule {
    /// For their attributes and types, which are the same in every case.
    pub fn keys(&self) -> &[IndexKey] {
        self.cases.first().map_or(&[], |case| &case.keys)
    }

    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        self.keys().iter().map(|key| key.attribute.as_str())
    }

    pub fn lists(&self, attribute: &str) -> bool {
        self.attributes().any(|listed| listed == attribute)
    }

    pub fn partition_key_count(&self) -> usize {
        self.partition_keys.unwrap_or(1)
    }

    /// The first case that holds, even if the rule is retired.
    pub fn case_for(&self, item: &Item<'_>) -> Option<&Case> {
        self.cases.iter().find(|case| case.when.as_ref().is_none_or(|when| when.holds(item)))
    }

    pub fn max_key_bytes(&self, position: usize) -> usize {
        if position == 0 && self.partition_keys == Some(1) { MAX_SOLE_PARTITION_KEY_BYTES } else { MAX_KEY_BYTES }
    }

    /// The attributes that its templates read on an item of this type.
    pub fn template_reads<'r>(&'r self, of: &'r TypeRule) -> impl Iterator<Item = &'r Name> {
        self.cases.iter().flat_map(Case::named_inputs).filter(|name| !of.captures(name))
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.cases.iter().filter_map(|case| case.when.as_ref())
    }

    /// The attributes that it reads on an item of this type.
    pub fn reads<'r>(&'r self, of: &'r TypeRule) -> impl Iterator<Item = &'r Name> {
        let copied = self.keys_of_all_cases().filter_map(IndexKey::copied_from);
        self.conditions().flat_map(Condition::reads).chain(copied).chain(self.template_reads(of))
    }

    pub(super) fn sharded_key(&self) -> Option<&IndexKey> {
        self.keys_of_all_cases().find(|key| key.is_sharded())
    }

    pub(super) fn keys_of_all_cases(&self) -> impl Iterator<Item = &IndexKey> {
        self.cases.iter().flat_map(|case| &case.keys)
    }
}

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
        types: types.map(|node| rules.read_type_list(reader, node, None)).unwrap_or_default(),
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
        when: section.get("when").map(|node| Condition::read(reader, node, separator)),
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

//! The `[[indexes]]` sections.

use super::Rules;
use super::condition::Condition;
use super::document::{Name, Node, Reader};
use super::template::{Input, Template};
use super::types::TypeRule;
use crate::item::Kind;

const MAX_SHARDS: usize = 10_000;

#[derive(Debug)]
pub enum KeySource {
    Template(Template),
    Copy { from: Name, kind: Kind },
}

#[derive(Debug)]
pub struct IndexKey {
    pub attribute: Name,
    pub source: KeySource,
}

impl IndexKey {
    pub fn kind(&self) -> Kind {
        match self.source {
            KeySource::Template(_) => Kind::S,
            KeySource::Copy { kind, .. } => kind,
        }
    }

    fn inputs(&self) -> impl Iterator<Item = &Input> {
        let template = if let KeySource::Template(template) = &self.source { Some(template) } else { None };
        template.into_iter().flat_map(Template::inputs)
    }
}

#[derive(Debug)]
pub struct IndexRule {
    pub name: Name,
    pub types: Vec<Name>,
    pub when: Option<Condition>,
    /// In the order of the file.
    pub keys: Vec<IndexKey>,
    pub shards: Option<u32>,
    pub exclusive: bool,
}

impl IndexRule {
    /// The names in its templates: captures or attributes, depending on the type.
    pub fn named_inputs(&self) -> impl Iterator<Item = &Name> {
        self.keys.iter().flat_map(IndexKey::inputs).filter_map(|input| match input {
            Input::Named(name) => Some(name),
            Input::Type | Input::Shard => None,
        })
    }

    /// The attributes that it reads on an item of this type.
    pub fn reads<'r>(&'r self, of: &'r TypeRule) -> impl Iterator<Item = &'r Name> {
        let copied = self.keys.iter().filter_map(|key| match &key.source {
            KeySource::Copy { from, .. } => Some(from),
            KeySource::Template(_) => None,
        });
        let tested = self.when.iter().flat_map(Condition::reads);
        tested.chain(copied).chain(self.named_inputs().filter(|name| !of.captures(name)))
    }

    pub(super) fn sharded_key(&self) -> Option<&IndexKey> {
        self.keys.iter().find(|key| key.inputs().any(|input| *input == Input::Shard))
    }
}

pub(super) fn read(reader: &mut Reader<'_>, node: &Node<'_>, rules: &Rules) -> Option<IndexRule> {
    let section = reader.section(node, &["name", "types", "when", "keys", "shards", "exclusive"]);
    let name = reader.required(&section, "name", "name = \"GSI1\"").and_then(|node| reader.name(node));
    let types = reader.required(&section, "types", "types = [\"Document\"]");
    let keys = reader.required(&section, "keys", "keys = { GSI1PK = \"WS#{workspace}\" }");
    let rule = IndexRule {
        name: name.unwrap_or_default(),
        types: types.map(|node| rules.read_type_list(reader, node, None)).unwrap_or_default(),
        when: section.get("when").map(|node| Condition::read(reader, node, rules.table.separator)),
        keys: keys.map(|node| read_keys(reader, node)).unwrap_or_default(),
        shards: section.get("shards").and_then(|node| reader.count(node, 1..=MAX_SHARDS)).map(|shards| shards as u32),
        exclusive: reader.flag(section.get("exclusive")),
    };
    if let Some(key) = rule.sharded_key().filter(|_| section.get("shards").is_none()) {
        reader.refuse(key.attribute.at, "{$shard} needs the number of shards", "add shards = 8 to this rule");
    }
    Some(rule)
}

fn read_keys(reader: &mut Reader<'_>, table: &Node<'_>) -> Vec<IndexKey> {
    reader.refuse_empty(table);
    let entries = reader.entries(table);
    let read_key = |(attribute, node): (Name, &Node<'_>)| {
        reader.is_filled(&attribute);
        let source = if node.get_ref().is_table() {
            read_copy(reader, node)?
        } else {
            KeySource::Template(reader.parsed(node, Template::parse)?)
        };
        Some(IndexKey { attribute, source })
    };
    entries.into_iter().filter_map(read_key).collect()
}

fn read_copy(reader: &mut Reader<'_>, node: &Node<'_>) -> Option<KeySource> {
    let section = reader.section(node, &["from", "type"]);
    let from = reader.required(&section, "from", "from = \"price\"").and_then(|node| reader.name(node));
    let kind = reader.required(&section, "type", "type = \"N\"")?;
    let kind = reader.choice(kind, &[("S", Kind::S), ("N", Kind::N), ("B", Kind::B)])?;
    Some(KeySource::Copy { from: from?, kind })
}

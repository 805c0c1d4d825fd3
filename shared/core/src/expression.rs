//! A guarded write in DynamoDB's expression language.

use serde::ser::SerializeMap as _;
use serde::{Serialize, Serializer};

use crate::decide::{Expected, GuardedWrite, Write};
use crate::item::{Kind, Path, Scalar, Step, Value, ValueJson};

/// Room for one attribute's part of an expression, so that none has to grow.
const CLAUSE_BYTES: usize = 32;

/// A value that a placeholder stands for.
#[derive(Debug, Clone, Copy)]
pub enum Bound<'w> {
    Stored(Value<'w>),
    Built(&'w Scalar),
    Text(&'static str),
}

/// Names and values travel as placeholders, so nothing of an item or a rule is read as an expression.
#[derive(Debug, Default)]
pub struct Placeholders<'w> {
    /// Follows the `#` or `:` of each, to keep them apart from those of another expression.
    prefix: &'w str,
    pub names: Vec<(String, &'w str)>,
    pub values: Vec<(String, Bound<'w>)>,
}

impl<'w> Placeholders<'w> {
    pub fn with_prefix(prefix: &'w str) -> Self {
        Self { prefix, ..Self::default() }
    }

    pub fn name(&mut self, name: &'w str) -> String {
        let placeholder = self.placeholder('#', self.names.len());
        self.names.push((placeholder.clone(), name));
        placeholder
    }

    pub fn value(&mut self, value: Bound<'w>) -> String {
        let placeholder = self.placeholder(':', self.values.len());
        self.values.push((placeholder.clone(), value));
        placeholder
    }

    /// The path in placeholders, such as `#1.#2[0]`.
    pub fn path<'p: 'w>(&mut self, path: &Path<'p>) -> String {
        let mut text = self.name(path.root);
        for step in &path.steps {
            match *step {
                Step::Member(name) => text.extend([".", &self.name(name)]),
                Step::Position(position) => text.extend(["[", itoa::Buffer::new().format(position), "]"]),
            }
        }
        text
    }

    /// Adds the test that the value at this spelled path is still as it was seen.
    pub fn write_as_seen(&mut self, condition: &mut String, path: &str, seen: Option<Value<'w>>) {
        match seen {
            None => condition.extend(["attribute_not_exists(", path, ")"]),
            Some(value) if value.kind() == Kind::Null => {
                condition.extend(["attribute_type(", path, ",", &self.value(Bound::Text("NULL")), ")"]);
            }
            Some(value) => condition.extend([path, "=", &self.value(Bound::Stored(value))]),
        }
    }

    fn placeholder(&self, sign: char, number: usize) -> String {
        let mut text = String::with_capacity(8);
        text.push(sign);
        text.extend([self.prefix, itoa::Buffer::new().format(number)]);
        text
    }
}

/// It serialises as an `UpdateItem` request without its table.
#[derive(Debug)]
pub struct Update<'w> {
    pub key: &'w [(&'w str, Value<'w>)],
    pub expression: String,
    pub condition: String,
    pub placeholders: Placeholders<'w>,
}

impl<'w> Update<'w> {
    pub fn new<'g: 'w>(write: &'w GuardedWrite<'g>) -> Self {
        let (mut placeholders, room) = (Placeholders::default(), (write.expected.len() + 1) * CLAUSE_BYTES);
        let (mut condition, mut sets, mut removes) =
            (String::with_capacity(room), String::with_capacity(room), String::new());
        // UpdateItem creates what it does not find: without this, a late repair would revive a deleted item.
        condition.extend(["attribute_exists(", &placeholders.name(write.key[0].0), ")"]);
        for Expected { path, value, write } in &write.expected {
            let path = placeholders.path(path);
            condition.push_str(" AND ");
            placeholders.write_as_seen(&mut condition, &path, *value);
            let value = match *write {
                None => continue,
                Some(Write::Remove) => {
                    removes.extend([if removes.is_empty() { "REMOVE " } else { "," }, &path]);
                    continue;
                }
                Some(Write::Set(value)) => Bound::Built(value),
                Some(Write::PutBack(value)) => Bound::Stored(value),
            };
            sets.extend([if sets.is_empty() { "SET " } else { "," }, &path, "=", &placeholders.value(value)]);
        }
        let gap = if sets.is_empty() || removes.is_empty() { "" } else { " " };
        Self { key: &write.key, expression: sets + gap + &removes, condition, placeholders }
    }
}

impl Bound<'_> {
    /// As DynamoDB JSON.
    pub fn json(self) -> String {
        let mut json = String::new();
        match self {
            Self::Stored(value) => value.write_json(&mut json),
            Self::Built(value) => value.write_json(&mut json),
            Self::Text(text) => Scalar::string(text).write_json(&mut json),
        }
        json
    }
}

impl Serialize for Bound<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ValueJson(self.json()).serialize(serializer)
    }
}

impl Serialize for Update<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use std::collections::BTreeMap as Map;
        let Placeholders { names, values, .. } = &self.placeholders;
        let mut request = serializer.serialize_map(None)?;
        request.serialize_entry(
            "Key",
            &Map::from_iter(self.key.iter().map(|&(name, value)| (name, Bound::Stored(value)))),
        )?;
        request.serialize_entry("UpdateExpression", &self.expression)?;
        request.serialize_entry("ConditionExpression", &self.condition)?;
        request.serialize_entry("ExpressionAttributeNames", &Map::from_iter(names.iter().cloned()))?;
        // DynamoDB refuses an empty map.
        if !values.is_empty() {
            request.serialize_entry("ExpressionAttributeValues", &Map::from_iter(values.iter().cloned()))?;
        }
        request.end()
    }
}

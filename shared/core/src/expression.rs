//! A guarded write in DynamoDB's expression language.

use serde::ser::SerializeMap as _;
use serde::{Serialize, Serializer};

use crate::decide::{Expected, GuardedWrite, Write};
use crate::item::{Kind, ObjectText, Path, Scalar, Step, Value, ValueJson, write_string};

/// Room for one attribute's part of an expression, so that none has to grow.
const CLAUSE_BYTES: usize = 32;

/// A value that a placeholder stands for.
#[derive(Debug, Clone, Copy)]
pub enum Bound<'w> {
    Stored(Value<'w>),
    Built(&'w Scalar),
    Text(&'static str),
}

/// What fills a `?` in the form of an expression.
#[derive(Clone, Copy)]
pub enum Part<'w> {
    /// An attribute, and the steps into it.
    Path(&'w str, &'w [Step<'w>]),
    Value(Bound<'w>),
}

impl<'w> Part<'w> {
    pub fn name(name: &'w str) -> Self {
        Self::Path(name, &[])
    }

    pub fn path(path: &'w Path<'_>) -> Self {
        Self::Path(path.root, &path.steps)
    }
}

/// Takes an expression piece by piece: a form such as `begins_with(?,?)`, and one part for each `?`.
pub type Writer<'f, 'w> = &'f mut dyn FnMut(&'static str, &[Part<'w>]);

/// The test that the value at this path is still as it was seen.
pub fn spell_as_seen<'w>(path: &'w Path<'_>, seen: Option<Value<'w>>, write: Writer<'_, 'w>) {
    let path = Part::path(path);
    match seen {
        None => write("attribute_not_exists(?)", &[path]),
        Some(value) if value.kind() == Kind::Null => {
            write("attribute_type(?,?)", &[path, Part::Value(Bound::Text("NULL"))])
        }
        Some(value) => write("?=?", &[path, Part::Value(Bound::Stored(value))]),
    }
}

/// Names and values travel as placeholders, so nothing of an item or a rule is read as an expression.
#[derive(Debug)]
pub struct Placeholders<'w> {
    /// Follows the `#` or `:` of each, to keep them apart from those of another expression.
    prefix: &'w str,
    /// A placeholder's number is its position here.
    names: Vec<&'w str>,
    values: Vec<Bound<'w>>,
}

impl<'w> Placeholders<'w> {
    pub fn with_prefix(prefix: &'w str) -> Self {
        Self { prefix, names: Vec::with_capacity(16), values: Vec::with_capacity(16) }
    }

    /// Appends a form, with the placeholders of one part for each `?`.
    pub fn write(&mut self, out: &mut String, form: &str, parts: &[Part<'w>]) {
        let mut rest = form;
        for part in parts {
            let (before, after) = rest.split_at(rest.bytes().position(|byte| byte == b'?').unwrap_or(rest.len()));
            out.push_str(before);
            match *part {
                Part::Path(root, steps) => self.write_path(out, root, steps),
                Part::Value(value) => {
                    write_placeholder(out, ':', self.prefix, self.values.len());
                    self.values.push(value);
                }
            }
            rest = after.get(1..).unwrap_or_default();
        }
        out.push_str(rest);
    }

    /// For `ExpressionAttributeNames`.
    pub fn names(&self) -> impl Iterator<Item = (String, &'w str)> {
        self.names.iter().enumerate().map(|(number, name)| (self.placeholder('#', number), *name))
    }

    /// For `ExpressionAttributeValues`.
    pub fn values(&self) -> impl Iterator<Item = (String, Bound<'w>)> {
        self.values.iter().enumerate().map(|(number, value)| (self.placeholder(':', number), *value))
    }

    /// The same names as JSON.
    pub(crate) fn add_names_to(&self, object: &mut ObjectText) {
        for (number, name) in self.names.iter().enumerate() {
            write_string(Self::start_member(object, '#', self.prefix, number), name);
        }
    }

    pub(crate) fn add_values_to(&self, object: &mut ObjectText) {
        for (number, value) in self.values.iter().enumerate() {
            value.write_json(Self::start_member(object, ':', self.prefix, number));
        }
    }

    /// Append the member's value to what this returns.
    pub(crate) fn start_member<'o>(
        object: &'o mut ObjectText,
        sign: char,
        prefix: &str,
        number: usize,
    ) -> &'o mut String {
        let out = object.next_member();
        out.push('"');
        write_placeholder(out, sign, prefix, number);
        out.push_str("\":");
        out
    }

    fn write_name(&mut self, out: &mut String, name: &'w str) {
        let known = self.names.iter().position(|known| *known == name);
        write_placeholder(out, '#', self.prefix, known.unwrap_or(self.names.len()));
        if known.is_none() {
            self.names.push(name);
        }
    }

    /// Such as `#1.#2[0]`.
    fn write_path(&mut self, out: &mut String, root: &'w str, steps: &[Step<'w>]) {
        self.write_name(out, root);
        for step in steps {
            match *step {
                Step::Member(name) => self.write(out, ".?", &[Part::name(name)]),
                Step::Position(position) => out.extend(["[", itoa::Buffer::new().format(position), "]"]),
            }
        }
    }

    fn placeholder(&self, sign: char, number: usize) -> String {
        let mut text = String::with_capacity(8);
        write_placeholder(&mut text, sign, self.prefix, number);
        text
    }
}

fn write_placeholder(out: &mut String, sign: char, prefix: &str, number: usize) {
    out.push(sign);
    out.push_str(prefix);
    out.push_str(itoa::Buffer::new().format(number));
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
        let (mut placeholders, room) = (Placeholders::with_prefix(""), (write.expected.len() + 1) * CLAUSE_BYTES);
        let (mut condition, mut sets, mut removes) =
            (String::with_capacity(room), String::with_capacity(room), String::new());
        // UpdateItem creates what it does not find: without this, a late repair would revive a deleted item.
        placeholders.write(&mut condition, "attribute_exists(?)", &[Part::name(write.key[0].0)]);
        for Expected { path, value, write } in &write.expected {
            condition.push_str(" AND ");
            spell_as_seen(path, *value, &mut |form, parts| placeholders.write(&mut condition, form, parts));
            let value = match *write {
                None => continue,
                Some(Write::Remove) => {
                    let form = if removes.is_empty() { "REMOVE ?" } else { ",?" };
                    placeholders.write(&mut removes, form, &[Part::path(path)]);
                    continue;
                }
                Some(Write::Set(value)) => Bound::Built(value),
                Some(Write::PutBack(value)) => Bound::Stored(value),
            };
            let form = if sets.is_empty() { "SET ?=?" } else { ",?=?" };
            placeholders.write(&mut sets, form, &[Part::path(path), Part::Value(value)]);
        }
        let gap = if sets.is_empty() || removes.is_empty() { "" } else { " " };
        Self { key: &write.key, expression: sets + gap + &removes, condition, placeholders }
    }
}

impl Bound<'_> {
    /// As DynamoDB JSON.
    pub fn json(self) -> String {
        let mut json = String::new();
        self.write_json(&mut json);
        json
    }

    pub(crate) fn write_json(self, out: &mut String) {
        match self {
            Self::Stored(value) => value.write_json(out),
            Self::Built(value) => value.write_json(out),
            Self::Text(text) => {
                Kind::S.open_value(out);
                write_string(out, text);
                out.push('}');
            }
        }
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
        let values = Map::from_iter(self.placeholders.values());
        let mut request = serializer.serialize_map(None)?;
        request.serialize_entry(
            "Key",
            &Map::from_iter(self.key.iter().map(|&(name, value)| (name, Bound::Stored(value)))),
        )?;
        request.serialize_entry("UpdateExpression", &self.expression)?;
        request.serialize_entry("ConditionExpression", &self.condition)?;
        request.serialize_entry("ExpressionAttributeNames", &Map::from_iter(self.placeholders.names()))?;
        // DynamoDB refuses an empty map.
        if !values.is_empty() {
            request.serialize_entry("ExpressionAttributeValues", &values)?;
        }
        request.end()
    }
}

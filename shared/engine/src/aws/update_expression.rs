//! A guarded write in DynamoDB's expression language.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use typestamp_core::decide::{GuardedWrite, Write};
use typestamp_core::item::{Kind, Malformed, Path, Step, Value};

use super::values::{SdkItem, scalar_to_sdk, value_to_sdk};

/// Room for one attribute's part of an expression, so that none has to grow.
const CLAUSE_BYTES: usize = 32;

/// Names and values travel as placeholders, so nothing of an item or a rule is read as an expression.
#[derive(Debug, Clone)]
pub struct UpdateExpression {
    pub key: SdkItem,
    pub expression: String,
    pub condition: String,
    pub names: HashMap<String, String>,
    pub values: SdkItem,
}

impl UpdateExpression {
    pub fn new(write: &GuardedWrite<'_>) -> Result<Self, Malformed> {
        let guarded = &write.expected;
        let key = write.key.iter().map(|&(name, value)| Ok((name.to_owned(), value_to_sdk(value)?)));
        let mut update = Self {
            key: key.collect::<Result<_, _>>()?,
            expression: String::new(),
            condition: String::with_capacity((guarded.len() + 1) * CLAUSE_BYTES),
            names: HashMap::with_capacity(guarded.len() + 1),
            values: HashMap::with_capacity(guarded.len() + guarded.iter().filter(|each| each.write.is_some()).count()),
        };
        // UpdateItem creates what it does not find: without this, a late repair would revive a deleted item.
        update.condition.push_str("attribute_exists(#k)");
        update.names.insert("#k".to_owned(), write.key[0].0.to_owned());

        let (mut sets, mut removes) = (String::with_capacity(guarded.len() * CLAUSE_BYTES), String::new());
        for expected in guarded {
            let name = update.spell(&expected.path);
            update.require_as_seen(&name, expected.value)?;
            let value = match expected.write {
                None => continue,
                Some(Write::Remove) => {
                    removes.extend([if removes.is_empty() { "REMOVE " } else { "," }, &name]);
                    continue;
                }
                Some(Write::Set(value)) => scalar_to_sdk(value)?,
                Some(Write::PutBack(value)) => value_to_sdk(value)?,
            };
            sets.extend([if sets.is_empty() { "SET " } else { "," }, &name, "=", &update.bind(value)]);
        }
        let gap = if sets.is_empty() || removes.is_empty() { "" } else { " " };
        update.expression = sets + gap + &removes;
        Ok(update)
    }

    /// The path in placeholders, such as `#1.#2[0]`.
    fn spell(&mut self, path: &Path<'_>) -> String {
        let mut text = self.bind_name(path.root);
        for step in &path.steps {
            match *step {
                Step::Member(name) => text.extend([".", &self.bind_name(name)]),
                Step::Position(position) => text.extend(["[", itoa::Buffer::new().format(position), "]"]),
            }
        }
        text
    }

    fn bind_name(&mut self, name: &str) -> String {
        let bound = placeholder('#', self.names.len() - 1);
        self.names.insert(bound.clone(), name.to_owned());
        bound
    }

    fn require_as_seen(&mut self, name: &str, seen: Option<Value<'_>>) -> Result<(), Malformed> {
        match seen {
            None => self.condition.extend([" AND attribute_not_exists(", name, ")"]),
            Some(value) if value.kind() == Kind::Null => {
                let null = self.bind(AttributeValue::S("NULL".to_owned()));
                self.condition.extend([" AND attribute_type(", name, ",", &null, ")"]);
            }
            Some(value) => {
                let seen = self.bind(value_to_sdk(value)?);
                self.condition.extend([" AND ", name, "=", &seen]);
            }
        }
        Ok(())
    }

    fn bind(&mut self, value: AttributeValue) -> String {
        let name = placeholder(':', self.values.len());
        self.values.insert(name.clone(), value);
        name
    }
}

fn placeholder(sign: char, number: usize) -> String {
    let mut text = String::with_capacity(8);
    text.push(sign);
    text.push_str(itoa::Buffer::new().format(number));
    text
}

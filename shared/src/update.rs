//! The guarded UpdateItem for a decision.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;

use crate::item::{Item, Kind, Malformed, SdkItem};
use crate::plan::Decision;
use crate::rules::Rules;

/// Room for one attribute's part of an expression, so that none has to grow.
const CLAUSE_BYTES: usize = 32;

/// Names and values travel as placeholders, so nothing of an item or a rule is read as an expression.
#[derive(Debug, Clone)]
pub struct Update {
    pub key: SdkItem,
    pub expression: String,
    pub condition: String,
    pub names: HashMap<String, String>,
    pub values: SdkItem,
}

impl Update {
    pub fn new<'r>(rules: &'r Rules, item: &Item<'_>, decision: &Decision<'r, '_>) -> Result<Self, Malformed> {
        let missing = Malformed { expected: "the table's keys in the item", offset: 0 };
        let key = rules.table.keys().map(|name| Ok((name.to_owned(), item.get(name).ok_or(missing)?.to_sdk()?)));
        let guarded = decision.depends_on(rules);
        let mut update = Self {
            key: key.collect::<Result<_, _>>()?,
            expression: String::new(),
            condition: String::with_capacity((guarded.len() + 1) * CLAUSE_BYTES),
            names: HashMap::with_capacity(guarded.len() + 1),
            values: HashMap::with_capacity(guarded.len() + decision.repair.set.len()),
        };
        // UpdateItem creates what it does not find: without this, a late repair would revive a deleted item.
        update.condition.push_str("attribute_exists(#k)");
        update.names.insert("#k".to_owned(), rules.table.partition_key.to_string());

        let (mut sets, mut removes) = (String::with_capacity(guarded.len() * CLAUSE_BYTES), String::new());
        for (position, &attribute) in guarded.iter().enumerate() {
            let name = placeholder('#', position);
            update.require_as_seen(&name, item, attribute)?;
            if let Some((_, value)) = decision.repair.set.iter().find(|(set, _)| *set == attribute) {
                let lead = if sets.is_empty() { "SET " } else { "," };
                sets.extend([lead, &name, "=", &update.bind(value.to_sdk()?)]);
            } else if decision.repair.remove.contains(&attribute) {
                removes.extend([if removes.is_empty() { "REMOVE " } else { "," }, &name]);
            }
            update.names.insert(name, attribute.to_owned());
        }
        let gap = if sets.is_empty() || removes.is_empty() { "" } else { " " };
        update.expression = sets + gap + &removes;
        Ok(update)
    }

    /// The image may be old. While this holds for all that the decision read, the decision is still right.
    fn require_as_seen(&mut self, name: &str, item: &Item<'_>, attribute: &str) -> Result<(), Malformed> {
        match item.stored(attribute) {
            None => self.condition.extend([" AND attribute_not_exists(", name, ")"]),
            Some(value) if value.kind() == Kind::Null => {
                let null = self.bind(AttributeValue::S("NULL".to_owned()));
                self.condition.extend([" AND attribute_type(", name, ",", &null, ")"]);
            }
            Some(value) => {
                let seen = self.bind(value.to_sdk()?);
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

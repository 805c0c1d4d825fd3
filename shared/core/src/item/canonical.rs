//! One spelling for values that mean the same. Journals store it and its digest, so it must not change.

use std::collections::BTreeMap;

use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use twox_hash::XxHash3_128;

use super::{Item, Kind, Malformed, Scanner, Value, write_joined, write_string};

/// One value as DynamoDB JSON with plain numbers, and with maps and sets sorted.
///
/// It stays text, because a backfill makes several for each write and never looks inside them.
/// Keep it out of `json!`, which parses it again and panics at 64 levels of nesting.
#[derive(Debug, Clone, Deserialize)]
// Reading through a tree drops any white space that an editor added to a stored value.
#[serde(from = "serde_json::Value")]
pub struct Canonical(String);

impl Serialize for Canonical {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ValueJson(&self.0).serialize(serializer)
    }
}

/// One value's DynamoDB JSON, which serialises as it is.
pub(crate) struct ValueJson<Text>(pub Text);

impl<Text: AsRef<str>> Serialize for ValueJson<Text> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(raw) = serde_json::from_str::<&RawValue>(self.0.as_ref()) {
            return raw.serialize(serializer);
        }
        // serde_json embeds no map that starts with its own private name, so that one goes in parts.
        let value = Scanner::new(self.0.as_ref()).value().map_err(S::Error::custom)?;
        let Some(map) = value.map() else {
            return serializer.collect_map([("L", Vec::from_iter(value.members().into_iter().map(Value::canonical)))]);
        };
        let members = BTreeMap::from_iter(map.attributes().iter().map(|each| (&*each.name, each.value.canonical())));
        serializer.collect_map([("M", members)])
    }
}

impl Canonical {
    pub fn json(&self) -> &str {
        &self.0
    }

    /// Fails only for one that was read from a damaged file.
    pub fn value(&self) -> Result<Value<'_>, Malformed> {
        Scanner::new(self.json()).value()
    }
}

/// The DynamoDB JSON of an item, or a key, with these attributes.
pub fn item_json(attributes: &BTreeMap<String, Canonical>) -> String {
    serde_json::to_string(attributes).expect("names and JSON text always serialise")
}

impl PartialEq for Canonical {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Eq for Canonical {}

/// By the text, which is not the order of the values.
impl Ord for Canonical {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.json().cmp(other.json())
    }
}

impl PartialOrd for Canonical {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl std::hash::Hash for Canonical {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.json().hash(state);
    }
}

impl From<serde_json::Value> for Canonical {
    fn from(tree: serde_json::Value) -> Self {
        Self(tree.to_string())
    }
}

impl Value<'_> {
    pub fn canonical(self) -> Canonical {
        let mut json = String::with_capacity(self.body.len() + r#"{"NULL":}"#.len());
        self.write_canonical(&mut json);
        Canonical(json)
    }

    fn write_canonical(self, out: &mut String) {
        out.extend(["{\"", self.kind.tag(), "\":"]);
        match self.kind {
            Kind::S | Kind::N | Kind::B => write_string(out, &self.text().unwrap_or_default()),
            Kind::Bool => out.push_str(self.body),
            Kind::Null => out.push_str("true"),
            Kind::M => self.map().iter().for_each(|map| map.write_canonical(out)),
            Kind::L => write_joined(out, ['[', ']'], self.members(), |out, member| member.write_canonical(out)),
            Kind::Ss | Kind::Ns | Kind::Bs => {
                write_joined(out, ['[', ']'], self.sorted_members(), |out, member| write_string(out, &member));
            }
        }
        out.push('}');
    }
}

impl Item<'_> {
    /// Equal for two items exactly when they mean the same.
    pub fn digest(&self) -> String {
        let mut json = String::with_capacity(self.json.len());
        self.write_canonical(&mut json);
        // A backfill makes two for each write, and SHA-256 would take a third of the journal's time.
        format!("{:032x}", XxHash3_128::oneshot(json.as_bytes()))
    }

    fn write_canonical(&self, out: &mut String) {
        let mut sorted: Vec<_> = self.attributes.iter().collect();
        sorted.sort_unstable_by_key(|attribute| &attribute.name);
        write_joined(out, ['{', '}'], sorted, |out, attribute| {
            write_string(out, &attribute.name);
            out.push(':');
            attribute.value.write_canonical(out);
        });
    }
}

//! Items as DynamoDB JSON, borrowed from the text they came in.
//!
//! Only the top level is indexed. A value stays text until something reads it, and numbers never
//! pass through a float.

mod canonical;
mod compare;
mod number;
mod path;
mod plain;
mod scan;
mod select;
mod size;
mod write;

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Serialize, Serializer};

pub(crate) use canonical::ValueJson;
pub use canonical::{Canonical, item_json};
pub use number::{Decimal, nines_complement};
pub use path::{Path, Step};
pub use plain::from_plain;
pub use scan::{Malformed, Scanner};
pub use select::Keep;
pub use size::{MAX_ITEM_BYTES, write_units};
pub(crate) use write::ObjectText;
pub use write::{write_joined, write_string};

/// A DynamoDB data type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Kind {
    S,
    N,
    B,
    Bool,
    Null,
    M,
    L,
    Ss,
    Ns,
    Bs,
}

impl Kind {
    /// As DynamoDB JSON spells it.
    pub fn tag(self) -> &'static str {
        self.into()
    }

    /// Whether a table or index key can have this type.
    pub fn is_key_type(self) -> bool {
        matches!(self, Self::S | Self::N | Self::B)
    }

    /// Most values are strings, and constant text is appended without a call.
    pub(crate) fn open_value(self, out: &mut String) {
        match self {
            Self::S => out.push_str(r#"{"S":"#),
            _ => out.extend(["{\"", self.tag(), "\":"]),
        }
    }

    fn set_member(self) -> Option<Self> {
        match self {
            Self::Ss => Some(Self::S),
            Self::Ns => Some(Self::N),
            Self::Bs => Some(Self::B),
            _ => None,
        }
    }
}

/// One attribute value. Only the scanner makes these, so `body` is known to be well formed.
#[derive(Debug, Clone, Copy)]
pub struct Value<'a> {
    /// The JSON under the type tag.
    body: &'a str,
    kind: Kind,
    escaped: bool,
}

impl<'a> Value<'a> {
    pub fn kind(self) -> Kind {
        self.kind
    }

    /// The text of an `S`, the canonical digits of an `N`, or the base64 of a `B`.
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.kind {
            Kind::S | Kind::B => Some(self.unquoted()),
            Kind::N => Some(number::canonical(self.unquoted())),
            _ => None,
        }
    }

    /// The text of an `S`.
    pub fn string(self) -> Option<Cow<'a, str>> {
        (self.kind == Kind::S).then(|| self.unquoted())
    }

    pub fn number(self) -> Option<Decimal> {
        (self.kind == Kind::N).then(|| Decimal::parse(&self.unquoted()))?
    }

    pub fn boolean(self) -> Option<bool> {
        (self.kind == Kind::Bool).then(|| self.body == "true")
    }

    pub fn binary(self) -> Option<Vec<u8>> {
        (self.kind == Kind::B).then(|| BASE64.decode(&*self.unquoted()).ok())?
    }

    /// The entries of an `M`.
    pub fn map(self) -> Option<Item<'a>> {
        (self.kind == Kind::M).then(|| Item::parse(self.body).ok())?
    }

    /// The members of an `L` or of a set; nothing for any other type.
    pub fn members(self) -> Vec<Value<'a>> {
        Scanner::new(self.body).members(self.kind).unwrap_or_default()
    }

    pub fn write_json(self, out: &mut String) {
        self.kind.open_value(out);
        out.push_str(self.body);
        out.push('}');
    }

    fn unquoted(self) -> Cow<'a, str> {
        scan::unquote(self.body, self.escaped)
    }
}

/// An owned `S`, `N` (canonical), `B` (base64) or `BOOL`: all that a repair ever writes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub kind: Kind,
    pub text: String,
}

impl Scalar {
    pub fn string(text: impl Into<String>) -> Self {
        Self { kind: Kind::S, text: text.into() }
    }

    pub fn of(value: Value<'_>) -> Option<Self> {
        let text = if value.kind == Kind::Bool { value.body.into() } else { value.text()? };
        Some(Self { kind: value.kind, text: text.into_owned() })
    }

    pub fn is(&self, value: Value<'_>) -> bool {
        self.kind == value.kind && value.text().as_deref().unwrap_or(value.body) == self.text
    }

    pub fn write_json(&self, out: &mut String) {
        self.kind.open_value(out);
        match self.kind {
            Kind::Bool => out.push_str(&self.text),
            _ => write_string(out, &self.text),
        }
        out.push('}');
    }
}

/// As DynamoDB JSON.
impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.kind {
            Kind::Bool => serializer.collect_map([(self.kind.tag(), self.text == "true")]),
            _ => serializer.collect_map([(self.kind.tag(), &self.text)]),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Attribute<'a> {
    pub name: Cow<'a, str>,
    pub value: Value<'a>,
    /// The whole `"name":{…}` member.
    json: &'a str,
}

impl<'a> Attribute<'a> {
    pub fn json(&self) -> &'a str {
        self.json
    }
}

/// An item, a key, or the inside of an `M`.
#[derive(Debug, Clone)]
pub struct Item<'a> {
    json: &'a str,
    attributes: Vec<Attribute<'a>>,
}

impl<'a> Item<'a> {
    /// Checks one DynamoDB JSON object, all the way down, and indexes its top level.
    pub fn parse(json: &'a str) -> Result<Self, Malformed> {
        let mut scanner = Scanner::new(json);
        let item = scanner.item()?;
        scanner.end()?;
        Ok(item)
    }

    /// The text that the item was read from.
    pub fn json(&self) -> &'a str {
        self.json
    }

    pub fn attributes(&self) -> &[Attribute<'a>] {
        &self.attributes
    }

    /// The attribute as stored, NULL included.
    pub fn stored(&self, name: &str) -> Option<Value<'a>> {
        // Names such as `GSI1PK` and `GSI1SK` have one length. A look at two bytes spares most calls to compare them.
        let ending = |name: &str| name.as_bytes().last_chunk::<2>().copied();
        let is_it = |own: &str| own.len() == name.len() && ending(own) == ending(name) && own == name;
        self.attributes.iter().find(|attribute| is_it(&attribute.name)).map(|found| found.value)
    }

    /// The attribute as rules see it: NULL counts as absent.
    pub fn get(&self, name: &str) -> Option<Value<'a>> {
        self.stored(name).filter(|value| value.kind != Kind::Null)
    }

    /// DynamoDB JSON of all attributes but these.
    pub fn without(&self, is_left_out: impl Fn(&str) -> bool) -> String {
        let kept = self.attributes.iter().filter(|attribute| !is_left_out(&attribute.name));
        let mut out = String::new();
        write_joined(&mut out, ['{', '}'], kept, |out, attribute| out.push_str(attribute.json));
        out
    }

    /// DynamoDB JSON of just these few attributes, in this order.
    pub fn project<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> String {
        let find = |name| self.attributes.iter().find(|attribute| attribute.name == name);
        let mut out = String::new();
        write_joined(&mut out, ['{', '}'], names.into_iter().filter_map(find), |out, attribute| {
            out.push_str(attribute.json);
        });
        out
    }
}

#[cfg(test)]
mod tests;

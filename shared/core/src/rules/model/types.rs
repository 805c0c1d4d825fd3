//! A type: how it is recognised, and what its repair manages.

use super::condition::Condition;
use super::template::Template;
use crate::item::Scalar;
use crate::rules::name::Name;

/// A value of `also_stamp`.
#[derive(Debug)]
pub enum Stamp {
    Fixed(Scalar),
    /// A string with captures of the type's `match`.
    Captured(Template),
}

#[derive(Debug)]
pub struct TypeRule {
    pub name: Name,
    /// Its place in `Rules::types`.
    pub position: usize,
    pub matcher: Option<Condition>,
    /// The captures that can come from other attributes than the table's keys, each with such an attribute.
    pub(crate) capture_sources: Vec<(String, Name)>,
    pub aliases: Vec<Name>,
    pub rewrite_aliases: bool,
    /// What `type_field` gets.
    pub stamp: Scalar,
    pub also_stamp: Vec<(Name, Stamp)>,
    /// Where this fails, the item gets no write.
    pub stamp_when: Option<Condition>,
    /// The positions of the index rules that list this type.
    pub indexes: Vec<usize>,
    /// For each of those, the names whose change can change what the item's keys should be, the keys included.
    pub(crate) index_reads: Vec<Vec<String>>,
    /// Keys of other types' exclusive rules, which this type must not have.
    pub keys_to_remove: Vec<Name>,
    /// Every index key that is set on, or removed from, this type.
    pub index_keys: Vec<Name>,
    /// What planning reads or writes for this type, once it is classified.
    pub touches: Vec<String>,
}

impl TypeRule {
    /// What repairs set on this type or remove from it, beside `type_field`.
    pub fn managed(&self) -> impl Iterator<Item = &Name> {
        self.also_stamp.iter().map(|(name, _)| name).chain(&self.index_keys)
    }

    pub fn captures(&self, name: &str) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| matcher.may_capture(name))
    }

    /// The attributes that a capture tells something of. There are none for one that the table's keys give.
    pub fn sources_of(&self, capture: &str) -> impl Iterator<Item = &str> {
        self.capture_sources.iter().filter(move |(name, _)| name == capture).map(|(_, source)| source.as_str())
    }
}

/// Legal names are safe in paths, metric dimensions and message attributes.
pub fn is_legal_name(name: &str) -> bool {
    name.len() <= 64
        && name != "unknown"
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte))
}

//! The table: its keys, and where its items store their types.

use super::condition::Condition;
use crate::rules::name::Name;

/// Attributes in which AWS's client-side encryption libraries sign an item.
pub(crate) const SIGNATURES: [&str; 2] = ["aws_dbe_head", "*amzn-ddb-map-sig*"];

#[derive(Debug, Default)]
pub struct TableRule {
    pub partition_key: Name,
    pub sort_key: Option<Name>,
    pub type_field: Option<Name>,
    /// The first that an item has decides.
    pub discriminators: Vec<Name>,
    pub separator: char,
    pub ignore: Condition,
    pub write_signed_items: bool,
    pub single_writer_region: bool,
}

impl TableRule {
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.partition_key.as_str()).chain(self.sort_key.as_deref())
    }

    pub fn is_key(&self, attribute: &str) -> bool {
        self.keys().any(|key| key == attribute)
    }

    /// For a table whose keys are not these.
    pub fn key_mismatch(&self, found: &[&str]) -> String {
        format!("the table's keys are {found:?} and the rules' are {:?}", Vec::from_iter(self.keys()))
    }

    pub fn is_discriminator(&self, attribute: &str) -> bool {
        self.discriminators.iter().any(|name| name.as_str() == attribute)
    }

    pub fn stamps_a_discriminator(&self) -> bool {
        self.type_field.as_ref().is_some_and(|type_field| self.discriminators.contains(type_field))
    }

    /// Whether `type_field` can get any name at all, copied from another attribute.
    pub fn stamps_undeclared_names(&self) -> bool {
        self.discriminators.iter().any(|name| Some(name) != self.type_field.as_ref())
    }

    /// The attributes whose presence forbids a write.
    pub fn signatures(&self) -> impl Iterator<Item = &str> {
        SIGNATURES.into_iter().filter(|_| !self.write_signed_items)
    }
}

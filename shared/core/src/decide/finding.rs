//! What is worth telling the owner about an item.

use serde::Serialize;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// A variant's doc comment is what users read as its meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumMessage, IntoStaticStr, VariantArray, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Finding {
    /// `ignore` holds: no type, write or event
    Ignored,
    /// the stored type is an alias
    Alias,
    /// the stored type is not in the rules
    Undeclared,
    /// the type's `match` does not hold
    KeyMismatch,
    /// the stored type is empty, or not a string, number or boolean
    InvalidType,
    /// type_field disagrees with the item's type
    StaleType,
    /// several types match
    Ambiguous,
    /// no type matches
    Unknown,
    /// a key or stamp needs an input that is absent
    MissingInput,
    /// a key or stamp would be empty, too long or of an unusable value
    IllegalKey,
    /// the repair would take the item past 400 KB
    TooLarge,
    /// the repair would break a client-side signature
    Signed,
    /// a writer undoes the repairs
    Contested,
    /// the discriminators name different types
    ConflictingTypes,
    /// the type's `stamp_when` fails: no write
    StampWithheld,
}

impl Finding {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn meaning(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    /// Whether the owner should act. The other findings describe what the rules ask for.
    pub fn is_problem(self) -> bool {
        !matches!(self, Self::Ignored | Self::Alias)
    }
}

/// A set of findings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Findings(u32);

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        self.0 |= 1 << finding as u32;
    }

    pub fn has(self, finding: Finding) -> bool {
        self.0 & (1 << finding as u32) != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Finding> {
        // Most items have none, and skip the search.
        let candidates = if self.0 == 0 { &[] } else { Finding::ALL };
        candidates.iter().copied().filter(move |&finding| self.has(finding))
    }
}

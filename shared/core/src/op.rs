//! What happened to an item.

use serde::{Deserialize, Serialize};

/// What happened to an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Op {
    /// It was created.
    Insert,
    /// It was changed.
    Modify,
    /// It was deleted by a writer.
    Remove,
    /// It was deleted by the table's time to live.
    Expire,
}

impl Op {
    // By hand, because this type is public: a derived table would make strum a part of the stable interface.
    pub(crate) const ALL: [Self; 4] = [Self::Insert, Self::Modify, Self::Remove, Self::Expire];

    /// The word used in rules files and events, such as `insert`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Modify => "modify",
            Self::Remove => "remove",
            Self::Expire => "expire",
        }
    }
}

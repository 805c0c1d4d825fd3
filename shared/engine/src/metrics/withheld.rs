//! Why a repair, or a part of one, was not made.

use std::collections::BTreeSet;

/// The words go to the log. None quotes an item.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Withholding {
    #[error("TYPESTAMP_WRITES is off")]
    SwitchedOff,
    /// Nothing may be written to this table.
    #[error("{0}")]
    Table(String),
    #[error("that is the table's time to live; build the key in another attribute")]
    TimeToLive,
    #[error("the table's index takes that key with another type; run `typestamp doctor`")]
    MistypedKey,
    #[error("another index needs that key; list it in a rule for that index too")]
    SharedKey,
    #[error("that value is a writer's, and its copy could not be stored: {0}")]
    NoCopy(String),
}

#[derive(Debug, Default)]
pub struct Withheld {
    pub items: u64,
    /// Their names, never their values.
    pub attributes: BTreeSet<String>,
}

//! From rules and an item to a type, findings and one guarded write.

mod classify;
mod finding;
mod guard;
mod keys;
mod membership;
mod plan;
mod repair;
mod restamp;
mod retype;
mod spare;

pub use classify::{By, Class, Entity, classify, stored_name};
pub use finding::{Finding, Findings};
pub use guard::{Expected, GuardedWrite, Write};
pub(crate) use keys::Inputs;
pub use keys::{Keys, built_keys, stamp_value};
pub use membership::{IndexEntry, Membership, stored_entry};
pub(crate) use plan::decide_as;
pub use plan::{Decision, Unbuilt, decide};
pub use repair::Repair;
pub use restamp::{WrongType, restamp, wrong_type};
pub use spare::TableIndex;

#[cfg(test)]
mod tests;

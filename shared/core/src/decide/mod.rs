//! From rules and an item to a type, findings and one guarded write.

mod classify;
mod finding;
mod guard;
mod keys;
mod plan;
mod repair;

pub use classify::{By, Class, Entity, classify, stored_name};
pub use finding::{Finding, Findings};
pub use guard::{Expected, GuardedWrite};
pub use keys::stamp_value;
pub use plan::{Decision, Unbuilt, decide};
pub use repair::Repair;

#[cfg(test)]
mod tests;

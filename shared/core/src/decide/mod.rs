//! From rules and an item to a type, findings and one guarded write.

mod classify;
mod finding;
mod guard;
mod plan;
mod repair;

pub use classify::{By, Class, Entity, classify, stored_name};
pub use finding::{Finding, Findings};
pub use guard::{Expected, GuardedWrite};
pub use plan::{Decision, decide};
pub use repair::Repair;

//! Taking repairs back.
//!
//! A journal and the stream each give [`Step`]s. One item's steps are put in order and folded into a [`History`].
//! Held against the item as it is now, that gives the [`Restoration`]: one guarded write, and what must be skipped.

mod history;
mod order;
mod restoration;
mod step;

pub use history::History;
pub use restoration::{OldValues, Restoration, Why};
pub use step::{JournalEntry, Key, Repaired, Step, StreamChange, Values, key_of};

#[cfg(test)]
mod tests;

//! Taking repairs back.
//!
//! Journals and the stream give [`Step`]s. One item's steps are put in order on a [`Timeline`], and folded into a
//! [`History`]. Held against the item as it is now, and against any corrected rules, that gives the [`Restoration`]:
//! one guarded write, and what must be skipped.

mod comparison;
mod history;
mod journaled;
mod restoration;
mod stand_in;
mod step;
mod timeline;

pub use history::History;
pub use restoration::{OldValues, Restoration, Scope, Why};
pub use stand_in::{original_name, stand_in};
pub use step::{JournalEntry, Key, PlannedUndo, Repaired, Step, StreamChange, Values, key_of};
pub use timeline::Timeline;

#[cfg(test)]
mod tests;

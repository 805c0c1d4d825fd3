//! What typestamp decides: an item's type, its repair, and the events that a change gives.
//!
//! Nothing here touches a network, a file or a clock, and `make lint` checks that. So a preview cannot differ from
//! the real run, and it compiles to WebAssembly.
//!
//! This crate changes without notice. The stable interface is the `typestamp` crate.

pub mod api;
pub mod ask;
pub mod attach;
pub mod decide;
pub mod expression;
pub mod item;
mod op;
pub mod process;
pub mod query;
pub mod rules;
pub mod schema;
pub mod stream;
pub mod text;
pub mod time;
pub mod undo;
pub mod words;

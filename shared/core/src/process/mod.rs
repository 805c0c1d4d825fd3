//! From one change to all that follows from it: the repair, the routes that take it, and what each is shown.
//!
//! [`process`] is the only way there. So no command can differ from the processor.

mod diff;
mod message;
mod newly_shown;
mod outcome;
mod routed;
mod routing;
mod seeding;
mod shown;
mod telling_keys;

pub use diff::Diff;
pub use message::{Form, Message};
pub use newly_shown::RouteChange;
pub use outcome::{BuiltEarlier, NOTHING_EARLIER, Outcome, process, routes_having};
pub use routed::{Delivery, RoutedChange, SentBy, TypedImage};
pub use routing::Skip;
pub use seeding::{SeededRoute, SinceSent};
pub use shown::{Outside, shown_on_insert};
pub use telling_keys::TableKeys;

//! Counting over a whole table in bounded memory, for `audit` and `plan`.

mod attributes;
pub mod indexes;
mod prices;
mod shapes;
mod top;

pub use attributes::{AttributeUse, Attributes};
pub use prices::{Prices, read_units};
pub use shapes::{KeyShapes, Shape};
pub use top::Top;

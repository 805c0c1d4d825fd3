//! From the table's keys to shapes: which parts are fixed words, and which are ids.

pub mod captures;
pub mod electro;
pub mod families;
pub mod inner_words;
pub mod pattern;
pub mod pieces;
pub mod separate;
pub mod shapes;
pub mod tokens;
mod values;

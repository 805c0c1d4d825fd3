//! Types by how many key fields an item has.

use super::condition::Condition;
use crate::rules::name::Name;

#[derive(Debug)]
pub struct Depth {
    pub key_fields: Vec<Name>,
    pub labels: Vec<Name>,
    pub when: Option<Condition>,
    /// The position in `Rules::types` of each level's type.
    pub types: Vec<usize>,
}

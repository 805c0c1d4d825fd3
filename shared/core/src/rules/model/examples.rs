//! An example, which `typestamp check` runs.

use crate::op::Op;
use crate::rules::name::Name;

#[derive(Debug)]
pub struct Example {
    pub at: usize,
    /// DynamoDB JSON.
    pub item: String,
    /// DynamoDB JSON of the item before the change, for `routes`.
    pub old: Option<String>,
    pub op: Op,
    pub entity: Option<String>,
    /// DynamoDB JSON. What is `None` here and below is not compared, except `remove`.
    pub set: Option<String>,
    pub remove: Option<Vec<Name>>,
    pub findings: Option<Vec<Name>>,
    pub routes: Option<Vec<Name>>,
    /// Whether it is run as if the observed rules were live.
    pub with_observed: bool,
}

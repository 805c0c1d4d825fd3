//! What typestamp needs of the outside world. `aws` provides it for real, and the simulation with faults.
//!
//! Any call may take effect and still return a fault, or be dropped halfway. Callers only make calls that
//! are safe to repeat.

use futures_util::future::LocalBoxFuture;

use crate::fault::Fault;
use crate::message::Message;
use crate::update::Update;

pub type Call<'c, T> = LocalBoxFuture<'c, Result<T, Fault>>;

/// Items and keys are DynamoDB JSON.
pub trait Table {
    fn update<'c>(&'c self, table: &'c str, update: Update) -> Call<'c, Updated>;

    /// A strongly consistent read.
    fn get<'c>(&'c self, table: &'c str, key: &'c str) -> Call<'c, Option<String>>;

    fn scan<'c>(&'c self, table: &'c str, request: ScanRequest<'c>) -> Call<'c, Page>;

    /// Fails only with a transient fault.
    fn replication<'c>(&'c self, table: &'c str) -> Call<'c, Replication>;
}

/// Whether other regions hold the table too.
#[derive(Debug, Clone, PartialEq)]
pub enum Replication {
    SingleRegion,
    /// A global table on which a condition sees every region's writes.
    Strong,
    /// A global table on which the last write wins, for the whole item.
    Eventual,
    /// The role may not look.
    Unknown(Fault),
}

#[derive(Debug, Clone, Copy)]
pub struct ScanRequest<'c> {
    pub segment: Segment,
    pub after: Option<&'c str>,
    /// In items. Without it, a page is a megabyte.
    pub limit: Option<u32>,
}

#[derive(Debug)]
pub enum Updated {
    Written {
        units: Option<f64>,
    },
    /// The condition failed. This is the item as it is now; `None` when it is deleted.
    Changed(Option<String>),
}

#[derive(Debug, Clone, Copy)]
pub struct Segment {
    pub number: u32,
    pub of: u32,
}

#[derive(Debug)]
pub struct Page {
    pub items: Vec<String>,
    /// Where the next page starts. A page can be empty and still have one.
    pub last_key: Option<String>,
    pub read_units: f64,
}

pub trait Target {
    /// The most messages in one call.
    fn entries(&self) -> usize;

    /// Whether the target keeps order, so that an item's next change must wait for this one.
    fn is_ordered(&self) -> bool;

    /// Whether one message can fail a whole call, so that a message that keeps failing should go alone.
    fn fails_as_a_whole(&self) -> bool {
        false
    }

    /// What a message counts towards the size of a call.
    fn size(&self, message: &Message<'_>) -> usize;

    /// One result per message, in their order.
    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>>;
}

pub trait Bucket {
    fn name(&self) -> &str;

    fn put(&self, key: String, json: String) -> Call<'_, ()>;
}

//! What typestamp needs of the outside world. `aws` and `targets` provide it for real, and the simulation with faults.
//!
//! Any call may take effect and still return a fault, or be dropped halfway and take effect later. So callers only
//! make calls that are safe to repeat. No implementation retries: the caller knows the deadline.

use futures_util::future::LocalBoxFuture;
use typestamp_core::decide::GuardedWrite;
use typestamp_core::process::Message;

use crate::retry::Fault;
use crate::table_facts::TableFacts;

pub type Call<'c, T> = LocalBoxFuture<'c, Result<T, Fault>>;

/// A DynamoDB table. Items and keys are DynamoDB JSON.
pub trait Table {
    /// Makes the write if the item exists and the guard holds, and else changes nothing.
    ///
    /// # Guarantee
    /// The check and the write are one atomic step. If the answer is lost and the call repeated, the second finds
    /// the guard broken by the first, so nothing is written twice.
    ///
    /// # The race that it prevents
    /// A failed guard returns the item as it was at that moment. A separate read could be older than the write that
    /// beat us, and we would plan the same stale repair again.
    fn update<'c>(&'c self, table: &'c str, write: &GuardedWrite<'_>) -> Call<'c, Updated>;

    /// A strongly consistent read. An older copy that happens to be right would hide a repair that is due.
    fn get<'c>(&'c self, table: &'c str, key: &'c str) -> Call<'c, Option<String>>;

    /// One page of a segment. It is no snapshot: any item may have changed since, which the guard catches.
    fn scan<'c>(&'c self, table: &'c str, request: ScanRequest<'c>) -> Call<'c, Page>;

    /// What must be known before a write. Fails only with a transient fault.
    fn facts<'c>(&'c self, table: &'c str) -> Call<'c, TableFacts>;
}

/// Strongly consistent reads of a table, for a seed.
///
/// # The race that it prevents
/// An older copy could be from before the route went live. No event of the stream would then correct it, and a second
/// seeded event has no higher sequence number than the first.
pub trait ConsistentReads {
    fn scan_consistently<'c>(&'c self, table: &'c str, request: ScanRequest<'c>) -> Call<'c, Page>;

    /// Takes 1 to 100 different keys. One that the answer does not mention has no item.
    fn get_many<'c>(&'c self, table: &'c str, keys: &[&str]) -> Call<'c, ManyItems>;
}

#[derive(Debug, Default)]
pub struct ManyItems {
    pub items: Vec<String>,
    /// The keys to ask for again.
    pub unread: Vec<String>,
    pub read_units: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct ScanRequest<'c> {
    pub segment: Segment,
    pub after: Option<&'c str>,
    /// In items. Without it, a page is a megabyte.
    pub limit: Option<u32>,
    /// In place of the table itself.
    pub index: Option<&'c str>,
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

/// Where one route's events go.
///
/// # Guarantee
/// `Ok` for a message means that the target has it for good. An entry that an answer does not mention has failed.
///
/// # Assumption
/// Subscribers bear repeats. After a lost answer, the same message goes again with the same id.
///
/// # The race that it prevents
/// A service may fail one entry of a call and accept the next, which then overtakes it. So an ordered target never
/// gets two messages of one item at a time, in one call or in two.
pub trait Target {
    /// The most messages in one call.
    fn entries(&self) -> usize;

    /// Whether the target keeps order, so that an item's next change must wait for this one.
    fn is_ordered(&self) -> bool;

    /// Whether one message can fail a whole call, so that a message that keeps failing should go alone.
    fn fails_as_a_whole(&self) -> bool;

    /// What a message counts towards the size of a call.
    fn size(&self, message: &Message<'_>) -> usize;

    /// Takes at least one message, and gives one result per message, in their order.
    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>>;
}

/// The store for quarantined records, oversized events and the copies of writers' values.
///
/// # Guarantee
/// Once `put` returns `Ok`, any reader finds the object. Only then is the record counted as finished, or the
/// event's address sent, so a crash in between loses nothing.
///
/// # Assumption
/// A key depends only on what is stored under it. A retry therefore replaces its own object, and makes no second.
pub trait Bucket {
    fn name(&self) -> &str;

    fn put(&self, key: String, json: String) -> Call<'_, ()>;
}

/// Where a backfill records its writes.
///
/// # Guarantee
/// Once `append` returns `Ok`, the lines outlive a crash. Only then is the write made, so no write is missing.
///
/// # Assumption
/// A call that failed or was repeated may leave its lines there all the same, once or twice. Readers bear both.
pub trait JournalStore {
    /// Each line ends in a line feed.
    fn append(&self, lines: String) -> Call<'_, ()>;

    /// Records that nothing follows, so that a reader can tell if the last append is missing.
    fn close(&self) -> Call<'_, ()>;
}

/// A folder, on disk or in the bucket, for an undo's worklist and for what it leaves, or for a seed's unconfirmed keys.
pub trait Folder {
    fn read<'c>(&'c self, name: &'c str) -> Call<'c, String>;

    /// Replaces the file as a whole.
    fn write<'c>(&'c self, name: &'c str, text: String) -> Call<'c, ()>;
}

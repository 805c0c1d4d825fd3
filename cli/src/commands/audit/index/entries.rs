//! The entries that the rules want and those that the index holds, matched on disk so that memory stays flat.

use std::hash::BuildHasher as _;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};
use foldhash::quality::RandomState;
use rusqlite::Connection;

const DISK: &str = "cannot keep the index's keys on disk; set TMPDIR to a folder with more room";

/// An item on which the two scans disagree.
pub struct Mismatch {
    pub key: String,
    /// Whether the index lacks the entry that the rules want.
    pub lacks_its_entry: bool,
    /// What the index holds for it and should not. An item that moves during the scan can be there twice.
    pub stray_entries: Vec<String>,
}

pub struct Entries {
    database: Mutex<Connection>,
    hasher: RandomState,
}

impl Entries {
    pub fn new() -> Result<Self> {
        // Without a path, SQLite keeps a private file that goes with the process, however that ends.
        let database = Connection::open("").context(DISK)?;
        database.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;
             CREATE TABLE entries (hash INTEGER, key TEXT, held TEXT); BEGIN",
        )?;
        Ok(Self { database: Mutex::new(database), hasher: RandomState::default() })
    }

    pub fn add_wanted(&self, key: &str, entry: &str) -> Result<()> {
        self.add(key, entry, None)
    }

    pub fn add_held(&self, key: &str, entry: &str) -> Result<()> {
        self.add(key, entry, Some(entry))
    }

    fn add(&self, key: &str, entry: &str, held: Option<&str>) -> Result<()> {
        let hash = self.hasher.hash_one((key, entry)).cast_signed();
        let database = self.database.lock().unwrap_or_else(PoisonError::into_inner);
        database
            .prepare_cached("INSERT INTO entries VALUES (?, ?, ?)")?
            .execute((hash, key, held))
            .map(drop)
            .context(DISK)
    }

    pub fn each_mismatch(self, mut visit: impl FnMut(Mismatch)) -> Result<()> {
        const UNMATCHED: &str = "SELECT key, held FROM entries WHERE rowid IN (
            SELECT min(rowid) FROM entries GROUP BY hash HAVING min(held IS NULL) = max(held IS NULL)) ORDER BY key";
        let database = self.database.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (mut statement, mut current) = (database.prepare(UNMATCHED)?, None::<Mismatch>);
        for row in statement.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, Option<String>>(1)?)))? {
            let (key, held) = row.context(DISK)?;
            current.take_if(|mismatch| mismatch.key != key).into_iter().for_each(&mut visit);
            let mismatch = current.get_or_insert(Mismatch { key, lacks_its_entry: false, stray_entries: Vec::new() });
            mismatch.lacks_its_entry |= held.is_none();
            mismatch.stray_entries.extend(held);
        }
        current.into_iter().for_each(visit);
        Ok(())
    }
}

//! What the files of one source share while they are read.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, bail};
use typestamp_core::item::Item;
use typestamp_core::text::printable;

use super::table_choice::TableChoice;
use crate::output::note;

const NAMES_SHOWN: usize = 20;

#[derive(Default)]
pub struct Reading {
    pub table: TableChoice,
    /// The table's keys, as the rules or the flags name them. Empty if nothing does.
    pub keys: Vec<String>,
    are_keys_of_flags: bool,
    /// Of the first item, to show what the keys may be.
    first_names: OnceLock<Vec<String>>,
    has_the_keys: AtomicBool,
    /// The name of the last file with a page, and whether its last page says that more follow.
    last_page: Mutex<(String, bool)>,
    has_a_filtered_page: AtomicBool,
}

/// What a page of a scan says of the rest.
pub struct ScanPage {
    pub goes_on: bool,
    pub is_filtered: bool,
}

impl Reading {
    pub fn new(table: Option<String>, keys: Vec<String>) -> Self {
        Self { table: TableChoice::new(table), keys, ..Self::default() }
    }

    pub fn with_keys_of_flags(table: Option<String>, keys: Vec<String>) -> Self {
        Self { are_keys_of_flags: true, ..Self::new(table, keys) }
    }

    pub fn note_item(&self, item: &Item<'_>) {
        if !self.has_the_keys.load(Relaxed) {
            self.first_names
                .get_or_init(|| item.attributes().iter().map(|each| printable(&each.name).into_owned()).collect());
            self.has_the_keys.fetch_or(self.keys.iter().all(|key| item.get(key).is_some()), Relaxed);
        }
    }

    pub fn note_page(&self, file: &str, ScanPage { goes_on, is_filtered }: ScanPage) {
        let mut last = self.last_page.lock().unwrap_or_else(PoisonError::into_inner);
        // Files are read side by side, and `10.json` follows `9.json`.
        if (file.len(), file) >= (last.0.len(), &last.0) {
            *last = (file.to_owned(), goes_on);
        }
        self.has_a_filtered_page.fetch_or(is_filtered, Relaxed);
    }

    /// Whether the files say that the table has more than they hold.
    pub fn is_a_part(&self) -> bool {
        self.has_a_filtered_page.load(Relaxed) || self.lacks_the_last_page()
    }

    fn lacks_the_last_page(&self) -> bool {
        self.last_page.lock().unwrap_or_else(PoisonError::into_inner).1
    }

    /// After the last item. `is_whole` is false if the command itself stopped early.
    pub fn finish(&self, source: &str, is_whole: bool) -> Result<()> {
        self.table.check_found()?;
        if let Some(names) = self.first_names.get().filter(|_| !self.has_the_keys.load(Relaxed)) {
            let more = if names.len() > NAMES_SHOWN { ", …" } else { "" };
            let remedy = match self.are_keys_of_flags {
                true => "so that is no key; name the keys with --partition-key and --sort-key",
                false => "which the rules name as the table's keys; correct [table] in the rules",
            };
            bail!(
                "no item of {source} has {}, {remedy}\n\
                 One item's attributes are {}{more}.",
                self.keys.join(" and "),
                names[..names.len().min(NAMES_SHOWN)].join(", ")
            );
        }
        if is_whole && self.is_a_part() {
            let why = if self.lacks_the_last_page() { "says that more pages follow" } else { "had a filter" };
            note!("warning: {source} is only a part of the table, since its scan {why}. For all of it, give --table");
        }
        Ok(())
    }
}

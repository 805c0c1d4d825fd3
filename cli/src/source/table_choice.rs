//! Some files name their tables. The items of two tables are never merged, in one file or across a folder.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail, ensure};

#[derive(Default)]
pub struct TableChoice {
    /// By `--model-table`.
    given: Option<String>,
    /// Every table that the documents so far name, in their order.
    named: Mutex<Vec<String>>,
}

impl TableChoice {
    pub fn new(given: Option<String>) -> Self {
        Self { given, named: Mutex::default() }
    }

    pub fn is_given(&self) -> bool {
        self.given.is_some()
    }

    fn named(&self) -> MutexGuard<'_, Vec<String>> {
        self.named.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the items of this table are the ones to read.
    pub fn takes(&self, table: &str) -> bool {
        let mut named = self.named();
        if !named.iter().any(|earlier| earlier == table) {
            named.push(table.to_owned());
        }
        self.given.as_ref().unwrap_or(&named[0]) == table
    }

    /// After each file.
    pub fn check_file(&self, names_a_table: bool) -> Result<()> {
        let named = self.named();
        match self.given {
            Some(_) if !names_a_table => bail!("it names no table, so leave out --model-table"),
            None if named.len() > 1 => {
                bail!("the source has {} tables: {}; pick one with --model-table", named.len(), named.join(", "))
            }
            _ => Ok(()),
        }
    }

    /// After the last file.
    pub fn check_found(&self) -> Result<()> {
        let (Some(given), named) = (&self.given, self.named()) else { return Ok(()) };
        ensure!(named.contains(given), "the source has no table {given}; its tables are {}", named.join(", "));
        Ok(())
    }
}

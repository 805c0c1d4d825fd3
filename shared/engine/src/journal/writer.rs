//! Writes a journal as numbered files, each of which is stored whole or not at all.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use jiff::Timestamp;
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::{JOURNAL_FILE_START, JournalHeader, Numbering, sealed};
use crate::retry::{Fault, with_retries};
use crate::services::{Call, Folder, JournalStore};

/// Each file names the earlier ones. File 0 has the rules, and is written again at the end to name them all.
pub struct FolderJournal<F> {
    folder: F,
    header: JournalHeader,
    name: String,
    opened: OnceCell<()>,
    next_number: Cell<u64>,
    /// Under way, failed or dropped.
    unconfirmed: RefCell<BTreeSet<u64>>,
}

/// No two writers get the same, so none replaces another's file.
fn new_name() -> String {
    // Not fastrand: its seed is the time since boot, which two Lambdas that start together can share.
    format!("{JOURNAL_FILE_START}{}-{}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), Uuid::new_v4().simple())
}

impl<F: Folder> FolderJournal<F> {
    /// It stores nothing before the first append.
    pub fn new(folder: F, header: JournalHeader) -> Self {
        let (next_number, unconfirmed) = (Cell::new(1), RefCell::default());
        Self { folder, header, name: new_name(), opened: OnceCell::new(), next_number, unconfirmed }
    }

    async fn store(&self, number: u64, lines: &str) -> Result<(), Fault> {
        let (stored, unconfirmed) = (self.next_number.get(), self.unconfirmed.borrow().clone());
        let JournalHeader { table, table_id, rules, rules_text, .. } = &self.header;
        let header = JournalHeader {
            table: table.clone(),
            table_id: table_id.clone(),
            rules: rules.clone(),
            rules_text: rules_text.as_ref().filter(|_| number == 0).cloned(),
            file: Some(Numbering { writer: self.name.clone(), number, stored, unconfirmed }),
            ..self.header
        };
        let (name, text) = (Numbering::name_of(&self.name, number), sealed(&header, lines));
        with_retries(async || self.folder.write(&name, text.clone()).await).await
    }
}

impl<F: Folder> JournalStore for FolderJournal<F> {
    fn append(&self, lines: String) -> Call<'_, ()> {
        Box::pin(async move {
            self.opened.get_or_try_init(|| self.store(0, "")).await?;
            if lines.is_empty() {
                return Ok(());
            }
            let number = self.next_number.replace(self.next_number.get() + 1);
            self.unconfirmed.borrow_mut().insert(number);
            self.store(number, &lines).await?;
            self.unconfirmed.borrow_mut().remove(&number);
            Ok(())
        })
    }

    fn close(&self) -> Call<'_, ()> {
        Box::pin(async { if self.next_number.get() > 1 { self.store(0, "").await } else { Ok(()) } })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn two_writers_that_start_alike_name_their_files_differently() {
        let random_part = || {
            fastrand::seed(1);
            super::new_name().rsplit('-').next().unwrap().to_owned()
        };
        assert_ne!(random_part(), random_part());
    }
}

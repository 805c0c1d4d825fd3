//! `audit --keys`: the items that need a look, one a line.

use std::fs::File;
use std::io::{BufWriter, Write as _};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use serde_json::value::RawValue;
use typestamp_core::decide::{Decision, Finding};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_engine::versioned::json_line;

use crate::output::holds_a_list_of;

#[derive(Serialize)]
struct Line<'l> {
    key: Box<RawValue>,
    r#type: Option<&'l str>,
    findings: Vec<Finding>,
    repair: bool,
}

pub struct KeyList {
    path: PathBuf,
    file: Mutex<BufWriter<File>>,
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl KeyList {
    pub fn check_destination(path: &Path) -> Result<()> {
        ensure!(
            holds_a_list_of(path, "findings").with_context(|| cannot_write(path))?,
            "--keys would overwrite {}, which holds something else; give another name, such as keys.jsonl",
            path.display()
        );
        Ok(())
    }

    pub fn create(path: &Path) -> Result<Self> {
        crate::git::ignore_file(path).context("cannot keep the list out of git")?;
        let file = File::create(path).with_context(|| cannot_write(path))?;
        Ok(Self { path: path.to_owned(), file: Mutex::new(BufWriter::new(file)) })
    }

    pub fn add(&self, rules: &Rules, item: &Item<'_>, Decision { class, repair, .. }: &Decision<'_, '_>) -> Result<()> {
        let findings = Vec::from_iter(class.findings.iter());
        if findings.is_empty() && repair.is_empty() {
            return Ok(());
        }
        let key = RawValue::from_string(item.project(rules.table.keys()))?;
        let line = json_line(&Line { key, r#type: class.name(), findings, repair: !repair.is_empty() });
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(line.as_bytes()).with_context(|| cannot_write(&self.path))
    }

    pub fn finish(self) -> Result<()> {
        self.file.into_inner().unwrap_or_else(PoisonError::into_inner).flush().with_context(|| cannot_write(&self.path))
    }
}

//! Which files to read where no manifest tells.

use std::collections::{BTreeMap, BTreeSet};

use file_id::FileId;
use typestamp_core::words::counted;

const DATA_ENDINGS: [&str; 4] = [".json", ".jsonl", ".ndjson", ".ion"];

#[derive(Default)]
pub struct Choice<'f> {
    pub data: Vec<&'f String>,
    /// Data that is read under another name.
    repeats: Vec<&'f String>,
    others: Vec<&'f String>,
}

/// `identity` is the same for all names of one file.
pub fn choose(files: &BTreeMap<String, u64>, identity: impl Fn(&str) -> Option<FileId>) -> Choice<'_> {
    let (mut choice, mut seen) = (Choice::default(), BTreeSet::new());
    // S3's console makes an empty object for each folder.
    for path in files.keys().filter(|path| !path.ends_with('/')) {
        let is_data = DATA_ENDINGS.iter().any(|ending| path.trim_end_matches(".gz").ends_with(ending));
        if !is_data {
            choice.others.push(path);
        } else if files.contains_key(&format!("{path}.gz")) || identity(path).is_some_and(|file| !seen.insert(file)) {
            choice.repeats.push(path);
        } else {
            choice.data.push(path);
        }
    }
    choice
}

impl Choice<'_> {
    /// A sentence for each reason to leave files out.
    pub fn omissions(&self) -> Vec<String> {
        let reasons = [
            (&self.repeats, "also there gzipped or through a link"),
            (&self.others, "not named .json, .jsonl or .ndjson, with or without .gz"),
        ];
        let mut sentences = Vec::new();
        for (paths, reason) in reasons {
            if let Some(first) = paths.first() {
                sentences.push(format!("skipped {}, such as {first}: {reason}", counted(paths.len() as u64, "file")));
            }
        }
        sentences
    }
}

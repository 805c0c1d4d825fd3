//! Remembers work that was done past a checkpoint, so that a warm function does not repeat it.
//!
//! Without this, one slow route would make every other route send its events again and again.

use foldhash::HashMap;
use typestamp_core::text::fingerprint;

use super::triage::Record;
use crate::quarantine::Stage;

/// Other shards share the process, and a batch may come back to another one. Forgetting only costs repeats.
const MAX_RECORDS: usize = 30_000;

#[derive(Default)]
pub struct FinishedWork(HashMap<String, Vec<Stage>>);

fn name_of(record: &Record<'_, '_>) -> String {
    let envelope = &record.envelope;
    // An undecodable record may have no event id or sequence number.
    let content = if record.fault().is_some() { envelope.json } else { "" };
    fingerprint(&[&envelope.source, &envelope.sequence, &envelope.id, content])
}

impl FinishedWork {
    pub fn has(&self, record: &Record<'_, '_>, stage: &Stage) -> bool {
        !self.0.is_empty() && self.0.get(&name_of(record)).is_some_and(|stages| stages.contains(stage))
    }

    pub fn update<'s>(
        &mut self,
        records: &[Record<'_, '_>],
        unfinished: Option<usize>,
        done: impl Iterator<Item = (usize, &'s Stage)>,
    ) {
        let checkpoint = unfinished.unwrap_or(records.len());
        if self.0.len() > MAX_RECORDS {
            self.0.clear();
        }
        if !self.0.is_empty() {
            records[..checkpoint].iter().for_each(|record| drop(self.0.remove(&name_of(record))));
        }
        for (position, stage) in done.filter(|&(position, _)| position >= checkpoint) {
            self.0.entry(name_of(&records[position])).or_default().push(stage.clone());
        }
    }
}

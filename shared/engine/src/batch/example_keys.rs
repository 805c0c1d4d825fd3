//! Stores the keys of a few of a batch's troubled items. A failure here never holds a record up.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::{Instant, timeout_at};

use super::run::Run;
use super::triage::Record;
use crate::examples::{StoredExamples, Trouble};

const KEYS: usize = 5;
/// An alarm's period. So each alarm has fresh examples, and a trouble that lasts costs next to nothing.
const STORED_EVERY: Duration = Duration::from_secs(300);
const PATIENCE: Duration = Duration::from_secs(2);

/// By table and trouble, when this process last tried.
pub type LastStored = RefCell<BTreeMap<(String, Trouble), Instant>>;

/// By table and trouble.
type Found<'r> = BTreeMap<(&'r str, Trouble), Vec<&'r str>>;

fn troubles<'r>(run: &'r Run<'_>) -> impl Iterator<Item = (Trouble, &'r Record<'r, 'r>)> {
    let of_records = run.records.iter().flat_map(|record| {
        let findings = record.findings.iter().filter(|finding| finding.is_problem()).map(Trouble::Finding);
        findings.chain(record.is_left_out.then_some(Trouble::LeftOutOfIndex)).map(move |trouble| (trouble, record))
    });
    let of_lanes = run.troubles.take().into_iter().map(|(trouble, record)| (trouble, &run.records[record]));
    of_records.chain(of_lanes)
}

fn due<'r>(run: &'r Run<'_>) -> Found<'r> {
    let (mut found, now) = (Found::new(), Instant::now());
    for (trouble, record) in troubles(run) {
        let keys = found.entry((run.engine.origin.name(&record.envelope), trouble)).or_default();
        if keys.len() < KEYS && !keys.contains(&record.keys) {
            keys.push(record.keys);
        }
    }
    let mut last_stored = run.engine.examples_stored.borrow_mut();
    found.retain(|&(table, trouble), _| {
        let of = (table.to_owned(), trouble);
        let is_due = last_stored.get(&of).is_none_or(|last| now >= *last + STORED_EVERY);
        last_stored.extend(is_due.then_some((of, now)));
        is_due
    });
    found
}

pub async fn store(run: &Run<'_>, deadline: Instant) {
    let Some(bucket) = &run.engine.services.bucket else { return };
    let until = deadline.min(Instant::now() + PATIENCE);
    let store_one = async |((table, trouble), keys): ((&str, Trouble), Vec<&str>)| {
        let (object, finding) = (trouble.object_key(table), trouble.name());
        let put = bucket.put(object.clone(), StoredExamples::write(Timestamp::now().as_second(), &keys));
        match timeout_at(until, put).await {
            Ok(Ok(())) => {
                tracing::info!(finding, object, "kept the keys of a few items; `typestamp doctor` shows them")
            }
            _ => tracing::warn!(
                finding,
                "cannot keep example keys in the bucket; `typestamp audit --keys` lists the items"
            ),
        }
    };
    join_all(due(run).into_iter().map(store_one)).await;
}

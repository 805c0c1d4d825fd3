//! Scans the table and the index, and holds them against each other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;
use typestamp_core::decide::{Finding, Membership, decide, stored_entry};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::schema::IndexSchema;
use typestamp_engine::job::Rate;
use typestamp_engine::retry::RateLimiter;

use super::super::Args;
use super::entries::{Entries, Mismatch};
use crate::aws::LiveTable;
use crate::output::note;
use crate::second_look::{MAX_SUSPECTS, can_be_repaired, look_again};
use crate::source::scan;

const EXAMPLES: usize = 3;

#[derive(Default, Serialize)]
pub struct Comparison {
    /// The items that the rules want in the index, and the entries that it held, as they were scanned.
    pub wanted: u64,
    pub held: u64,
    pub missing: u64,
    pub extra: u64,
    /// In the index under other keys than the rules want.
    pub misplaced: u64,
    /// Behind at each look, and written again in between. Their repairs are on their way.
    pub changing: u64,
    /// By finding and input, the items that a rule takes and whose keys cannot be built.
    pub unbuildable: BTreeMap<&'static str, BTreeMap<String, u64>>,
    /// By type, the items that have the index's keys though no rule of it lists the type.
    pub other_types: BTreeMap<String, u64>,
    /// By `missing`, `extra`, `misplaced` or finding, the keys of a few items.
    pub examples: BTreeMap<&'static str, Vec<Box<RawValue>>>,
}

impl Comparison {
    fn note_example(&mut self, what: &'static str, key: &str) {
        let examples = self.examples.entry(what).or_default();
        if examples.len() < EXAMPLES {
            examples.extend(RawValue::from_string(key.to_owned()));
        }
    }

    fn count(&mut self, mismatch: &Mismatch) {
        let (what, count) = match (mismatch.lacks_its_entry, mismatch.stray_entries.is_empty()) {
            (true, true) => ("missing", &mut self.missing),
            (true, false) => ("misplaced", &mut self.misplaced),
            (false, _) => ("extra", &mut self.extra),
        };
        *count += 1;
        self.note_example(what, &mismatch.key);
    }

    /// Adds another worker's part of the table's scan.
    fn merge(mut self, other: Self) -> Self {
        self.wanted += other.wanted;
        for (finding, inputs) in other.unbuildable {
            let own = self.unbuildable.entry(finding).or_default();
            inputs.into_iter().for_each(|(input, items)| *own.entry(input).or_default() += items);
        }
        other.other_types.into_iter().for_each(|(name, items)| *self.other_types.entry(name).or_default() += items);
        other.examples.iter().for_each(|(what, keys)| keys.iter().for_each(|key| self.note_example(what, key.get())));
        self
    }
}

struct Suspect {
    mismatch: Mismatch,
    /// Of the item at the last look.
    digest: Option<String>,
}

pub struct Comparer<'c> {
    rules: &'c Rules,
    table: &'c LiveTable,
    index: &'c IndexSchema,
    args: &'c Args,
    index_reads: Arc<RateLimiter>,
    /// Whether a processor is known to keep the index.
    is_kept: bool,
}

impl<'c> Comparer<'c> {
    pub fn new(rules: &'c Rules, table: &'c LiveTable, index: &'c IndexSchema, args: &'c Args, is_kept: bool) -> Self {
        let rate = Rate::for_reads_of_index(&table.description, &index.name, args.source.max_rcu);
        note!("Scanning the table. {}", table.rate);
        note!("Then the index. {rate}");
        Self { rules, table, index, args, index_reads: Arc::new(RateLimiter::new(rate.units_per_second)), is_kept }
    }

    pub async fn compare(&self, patience: Duration) -> Result<Comparison> {
        let (entries, table, segments) = (Entries::new()?, self.table, self.args.source.segments);
        let of_workers = scan(table, None, &table.reads, segments).fold(Comparison::default, |counts, item| {
            let Some(entry) = self.wanted_entry(item, counts) else { return Ok(()) };
            counts.wanted += 1;
            entries.add_wanted(&table.key_of(item), &entry)
        })?;
        let mut comparison = of_workers.into_iter().fold(Comparison::default(), Comparison::merge);
        let held =
            scan(table, Some(&self.index.name), &self.index_reads, segments).fold(u64::default, |held, item| {
                *held += 1;
                entries.add_held(&table.key_of(item), &stored_entry(&self.index.keys, item).unwrap_or_default())
            })?;
        comparison.held = held.into_iter().sum();

        let mut suspects = Vec::new();
        entries.each_mismatch(|mismatch| match suspects.len() < MAX_SUSPECTS {
            true => suspects.push(Suspect { mismatch, digest: None }),
            false => comparison.count(&mismatch),
        })?;
        let left = look_again(suspects, patience, async |some| self.look(some, &mut comparison.changing).await).await?;
        left.iter().for_each(|suspect| comparison.count(&suspect.mismatch));
        Ok(comparison)
    }

    /// Notes in `counts` what keeps the item from having one.
    fn wanted_entry(&self, item: &Item<'_>, counts: &mut Comparison) -> Option<String> {
        let (decision, keys) = (decide(self.rules, item), &self.index.keys);
        let membership = decision.membership(self.rules, item, &self.index.name);
        match &membership {
            Membership::Unbuildable { unbuilt, .. } => {
                let finding = unbuilt.finding.name();
                *counts.unbuildable.entry(finding).or_default().entry(unbuilt.input.to_owned()).or_default() += 1;
                counts.note_example(finding, &self.table.key_of(item));
            }
            Membership::AsItIs
                if decision.class.findings.has(Finding::KeyMismatch) && stored_entry(keys, item).is_none() =>
            {
                let (finding, input) = (Finding::KeyMismatch.name(), "match".to_owned());
                *counts.unbuildable.entry(finding).or_default().entry(input).or_default() += 1;
                counts.note_example(finding, &self.table.key_of(item));
            }
            Membership::Unlisted | Membership::Retired => {
                let entry = stored_entry(keys, item)?;
                let name = self.rules.slot_names().nth(decision.class.slot(self.rules)).unwrap_or_default();
                *counts.other_types.entry(name.to_owned()).or_default() += 1;
                return self.args.accepted.has("extra", Some(name)).then_some(entry);
            }
            _ => {}
        }
        membership.entry(keys, item)
    }

    /// Returns those that are still wrong. The two scans were not of one moment, so most are right by now.
    async fn look(&self, suspects: Vec<Suspect>, changing: &mut u64) -> Result<Vec<Suspect>> {
        let items = self.table.items(&Vec::from_iter(suspects.iter().map(|it| it.mismatch.key.clone()))).await?;
        let mut left = Vec::new();
        for Suspect { mismatch, digest: earlier } in suspects {
            let item = items.get(&mismatch.key).map(|json| Item::parse(json)).transpose()?;
            let digest = item.as_ref().map(Item::digest);
            // A busy item is behind at any look. This write's record has yet to bring its repair.
            let is_repaired = self.is_kept && item.as_ref().is_some_and(|item| can_be_repaired(self.rules, item));
            if is_repaired && earlier.is_some() && earlier != digest {
                *changing += 1;
                continue;
            }
            let mismatch = self.mismatch_now(mismatch, item.as_ref()).await?;
            if mismatch.lacks_its_entry || !mismatch.stray_entries.is_empty() {
                left.push(Suspect { mismatch, digest });
            }
        }
        Ok(left)
    }

    async fn mismatch_now(&self, before: Mismatch, item: Option<&Item<'_>>) -> Result<Mismatch> {
        let wanted = item.and_then(|item| self.wanted_entry(item, &mut Comparison::default()));
        let stored = item.and_then(|item| stored_entry(&self.index.keys, item));
        let key = before.key;
        if wanted != stored {
            return Ok(Mismatch { key, lacks_its_entry: wanted.is_some(), stray_entries: Vec::from_iter(stored) });
        }
        // The item is right, so only the index itself can be behind.
        let has = async |entry: &str| self.table.index_has(&self.index.name, entry, &key, &self.index_reads).await;
        let mut stray_entries = Vec::new();
        for entry in before.stray_entries.into_iter().filter(|entry| Some(entry) != wanted.as_ref()) {
            if has(&entry).await? {
                stray_entries.push(entry);
            }
        }
        let lacks_its_entry = match &wanted {
            Some(entry) => !has(entry).await?,
            None => false,
        };
        Ok(Mismatch { key, lacks_its_entry, stray_entries })
    }
}

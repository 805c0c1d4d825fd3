//! What batches did.
//!
//! Everything is counted under one type or one route of the rules, and a total is the sum over those.

mod embedded;
mod gathering;

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantNames as _;
use typestamp_core::decide::{Finding, Repair};
use typestamp_core::rules::Rules;

pub use gathering::{Figures, Gathering, QUIET};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantNames)]
pub enum Metric {
    /// Finished records: the sum of the next four.
    Records,
    Routed,
    Silent,
    Unrouted,
    Undecodable,
    /// Records that the stream will bring again.
    Reported,
    Writes,
    Stamps,
    IndexEntries,
    IndexExits,
    LostRaces,
    WriteUnits,
    WritesPaused,
    WritesWithheld,
    Deliveries,
    DeliveriesByReference,
    DeliveriesWithheld,
    Quarantined,
    WritesObserved,
    DeliveriesObserved,
}

const METRICS: &[&str] = Metric::VARIANTS;

/// The metrics, then the findings.
type Row = [u64; METRICS.len() + Finding::ALL.len()];

const fn column_of(finding: Finding) -> usize {
    METRICS.len() + finding as usize
}

/// The columns that `template.yaml` has an alarm on.
const ALARMING: [usize; 3] = [Metric::Quarantined as usize, column_of(Finding::Unknown), column_of(Finding::Contested)];

/// The names of attributes, never their values.
#[derive(Debug, Default)]
pub struct Withheld {
    pub set: BTreeSet<String>,
    pub remove: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy)]
pub enum Scope {
    /// A slot: see `Rules::slot_names`.
    Type(usize),
    Route(usize),
}

#[derive(Debug)]
pub struct Counters {
    types: Vec<Row>,
    routes: Vec<Row>,
    /// Epoch seconds of the batch's oldest record.
    pub(crate) oldest: Option<i64>,
    /// The most seconds that a record has waited.
    lag: Option<u64>,
    /// By slot: what the repairs would have written, with writes off.
    pub withheld: BTreeMap<usize, Withheld>,
    /// By the types and routes of `Rules::observed`.
    pub observed: Option<Box<Counters>>,
}

impl Counters {
    pub(crate) fn new(rules: &Rules) -> Self {
        let observed = rules.observed.as_deref().map(|whole| Box::new(Self::new(whole)));
        Self { observed, ..Self::with_rows(rules.slot_names().count(), rules.routes.len()) }
    }

    fn with_rows(types: usize, routes: usize) -> Self {
        let [types, routes] = [types, routes].map(|count| vec![[0; _]; count]);
        Self { types, routes, oldest: None, lag: None, withheld: BTreeMap::new(), observed: None }
    }

    pub(crate) fn add(&mut self, scope: Scope, metric: Metric, count: u64) {
        match scope {
            Scope::Type(slot) => self.types[slot][metric as usize] += count,
            Scope::Route(position) => self.routes[position][metric as usize] += count,
        }
    }

    pub(crate) fn add_finding(&mut self, slot: usize, finding: Finding) {
        self.types[slot][column_of(finding)] += 1;
    }

    pub(crate) fn add_withheld(&mut self, slot: usize, repair: &Repair<'_>) {
        self.add(Scope::Type(slot), Metric::WritesWithheld, 1);
        let names = self.withheld.entry(slot).or_default();
        names.set.extend(repair.set.iter().map(|(name, _)| name.to_string()));
        names.remove.extend(repair.remove.iter().map(ToString::to_string));
    }

    pub fn get(&self, scope: Scope, metric: Metric) -> u64 {
        match scope {
            Scope::Type(slot) => self.types[slot][metric as usize],
            Scope::Route(position) => self.routes[position][metric as usize],
        }
    }

    pub fn total(&self, metric: Metric) -> u64 {
        self.totals()[metric as usize]
    }

    fn totals(&self) -> Row {
        std::array::from_fn(|column| self.types.iter().chain(&self.routes).map(|row| row[column]).sum())
    }

    fn rows(&mut self) -> impl Iterator<Item = &mut Row> {
        self.types.iter_mut().chain(&mut self.routes)
    }

    /// Both must be of the same rules.
    fn merge(&mut self, mut other: Self) {
        for (row, more) in self.rows().zip(other.rows()) {
            row.iter_mut().zip(more).for_each(|(count, more)| *count += *more);
        }
        self.lag = self.lag.max(other.lag);
        for (slot, more) in other.withheld {
            let names = self.withheld.entry(slot).or_default();
            names.set.extend(more.set);
            names.remove.extend(more.remove);
        }
        if let Some((observed, more)) = self.observed.as_mut().zip(other.observed) {
            observed.merge(*more);
        }
    }

    /// Takes out what the stack's alarms read, if there is any.
    fn take_alarming(&mut self) -> Option<Self> {
        let totals = self.totals();
        if ALARMING.iter().all(|&column| totals[column] == 0) {
            return None;
        }
        let mut taken = Self::with_rows(self.types.len(), self.routes.len());
        for (from, to) in self.rows().zip(taken.rows()) {
            ALARMING.iter().for_each(|&column| to[column] = std::mem::take(&mut from[column]));
        }
        Some(taken)
    }
}

//! What batches did.
//!
//! Everything is counted under one type or one route of the rules, and a total is the sum over those.

mod embedded;
mod gathering;
mod withheld;

use std::collections::BTreeMap;

use strum::VariantNames as _;
use typestamp_core::decide::Finding;
use typestamp_core::rules::Rules;

pub use gathering::{Figures, Gathering, QUIET};
pub use withheld::{Withheld, Withholding};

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
    LeftOutOfIndex,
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
const ALARMING: [usize; 7] = [
    Metric::LeftOutOfIndex as usize,
    Metric::Quarantined as usize,
    Metric::WritesPaused as usize,
    Metric::WritesWithheld as usize,
    Metric::DeliveriesWithheld as usize,
    column_of(Finding::Unknown),
    column_of(Finding::Contested),
];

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
    /// By slot and reason.
    pub withheld: BTreeMap<(usize, Withholding), Withheld>,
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

    pub(crate) fn add_withheld<'n>(
        &mut self,
        slot: usize,
        why: Withholding,
        attributes: impl IntoIterator<Item = &'n str>,
    ) {
        self.add_withheld_parts(slot, [(why, attributes)]);
    }

    /// The parts of one item's repair, which may be withheld for several reasons.
    pub(crate) fn add_withheld_parts<'n, Names: IntoIterator<Item = &'n str>>(
        &mut self,
        slot: usize,
        parts: impl IntoIterator<Item = (Withholding, Names)>,
    ) {
        for (position, (why, attributes)) in parts.into_iter().enumerate() {
            self.add(Scope::Type(slot), Metric::WritesWithheld, u64::from(position == 0));
            let withheld = self.withheld.entry((slot, why)).or_default();
            withheld.items += 1;
            withheld.attributes.extend(attributes.into_iter().map(str::to_owned));
        }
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
        for (slot_and_reason, more) in other.withheld {
            let withheld = self.withheld.entry(slot_and_reason).or_default();
            withheld.items += more.items;
            withheld.attributes.extend(more.attributes);
        }
        if let Some((observed, more)) = self.observed.as_mut().zip(other.observed) {
            observed.merge(*more);
        }
    }

    /// Takes out what the stack's alarms read, if there is any, except the columns in `known`. It adds the others there.
    fn take_alarming(&mut self, known: &mut Vec<usize>) -> Option<Self> {
        let totals = self.totals();
        let news = Vec::from_iter(ALARMING.into_iter().filter(|column| totals[*column] > 0 && !known.contains(column)));
        if news.is_empty() {
            return None;
        }
        let mut taken = Self::with_rows(self.types.len(), self.routes.len());
        for (from, to) in self.rows().zip(taken.rows()) {
            news.iter().for_each(|&column| to[column] = std::mem::take(&mut from[column]));
        }
        known.extend(news);
        Some(taken)
    }
}

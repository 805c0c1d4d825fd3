//! What one batch did, and the same as CloudWatch embedded metrics.
//!
//! Everything is counted under one type or one route of the rules, and a total is the sum over those.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::Serialize;
use strum::VariantNames as _;
use typestamp_core::decide::Finding;
use typestamp_core::rules::Rules;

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
    /// By the types and routes of `Rules::observed`.
    pub observed: Option<Box<Counters>>,
}

impl Counters {
    pub(crate) fn new(rules: &Rules) -> Self {
        let rows = |count| vec![[0; _]; count];
        let observed = rules.observed.as_deref().map(|whole| Box::new(Self::new(whole)));
        Self { types: rows(rules.slot_names().count()), routes: rows(rules.routes.len()), oldest: None, observed }
    }

    pub(crate) fn add(&mut self, scope: Scope, metric: Metric, count: u64) {
        match scope {
            Scope::Type(slot) => self.types[slot][metric as usize] += count,
            Scope::Route(position) => self.routes[position][metric as usize] += count,
        }
    }

    pub(crate) fn add_finding(&mut self, slot: usize, finding: Finding) {
        self.types[slot][METRICS.len() + finding as usize] += 1;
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

    /// A line of totals, then a line per type and route that saw anything. Zeros are left out, since
    /// CloudWatch bills each metric that it is sent.
    pub fn embedded_metrics(&self, rules: &Rules, namespace: &str, now: SystemTime) -> Vec<u8> {
        let observed =
            self.observed.as_ref().map(|counters| counters.embedded_metrics(rules.with_observed(), namespace, now));
        let now = Timestamp::try_from(now).unwrap_or_default();
        let lag = self.oldest.map(|oldest| now.as_second().saturating_sub(oldest).max(0).unsigned_abs());
        let types = rules.slot_names().map(|name| ("Type", name)).zip(&self.types);
        let routes = rules.routes.iter().map(|route| ("Route", route.name.as_str())).zip(&self.routes);
        let mut out = Vec::new();
        write_line(&mut out, namespace, now, None, counted(&self.totals()).chain(lag.map(|lag| (LAG, lag))).collect());
        for (dimension, row) in types.chain(routes) {
            write_line(&mut out, namespace, now, Some(dimension), counted(row).collect());
        }
        out.extend(observed.into_iter().flatten());
        out
    }
}

const LAG: &str = "Lag";

/// The names and values that are not zero.
fn counted(row: &Row) -> impl Iterator<Item = (&'static str, u64)> {
    let names = METRICS.iter().copied().chain(Finding::ALL.iter().map(|finding| finding.name()));
    names.zip(row.iter().copied()).filter(|&(_, count)| count > 0)
}

/// A line in CloudWatch's embedded metric format.
#[derive(Serialize)]
struct Line<'l> {
    // With a time and a level, Lambda's log filter treats it like any other line.
    timestamp: String,
    level: &'static str,
    #[serde(rename = "_aws")]
    metadata: Metadata<'l>,
    #[serde(flatten)]
    dimension: BTreeMap<&'static str, &'l str>,
    #[serde(flatten)]
    values: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Metadata<'l> {
    timestamp: i64,
    cloud_watch_metrics: [Directive<'l>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Directive<'l> {
    namespace: &'l str,
    dimensions: [Vec<&'static str>; 1],
    metrics: Vec<Definition>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Definition {
    name: &'static str,
    unit: &'static str,
}

fn write_line(
    out: &mut Vec<u8>,
    namespace: &str,
    now: Timestamp,
    dimension: Option<(&'static str, &str)>,
    values: BTreeMap<&'static str, u64>,
) {
    if values.is_empty() {
        return;
    }
    let dimension = BTreeMap::from_iter(dimension);
    let metrics = values.keys().map(|&name| Definition { name, unit: if name == LAG { "Seconds" } else { "Count" } });
    let directive =
        Directive { namespace, dimensions: [dimension.keys().copied().collect()], metrics: metrics.collect() };
    let metadata = Metadata { timestamp: now.as_millisecond(), cloud_watch_metrics: [directive] };
    let line = Line { timestamp: format!("{now:.3}"), level: "INFO", metadata, dimension, values };
    serde_json::to_writer(&mut *out, &line).expect("names and numbers always serialise");
    out.push(b'\n');
}

//! What one batch did, and the same as CloudWatch embedded metrics.
//!
//! Everything is counted under one type or one route of the rules, and a total is the sum over those.

use std::fmt::Write as _;

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;

use crate::finding::Finding;
use crate::item::write_string;
use crate::rules::Rules;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
}

const METRICS: [&str; Metric::Quarantined as usize + 1] = [
    "Records",
    "Routed",
    "Silent",
    "Unrouted",
    "Undecodable",
    "Reported",
    "Writes",
    "Stamps",
    "IndexEntries",
    "IndexExits",
    "LostRaces",
    "WriteUnits",
    "WritesPaused",
    "WritesWithheld",
    "Deliveries",
    "DeliveriesByReference",
    "DeliveriesWithheld",
    "Quarantined",
];

type Row = [u64; METRICS.len() + Finding::ALL.len()];

#[derive(Debug, Clone, Copy)]
pub enum Scope {
    /// A slot: see `Rules::slot_names`.
    Type(usize),
    Route(usize),
}

#[derive(Debug)]
pub struct Tally {
    types: Vec<Row>,
    routes: Vec<Row>,
    /// Epoch seconds of the batch's oldest record.
    pub(crate) oldest: Option<i64>,
}

impl Tally {
    pub(crate) fn new(rules: &Rules) -> Self {
        let rows = |count| vec![[0; _]; count];
        Self { types: rows(rules.slot_names().count()), routes: rows(rules.routes.len()), oldest: None }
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
    pub(crate) fn embedded_metrics(&self, rules: &Rules, namespace: &str, now_millis: i64) -> String {
        // With a level and a time, Lambda's log filter treats these lines like any other.
        let time = DateTime::from_millis(now_millis).fmt(Format::DateTime).unwrap_or_default();
        let mut head = format!(r#"{{"timestamp":"{time}","level":"INFO","_aws":{{"Timestamp":{now_millis},"#);
        head.push_str(r#""CloudWatchMetrics":[{"Namespace":"#);
        write_string(&mut head, namespace);

        let mut out = String::new();
        let lag = self.oldest.map(|oldest| (now_millis / 1000).saturating_sub(oldest).max(0).unsigned_abs());
        write_line(&mut out, &head, None, &self.totals(), lag);
        let types = rules.slot_names().map(|name| ("Type", name)).zip(&self.types);
        let routes = rules.routes.iter().map(|route| ("Route", route.name.as_str())).zip(&self.routes);
        for (dimension, row) in types.chain(routes) {
            write_line(&mut out, &head, Some(dimension), row, None);
        }
        out
    }
}

fn write_line(out: &mut String, head: &str, dimension: Option<(&str, &str)>, row: &Row, lag: Option<u64>) {
    let names = METRICS.into_iter().chain(Finding::ALL.map(Finding::name));
    let counted = names.zip(*row).filter(|&(_, count)| count > 0).map(|(name, count)| (name, count, "Count"));
    let values: Vec<_> = counted.chain(lag.map(|lag| ("Lag", lag, "Seconds"))).collect();
    if values.is_empty() {
        return;
    }
    out.extend([head, r#","Dimensions":[["#]);
    dimension.iter().for_each(|(name, _)| write_string(out, name));
    out.push_str(r#"]],"Metrics":"#);
    crate::item::write_joined(out, ['[', ']'], &values, |out, (name, _, unit)| {
        out.extend([r#"{"Name":""#, name, r#"","Unit":""#, unit, r#""}"#]);
    });
    out.push_str("}]}");
    dimension.iter().for_each(|(name, value)| out.extend([",\"", name, "\":\"", value, "\""]));
    for (name, value, _) in values {
        let _ = write!(out, r#","{name}":{value}"#);
    }
    out.push_str("}\n");
}

//! Counters as log lines in CloudWatch's embedded metric format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use typestamp_core::decide::Finding;
use typestamp_core::rules::Rules;

use super::{ALARMING, Counters, METRICS, Row};
use crate::logging::lowest_kept_level;

const LAG: &str = "Lag";

impl Counters {
    /// A line of totals, then a line per type and route that saw anything. Zeros are left out, since
    /// CloudWatch bills each metric that it is sent.
    pub fn embedded_metrics(&self, rules: &Rules, namespace: &str, counted_at: Timestamp) -> Vec<u8> {
        let types = rules.slot_names().map(|name| ("Type", name)).zip(&self.types);
        let routes = rules.routes.iter().map(|route| ("Route", route.name.as_str())).zip(&self.routes);
        let mut out = Vec::new();
        let totals = counted(&self.totals()).chain(self.lag.map(|lag| (LAG, lag))).collect();
        // Lambda drops a line below the function's log level, and the alarm would then never hear of it.
        let is_alarming = ALARMING.iter().any(|&column| self.totals()[column] > 0);
        let level = if is_alarming { lowest_kept_level() } else { "INFO" };
        write_line(&mut out, namespace, (counted_at, level), None, totals);
        for (dimension, row) in types.chain(routes) {
            write_line(&mut out, namespace, (counted_at, "INFO"), Some(dimension), counted(row).collect());
        }
        if let Some(observed) = &self.observed {
            out.extend(observed.embedded_metrics(rules.with_observed(), namespace, counted_at));
        }
        out
    }
}

/// The names and values that are not zero.
fn counted(row: &Row) -> impl Iterator<Item = (&'static str, u64)> {
    let names = METRICS.iter().copied().chain(Finding::ALL.iter().map(|finding| finding.name()));
    names.zip(row.iter().copied()).filter(|&(_, count)| count > 0)
}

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
    (at, level): (Timestamp, &'static str),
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
    let metadata = Metadata { timestamp: at.as_millisecond(), cloud_watch_metrics: [directive] };
    let line = Line { timestamp: format!("{at:.3}"), level, metadata, dimension, values };
    serde_json::to_writer(&mut *out, &line).expect("names and numbers always serialise");
    out.push(b'\n');
}

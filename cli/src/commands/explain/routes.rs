//! What the routes make of one stream record.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use typestamp_core::decide::Repair;
use typestamp_core::process::{NOTHING_EARLIER, Skip, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::{Op, RecordError, read_records};

#[derive(Serialize, Default)]
pub struct Routing<'r> {
    #[serde(skip_serializing_if = "Option::is_none")]
    op: Option<Op>,
    routes: Vec<&'r str>,
    /// Each other route, with its reason.
    #[serde(serialize_with = "by_name")]
    skipped: BTreeMap<&'r str, Skip>,
    /// Why the function would not get as far as the routes.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<String>,
    /// Of the new image. After a change of type it removes more than that image alone shows.
    #[serde(skip)]
    pub repair: Option<Repair<'r>>,
}

fn by_name<S: serde::Serializer>(skipped: &BTreeMap<&str, Skip>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(skipped.iter().map(|(route, skip)| (route, skip.name())))
}

impl<'r> Routing<'r> {
    /// Reads the record as the function does.
    pub fn of(rules: &'r Rules, record: &str) -> Result<Self> {
        let mut routing = Self::default();
        read_records(&format!(r#"{{"Records":[{record}]}}"#), |envelope, body| {
            let body = body.map_err(|malformed| RecordError::Undecodable(malformed.to_string()));
            let change = match body.and_then(|body| body.into_change(&envelope, rules)) {
                Ok(change) => change,
                Err(error) => return routing.refused = Some(error.to_string()),
            };
            routing.op = Some(change.op);
            let outcome = process(rules, change.op, change.images(), NOTHING_EARLIER);
            routing.repair = outcome.decision.as_ref().map(|decision| decision.repair.clone());
            for (position, route) in rules.routes.iter().enumerate() {
                match outcome.skip(position) {
                    Some(skip) => _ = routing.skipped.insert(route.name.as_str(), skip),
                    None => routing.routes.push(route.name.as_str()),
                }
            }
        })?;
        Ok(routing)
    }

    pub fn taken(&self) -> String {
        if self.routes.is_empty() { "none".to_owned() } else { self.routes.join(", ") }
    }

    pub fn in_words(&self) -> Vec<String> {
        let mut lines = match (self.op, self.refused.as_deref().unwrap_or_default()) {
            (Some(op), _) => vec![format!("  change   {}", op.as_str()), format!("  routes   {}", self.taken())],
            (None, reason) => vec![format!("  routes   none, as the processor refuses the record: {reason}")],
        };
        lines.extend(self.skipped.iter().map(|(route, skip)| format!("  not to   {route}: {}", skip.meaning())));
        lines
    }
}

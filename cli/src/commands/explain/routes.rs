//! What the routes make of one stream record.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use typestamp_core::decide::Repair;
use typestamp_core::rules::Rules;
use typestamp_core::stream::{NOTHING_EARLIER, Op, RecordError, Skip, outcome, read_records};
use typestamp_core::text::printable;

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
            let outcome = outcome(rules, change.op, change.images(), NOTHING_EARLIER);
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

    pub fn in_words(&self) -> String {
        let mut text = match (self.op, &self.refused) {
            (Some(op), _) => format!("\n  change   {}\n  routes   {}", op.as_str(), self.taken()),
            (None, reason) => format!(
                "\n  routes   none, as the processor refuses the record: {}",
                printable(reason.as_deref().unwrap_or_default())
            ),
        };
        for (route, skip) in &self.skipped {
            text += &format!("\n  not to   {route}: {}", skip.meaning());
        }
        text
    }
}

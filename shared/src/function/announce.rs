//! What the stream function prints after a batch.

use std::io::Write as _;
use std::time::{SystemTime, UNIX_EPOCH};

use super::environment::variable;
use crate::batch::{Engine, Report};
use crate::metrics::{Metric, Scope};

pub(super) fn announce(engine: &Engine, report: &Report) {
    let (rules, tally) = (&engine.rules, &report.tally);
    for (slot, entity) in rules.slot_names().enumerate() {
        let [withheld, paused] =
            [Metric::WritesWithheld, Metric::WritesPaused].map(|metric| tally.get(Scope::Type(slot), metric));
        if withheld > 0 && !engine.settings.writes {
            tracing::info!(entity, items = withheld, "would repair, but TYPESTAMP_WRITES is off");
        }
        if paused > 0 {
            tracing::warn!(
                entity,
                items = paused,
                "contested: a writer undoes each repair, so these items are left until they change"
            );
        }
    }
    for (position, route) in rules.routes.iter().enumerate() {
        let withheld = tally.get(Scope::Route(position), Metric::DeliveriesWithheld);
        if withheld > 0 {
            tracing::info!(route = route.name.as_str(), events = withheld, "would send, but TYPESTAMP_ROUTES is off");
        }
    }
    let namespace = format!("typestamp/{}", variable("AWS_LAMBDA_FUNCTION_NAME").unwrap_or_default());
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    let _ = std::io::stdout().write_all(tally.embedded_metrics(rules, &namespace, now as i64).as_bytes());
}

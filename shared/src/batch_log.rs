//! What the stream function prints after a batch.

use std::io::Write as _;
use std::time::SystemTime;

use typestamp_core::rules::Rules;
use typestamp_engine::batch::{Engine, Report};
use typestamp_engine::function::variable;
use typestamp_engine::metrics::{Counters, Metric, Scope};

pub(crate) fn log_batch(engine: &Engine, report: &Report) {
    let (rules, counters) = (&engine.rules, &report.counters);
    for (slot, entity) in rules.slot_names().enumerate() {
        let [withheld, paused] =
            [Metric::WritesWithheld, Metric::WritesPaused].map(|metric| counters.get(Scope::Type(slot), metric));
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
        let withheld = counters.get(Scope::Route(position), Metric::DeliveriesWithheld);
        if withheld > 0 {
            tracing::info!(route = route.name.as_str(), events = withheld, "would send, but TYPESTAMP_ROUTES is off");
        }
    }
    if let Some(observed) = &counters.observed {
        log_observed(rules.with_observed(), observed);
    }
    let namespace = format!("typestamp/{}", variable("AWS_LAMBDA_FUNCTION_NAME").unwrap_or_default());
    let _ = std::io::stdout().write_all(&counters.embedded_metrics(rules, &namespace, SystemTime::now()));
}

fn log_observed(rules: &Rules, counters: &Counters) {
    for (slot, entity) in rules.slot_names().enumerate() {
        if let items @ 1.. = counters.get(Scope::Type(slot), Metric::WritesObserved) {
            tracing::info!(entity, items, "would repair, but the rule is only observed");
        }
    }
    for (position, route) in rules.routes.iter().enumerate() {
        if let events @ 1.. = counters.get(Scope::Route(position), Metric::DeliveriesObserved) {
            tracing::info!(route = route.name.as_str(), events, "would send, but the rule is only observed");
        }
    }
}

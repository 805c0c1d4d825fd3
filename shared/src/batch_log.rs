//! What the processor prints of its batches.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io::Write as _;
use std::time::SystemTime;

use jiff::Timestamp;
use typestamp_core::rules::Rules;
use typestamp_engine::batch::Engine;
use typestamp_engine::function::variable;
use typestamp_engine::metrics::{Counters, Figures, Gathering, Metric, QUIET, Scope, Withheld, Withholding};

fn now() -> Timestamp {
    Timestamp::try_from(SystemTime::now()).unwrap_or_default()
}

/// Logs a busy stream's batches together. What it still holds is logged when it is dropped.
pub(crate) struct BatchLog<'e> {
    engine: &'e Engine,
    gathering: RefCell<Gathering>,
    /// When the batch that is under way began.
    began: Cell<Option<Timestamp>>,
}

impl<'e> BatchLog<'e> {
    pub(crate) fn new(engine: &'e Engine) -> Self {
        Self { engine, gathering: RefCell::default(), began: Cell::new(None) }
    }

    pub(crate) fn begin_batch(&self) {
        self.began.set(Some(now()));
    }

    /// A batch that failed as a whole has no counters.
    pub(crate) fn end_batch(&self, counters: Option<Counters>) {
        let Some((began, counters)) = self.began.take().zip(counters) else { return };
        let due = self.gathering.borrow_mut().add(began, Figures::of_batch(counters, now()));
        due.iter().for_each(|figures| log(self.engine, figures));
    }

    pub(crate) fn flush(&self) {
        self.gathering.borrow_mut().take_rest().iter().for_each(|figures| log(self.engine, figures));
    }

    /// Lambda freezes a function between invocations, so this is for runs outside Lambda, such as `make watch`.
    pub(crate) async fn flush_when_quiet(&self) -> Infallible {
        loop {
            tokio::time::sleep(QUIET.unsigned_abs() / 4).await;
            if self.began.get().is_none() && self.gathering.borrow().is_quiet(now()) {
                self.flush();
            }
        }
    }
}

impl Drop for BatchLog<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

fn log(engine: &Engine, Figures { counters, counted_at }: &Figures) {
    let rules = &engine.rules;
    for ((slot, why), Withheld { items, attributes }) in &counters.withheld {
        let entity = rules.slot_names().nth(*slot);
        let attributes = Vec::from_iter(attributes.iter().map(String::as_str)).join(", ");
        match why {
            Withholding::SwitchedOff => tracing::info!(entity, items, attributes, "would repair, but {why}"),
            _ => tracing::error!(entity, items, attributes, "repairs are withheld: {why}"),
        }
    }
    for (slot, entity) in rules.slot_names().enumerate() {
        let paused = counters.get(Scope::Type(slot), Metric::WritesPaused);
        if paused > 0 {
            tracing::warn!(
                entity,
                items = paused,
                "contested: a writer undoes each repair, so these items are left; `typestamp replay` finishes them"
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
    let _ = std::io::stdout().write_all(&counters.embedded_metrics(rules, &namespace, *counted_at));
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

//! The lane that sends one route's events.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use tokio::time::{Instant, timeout_at};
use typestamp_core::process::{Delivery, SentBy, TableKeys};

use super::brake::ItemId;
use super::breaker::{Breaker, BreakerState};
use super::known_tables::KnownTable;
use super::quarantining;
use super::run::{Queue, Run};
use super::triage::Mode;
use crate::examples::Trouble;
use crate::metrics::{Metric, Scope};
use crate::retry::{Fault, RetryPolicy};
use crate::send::{Outbox, Sender};

pub async fn run(run: &Run<'_>, queue: &Queue, position: usize, deadline: Option<Instant>) {
    let (engine, scope, jobs) = (run.engine, Scope::Route(position), queue.records.len());
    if !engine.settings.routes {
        run.count(scope, Metric::DeliveriesWithheld, jobs as u64);
        (0..jobs).for_each(|job| run.note(Trouble::EventWithheld, run.record(queue, job)));
        return (0..jobs).for_each(|job| run.finish(queue, job, Ok(())));
    }
    let (route, target) = (&engine.rules.routes[position], &*engine.services.targets[position]);
    let (bucket, concurrency) = (engine.services.bucket.as_deref(), &engine.send_concurrency[position]);
    let sender = Sender { route, target, bucket, concurrency };
    let (tables, last_delivery) = (&OnceCell::new(), Cell::new(None));
    let deliveries = Deliveries { run, queue, position, sender, tables, last_delivery };
    match deadline.filter(|_| route.parks) {
        None => deliveries.send_open_jobs().await,
        Some(deadline) => {
            // The second half of the time is for storing the rest.
            let halfway = Instant::now() + (deadline - Instant::now()) / 2;
            deliveries.send_unless_down(&engine.breakers[position], halfway).await;
            quarantining::undelivered(run, queue, position).await;
        }
    }
}

struct Deliveries<'w> {
    run: &'w Run<'w>,
    queue: &'w Queue,
    position: usize,
    sender: Sender<'w>,
    /// By name. Only a route with `omit` asks for them.
    tables: &'w OnceCell<Vec<(String, Rc<KnownTable>)>>,
    last_delivery: Cell<Option<Instant>>,
}

impl Deliveries<'_> {
    async fn send_open_jobs(&self) {
        self.send_jobs(&self.queue.open().collect::<Vec<_>>(), RetryPolicy::STREAM_BATCH).await;
    }

    async fn send_jobs(&self, jobs: &[usize], retries: RetryPolicy) {
        if let Some(&first) = jobs.first().filter(|_| self.sender.route.omitted().next().is_some())
            && let Err(fault) = Box::pin(retries.run(async || self.learn_of_the_tables().await)).await
        {
            return self.run.finish(self.queue, first, Err(fault));
        }
        self.sender.send(self, jobs.iter().copied(), retries).await;
    }

    /// An omitted value may also be inside an index key, and only the table knows all of those.
    async fn learn_of_the_tables(&self) -> Result<(), Fault> {
        let (engine, mut tables) = (self.run.engine, Vec::<(String, _)>::new());
        for envelope in self.queue.open().map(|job| &self.run.record(self.queue, job).envelope) {
            let name = engine.origin.name(envelope);
            if tables.iter().all(|(known, _)| known != name) {
                tables.push((name.to_owned(), engine.known_table(envelope).await?));
            }
        }
        self.tables.get_or_init(|| tables);
        Ok(())
    }

    /// For a route that parks. While its target is down, the invocation does not wait for it.
    async fn send_unless_down(&self, breaker: &Breaker, until: Instant) {
        let started = Instant::now();
        match breaker.state(started) {
            BreakerState::Closed => {}
            BreakerState::Open(fault) => return drop(self.queue.last_fault.replace(Some(fault))),
            BreakerState::Probe(time) => {
                // An item's first event in the batch, so it overtakes none.
                let probe = self.open_items().find(|&(_, item)| !breaker.suspects(item)).map_or(0, |(job, _)| job);
                let _ = timeout_at(until.min(started + time), self.send_jobs(&[probe], RetryPolicy::ONCE)).await;
                if self.last_delivery.get().is_none() {
                    return breaker.note_failed_probe(self.queue.reason_to_quarantine(), started, Instant::now());
                }
                breaker.close();
            }
        }
        let until = breaker.time_limit().map_or(until, |limit| until.min(started + limit));
        let is_out_of_time = timeout_at(until, self.send_open_jobs()).await.is_err();
        let is_failing = self.queue.last_fault.borrow().as_ref().is_some_and(Fault::is_transient);
        match self.last_delivery.get() {
            None if is_out_of_time || is_failing => {
                breaker.open(
                    self.queue.reason_to_quarantine(),
                    self.open_items().map(|(_, item)| item),
                    Instant::now(),
                );
            }
            Some(at) if is_out_of_time => breaker.note_hanging_events(at - started),
            _ => breaker.note_answered_in_time(),
        }
    }

    fn open_items(&self) -> impl Iterator<Item = (usize, ItemId)> {
        self.queue.open().filter_map(|job| Some((job, self.run.record(self.queue, job).item?)))
    }
}

impl<'w> Outbox<'w> for Deliveries<'w> {
    fn delivery(&self, job: usize) -> Delivery<'w> {
        let record = self.run.record(self.queue, job);
        let table = self.run.engine.origin.name(&record.envelope);
        let known = self.tables.get().into_iter().flatten().find(|(name, _)| name == table);
        Delivery {
            rules: &self.run.engine.rules,
            envelope: &record.envelope,
            change: record.change(),
            table,
            table_keys: known.map_or(TableKeys::Unknown, |(_, table)| table.keys()),
            route: self.position,
            sent_by: if self.run.mode == Mode::Replay { SentBy::Replay } else { SentBy::Stream },
        }
    }

    fn item(&self, job: usize) -> Option<ItemId> {
        self.run.record(self.queue, job).item
    }

    fn is_wanted(&self, job: usize) -> bool {
        self.run.is_wanted(self.queue, job)
    }

    async fn refused(&self, job: usize, fault: Fault) -> Result<(), Fault> {
        quarantining::if_refused(self.run, self.queue, job, Scope::Route(self.position), Err(fault)).await
    }

    fn finish(&self, job: usize, result: Result<(), Fault>) {
        if self.sender.route.parks && result.is_ok() {
            self.last_delivery.set(Some(Instant::now()));
        }
        self.run.finish(self.queue, job, result);
    }

    fn count(&self, metric: Metric, events: u64) {
        self.run.count(Scope::Route(self.position), metric, events);
    }
}

//! The lane that sends one route's events.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};
use typestamp_core::rules::Route;
use typestamp_core::stream::{Delivery, Form, Message, TableKeys};

use super::brake::ItemId;
use super::breaker::{Breaker, State};
use super::known_tables::KnownTable;
use super::quarantining;
use super::run::{Queue, Run};
use super::triage::Mode;
use crate::metrics::{Metric, Scope};
use crate::quarantine::{object_name, oversized_folder};
use crate::retry::{Cause, ConcurrencyLimit, Fault, Limits, RetryPolicy, Work, lane};
use crate::services::Target;

pub async fn run(run: &Run<'_>, queue: &Queue, position: usize, deadline: Option<Instant>) {
    let (engine, scope, jobs) = (run.engine, Scope::Route(position), queue.records.len());
    if !engine.settings.routes {
        run.count(scope, Metric::DeliveriesWithheld, jobs as u64);
        return (0..jobs).for_each(|job| run.finish(queue, job, Ok(())));
    }
    let (route, target) = (&engine.rules.routes[position], &*engine.services.targets[position]);
    let concurrency = &engine.send_concurrency[position];
    let (tables, last_delivery) = (&OnceCell::new(), Cell::new(None));
    let deliveries = Deliveries { run, queue, position, route, target, scope, concurrency, tables, last_delivery };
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
    route: &'w Route,
    target: &'w dyn Target,
    scope: Scope,
    concurrency: &'w ConcurrencyLimit,
    /// By name. Only a route with `omit` asks for them.
    tables: &'w OnceCell<Vec<(String, Rc<KnownTable>)>>,
    last_delivery: Cell<Option<Instant>>,
}

impl<'w> Deliveries<'w> {
    async fn send_open_jobs(&self) {
        self.send_jobs(&self.queue.open().collect::<Vec<_>>(), RetryPolicy::STREAM_BATCH).await;
    }

    async fn send_jobs(&self, jobs: &[usize], retries: RetryPolicy) {
        if let Some(&first) = jobs.first().filter(|_| self.route.omitted().next().is_some())
            && let Err(fault) = Box::pin(retries.run(async || self.learn_of_the_tables().await)).await
        {
            return self.run.finish(self.queue, first, Err(fault));
        }
        let limits = Limits {
            entries: self.target.entries(),
            bytes: self.route.max_bytes,
            retries,
            isolates: self.target.fails_as_a_whole(),
        };
        lane::run(self, jobs.iter().copied(), limits, self.concurrency).await;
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
            State::Closed => {}
            State::Open(fault) => return drop(self.queue.last_fault.replace(Some(fault))),
            State::Probe(time) => {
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
            replayed: self.run.mode == Mode::Replay,
        }
    }

    async fn send(&self, messages: Vec<Message<'w>>) -> Result<Vec<Result<(), Fault>>, Fault> {
        let results = self.target.send(messages).await?;
        self.run.count(self.scope, Metric::Deliveries, results.iter().flatten().count() as u64);
        Ok(results)
    }

    async fn send_alone(&self, message: Message<'w>) -> Result<(), Fault> {
        self.send(vec![message]).await?.pop().unwrap_or_else(|| Err(Fault::unanswered()))
    }

    async fn send_by_reference(&self, job: usize) -> Result<(), Fault> {
        let no_bucket =
            || Fault::new(Cause::Configuration, "an event is too large for its target: set TYPESTAMP_BUCKET");
        let bucket = self.run.engine.services.bucket.as_ref().ok_or_else(no_bucket)?;
        let delivery = self.delivery(job);
        let key =
            oversized_folder(delivery.table, &self.route.name) + &object_name(&self.queue.stage, delivery.envelope);
        let dataref = format!("s3://{}/{key}", bucket.name());
        bucket.put(key, delivery.message().body).await?;
        for form in [Form::WithoutImages, Form::WithKeysOnly, Form::Bare] {
            let message = delivery.reference(form, &dataref);
            if form != Form::Bare && self.target.size(&message) > self.route.max_bytes {
                continue;
            }
            match self.send_alone(message).await {
                // The target's real limit is lower than `max_bytes`.
                Err(fault) if fault.cause == Cause::Oversized => {}
                Err(fault) => return Err(fault),
                Ok(()) => {
                    self.run.count(self.scope, Metric::DeliveriesByReference, 1);
                    return Ok(());
                }
            }
        }
        Err(Fault::new(
            Cause::Configuration,
            "the target refuses even an event's address as too large: raise its size limit",
        ))
    }

    /// Takes a refused event through what is left to try: alone, then by reference, then the quarantine.
    async fn retry_refused(&self, job: usize, mut result: Result<(), Fault>, was_batched: bool) -> Result<(), Fault> {
        if was_batched {
            result = self.send_alone(self.delivery(job).message()).await;
        }
        if result.as_ref().is_err_and(|fault| fault.cause == Cause::Oversized) {
            result = self.send_by_reference(job).await;
        }
        quarantining::if_refused(self.run, self.queue, job, self.scope, result).await
    }
}

impl<'w> Work for Deliveries<'w> {
    type Entry = Message<'w>;

    fn is_wanted(&self, job: usize) -> bool {
        self.run.is_wanted(self.queue, job)
    }

    /// Two items that share a hash only wait for each other.
    fn order_key(&self, job: usize) -> Option<u64> {
        self.run.record(self.queue, job).item.filter(|_| self.target.is_ordered())
    }

    fn prepare(&self, job: usize) -> (Message<'w>, usize) {
        let message = self.delivery(job).message();
        let size = self.target.size(&message);
        (message, size)
    }

    async fn call(&self, entries: Vec<(usize, Message<'w>)>) -> Vec<Result<(), Fault>> {
        let (jobs, messages): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        // The lane gives an oversized message a call of its own.
        let answer = if self.target.size(&messages[0]) > self.route.max_bytes {
            drop(messages);
            Err(Fault::new(Cause::Oversized, "over max_bytes"))
        } else {
            self.send(messages).await
        };
        // When a whole call is refused, any one of its messages may be to blame.
        let was_batched = answer.is_err() && jobs.len() > 1;
        let results = answer.unwrap_or_else(|fault| vec![Err(fault); jobs.len()]);
        let is_refused = |result: &Result<(), Fault>| result.as_ref().is_err_and(Fault::is_of_the_record);
        if !results.iter().any(is_refused) {
            return results;
        }
        let settle = async |(job, result)| {
            if is_refused(&result) { self.retry_refused(job, result, was_batched).await } else { result }
        };
        join_all(jobs.into_iter().zip(results).map(|each| Box::pin(settle(each)))).await
    }

    fn finish(&self, job: usize, result: Result<(), Fault>) {
        if self.route.parks && result.is_ok() {
            self.last_delivery.set(Some(Instant::now()));
        }
        self.run.finish(self.queue, job, result);
    }
}

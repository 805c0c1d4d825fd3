//! The lane that sends one route's events.

use std::hash::BuildHasher as _;

use foldhash::fast::FixedState;
use futures_util::future::join_all;
use tokio::time::Instant;

use super::run::{Queue, Run};
use super::set_aside;
use super::triage::Mode;
use crate::fault::{Cause, Fault};
use crate::lane::{self, BRISK, Limits, Work};
use crate::message::{Dispatch, Message};
use crate::metrics::{Metric, Scope};
use crate::quarantine::{OVERSIZED_PREFIX, object_key};
use crate::rules::Route;
use crate::services::Target;

pub async fn run(run: &Run<'_>, queue: &Queue, position: usize, deadline: Option<Instant>) {
    let (engine, scope, jobs) = (run.engine, Scope::Route(position), queue.records.len());
    if !engine.settings.routes {
        run.count(scope, Metric::DeliveriesWithheld, jobs as u64);
        return (0..jobs).for_each(|job| run.finish(queue, job, Ok(())));
    }
    let (route, target) = (&engine.rules.routes[position], &*engine.services.targets[position]);
    let work = Deliveries { run, queue, route, target, scope };
    let limits = Limits {
        entries: target.entries(),
        bytes: route.max_bytes,
        attempts: BRISK,
        isolates: target.fails_as_a_whole(),
    };
    let sending = lane::run(&work, jobs, limits, &engine.send_paces[position]);
    match deadline.filter(|_| route.parks) {
        None => sending.await,
        Some(deadline) => {
            // The second half of the time is for parking.
            let _ = tokio::time::timeout((deadline - Instant::now()) / 2, sending).await;
            set_aside::park(run, queue, position).await;
        }
    }
}

struct Deliveries<'w> {
    run: &'w Run<'w>,
    queue: &'w Queue,
    route: &'w Route,
    target: &'w dyn Target,
    scope: Scope,
}

impl<'w> Deliveries<'w> {
    fn dispatch(&self, job: usize) -> Dispatch<'w> {
        let record = self.run.record(self.queue, job);
        Dispatch {
            envelope: &record.envelope,
            notice: record.notice(),
            table: record.table(&self.run.engine.settings),
            route: self.route,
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
        let no_bucket = || Fault::new(Cause::SetUp, "an event is too large for its target: set TYPESTAMP_BUCKET");
        let bucket = self.run.engine.services.bucket.as_ref().ok_or_else(no_bucket)?;
        let dispatch = self.dispatch(job);
        let key = object_key(OVERSIZED_PREFIX, dispatch.table, &self.queue.stage, dispatch.envelope);
        let slim = dispatch.message(Some(&format!("s3://{}/{key}", bucket.name())));
        if self.target.size(&slim) > self.route.max_bytes {
            return Err(Fault::new(Cause::Record, "the event is over max_bytes even without its images"));
        }
        bucket.put(key, dispatch.message(None).body).await?;
        self.send_alone(slim).await?;
        self.run.count(self.scope, Metric::DeliveriesByReference, 1);
        Ok(())
    }

    /// Takes a refused event through what is left to try: alone, then by reference, then the quarantine.
    async fn rescue(&self, job: usize, mut result: Result<(), Fault>, was_in_company: bool) -> Result<(), Fault> {
        if was_in_company {
            result = self.send_alone(self.dispatch(job).message(None)).await;
        }
        if result.as_ref().is_err_and(|fault| fault.cause == Cause::Oversized) {
            result = self.send_by_reference(job).await;
        }
        set_aside::if_refused(self.run, self.queue, job, self.scope, result).await
    }
}

impl<'w> Work for Deliveries<'w> {
    type Entry = Message<'w>;

    fn is_wanted(&self, job: usize) -> bool {
        self.run.is_wanted(self.queue, job)
    }

    /// Two items that share a hash only wait for each other.
    fn order_key(&self, job: usize) -> Option<u64> {
        self.target.is_ordered().then(|| FixedState::default().hash_one(&self.run.record(self.queue, job).notice().key))
    }

    fn prepare(&self, job: usize) -> (Message<'w>, usize) {
        let message = self.dispatch(job).message(None);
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
        let was_in_company = answer.is_err() && jobs.len() > 1;
        let results = answer.unwrap_or_else(|fault| vec![Err(fault); jobs.len()]);
        let is_refused = |result: &Result<(), Fault>| result.as_ref().is_err_and(Fault::is_of_the_record);
        if !results.iter().any(is_refused) {
            return results;
        }
        let settle = async |(job, result)| {
            if is_refused(&result) { self.rescue(job, result, was_in_company).await } else { result }
        };
        join_all(jobs.into_iter().zip(results).map(|each| Box::pin(settle(each)))).await
    }

    fn finish(&self, job: usize, result: Result<(), Fault>) {
        self.run.finish(self.queue, job, result);
    }
}

//! Delivers events to one route: in calls that fit, in order for each item, and by reference where one is too large.

use futures_util::future::join_all;
use typestamp_core::process::{Delivery, Form, Message};
use typestamp_core::rules::Route;

use crate::metrics::Metric;
use crate::quarantine::{Stage, object_name, oversized_folder};
use crate::retry::{Cause, ConcurrencyLimit, Fault, Limits, RetryPolicy, Work, lane};
use crate::services::{Bucket, Target};

/// The events to send, numbered in their order.
#[expect(async_fn_in_trait, reason = "a lane runs on one thread, so its futures need not be Send")]
pub trait Outbox<'e> {
    fn delivery(&self, event: usize) -> Delivery<'e>;

    /// A hash of the event's item. Two items that share one only wait for each other.
    fn item(&self, event: usize) -> Option<u64>;

    /// Once this is false for an event, no later one is sent either.
    fn is_wanted(&self, event: usize) -> bool;

    /// The target refuses this event for its content, in every form. `Ok` lets the item's later events go.
    async fn refused(&self, event: usize, fault: Fault) -> Result<(), Fault>;

    /// The event is delivered, or given up.
    fn finish(&self, event: usize, result: Result<(), Fault>);

    fn count(&self, metric: Metric, events: u64);
}

#[derive(Clone, Copy)]
pub struct Sender<'s> {
    pub route: &'s Route,
    pub target: &'s dyn Target,
    pub bucket: Option<&'s dyn Bucket>,
    pub concurrency: &'s ConcurrencyLimit,
}

impl<'s> Sender<'s> {
    pub async fn send(
        self,
        outbox: &impl Outbox<'s>,
        events: impl Iterator<Item = usize> + Clone,
        retries: RetryPolicy,
    ) {
        let Self { route, target, bucket, concurrency } = self;
        let limits =
            Limits { entries: target.entries(), bytes: route.max_bytes, retries, isolates: target.fails_as_a_whole() };
        lane::run(&Sending { route, target, bucket, outbox }, events, limits, concurrency).await;
    }
}

struct Sending<'w, 'o, O> {
    route: &'w Route,
    target: &'w dyn Target,
    bucket: Option<&'w dyn Bucket>,
    outbox: &'o O,
}

impl<'w, O: Outbox<'w>> Sending<'w, '_, O> {
    async fn send(&self, messages: Vec<Message<'w>>) -> Result<Vec<Result<(), Fault>>, Fault> {
        let results = self.target.send(messages).await?;
        self.outbox.count(Metric::Deliveries, results.iter().flatten().count() as u64);
        Ok(results)
    }

    async fn send_alone(&self, message: Message<'w>) -> Result<(), Fault> {
        self.send(vec![message]).await?.pop().unwrap_or_else(|| Err(Fault::unanswered()))
    }

    async fn send_by_reference(&self, job: usize) -> Result<(), Fault> {
        let no_bucket =
            || Fault::new(Cause::Configuration, "an event is too large for its target: set TYPESTAMP_BUCKET");
        let bucket = self.bucket.ok_or_else(no_bucket)?;
        let delivery = self.outbox.delivery(job);
        let key = oversized_folder(delivery.table, &self.route.name)
            + &object_name(&Stage::Route(self.route.name.to_string()), delivery.envelope);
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
                    self.outbox.count(Metric::DeliveriesByReference, 1);
                    return Ok(());
                }
            }
        }
        Err(Fault::new(
            Cause::Configuration,
            "the target refuses even an event's address as too large: raise its size limit",
        ))
    }

    /// Takes a refused event through what is left to try: alone, and then by reference.
    async fn retry_refused(&self, job: usize, mut result: Result<(), Fault>, was_batched: bool) -> Result<(), Fault> {
        if was_batched {
            result = self.send_alone(self.outbox.delivery(job).message()).await;
        }
        if result.as_ref().is_err_and(|fault| fault.cause == Cause::Oversized) {
            result = self.send_by_reference(job).await;
        }
        match result {
            Err(fault) if fault.is_of_the_record() => self.outbox.refused(job, fault).await,
            other => other,
        }
    }
}

impl<'w, O: Outbox<'w>> Work for Sending<'w, '_, O> {
    type Entry = Message<'w>;

    fn is_wanted(&self, job: usize) -> bool {
        self.outbox.is_wanted(job)
    }

    fn order_key(&self, job: usize) -> Option<u64> {
        self.outbox.item(job).filter(|_| self.target.is_ordered())
    }

    fn prepare(&self, job: usize) -> (Message<'w>, usize) {
        let message = self.outbox.delivery(job).message();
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
        self.outbox.finish(job, result);
    }
}

//! EventBridge.

use std::time::Duration;

use aws_sdk_eventbridge::types::{PutEventsRequestEntry, PutEventsResultEntry};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Location, answer};
use crate::fault::{Callee, Fault};
use crate::message::Message;
use crate::services::{Call, Target};

const SOURCE: &str = "typestamp";
const TRUSTED_FOR: Duration = Duration::from_secs(60);

pub struct Bus {
    client: aws_sdk_eventbridge::Client,
    name: String,
    verified_at: Mutex<Option<Instant>>,
}

impl Bus {
    pub fn new(client: aws_sdk_eventbridge::Client, name: String) -> Self {
        Self { client, name, verified_at: Mutex::new(None) }
    }

    /// PutEvents to a bus that does not exist reports success and loses the events. Not so in another account: there
    /// the bus's own policy must allow the call, and it seldom allows this one.
    async fn verify(&self, stream: &str) -> Result<(), Fault> {
        let mut verified_at = self.verified_at.lock().await;
        if verified_at.is_some_and(|at| at.elapsed() <= TRUSTED_FOR) {
            return Ok(());
        }
        let is_foreign = Location::of(&self.name).is_in_another_account_than(Location::of(stream));
        match answer(Callee::Bus, self.client.describe_event_bus().name(&self.name).send()).await {
            Err(fault) if !(is_foreign && fault.is_denied()) => return Err(fault),
            _ => *verified_at = Some(Instant::now()),
        }
        Ok(())
    }
}

fn result_of(entry: Option<&PutEventsResultEntry>) -> Result<(), Fault> {
    let entry = entry.ok_or_else(Fault::unanswered)?;
    match entry.error_code() {
        Some(code) => Err(Fault::of_entry(Callee::Bus, code, entry.error_message().unwrap_or_default(), None)),
        None => entry.event_id().map(drop).ok_or_else(Fault::unanswered),
    }
}

impl Target for Bus {
    fn entries(&self) -> usize {
        10
    }

    fn is_ordered(&self) -> bool {
        false
    }

    fn size(&self, message: &Message<'_>) -> usize {
        SOURCE.len() + message.about.event_type().len() + message.body.len()
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            self.verify(&messages[0].about.envelope.source).await?;
            let count = messages.len();
            let entries = messages.into_iter().map(|message| {
                let entry = PutEventsRequestEntry::builder().event_bus_name(&self.name).source(SOURCE);
                entry.detail_type(message.about.event_type()).detail(message.body).build()
            });
            let put = answer(Callee::Bus, self.client.put_events().set_entries(Some(entries.collect())).send()).await?;
            Ok((0..count).map(|position| result_of(put.entries().get(position))).collect())
        })
    }
}

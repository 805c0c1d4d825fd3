//! EventBridge.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;
use typestamp_core::process::Message;

use super::entries::{SIZE_WORDS, in_order, listed_result};
use super::in_template::{STACK, name_or_arn_pattern, of_name_or_arn};
use super::{AwsService, Permission, StandInAnswer, StandInRequest, Tooling};
use crate::aws::{Account, Location, call_once, call_with_retries};
use crate::retry::{Fault, KnownErrors};
use crate::services::{Call, Target};

const SOURCE: &str = "typestamp";
const TRUSTED_FOR: Duration = Duration::from_secs(60);

pub const ERRORS: KnownErrors = KnownErrors {
    remedy: "check that the event bus exists and that the route has its name",
    transient_codes: &[],
    configuration_words: &["eventbusname"],
    size_codes: &["RequestEntityTooLarge"],
    size_words: SIZE_WORDS,
    content_codes: &["MalformedDetail"],
    content_words: &["detail"],
};

pub(super) struct EventBridge;

impl AwsService for EventBridge {
    fn connect(&self, config: &SdkConfig, address: String) -> Box<dyn Target> {
        Box::new(Bus { client: aws_sdk_eventbridge::Client::new(config), name: address, verified_at: Mutex::new(None) })
    }

    fn location<'a>(&self, address: &'a str) -> Location<'a> {
        Location::of_arn(address)
    }
}

impl Tooling for EventBridge {
    fn permission(&self) -> Permission {
        Permission { name: "Buses", actions: &["events:DescribeEventBus", "events:PutEvents"] }
    }

    fn arn(&self, address: &str, account: Account<'_>) -> String {
        account.arn("events", &format!("event-bus/{address}"))
    }

    fn address_pattern(&self) -> String {
        name_or_arn_pattern()
    }

    fn arn_in_template(&self, address: &str) -> Value {
        of_name_or_arn(address, &self.arn(address, STACK))
    }

    fn check_health<'c>(&self, config: &'c SdkConfig, address: &'c str) -> Call<'c, Option<usize>> {
        Box::pin(async move {
            let request = aws_sdk_eventbridge::Client::new(config).describe_event_bus().name(address);
            call_with_retries(&ERRORS, || request.clone().send()).await.map(|_| None)
        })
    }

    fn stand_in_address(&self, route: &str) -> String {
        route.to_owned()
    }

    fn stand_in(&self, request: &StandInRequest<'_>) -> Option<StandInAnswer> {
        let mut answer = StandInAnswer::default();
        if request.operation.strip_prefix("AWSEvents.")? == "PutEvents" {
            let call: Value = serde_json::from_slice(request.body).ok()?;
            for entry in call["Entries"].as_array()? {
                answer.events.push((entry["EventBusName"].as_str()?.to_owned(), entry["Detail"].as_str()?.to_owned()));
            }
        }
        answer.body = json!({ "Entries": vec![json!({ "EventId": "local" }); answer.events.len()] }).to_string();
        Some(answer)
    }
}

struct Bus {
    client: aws_sdk_eventbridge::Client,
    name: String,
    verified_at: Mutex<Option<Instant>>,
}

impl Bus {
    /// PutEvents to a bus that does not exist reports success and loses the events. Not so in another account: there
    /// the bus's own policy must allow the call, and it seldom allows this one.
    async fn verify(&self, stream: &str) -> Result<(), Fault> {
        let mut verified_at = self.verified_at.lock().await;
        if verified_at.is_some_and(|at| at.elapsed() <= TRUSTED_FOR) {
            return Ok(());
        }
        let is_foreign = Location::of_arn(&self.name).is_in_another_account_than(Location::of_arn(stream));
        match call_once(&ERRORS, self.client.describe_event_bus().name(&self.name).send()).await {
            Err(fault) if !(is_foreign && fault.is_denied()) => return Err(fault),
            _ => *verified_at = Some(Instant::now()),
        }
        Ok(())
    }
}

impl Target for Bus {
    fn entries(&self) -> usize {
        10
    }

    fn fails_as_a_whole(&self) -> bool {
        false
    }

    fn is_ordered(&self) -> bool {
        false
    }

    fn size(&self, message: &Message<'_>) -> usize {
        SOURCE.len() + message.delivery.event_type().len() + message.body.len()
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            self.verify(&messages[0].delivery.envelope.source).await?;
            let count = messages.len();
            let entries = messages.into_iter().map(|message| {
                let entry = PutEventsRequestEntry::builder().event_bus_name(&self.name).source(SOURCE);
                entry.detail_type(message.delivery.event_type()).detail(message.body).build()
            });
            let put = call_once(&ERRORS, self.client.put_events().set_entries(Some(entries.collect())).send()).await?;
            let results = put
                .entries()
                .iter()
                .map(|entry| listed_result(&ERRORS, entry.event_id(), entry.error_code(), entry.error_message()));
            Ok(in_order(count, results))
        })
    }
}

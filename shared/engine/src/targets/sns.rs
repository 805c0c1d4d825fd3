//! SNS, standard and FIFO.

use aws_config::SdkConfig;
use aws_sdk_sns::types::{BatchResultErrorEntry, MessageAttributeValue, PublishBatchRequestEntry};
use serde_json::Value;
use typestamp_core::process::Message;

use super::entries::{self, attributes, by_position, cannot_build, size_with_attributes};
use super::in_template::{ADDRESS_LETTERS, substituted};
use super::{AwsService, Permission, StandInAnswer, StandInRequest, Tooling};
use crate::aws::{Account, Location, call_once, call_with_retries};
use crate::retry::{Fault, KnownErrors};
use crate::services::{Call, Target};

pub const ERRORS: KnownErrors =
    KnownErrors { remedy: "check that the topic exists and that the route has its ARN", ..entries::ERRORS };

pub(super) struct Sns;

impl AwsService for Sns {
    fn connect(&self, config: &SdkConfig, address: String) -> Box<dyn Target> {
        Box::new(Topic { client: aws_sdk_sns::Client::new(config), arn: address })
    }

    fn location<'a>(&self, address: &'a str) -> Location<'a> {
        Location::of_arn(address)
    }
}

impl Tooling for Sns {
    fn permission(&self) -> Permission {
        Permission { name: "Topics", actions: &["sns:Publish"] }
    }

    fn arn(&self, address: &str, account: Account<'_>) -> String {
        account.arn("sns", address)
    }

    fn address_pattern(&self) -> String {
        format!("^arn:[{ADDRESS_LETTERS}]+$")
    }

    fn arn_in_template(&self, address: &str) -> Value {
        substituted(address)
    }

    fn check_health<'c>(&self, config: &'c SdkConfig, address: &'c str) -> Call<'c, Option<usize>> {
        Box::pin(async move {
            let request = aws_sdk_sns::Client::new(config).get_topic_attributes().topic_arn(address);
            call_with_retries(&ERRORS, || request.clone().send()).await.map(|_| None)
        })
    }

    fn stand_in_address(&self, route: &str) -> String {
        format!("arn:aws:sns:us-east-1:000000000000:{route}.fifo")
    }

    fn stand_in(&self, request: &StandInRequest<'_>) -> Option<StandInAnswer> {
        if request.body.starts_with(b"Action=GetTopicAttributes") {
            let body =
                "<GetTopicAttributesResponse><GetTopicAttributesResult/></GetTopicAttributesResponse>".to_owned();
            return Some(StandInAnswer { body, ..StandInAnswer::default() });
        } else if !request.body.starts_with(b"Action=PublishBatch") {
            return None;
        }
        let fields: Vec<_> = form_urlencoded::parse(request.body).collect();
        let values =
            |end: &'static str| fields.iter().filter(move |(name, _)| name.ends_with(end)).map(|(_, value)| value);
        let topic = values("TopicArn").next()?;
        let accepted: String = values(".Id").map(|id| format!("<member><Id>{id}</Id></member>")).collect();
        let result = format!("<PublishBatchResult><Successful>{accepted}</Successful></PublishBatchResult>");
        Some(StandInAnswer {
            events: values(".Message").map(|event| (topic.to_string(), event.to_string())).collect(),
            body: format!("<PublishBatchResponse>{result}</PublishBatchResponse>"),
        })
    }
}

struct Topic {
    client: aws_sdk_sns::Client,
    arn: String,
}

impl Topic {
    fn entry(&self, (position, message): (usize, Message<'_>)) -> Result<PublishBatchRequestEntry, Fault> {
        let typed = |(name, value): (&str, &str)| {
            let value = MessageAttributeValue::builder().data_type("String").string_value(value).build();
            value.map(|value| (name.to_owned(), value)).map_err(cannot_build)
        };
        let fifo = self.is_ordered().then_some(message.delivery);
        PublishBatchRequestEntry::builder()
            .id(position.to_string())
            .set_message_attributes(Some(attributes(&message).into_iter().map(typed).collect::<Result<_, _>>()?))
            .set_message_group_id(fifo.map(|delivery| delivery.group_id()))
            .set_message_deduplication_id(fifo.map(|delivery| delivery.deduplication_id()))
            .message(message.body)
            .build()
            .map_err(cannot_build)
    }
}

fn failure(entry: &BatchResultErrorEntry) -> (&str, Fault) {
    (
        entry.id(),
        Fault::of_entry(&ERRORS, entry.code(), entry.message().unwrap_or_default(), Some(entry.sender_fault())),
    )
}

impl Target for Topic {
    fn entries(&self) -> usize {
        10
    }

    fn fails_as_a_whole(&self) -> bool {
        false
    }

    fn is_ordered(&self) -> bool {
        self.arn.ends_with(".fifo")
    }

    fn size(&self, message: &Message<'_>) -> usize {
        size_with_attributes(message)
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            let entries: Vec<_> =
                messages.into_iter().enumerate().map(|each| self.entry(each)).collect::<Result<_, _>>()?;
            let count = entries.len();
            let request =
                self.client.publish_batch().topic_arn(&self.arn).set_publish_batch_request_entries(Some(entries));
            let published = call_once(&ERRORS, request.send()).await?;
            let accepted = published.successful().iter().filter_map(|entry| entry.id());
            Ok(by_position(count, accepted, published.failed().iter().map(failure)))
        })
    }
}

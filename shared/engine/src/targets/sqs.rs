//! SQS, standard and FIFO.

use aws_config::SdkConfig;
use aws_sdk_sqs::types::{MessageAttributeValue, QueueAttributeName, SendMessageBatchRequestEntry};
use serde_json::{Value, json};
use typestamp_core::process::Message;

use super::entries::{self, attributes, by_position, cannot_build, size_with_attributes};
use super::in_template::{STACK, after, of_name_or_arn, select, substituted};
use super::{AwsService, Permission, StandInAnswer, StandInRequest, Tooling};
use crate::aws::{Account, Location, call_once, call_with_retries};
use crate::retry::{Fault, KnownErrors};
use crate::services::{Call, Target};

pub const ERRORS: KnownErrors =
    KnownErrors { remedy: "check that the queue exists and that the route has its URL", ..entries::ERRORS };

pub(super) struct Sqs;

impl AwsService for Sqs {
    fn connect(&self, config: &SdkConfig, address: String) -> Box<dyn Target> {
        Box::new(Queue { client: aws_sdk_sqs::Client::new(config), url: address })
    }

    fn location<'a>(&self, address: &'a str) -> Location<'a> {
        match address.split('/').collect::<Vec<_>>()[..] {
            ["https:" | "http:", "", host, account, _queue, ..] => {
                Location { region: region_of_queue_host(host), account: Some(account).filter(|id| !id.is_empty()) }
            }
            _ => Location::of_arn(address),
        }
    }
}

impl Tooling for Sqs {
    fn permission(&self) -> Permission {
        Permission { name: "Queues", actions: &["sqs:SendMessage"] }
    }

    fn arn(&self, address: &str, account: Account<'_>) -> String {
        let location = self.location(address);
        let owner =
            Account { region: location.region.unwrap_or(account.region), id: location.account.unwrap_or(account.id) };
        owner.arn("sqs", address.rsplit('/').next().unwrap_or(address))
    }

    fn address_pattern(&self) -> String {
        // The old form, `REGION.queue.amazonaws.com`, would get its permission in the wrong region. HTTP is for emulators.
        "^(https://sqs[.]|http://)[A-Za-z0-9.:-]+/[0-9]+/[A-Za-z0-9_.-]+$".to_owned()
    }

    fn arn_in_template(&self, address: &str) -> Value {
        if !address.contains("${") {
            return of_name_or_arn(address, &self.arn(address, STACK));
        }
        let (url, host) = (substituted(address), after("https://sqs.", address, "https://sqs.${AWS::Region}"));
        let parts =
            json!({ "Region": select(0, ".", &host), "Account": select(3, "/", &url), "Queue": select(4, "/", &url) });
        json!({ "Fn::Sub": ["arn:${AWS::Partition}:sqs:${Region}:${Account}:${Queue}", parts] })
    }

    fn check_health<'c>(&self, config: &'c SdkConfig, address: &'c str) -> Call<'c, Option<usize>> {
        Box::pin(async move {
            let limit = QueueAttributeName::MaximumMessageSize;
            let request = aws_sdk_sqs::Client::new(config)
                .get_queue_attributes()
                .queue_url(address)
                .attribute_names(limit.clone());
            let found = call_with_retries(&ERRORS, || request.clone().send()).await?;
            Ok(found.attributes.and_then(|found| found.get(&limit)?.parse().ok()))
        })
    }

    fn stand_in_address(&self, route: &str) -> String {
        format!("http://127.0.0.1/000000000000/{route}.fifo")
    }

    fn stand_in(&self, request: &StandInRequest<'_>) -> Option<StandInAnswer> {
        if request.operation != "AmazonSQS.SendMessageBatch" {
            return None;
        }
        let call: Value = serde_json::from_slice(request.body).ok()?;
        let (mut events, mut accepted) = (Vec::new(), Vec::new());
        for entry in call["Entries"].as_array()? {
            events.push((call["QueueUrl"].as_str()?.to_owned(), entry["MessageBody"].as_str()?.to_owned()));
            accepted.push(json!({ "Id": entry["Id"], "MessageId": "local", "MD5OfMessageBody": "" }));
        }
        Some(StandInAnswer { events, body: json!({ "Successful": accepted, "Failed": [] }).to_string() })
    }
}

struct Queue {
    client: aws_sdk_sqs::Client,
    url: String,
}

impl Queue {
    fn entry(&self, position: usize, message: Message<'_>) -> Result<SendMessageBatchRequestEntry, Fault> {
        let mut entry = SendMessageBatchRequestEntry::builder().id(position.to_string());
        for (name, value) in attributes(&message) {
            let value = MessageAttributeValue::builder().data_type("String").string_value(value).build();
            entry = entry.message_attributes(name, value.map_err(cannot_build)?);
        }
        if self.is_ordered() {
            entry = entry
                .message_group_id(message.delivery.group_id())
                .message_deduplication_id(message.delivery.deduplication_id());
        }
        entry.message_body(message.body).build().map_err(cannot_build)
    }
}

impl Target for Queue {
    fn entries(&self) -> usize {
        10
    }

    fn fails_as_a_whole(&self) -> bool {
        false
    }

    fn is_ordered(&self) -> bool {
        self.url.ends_with(".fifo")
    }

    fn size(&self, message: &Message<'_>) -> usize {
        size_with_attributes(message)
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            let count = messages.len();
            let entries = messages.into_iter().enumerate().map(|(position, message)| self.entry(position, message));
            let request = self
                .client
                .send_message_batch()
                .queue_url(&self.url)
                .set_entries(Some(entries.collect::<Result<_, _>>()?));
            let sent = call_once(&ERRORS, request.send()).await?;
            let failed = sent.failed().iter().map(|entry| {
                let message = entry.message().unwrap_or_default();
                (entry.id(), Fault::of_entry(&ERRORS, entry.code(), message, Some(entry.sender_fault())))
            });
            Ok(by_position(count, sent.successful().iter().map(|entry| entry.id()), failed))
        })
    }
}

fn region_of_queue_host(host: &str) -> Option<&str> {
    let labels: Vec<_> = host.split('.').collect();
    match labels[..] {
        ["queue", "amazonaws", "com"] => Some("us-east-1"),
        [region, "queue", "amazonaws", ..] => Some(region),
        ["sqs" | "sqs-fips", region, _, _, ..] | [_, "sqs" | "sqs-fips", region, "vpce", ..] => Some(region),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_gives_its_region_and_account() {
        let cases = [
            ("https://sqs.eu-west-1.amazonaws.com/111/q.fifo", Some("eu-west-1"), Some("111")),
            ("https://sqs.cn-north-1.amazonaws.com.cn/111/q", Some("cn-north-1"), Some("111")),
            ("https://sqs-fips.us-east-2.amazonaws.com/111/q", Some("us-east-2"), Some("111")),
            ("https://sqs.eu-west-1.api.aws/111/q", Some("eu-west-1"), Some("111")),
            ("https://eu-west-1.queue.amazonaws.com/111/q", Some("eu-west-1"), Some("111")),
            ("https://queue.amazonaws.com/111/q", Some("us-east-1"), Some("111")),
            ("https://vpce-0a1b.sqs.eu-west-1.vpce.amazonaws.com/111/q", Some("eu-west-1"), Some("111")),
            ("http://127.0.0.1:4566/111/q", None, Some("111")),
            ("arn:aws:sqs:eu-west-1:111:q", Some("eu-west-1"), Some("111")),
            ("arn:aws:s3:::bucket", None, None),
        ];
        for (address, region, account) in cases {
            assert_eq!(Sqs.location(address), Location { region, account }, "{address}");
        }
    }
}

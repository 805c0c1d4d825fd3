//! Data Firehose.

use aws_config::SdkConfig;
use aws_sdk_firehose::types::{DeliveryStreamType, Record};
use serde_json::{Value, json};
use typestamp_core::process::Message;

use super::entries::{cannot_build, in_order, listed_result, records_of};
use super::in_template::{STACK, name_or_arn_pattern, of_name_or_arn};
use super::{AwsService, Permission, StandInAnswer, StandInRequest, Tooling};
use crate::aws::{Account, Location, call_once, call_with_retries};
use crate::retry::{Cause, Fault, KnownErrors};
use crate::services::{Call, Target};

pub const ERRORS: KnownErrors = KnownErrors {
    configuration_words: &["deliverystreamname"],
    size_codes: &["RequestEntityTooLarge"],
    size_words: &["length less than or equal", "size exceeds"],
    ..KnownErrors::with_remedy("check that the Firehose stream exists, with Direct PUT as its source")
};

pub(super) struct Firehose;

/// Its calls take no ARN, so a stream in another account cannot be reached.
fn name_of(address: &str) -> &str {
    address.rsplit('/').next().unwrap_or(address)
}

/// Firehose joins records as they are. In JSON, a line break can only be white space.
fn as_a_line(json: String) -> Vec<u8> {
    let mut line = json.into_bytes();
    line.retain(|byte| !b"\r\n".contains(byte));
    line.push(b'\n');
    line
}

impl AwsService for Firehose {
    fn connect(&self, config: &SdkConfig, address: String) -> Box<dyn Target> {
        Box::new(Stream { client: aws_sdk_firehose::Client::new(config), address })
    }

    fn location<'a>(&self, address: &'a str) -> Location<'a> {
        Location::of_arn(address)
    }
}

impl Tooling for Firehose {
    fn permission(&self) -> Permission {
        Permission { name: "FirehoseStreams", actions: &["firehose:PutRecordBatch"] }
    }

    fn arn(&self, address: &str, account: Account<'_>) -> String {
        account.arn("firehose", &format!("deliverystream/{address}"))
    }

    fn address_pattern(&self) -> String {
        name_or_arn_pattern()
    }

    fn arn_in_template(&self, address: &str) -> Value {
        of_name_or_arn(address, &self.arn(address, STACK))
    }

    fn check_health<'c>(&self, config: &'c SdkConfig, address: &'c str) -> Call<'c, Option<usize>> {
        Box::pin(async move {
            let request =
                aws_sdk_firehose::Client::new(config).describe_delivery_stream().delivery_stream_name(name_of(address));
            let found = call_with_retries(&ERRORS, || request.clone().send()).await?;
            match found.delivery_stream_description.map(|stream| stream.delivery_stream_type) {
                Some(DeliveryStreamType::DirectPut) => Ok(None),
                _ => Err(Fault::new(Cause::Configuration, ERRORS.remedy).with_detail("It reads another source.")),
            }
        })
    }

    fn stand_in_address(&self, route: &str) -> String {
        route.replace(':', "_")
    }

    fn stand_in(&self, request: &StandInRequest<'_>) -> Option<StandInAnswer> {
        if request.operation != "Firehose_20150804.PutRecordBatch" {
            return None;
        }
        let events = records_of(request.body, "DeliveryStreamName")?;
        let body = json!({ "RequestResponses": vec![json!({ "RecordId": "local" }); events.len()] }).to_string();
        Some(StandInAnswer { events, body })
    }
}

struct Stream {
    client: aws_sdk_firehose::Client,
    address: String,
}

/// Firehose throttles with the code that elsewhere means an outage.
fn as_throttle(fault: Fault) -> Fault {
    if fault.has_code(&["ServiceUnavailable"]) { fault.with_cause(Cause::Throttled) } else { fault }
}

impl Target for Stream {
    fn entries(&self) -> usize {
        500
    }

    fn fails_as_a_whole(&self) -> bool {
        false
    }

    fn is_ordered(&self) -> bool {
        false
    }

    fn size(&self, message: &Message<'_>) -> usize {
        message.body.len() + "\n".len()
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            if Location::of_arn(&self.address)
                .is_in_another_account_than(Location::of_arn(&messages[0].delivery.envelope.source))
            {
                return Err(Fault::new(
                    Cause::Configuration,
                    "Firehose takes no records from another account: name a stream of this one",
                ));
            }
            let count = messages.len();
            let line = |message: Message<'_>| Record::builder().data(as_a_line(message.body).into()).build();
            let records = messages.into_iter().map(line).collect::<Result<_, _>>().map_err(cannot_build)?;
            let request = self.client.put_record_batch().delivery_stream_name(name_of(&self.address));
            let put = call_once(&ERRORS, request.set_records(Some(records)).send()).await.map_err(as_throttle)?;
            let results = put.request_responses().iter().map(|record| {
                listed_result(&ERRORS, record.record_id(), record.error_code(), record.error_message())
                    .map_err(as_throttle)
            });
            Ok(in_order(count, results))
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_event_from_an_indented_file_is_still_one_line() {
        assert_eq!(super::as_a_line("{\r\n \"a\": \"\\n\"\n}".to_owned()), b"{ \"a\": \"\\n\"}\n");
    }
}

//! Kinesis Data Streams.

use aws_config::SdkConfig;
use aws_sdk_kinesis::types::{PutRecordsRequestEntry, RecordDistributionStrategy};
use serde_json::{Value, json};
use typestamp_core::process::Message;

use super::entries::{cannot_build, in_order, listed_result, records_of};
use super::in_template::{STACK, name_or_arn_pattern, of_name_or_arn};
use super::{AwsService, Permission, StandInAnswer, StandInRequest, Tooling};
use crate::aws::{Account, Location, call_once, call_with_retries};
use crate::retry::{Cause, Fault, KnownErrors};
use crate::services::{Call, Target};

pub const ERRORS: KnownErrors = KnownErrors {
    transient_codes: &["LimitExceeded"],
    configuration_words: &["streamname", "streamarn"],
    size_codes: &["RequestEntityTooLarge"],
    size_words: &["length less than or equal", "exceed"],
    ..KnownErrors::with_remedy("check that the Kinesis stream exists and that the route has its name or ARN")
};

pub(super) struct Kinesis;

/// A call has the stream's name or its ARN. Only an ARN reaches another account.
fn name_or_arn(address: &str) -> (Option<String>, Option<String>) {
    if address.starts_with("arn:") { (None, Some(address.to_owned())) } else { (Some(address.to_owned()), None) }
}

impl AwsService for Kinesis {
    fn connect(&self, config: &SdkConfig, address: String) -> Box<dyn Target> {
        Box::new(Stream { client: aws_sdk_kinesis::Client::new(config), address })
    }

    fn location<'a>(&self, address: &'a str) -> Location<'a> {
        Location::of_arn(address)
    }
}

impl Tooling for Kinesis {
    fn permission(&self) -> Permission {
        Permission { name: "KinesisStreams", actions: &["kinesis:PutRecords"] }
    }

    fn arn(&self, address: &str, account: Account<'_>) -> String {
        account.arn("kinesis", &format!("stream/{address}"))
    }

    fn address_pattern(&self) -> String {
        name_or_arn_pattern()
    }

    fn arn_in_template(&self, address: &str) -> Value {
        of_name_or_arn(address, &self.arn(address, STACK))
    }

    fn check_health<'c>(&self, config: &'c SdkConfig, address: &'c str) -> Call<'c, Option<usize>> {
        Box::pin(async move {
            let (name, arn) = name_or_arn(address);
            let request = aws_sdk_kinesis::Client::new(config)
                .describe_stream_summary()
                .set_stream_name(name)
                .set_stream_arn(arn);
            let found = call_with_retries(&ERRORS, || request.clone().send()).await?;
            let summary = found.stream_description_summary.ok_or_else(Fault::unanswered)?;
            if summary.record_distribution_strategy == Some(RecordDistributionStrategy::Auto) {
                let remedy = "set its RecordDistributionStrategy to USER_PARTITION_KEY";
                let problem = "It ignores partition keys, so one item's events would lose their order";
                return Err(Fault::new(Cause::Configuration, remedy).with_detail(problem));
            }
            let kibibytes = summary.max_record_size_in_kib;
            Ok(kibibytes.map(|size| size.unsigned_abs() as usize * 1024))
        })
    }

    fn stand_in_address(&self, route: &str) -> String {
        route.replace(':', "_")
    }

    fn stand_in(&self, request: &StandInRequest<'_>) -> Option<StandInAnswer> {
        if request.operation != "Kinesis_20131202.PutRecords" {
            return None;
        }
        let events = records_of(request.body, "StreamName")?;
        let body = json!({ "Records": vec![json!({ "SequenceNumber": "1" }); events.len()] }).to_string();
        Some(StandInAnswer { events, body })
    }
}

struct Stream {
    client: aws_sdk_kinesis::Client,
    address: String,
}

impl Target for Stream {
    fn entries(&self) -> usize {
        500
    }

    fn fails_as_a_whole(&self) -> bool {
        false
    }

    /// PutRecords keeps no order within a call, so an item's next change waits for a later one.
    fn is_ordered(&self) -> bool {
        true
    }

    /// The partition key counts too.
    fn size(&self, message: &Message<'_>) -> usize {
        const LONGEST_PARTITION_KEY: usize = 256;
        message.body.len() + LONGEST_PARTITION_KEY
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            let (count, (name, arn)) = (messages.len(), name_or_arn(&self.address));
            let records = messages.into_iter().map(|message| {
                let record = PutRecordsRequestEntry::builder().partition_key(message.delivery.group_id());
                record.data(message.body.into_bytes().into()).build().map_err(cannot_build)
            });
            let request = self.client.put_records().set_stream_name(name).set_stream_arn(arn);
            let put = call_once(&ERRORS, request.set_records(Some(records.collect::<Result<_, _>>()?)).send()).await?;
            let results = put.records().iter().map(|record| {
                listed_result(&ERRORS, record.sequence_number(), record.error_code(), record.error_message())
            });
            Ok(in_order(count, results))
        })
    }
}

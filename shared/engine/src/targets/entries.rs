//! What the batch calls of several services have in common.

use serde_json::Value;
use typestamp_core::process::Message;

use crate::retry::{Cause, Fault, KnownErrors};

pub(super) const SIZE_WORDS: &[&str] = &["too long", "shorter than", "over the limit", "too large"];

pub(super) const ERRORS: KnownErrors = KnownErrors {
    remedy: "",
    transient_codes: &[],
    configuration_words: &["messagegroupid", "deduplication", "queue type", "topicarn"],
    size_codes: &["BatchRequestTooLong", "AWS.SimpleQueueService.BatchRequestTooLong"],
    size_words: SIZE_WORDS,
    content_codes: &["InvalidMessageContents"],
    content_words: &["invalid character", "unicode", "message body", "message attribute"],
};

pub(super) fn cannot_build(error: impl std::error::Error) -> Fault {
    Fault::new(Cause::Configuration, "cannot build the request").with_detail(error.to_string())
}

/// The attributes that subscribers of a queue or topic can filter on.
pub(super) fn attributes<'m>(message: &Message<'m>) -> [(&'static str, &'m str); 2] {
    [("entity", message.delivery.label()), ("op", message.delivery.change.op.as_str())]
}

/// SQS and SNS count each attribute's name, type and value.
pub(super) fn size_with_attributes(message: &Message<'_>) -> usize {
    let attributes = attributes(message).map(|(name, value)| name.len() + "String".len() + value.len());
    message.body.len() + attributes.iter().sum::<usize>()
}

/// Results by position, from a batch answer that names entries by it. An entry that it leaves out has failed.
pub(super) fn by_position<'a>(
    count: usize,
    accepted: impl Iterator<Item = &'a str>,
    failed: impl Iterator<Item = (&'a str, Fault)>,
) -> Vec<Result<(), Fault>> {
    let mut results = vec![None; count];
    let mut note = |id: &str, result| {
        if let Some(slot) = id.parse().ok().and_then(|position: usize| results.get_mut(position)) {
            *slot = Some(result);
        }
    };
    accepted.for_each(|id| note(id, Ok(())));
    failed.for_each(|(id, fault)| note(id, Err(fault)));
    results.into_iter().map(|result| result.unwrap_or_else(|| Err(Fault::unanswered()))).collect()
}

/// The result of one entry of an answer that lists them in the order of the request.
pub(super) fn listed_result(
    known: &KnownErrors,
    id: Option<&str>,
    code: Option<&str>,
    message: Option<&str>,
) -> Result<(), Fault> {
    match code {
        Some(code) => Err(Fault::of_entry(known, code, message.unwrap_or_default(), None)),
        None => id.map(drop).ok_or_else(Fault::unanswered),
    }
}

/// One result for each of `count` entries. Those that the answer leaves out have failed.
pub(super) fn in_order(count: usize, results: impl Iterator<Item = Result<(), Fault>>) -> Vec<Result<(), Fault>> {
    results.chain(std::iter::repeat_with(|| Err(Fault::unanswered()))).take(count).collect()
}

/// For a stand-in: the events of a call to Kinesis or Firehose, each with the stream's name.
pub(super) fn records_of(call: &[u8], stream_field: &str) -> Option<Vec<(String, String)>> {
    let call: Value = serde_json::from_slice(call).ok()?;
    let event = |record: &Value| {
        let text = String::from_utf8(aws_smithy_types::base64::decode(record["Data"].as_str()?).ok()?).ok()?;
        Some((call[stream_field].as_str()?.to_owned(), text.trim_end().to_owned()))
    };
    call["Records"].as_array()?.iter().map(event).collect()
}

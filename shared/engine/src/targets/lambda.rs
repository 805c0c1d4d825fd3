//! A Lambda function, invoked synchronously: a queued invocation can be lost or overtaken.

use std::collections::BTreeMap;

use std::cell::Cell;

use aws_config::SdkConfig;
use aws_smithy_types::Blob;
use serde_json::Value;
use serde_json::value::RawValue;
use typestamp_core::item::write_joined;
use typestamp_core::process::Message;

use super::entries::SIZE_WORDS;
use super::in_template::{STACK, name_or_arn_pattern, of_name_or_arn};
use super::{AwsService, Permission, StandInAnswer, StandInRequest, Tooling};
use crate::aws::{Account, Location, call_with_retries, fault_of};
use crate::retry::{Cause, Fault, KnownErrors};
use crate::services::{Call, Target};

const OPENING: &str = r#"{"events":"#;

const MAX_EVENTS: usize = 100;

pub const ERRORS: KnownErrors = KnownErrors {
    transient_codes: &["ResourceConflict", "ResourceNotReady"],
    size_codes: &["RequestTooLarge"],
    size_words: SIZE_WORDS,
    content_codes: &["InvalidRequestContent"],
    ..KnownErrors::with_remedy("check the function's name and region")
};

pub(super) struct Lambda;

impl AwsService for Lambda {
    fn connect(&self, config: &SdkConfig, address: String) -> Box<dyn Target> {
        Box::new(Function {
            client: aws_sdk_lambda::Client::new(config),
            name: address,
            entries: Cell::new(MAX_EVENTS),
        })
    }

    fn location<'a>(&self, address: &'a str) -> Location<'a> {
        Location::of_arn(address)
    }
}

impl Tooling for Lambda {
    fn permission(&self) -> Permission {
        Permission { name: "Functions", actions: &["lambda:InvokeFunction"] }
    }

    fn arn(&self, address: &str, account: Account<'_>) -> String {
        match address.split_once(":function:") {
            Some((id, name)) => Account { id, ..account }.arn("lambda", &format!("function:{name}")),
            None => account.arn("lambda", &format!("function:{address}")),
        }
    }

    fn address_pattern(&self) -> String {
        name_or_arn_pattern()
    }

    fn arn_in_template(&self, address: &str) -> Value {
        of_name_or_arn(address, &self.arn(address, STACK))
    }

    fn check_health<'c>(&self, config: &'c SdkConfig, address: &'c str) -> Call<'c, Option<usize>> {
        Box::pin(async move {
            let request = aws_sdk_lambda::Client::new(config).get_function_configuration().function_name(address);
            call_with_retries(&ERRORS, || request.clone().send()).await.map(|_| None)
        })
    }

    fn stand_in_address(&self, route: &str) -> String {
        route.to_owned()
    }

    fn stand_in(&self, request: &StandInRequest<'_>) -> Option<StandInAnswer> {
        let function =
            percent_encoding::percent_decode_str(request.path.strip_suffix("/invocations")?).decode_utf8_lossy();
        // As text, since a `Value` would round long numbers.
        let call: BTreeMap<&str, Vec<&RawValue>> = serde_json::from_slice(request.body).ok()?;
        let events = call.get("events")?.iter().map(|event| (function.to_string(), event.to_string()));
        Some(StandInAnswer { events: events.collect(), body: "null".to_owned() })
    }
}

struct Function {
    client: aws_sdk_lambda::Client,
    name: String,
    /// Events per call. A slow function must get few enough to answer before our deadline.
    entries: Cell<usize>,
}

/// What the account's functions without a reservation share, in this region.
pub async fn unreserved_concurrency(config: &SdkConfig) -> Result<u32, Fault> {
    let client = aws_sdk_lambda::Client::new(config);
    let settings = call_with_retries(&ERRORS, || client.get_account_settings().send()).await?;
    let limit = settings.account_limit.ok_or_else(Fault::unanswered)?;
    Ok(limit.unreserved_concurrent_executions.unwrap_or(limit.concurrent_executions).unsigned_abs())
}

/// Makes later calls smaller if this one is dropped unanswered, and a little larger if not.
struct UnderWay<'c> {
    entries: &'c Cell<usize>,
    sent: usize,
    is_answered: bool,
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.entries.update(|entries| match self.is_answered {
            true => entries.max(self.sent + 1).min(MAX_EVENTS),
            false => entries.min(self.sent / 2).max(1),
        });
    }
}

impl Target for Function {
    fn entries(&self) -> usize {
        self.entries.get()
    }

    fn fails_as_a_whole(&self) -> bool {
        true
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn size(&self, message: &Message<'_>) -> usize {
        OPENING.len() + "[]}".len() + message.body.len()
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        Box::pin(async move {
            let ids: Vec<&str> = messages.iter().map(|message| &*message.delivery.envelope.id).collect();
            let mut payload = String::with_capacity(messages.iter().map(|message| self.size(message)).sum());
            payload.push_str(OPENING);
            write_joined(&mut payload, ['[', ']'], messages, |payload, message| payload.push_str(&message.body));
            payload.push('}');
            let mut call = UnderWay { entries: &self.entries, sent: ids.len(), is_answered: false };
            // Only the deadline limits this call: to give up sooner would start a second run beside the first.
            let invoked = self.client.invoke().function_name(&self.name).payload(Blob::new(payload)).send().await;
            call.is_answered = true;
            let invoked = invoked.map_err(|error| fault_of(&ERRORS, &error))?;
            if invoked.function_error().is_some() {
                return Err(Fault::new(Cause::Transient, "the target function failed: see its log"));
            }
            results_of(&ids, invoked.payload().map_or(&[][..], AsRef::as_ref))
        })
    }
}

/// As with Lambda's own sources, a failure list that cannot be understood fails everything.
fn results_of(ids: &[&str], answer: &[u8]) -> Result<Vec<Result<(), Fault>>, Fault> {
    let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
    let failed: Option<Vec<&str>> = match answer.get("batchItemFailures").filter(|list| !list.is_null()) {
        None => Some(Vec::new()),
        Some(list) => list.as_array().and_then(|list| {
            list.iter().map(|entry| entry.get("itemIdentifier")?.as_str().filter(|id| ids.contains(id))).collect()
        }),
    };
    let failed = failed.ok_or_else(|| {
        Fault::new(Cause::Transient, "the target's batchItemFailures names something that is no event id")
    })?;
    let result = |id| {
        if failed.contains(id) {
            Err(Fault::new(Cause::Transient, "the target function reported this event"))
        } else {
            Ok(())
        }
    };
    Ok(ids.iter().map(result).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_accepts_an_event() {
        let accepted = |answer: &str| {
            Some(results_of(&["a", "b"], answer.as_bytes()).ok()?.iter().map(Result::is_ok).collect::<Vec<_>>())
        };
        for success in ["", "null", "{}", "\"ok\"", r#"{"batchItemFailures":[]}"#, r#"{"batchItemFailures":null}"#] {
            assert_eq!(accepted(success), Some(vec![true, true]), "{success}");
        }
        assert_eq!(accepted(r#"{"batchItemFailures":[{"itemIdentifier":"b"}]}"#), Some(vec![true, false]));
        for unclear in
            [r#"[{"itemIdentifier":"c"}]"#, r#"[{"itemIdentifier":null}]"#, r#"[{"id":"a"}]"#, r#"["a"]"#, "1"]
        {
            assert_eq!(accepted(&format!(r#"{{"batchItemFailures":{unclear}}}"#)), None, "{unclear}");
        }
    }
}

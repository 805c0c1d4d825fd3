//! Has the deployed processor send a seed's events. Only it has the Rust handlers, and the stack's grants on the targets.

use aws_config::SdkConfig;
use aws_sdk_lambda::primitives::Blob;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::sending::{Refusals, SeedEvent, SeedSender, SeededTable};
use crate::aws::fault_of;
use crate::retry::{Cause, Fault, RetryPolicy};
use crate::services::Call;
use crate::targets::lambda;
use crate::versioned::json_line;

/// The processor has a minute for a call.
const MAX_EVENTS: usize = 100;
/// Lambda takes 6 MB.
const MAX_BYTES: usize = 5_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SeedRequest {
    /// `Rules::digest`. The processor refuses any other.
    pub rules: String,
    pub route: String,
    pub table: SeededTable,
    pub events: Vec<SeedEvent>,
}

pub struct ThroughProcessor {
    client: aws_sdk_lambda::Client,
    function: String,
    /// Without events.
    request: SeedRequest,
}

impl ThroughProcessor {
    pub fn new(config: &SdkConfig, function: String, request: SeedRequest) -> Self {
        Self { client: aws_sdk_lambda::Client::new(config), function, request }
    }

    /// Fails unless the processor runs these rules, with its routes on.
    pub async fn check(&self) -> Result<(), Fault> {
        RetryPolicy::SINGLE_CALL.run(async || self.invoke(&[]).await).await.map(drop)
    }

    async fn invoke(&self, events: &[SeedEvent]) -> Result<Refusals, Fault> {
        let request = SeedRequest { events: events.to_vec(), ..self.request.clone() };
        let payload = Blob::new(json!({ "typestamp": { "seed": request } }).to_string());
        let invoked = self.client.invoke().function_name(&self.function).payload(payload).send().await;
        let invoked = invoked.map_err(|error| fault_of(&lambda::ERRORS, &error))?;
        match serde_json::from_slice(invoked.payload().map_or(&[][..], AsRef::as_ref)) {
            Ok(SeedAnswer::Refused(refusals)) => Ok(refusals),
            Ok(SeedAnswer::TryAgain(words)) => Err(Fault::new(Cause::Transient, words)),
            Ok(SeedAnswer::Stop(words)) => Err(Fault::new(Cause::Configuration, words)),
            Err(_) => Err(Fault::new(
                Cause::Transient,
                format!("{} failed, or is too old to seed: see its log", self.function),
            )),
        }
    }
}

/// A fault is an answer too, since a function's error goes to its log, and a target's words may quote an item.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SeedAnswer {
    Refused(Refusals),
    TryAgain(String),
    Stop(String),
}

impl From<Result<Refusals, Fault>> for SeedAnswer {
    fn from(sent: Result<Refusals, Fault>) -> Self {
        match sent {
            Ok(refusals) => Self::Refused(refusals),
            Err(fault) if fault.is_transient() => Self::TryAgain(fault.to_string()),
            Err(fault) => Self::Stop(fault.to_string()),
        }
    }
}

impl SeedSender for ThroughProcessor {
    fn send<'c>(&'c self, events: &'c [SeedEvent]) -> Call<'c, Refusals> {
        Box::pin(async move {
            let (mut refusals, mut start) = (Refusals::new(), 0);
            while start < events.len() {
                let mut bytes = 0;
                let fits = |event: &&SeedEvent| {
                    bytes += json_line(event).len();
                    bytes <= MAX_BYTES
                };
                let count = events[start..].iter().take(MAX_EVENTS).take_while(fits).count().max(1);
                let call = async || self.invoke(&events[start..start + count]).await;
                let refused = RetryPolicy::SEED_TARGET.run(call).await?;
                refusals.extend(refused.into_iter().map(|(position, words)| (start + position, words)));
                start += count;
            }
            Ok(refusals)
        })
    }
}

//! The services on AWS. Only this module calls the SDK for the functions.

mod bucket;
mod bus;
mod function;
mod headers;
mod http;
mod location;
mod queue;
mod table;
mod topic;

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, ConfigLoader, Region, SdkConfig};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use futures_util::TryFutureExt as _;

pub use bucket::{S3Bucket, s3_client};
pub use function::unreserved_concurrency;
pub(crate) use http::Preloading;
pub use location::Location;
pub use table::DynamoDb;

use crate::fault::{Callee, Cause, Fault};
use crate::lane::patiently;
use crate::message::Message;
use crate::rules::Service;
use crate::services::Target;

const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The SDK's usual sources of configuration. Its retries and timeouts are off: ours know the deadline,
/// and see the entries that fail inside an HTTP 200.
pub fn sdk_loader() -> ConfigLoader {
    aws_config::defaults(BehaviorVersion::latest())
        .app_name(AppName::new("typestamp").expect("a valid name"))
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
}

/// The configuration for calls to this address. The SDK takes no region from an ARN or a queue's URL.
pub fn config_for(config: &SdkConfig, address: &str) -> SdkConfig {
    match Location::of(address).region {
        Some(region) => config.to_builder().region(Region::new(region.to_owned())).build(),
        None => config.clone(),
    }
}

/// `None` for a handler, which is not on AWS. All clients share the connections and credentials of `config`.
pub fn target(config: &SdkConfig, service: Service, address: String) -> Option<Box<dyn Target>> {
    let config = &config_for(config, &address);
    Some(match service {
        Service::Sqs => Box::new(queue::Queue { client: aws_sdk_sqs::Client::new(config), url: address }),
        Service::Sns => Box::new(topic::Topic { client: aws_sdk_sns::Client::new(config), arn: address }),
        Service::EventBridge => Box::new(bus::Bus::new(aws_sdk_eventbridge::Client::new(config), address)),
        Service::Lambda => Box::new(function::Function::new(aws_sdk_lambda::Client::new(config), address)),
        Service::Handler => return None,
    })
}

type Sent<T, E> = Result<T, SdkError<E, HttpResponse>>;

/// Waits a bounded time for an SDK call, and sorts its error.
pub async fn answer<T, E>(callee: Callee, call: impl Future<Output = Sent<T, E>>) -> Result<T, Fault>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    in_time(CALL_TIMEOUT, call).await?.map_err(|error| fault_of(callee, &error))
}

/// [`answer`] for a call that is safe to repeat, and that no lane retries.
pub async fn patient_answer<T, E, F>(callee: Callee, call: impl Fn() -> F) -> Result<T, Fault>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
    F: Future<Output = Sent<T, E>>,
{
    patiently(async || answer(callee, call()).await).await
}

// An `async fn` would hold the SDK's large future twice.
fn in_time<T>(limit: Duration, call: impl Future<Output = T>) -> impl Future<Output = Result<T, Fault>> {
    let timed_out = move |_| Fault::new(Cause::Passing, format!("no answer in {} s", limit.as_secs()));
    tokio::time::timeout(limit, call).map_err(timed_out)
}

pub fn fault_of<E>(callee: Callee, error: &SdkError<E, HttpResponse>) -> Fault
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    if let SdkError::ServiceError(answered) = error {
        let (status, refusal) = (answered.raw().status().as_u16(), answered.err());
        if status >= 300 {
            return Fault::of_call(
                callee,
                status,
                refusal.code().unwrap_or_default(),
                refusal.message().unwrap_or_default(),
            );
        }
        return Fault::new(Cause::Passing, "the answer could not be read");
    }
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let detail = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    let fault = match error {
        SdkError::DispatchFailure(failure) if failure.is_io() || failure.is_timeout() => {
            Fault::new(Cause::Passing, "cannot reach the service")
        }
        SdkError::DispatchFailure(_) => {
            Fault::new(Cause::Passing, "cannot send the request: check the AWS region and credentials")
        }
        SdkError::ConstructionFailure(_) => Fault::new(Cause::SetUp, "cannot build the request"),
        _ => Fault::new(Cause::Passing, "the answer did not arrive whole"),
    };
    fault.with_detail(detail)
}

fn unbuildable(error: impl std::error::Error) -> Fault {
    Fault::new(Cause::SetUp, "cannot build the request").with_detail(error.to_string())
}

/// The attributes that subscribers of a queue or topic can filter on.
fn attributes<'m>(message: &Message<'m>) -> [(&'static str, &'m str); 2] {
    [("entity", message.about.label()), ("op", message.about.notice.op.as_str())]
}

/// SQS and SNS count each attribute's name, type and value.
fn size_with_attributes(message: &Message<'_>) -> usize {
    let attributes = attributes(message).map(|(name, value)| name.len() + "String".len() + value.len());
    message.body.len() + attributes.iter().sum::<usize>()
}

/// Results by position, from a batch answer that names entries by it. An entry that it leaves out has failed.
fn by_position<'a>(
    count: usize,
    accepted: impl Iterator<Item = &'a str>,
    failed: impl Iterator<Item = (&'a str, Fault)>,
) -> Vec<Result<(), Fault>> {
    let mut results = vec![None; count];
    for (id, result) in accepted.map(|id| (id, Ok(()))).chain(failed.map(|(id, fault)| (id, Err(fault)))) {
        if let Some(slot) = id.parse().ok().and_then(|position: usize| results.get_mut(position)) {
            *slot = Some(result);
        }
    }
    results.into_iter().map(|result| result.unwrap_or_else(|| Err(Fault::unanswered()))).collect()
}

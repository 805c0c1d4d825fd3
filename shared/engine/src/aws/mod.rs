//! The table and the bucket on the AWS SDK, and what all calls to AWS share.

mod bucket;
mod clock;
mod folder;
mod headers;
mod http;
mod location;
pub mod questions;
mod signer;
mod table;
mod values;

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, ConfigLoader, Region, SdkConfig};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use futures_util::TryFutureExt as _;

use crate::retry::{Cause, Fault, KnownErrors, with_retries};

pub use bucket::{BUCKET_ERRORS, S3Bucket, s3_client};
pub use clock::AwsClock;
pub use folder::S3Folder;
pub use http::Preloading;
pub use location::{Account, Location, table_name};
pub use table::{DynamoDb, TABLE_ERRORS, mistyped_index_key};
pub use values::{SdkItem, from_sdk, item_to_sdk, scalar_to_sdk, value_to_sdk};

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
pub fn config_for(config: &SdkConfig, location: Location<'_>) -> SdkConfig {
    match location.region {
        Some(region) => config.to_builder().region(Region::new(region.to_owned())).build(),
        None => config.clone(),
    }
}

type Sent<T, E> = Result<T, SdkError<E, HttpResponse>>;

/// Waits a bounded time for an SDK call, and sorts its error.
pub async fn call_once<T, E>(known: &KnownErrors, call: impl Future<Output = Sent<T, E>>) -> Result<T, Fault>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    in_time(CALL_TIMEOUT, call).await?.map_err(|error| fault_of(known, &error))
}

/// [`call_once`] for a call that is safe to repeat, and that no lane retries.
pub async fn call_with_retries<T, E, F>(known: &KnownErrors, call: impl Fn() -> F) -> Result<T, Fault>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
    F: Future<Output = Sent<T, E>>,
{
    with_retries(async || call_once(known, call()).await).await
}

// An `async fn` would hold the SDK's large future twice.
fn in_time<T>(limit: Duration, call: impl Future<Output = T>) -> impl Future<Output = Result<T, Fault>> {
    let timed_out = move |_| Fault::new(Cause::Transient, format!("no answer in {} s", limit.as_secs()));
    tokio::time::timeout(limit, call).map_err(timed_out)
}

pub fn fault_of<E>(known: &KnownErrors, error: &SdkError<E, HttpResponse>) -> Fault
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    if let SdkError::ServiceError(answered) = error {
        let (status, refusal) = (answered.raw().status().as_u16(), answered.err());
        if status >= 300 {
            return Fault::of_call(
                known,
                status,
                refusal.code().unwrap_or_default(),
                refusal.message().unwrap_or_default(),
            );
        }
        return Fault::new(Cause::Transient, "the answer could not be read");
    }
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let detail = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    let fault = match error {
        SdkError::DispatchFailure(failure) if failure.is_io() || failure.is_timeout() => {
            Fault::new(Cause::Transient, "cannot reach the service")
        }
        SdkError::DispatchFailure(_) => {
            Fault::new(Cause::Transient, "cannot send the request: check the AWS region and credentials")
        }
        SdkError::ConstructionFailure(_) => Fault::new(Cause::Configuration, "cannot build the request"),
        _ => Fault::new(Cause::Transient, "the answer did not arrive whole"),
    };
    fault.with_detail(detail)
}

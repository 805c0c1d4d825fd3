//! A handler that does nothing with its event: the floor that `make bench` measures the function against.

use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde::de::IgnoredAny;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let handler = async |_: LambdaEvent<IgnoredAny>| Ok::<_, Error>(serde_json::json!({ "batchItemFailures": [] }));
    lambda_runtime::run(service_fn(handler)).await
}

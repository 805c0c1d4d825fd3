//! A handler that receives its event and does not read it: the floor that `make bench` measures against.

use lambda_runtime::tower::util::MapRequestLayer;
use lambda_runtime::{Error, LambdaEvent, LambdaInvocation, Runtime, service_fn};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let drop_payload = MapRequestLayer::new(|mut invocation: LambdaInvocation| {
        invocation.body = "null".into();
        invocation
    });
    let handler = async |_: LambdaEvent<()>| Ok::<_, Error>(serde_json::json!({ "batchItemFailures": [] }));
    Runtime::new(service_fn(handler)).layer(drop_payload).run().await
}

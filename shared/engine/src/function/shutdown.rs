//! Hearing that Lambda is about to end the process.
//!
//! Lambda sends SIGTERM, and waits half a second, only if the function has an extension. So we register one that asks
//! for no events. `lambda_runtime` has a helper for this, but it panics where registering fails, as on emulators.

use std::time::Duration;

use lambda_runtime_api_client::body::Body;
use lambda_runtime_api_client::{PooledClient, build_request};

use super::Error;

const REGISTERING_TIME: Duration = Duration::from_secs(1);

/// Await this before the first poll for an invocation. The future that it gives ends on SIGTERM.
pub async fn listen_for_shutdown() -> impl Future<Output = ()> {
    let terminated = terminated();
    if let Err(reason) = register_in_time().await {
        tracing::warn!(%reason, "cannot register for shutdown, so the metrics of the last minute may be lost");
    }
    terminated
}

/// The task goes on past the timeout. An extension that Lambda accepts late must still ask for its first event.
async fn register_in_time() -> Result<(), Error> {
    tokio::time::timeout(REGISTERING_TIME, tokio::spawn(register())).await??
}

async fn register() -> Result<(), Error> {
    const IDENTIFIER: &str = "Lambda-Extension-Identifier";
    let client = PooledClient::builder().build();
    let request = build_request().method("POST").uri("/2020-01-01/extension/register");
    let request = request.header("Lambda-Extension-Name", "typestamp").header("Content-Type", "application/json");
    let answer = client.call(request.body(Body::from(r#"{"events":[]}"#))?).await?;
    let identifier = answer.headers().get(IDENTIFIER).filter(|_| answer.status().is_success());
    let identifier = identifier.ok_or_else(|| format!("the Runtime API answered {}", answer.status()))?;
    // The function's start is not over until each extension has asked for its first event. None will come.
    let next = build_request().uri("/2020-01-01/extension/event/next").header(IDENTIFIER, identifier);
    tokio::spawn(client.call(next.body(Body::empty())?));
    Ok(())
}

#[cfg(unix)]
fn terminated() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let signals = signal(SignalKind::terminate());
    async {
        match signals {
            Ok(mut signals) => _ = signals.recv().await,
            Err(_) => std::future::pending().await,
        }
    }
}

#[cfg(not(unix))]
fn terminated() -> impl Future<Output = ()> {
    std::future::pending()
}

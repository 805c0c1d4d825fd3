//! What a local stack is started with, and how it is reached.

use anyhow::{Context as _, Result};
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_dynamodb::config::{Credentials, SharedCredentialsProvider};
use serde_json::Value;
use tokio::net::TcpListener;

pub const LOOPBACK: &str = "127.0.0.1";

pub struct Options<'o> {
    pub table: &'o str,
    /// Empty for those of the model, or else strings.
    pub key_types: &'o [String],
    /// The table of a model, as `CreateTable` takes it.
    pub model: Option<&'o Value>,
    /// The port of `cargo lambda watch`.
    pub watch: Option<u16>,
}

impl<'o> Options<'o> {
    /// With string keys.
    pub fn of_demo(table: &'o str) -> Self {
        Self { table, key_types: &[], model: None, watch: None }
    }
}

/// Reads nothing from the environment, so that it cannot reach an account or a proxy.
pub fn loopback(url: &str) -> SdkConfig {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new("us-east-1"))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("local", "local", None, None, "local")))
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .retry_config(RetryConfig::disabled())
        .endpoint_url(url)
        .build()
}

/// Also gives the URL.
pub async fn listen(host: &str, port: u16) -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind((host, port)).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {host}:{port}; choose another with --host or --port"))?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}

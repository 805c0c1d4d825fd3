//! What a local stack is started with, and how it is reached.

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_dynamodb::config::{Credentials, SharedCredentialsProvider};
use typestamp_core::schema::IndexSchema;

pub struct Options<'o> {
    pub table: &'o str,
    pub port: u16,
    pub key_types: &'o [String],
    /// Those that the table has, beside the ones that the rules name.
    pub indexes: &'o [IndexSchema],
    /// The port of `cargo lambda watch`.
    pub watch: Option<u16>,
}

impl<'o> Options<'o> {
    /// On free ports, with string keys.
    pub fn of_demo(table: &'o str) -> Self {
        Self { table, port: 0, key_types: &[], indexes: &[], watch: None }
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

//! The rules in the application, through the Rust library and a real engine. `make test-packages` has Node.js and Python.

mod attach;
mod attach_property;
mod prepared_property;
mod query;
mod query_property;
mod random_writes;

use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_dynamodb::{Client, Config};
use serde_json::Value;
use typestamp_engine::aws::SdkItem;
use typestamp_engine::aws::questions::item_of_json;

fn client(url: &str) -> Client {
    let config = Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(url)
        .region(Region::new("us-east-1"));
    Client::from_conf(
        config
            .credentials_provider(Credentials::new("test", "test", None, None, "test"))
            .retry_config(RetryConfig::disabled())
            .build(),
    )
}

fn sdk(item: &Value) -> Option<SdkItem> {
    item_of_json(item)
}

fn pick<T: Clone>(options: &[T]) -> T {
    options[fastrand::usize(..options.len())].clone()
}

/// `ROUNDS=50` runs each property fifty times as long.
fn rounds(usual: usize) -> usize {
    usual * std::env::var("ROUNDS").map_or(1, |times| times.parse().unwrap())
}

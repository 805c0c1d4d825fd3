//! The user's AWS account, as the commands reach it.

mod deployed;
mod live_table;
mod objects;
mod processor;
mod readers;

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use aws_config::SdkConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_sdk_dynamodb::types::TableDescription;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt as _;
use tracing_subscriber::util::SubscriberInitExt as _;
use typestamp_engine::aws::{DynamoDb, sdk_loader};
use typestamp_engine::retry::OUTAGE_LOG;

pub use deployed::{Deployed, error_message, invoke, variable_of};
pub use live_table::LiveTable;
pub use objects::{Objects, as_folder, split_url};
pub use processor::Processor;
pub use readers::{OnConflict, Readers, check_deployed_rules, check_writes_are_off, readers_of_earlier_streams};

/// Without these, a command that waits out an outage would seem to hang.
fn show_outage_warnings() {
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target(OUTAGE_LOG, LevelFilter::WARN))
        .try_init();
}

pub async fn config() -> Result<SdkConfig> {
    show_outage_warnings();
    // Our own timeouts end when an answer begins. This ends a download that goes quiet after that.
    let downloads =
        StalledStreamProtectionConfig::enabled().upload_enabled(false).grace_period(Duration::from_secs(60));
    let config = sdk_loader().stalled_stream_protection(downloads.build()).load().await;
    ensure!(config.region().is_some(), "no AWS region is set; set AWS_REGION or AWS_PROFILE");
    Ok(config)
}

pub async fn open_table(config: &SdkConfig, name: &str) -> Result<(DynamoDb, TableDescription)> {
    let client = DynamoDb::new(config);
    let description = client.describe(name).await.with_context(|| format!("cannot read the table {name}"))?;
    Ok((client, description))
}

//! The user's AWS account, as the commands reach it.

mod deployed;
mod objects;

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use aws_config::SdkConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_sdk_dynamodb::types::TableDescription;
use typestamp::internal::{DynamoDb, sdk_loader};

pub use deployed::{Deployed, error_message, invoke, variable_of};
pub use objects::{Objects, split_url};

pub async fn config() -> Result<SdkConfig> {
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

//! The one processor on a table's stream, for the commands that only read.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use typestamp_engine::aws::Location;
use typestamp_engine::function::Description;

use super::{Deployed, Readers};

pub struct Processor {
    pub function: Deployed,
    pub description: Description,
    /// Whether its mapping is enabled.
    pub reads_the_stream: bool,
    /// How long Lambda waits to fill a batch.
    pub batch_window: Duration,
}

impl Processor {
    /// `None` if there is none, and an error if that cannot be told.
    pub async fn of(config: &SdkConfig, table: &TableDescription, named: Option<&str>) -> Result<Option<Self>> {
        let has_a_stream = table.stream_specification().is_some_and(|stream| stream.stream_enabled);
        let Some(stream) = table.latest_stream_arn().filter(|_| has_a_stream) else { return Ok(None) };
        let mut readers = match Readers::of_stream(config, stream, named).await {
            Ok(readers) => readers,
            // A table on a local engine has no Lambda beside it.
            Err(fault) if Location::of_arn(stream).is_emulated() && !fault.is_denied() => return Ok(None),
            Err(fault) => bail!("cannot list the stream's readers: {}", fault.in_full()),
        };
        if readers.ours.len() > 1 {
            bail!("{} typestamp functions read the stream; keep one", readers.ours.len());
        }
        let Some((mapping, function)) = readers.ours.pop() else {
            return readers
                .unreadable
                .pop()
                .map_or(Ok(None), |error| Err(anyhow!("{error:#}; name the processor with --function")));
        };
        if let Some(name) = named.filter(|name| ![&function.name, &function.arn].iter().any(|own| own == name)) {
            bail!("{name} does not read this table's stream; {} does", function.name);
        }
        Ok(Some(Self {
            description: function.describe().await?,
            function,
            reads_the_stream: !matches!(mapping.state(), Some("Disabled" | "Disabling")),
            batch_window: Duration::from_secs(
                mapping.maximum_batching_window_in_seconds().unwrap_or(0).unsigned_abs().into(),
            ),
        }))
    }

    pub fn is_repairing(&self) -> bool {
        self.reads_the_stream && self.description.writes
    }
}

//! Keeps repairs off a global table on which they could erase another region's write.

use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Engine;
use crate::fault::Fault;
use crate::services::Replication;
use crate::sweep::{Unfit, unfit_replicas};

/// A table can gain a replica while the function runs.
const TRUSTED_FOR: Duration = Duration::from_secs(300);

/// By table, what we last learned and when.
#[derive(Default)]
pub struct Replicas(Mutex<HashMap<String, (Replication, Instant)>>);

impl Replicas {
    /// Why this table must not be repaired, if so. Fails when DynamoDB has never answered.
    pub async fn objection(&self, engine: &Engine, table: &str) -> Result<Option<Unfit>, Fault> {
        if engine.rules.table.single_writer_region {
            return Ok(None);
        }
        // The first repair asks, and the others wait here for its answer.
        let mut known = self.0.lock().await;
        if let Some((replication, _)) = known.get(table).filter(|(_, at)| at.elapsed() < TRUSTED_FOR) {
            return Ok(unfit_replicas(&engine.rules, replication));
        }
        let replication = match engine.services.table.replication(table).await {
            Ok(replication) => replication,
            Err(fault) => known.get(table).ok_or(fault)?.0.clone(),
        };
        let objection = unfit_replicas(&engine.rules, &replication);
        if let Some(unfit) = &objection {
            tracing::error!(table, "repairs are withheld: {unfit}");
        } else if let Replication::Unknown(fault) = &replication {
            tracing::warn!(table, %fault, "cannot tell whether this is a global table, so repairs go on");
        }
        known.insert(table.to_owned(), (replication, Instant::now()));
        Ok(objection)
    }
}

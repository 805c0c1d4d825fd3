//! Keeps repairs off a global table on which they could erase another region's write.

use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Engine;
use crate::retry::Fault;
use crate::services::Replication;
use crate::table_checks::{TableProblem, replica_problem};

/// A table can gain a replica while the function runs.
const TRUSTED_FOR: Duration = Duration::from_secs(300);

/// By table, what we last learned and when.
#[derive(Default)]
pub struct Replicas(Mutex<HashMap<String, (Replication, Instant)>>);

impl Replicas {
    /// Why this table must not be repaired, if so. Fails when DynamoDB has never answered.
    pub async fn problem(&self, engine: &Engine, table: &str) -> Result<Option<TableProblem>, Fault> {
        if engine.rules.table.single_writer_region {
            return Ok(None);
        }
        // The first repair asks, and the others wait here for its answer.
        let mut known = self.0.lock().await;
        if let Some((replication, _)) = known.get(table).filter(|(_, at)| at.elapsed() < TRUSTED_FOR) {
            return Ok(replica_problem(&engine.rules, replication));
        }
        let replication = match engine.services.table.replication(table).await {
            // A role that lost its permission has not made the table safe.
            Ok(Replication::Unknown(_)) if matches!(known.get(table), Some((Replication::Eventual, _))) => {
                Replication::Eventual
            }
            Ok(replication) => replication,
            Err(fault) => known.get(table).ok_or(fault)?.0.clone(),
        };
        let problem = replica_problem(&engine.rules, &replication);
        if let Some(problem) = &problem {
            tracing::error!(table, "repairs are withheld: {problem}");
        } else if let Replication::Unknown(fault) = &replication {
            tracing::warn!(table, %fault, "cannot tell whether this is a global table, so repairs go on");
        }
        known.insert(table.to_owned(), (replication, Instant::now()));
        Ok(problem)
    }
}

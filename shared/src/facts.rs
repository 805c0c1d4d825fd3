//! What each table has said of itself, for as long as that is trusted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use aws_sdk_dynamodb::Client;
use typestamp_core::ask::Facts;

#[derive(Debug, Clone, Default)]
pub(crate) struct KeptFacts(Arc<Mutex<HashMap<String, (Facts, Instant)>>>);

fn name_of(client: &Client, table: &str) -> String {
    format!("{}/{table}", client.config().region().map_or("", AsRef::as_ref))
}

impl KeptFacts {
    pub fn of(&self, client: &Client, table: &str) -> Option<Facts> {
        let tables = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (facts, learnt) = tables.get(&name_of(client, table))?;
        (learnt.elapsed().as_secs() < facts.seconds.into()).then(|| facts.clone())
    }

    pub fn keep(&self, client: &Client, table: &str, facts: Facts) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(name_of(client, table), (facts, Instant::now()));
    }
}

//! A live table, read by a parallel Scan under a rate limit.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use tokio::runtime::Handle;
use typestamp_engine::aws::DynamoDb;
use typestamp_engine::job::read_page;
use typestamp_engine::retry::RateLimiter;
use typestamp_engine::services::Segment;

use super::{Chunk, Extent, Portion, Source};
use crate::aws::LiveTable;

/// The table's items, or the entries of one of its indexes.
pub fn scan(table: &LiveTable, index: Option<&str>, limiter: &Arc<RateLimiter>, segments: u32) -> Source {
    let part = |number| -> Box<dyn Portion> {
        Box::new(Scan {
            runtime: Handle::current(),
            client: table.client.clone(),
            table: table.name.as_str().into(),
            index: index.map(str::to_owned),
            segment: Segment { number, of: segments },
            limiter: Arc::clone(limiter),
            cursor: None,
            is_done: false,
        })
    };
    let items = table.description.item_count().filter(|&items| items > 0 && index.is_none());
    let extent = items.map_or(Extent::Unknown, |items| Extent::Items(items.unsigned_abs()));
    Source {
        schema: Some(table.schema.clone()),
        live: Some(table.clone()),
        // They mostly wait for the network.
        workers: segments as usize,
        ..Source::new(&table.name, (0..segments).map(part).collect(), extent)
    }
}

struct Scan {
    runtime: Handle,
    client: DynamoDb,
    table: Arc<str>,
    index: Option<String>,
    segment: Segment,
    limiter: Arc<RateLimiter>,
    cursor: Option<String>,
    is_done: bool,
}

impl Portion for Scan {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        if self.is_done {
            return Ok(None);
        }
        let read = read_page(
            &self.client,
            &self.limiter,
            (&self.table, self.index.as_deref()),
            self.segment,
            self.cursor.as_deref(),
        );
        let page = self.runtime.block_on(read).with_context(|| format!("cannot scan the table {}", self.table))?;
        (self.is_done, self.cursor) = (page.last_key.is_none(), page.last_key);
        Ok(Some(Chunk::new(page.items.join("\n"), Arc::clone(&self.table), "item", 0)))
    }
}

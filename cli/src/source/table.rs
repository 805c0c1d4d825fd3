//! A live table, read by a parallel Scan under a rate limit.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use tokio::runtime::Handle;
use typestamp_engine::aws::DynamoDb;
use typestamp_engine::job::{Rate, read_page};
use typestamp_engine::retry::RateLimiter;
use typestamp_engine::services::Segment;
use typestamp_engine::table_facts::schema_of;

use super::{Chunk, Extent, Portion, Source, SourceArgs};
use crate::aws;
use crate::output::note;

pub async fn open(name: &str, args: &SourceArgs) -> Result<Source> {
    let (client, description) = aws::open_table(&aws::config().await?, name).await?;
    let rate = Rate::for_reads(&description, args.max_rcu);
    note!("{rate}");
    let limiter = Arc::new(RateLimiter::new(rate.units_per_second));
    let part = |number| -> Box<dyn Portion> {
        Box::new(Scan {
            runtime: Handle::current(),
            client: client.clone(),
            table: name.into(),
            segment: Segment { number, of: args.segments },
            limiter: Arc::clone(&limiter),
            cursor: None,
            is_done: false,
        })
    };
    let extent = description
        .item_count()
        .filter(|&items| items > 0)
        .map_or(Extent::Unknown, |items| Extent::Items(items.unsigned_abs()));
    Ok(Source {
        schema: Some(schema_of(&description)),
        // They mostly wait for the network.
        workers: args.segments as usize,
        ..Source::new(name, (0..args.segments).map(part).collect(), extent)
    })
}

struct Scan {
    runtime: Handle,
    client: DynamoDb,
    table: Arc<str>,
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
        let read = read_page(&self.client, &self.limiter, &self.table, self.segment, self.cursor.as_deref());
        let page = self.runtime.block_on(read).with_context(|| format!("cannot scan the table {}", self.table))?;
        (self.is_done, self.cursor) = (page.last_key.is_none(), page.last_key);
        Ok(Some(Chunk { text: page.items.join("\n"), origin: Arc::clone(&self.table), unit: "item", lines_before: 0 }))
    }
}

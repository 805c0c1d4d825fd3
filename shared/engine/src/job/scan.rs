//! Reads a table within a budget.

use crate::retry::{Cause, Fault, RateLimiter, through_outages};
use crate::services::{ConsistentReads, ManyItems, Page, ScanRequest, Segment, Table};

/// The most keys of one `BatchGetItem`.
pub const KEYS_AT_ONCE: usize = 100;

/// A scan's cost is known only afterwards, so each page waits until those before it are paid for.
pub async fn read_page(
    client: &dyn Table,
    limiter: &RateLimiter,
    (table, index): (&str, Option<&str>),
    segment: Segment,
    after: Option<&str>,
) -> Result<Page, Fault> {
    limiter.spend(0.0).await;
    let request = ScanRequest { segment, after, limit: page_limit(limiter.units_per_second()), index };
    let page = through_outages(async || client.scan(table, request).await).await?;
    limiter.charge(page.read_units);
    Ok(page)
}

/// The items that have these 1 to 100 keys, read consistently and in no order.
pub async fn read_items(
    client: &dyn ConsistentReads,
    limiter: &RateLimiter,
    table: &str,
    keys: &[String],
) -> Result<Vec<String>, Fault> {
    let (mut items, mut unread) = (Vec::new(), keys.to_vec());
    while !unread.is_empty() {
        // Only the rest is asked for again. Its retries are used up here, so no caller starts from the top.
        let answer = through_outages(async || read_some(client, limiter, table, &unread).await).await;
        let answer = answer
            .map_err(|fault| if fault.is_transient() { fault.with_cause(Cause::Configuration) } else { fault })?;
        items.extend(answer.items);
        unread = answer.unread;
    }
    Ok(items)
}

async fn read_some(
    client: &dyn ConsistentReads,
    limiter: &RateLimiter,
    table: &str,
    keys: &[String],
) -> Result<ManyItems, Fault> {
    // Each costs a unit at least, also where there is no item.
    limiter.spend(keys.len() as f64).await;
    let answer = client.get_many(table, &Vec::from_iter(keys.iter().map(String::as_str))).await?;
    limiter.charge((answer.read_units - keys.len() as f64).max(0.0));
    if answer.unread.len() == keys.len() {
        return Err(Fault::new(Cause::Throttled, "DynamoDB read none of the items"));
    }
    Ok(answer)
}

/// A full page would take a small table's capacity for minutes at one stroke. These many items are about a second's.
pub fn page_limit(read_units_per_second: f64) -> Option<u32> {
    const FULL_PAGE_UNITS: f64 = 128.0;
    const ITEMS_PER_UNIT: f64 = 4.0;
    const FEWEST_ITEMS: u32 = 25;
    (read_units_per_second < FULL_PAGE_UNITS).then(|| FEWEST_ITEMS.max((read_units_per_second * ITEMS_PER_UNIT) as u32))
}

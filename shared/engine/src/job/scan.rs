//! Scans a table within a budget.

use crate::retry::{Fault, RateLimiter, through_outages};
use crate::services::{Page, ScanRequest, Segment, Table};

/// A scan's cost is known only afterwards, so each page waits until those before it are paid for.
pub async fn read_page(
    client: &dyn Table,
    limiter: &RateLimiter,
    table: &str,
    segment: Segment,
    after: Option<&str>,
) -> Result<Page, Fault> {
    limiter.spend(0.0).await;
    let request = ScanRequest { segment, after, limit: page_limit(limiter.units_per_second()) };
    let page = through_outages(async || client.scan(table, request).await).await?;
    limiter.charge(page.read_units);
    Ok(page)
}

/// A full page would take a small table's capacity for minutes at one stroke. These many items are about a second's.
pub fn page_limit(read_units_per_second: f64) -> Option<u32> {
    const FULL_PAGE_UNITS: f64 = 128.0;
    const ITEMS_PER_UNIT: f64 = 4.0;
    const FEWEST_ITEMS: u32 = 25;
    (read_units_per_second < FULL_PAGE_UNITS).then(|| FEWEST_ITEMS.max((read_units_per_second * ITEMS_PER_UNIT) as u32))
}

//! `explain --route`: the events that one route would send.

use anyhow::{Result, anyhow};
use typestamp_core::process::{Delivery, NOTHING_EARLIER, RoutedChange, SentBy, TableKeys, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::{Body, Envelope, read_records};

/// `None` if the route, given by its position, does not take the record.
pub fn event_of(rules: &Rules, route: usize, record: &str) -> Result<Option<String>> {
    let mut event = Ok(None);
    read_records(&format!(r#"{{"Records":[{record}]}}"#), |envelope, body| {
        event = body.map_err(|malformed| anyhow!("{malformed}")).and_then(|body| build(rules, route, &envelope, body));
    })?;
    event
}

fn build<'a>(rules: &Rules, route: usize, envelope: &Envelope<'a>, body: Body<'a>) -> Result<Option<String>> {
    let change = body.into_change(envelope, rules)?;
    let outcome = process(rules, change.op, change.images(), NOTHING_EARLIER);
    if outcome.skip(route).is_some() {
        return Ok(None);
    }
    let (change, table) = (&RoutedChange::new(rules, change, outcome), envelope.table().unwrap_or_default());
    let delivery =
        Delivery { rules, envelope, change, table, table_keys: TableKeys::NOT_ASKED, route, sent_by: SentBy::Stream };
    // A file may spread its images over lines. In JSON, a line break can only be white space.
    Ok(Some(delivery.message().body.lines().map(str::trim_start).collect()))
}

//! `explain --route`: the events that one route would send.

use anyhow::{Result, anyhow};
use typestamp_core::decide::classify;
use typestamp_core::rules::Rules;
use typestamp_core::stream::{Body, Delivery, Envelope, RoutedChange, TypedChange, read_records};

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
    let classes = [&change.new, &change.old].map(|image| image.as_ref().map(|image| classify(rules, image)));
    let (new, old) = (change.new.as_ref().zip(classes[0].as_ref()), change.old.as_ref().zip(classes[1].as_ref()));
    let typed = TypedChange::new(rules, change.op, new, old);
    if !typed.routes().contains(&route) {
        return Ok(None);
    }
    let diff = typed.diff;
    let change = RoutedChange::new(rules, change, classes, diff);
    let table = envelope.table().unwrap_or_default();
    let delivery = Delivery { envelope, change: &change, table, route: &rules.routes[route], replayed: false };
    // A file may spread its images over lines. In JSON, a line break can only be white space.
    Ok(Some(delivery.message().body.lines().map(str::trim_start).collect()))
}

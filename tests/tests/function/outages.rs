//! Outages of minutes, under a virtual clock.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};
use typestamp_core::decide::GuardedWrite;
use typestamp_core::rules::Rules;
use typestamp_engine::backfill::{Backfill, BackfillOptions};
use typestamp_engine::batch::{Engine, Services, Settings};
use typestamp_engine::job::{Budget, Progress, run_segment};
use typestamp_engine::metrics::Metric;
use typestamp_engine::retry::{Cause, Fault};
use typestamp_engine::services::{Bucket, Call, Page, ScanRequest, Segment, Table, Updated};
use typestamp_engine::table_facts::TableFacts;
use typestamp_engine::targets::handler::Handler;
use typestamp_tests::{DOCS, doc, record};

use crate::{insert, routed};

const MINUTE: Duration = Duration::from_secs(60);

/// A table of one untyped item, and a bucket. Scans and writes fail until their time.
struct Recovering {
    scans_from: Instant,
    writes_from: Instant,
}

fn once<'c, T: 'c>(from: Instant, answer: T) -> Call<'c, T> {
    Box::pin(async move { if Instant::now() < from { Err(Fault::new(Cause::Transient, "down")) } else { Ok(answer) } })
}

impl Table for Recovering {
    fn update<'c>(&'c self, _: &'c str, _: &GuardedWrite<'_>) -> Call<'c, Updated> {
        once(self.writes_from, Updated::Written { units: None })
    }

    fn get<'c>(&'c self, _: &'c str, _: &'c str) -> Call<'c, Option<String>> {
        once(self.scans_from, None)
    }

    fn scan<'c>(&'c self, _: &'c str, _: ScanRequest<'c>) -> Call<'c, Page> {
        once(self.scans_from, Page { items: vec![doc(1, json!({})).to_string()], last_key: None, read_units: 1.0 })
    }

    fn facts<'c>(&'c self, _: &'c str) -> Call<'c, TableFacts> {
        once(self.scans_from, TableFacts::default())
    }
}

impl Bucket for Recovering {
    fn name(&self) -> &str {
        "aside"
    }

    fn put(&self, _: String, _: String) -> Call<'_, ()> {
        once(self.writes_from, ())
    }
}

async fn backfill_through(outage: Duration) -> Result<u64, Fault> {
    let client = &Recovering { scans_from: Instant::now() + outage, writes_from: Instant::now() + 2 * outage };
    let rules = &Rules::parse(DOCS, "docs").unwrap();
    let options = &BackfillOptions {
        table: "docs".into(),
        segments: 1,
        types: Vec::new(),
        allow_removals: false,
        dry_run: false,
        restamp: Vec::new(),
    };
    let backfill = Backfill { rules, client, options, indexes: &[], budget: &Budget::new(1e6, 1e6, 1), journal: None };
    let mut progress = Progress::default();
    run_segment(
        &backfill,
        Segment { number: 0, of: 1 },
        &mut progress,
        std::future::pending(),
        async |_: &Progress, _: &[_]| Ok::<_, Fault>(()),
    )
    .await?;
    Ok(progress.counts.repaired)
}

#[tokio::test(start_paused = true)]
async fn a_backfill_waits_out_ten_minutes_but_not_an_hour() {
    assert_eq!(backfill_through(10 * MINUTE).await, Ok(1));
    assert_eq!(backfill_through(60 * MINUTE).await.unwrap_err().summary, "down");
}

/// A handler that takes as long as `delay` says.
fn slow(delay: Rc<Cell<Duration>>) -> Box<Handler> {
    Box::new(Handler::from_fn(move |_| {
        let delay = delay.get();
        Box::pin(async move {
            sleep(delay).await;
            Ok(())
        })
    }))
}

#[tokio::test(start_paused = true)]
async fn a_parked_route_that_hangs_costs_under_a_tenth_of_the_time_and_comes_back() {
    let rules =
        routed("to = { handler = 'a' }") + "[[routes]]\nname = 'dead'\non_failure = 'park'\nto = { handler = 'b' }";
    let (delay, started) = (Rc::new(Cell::new(600 * MINUTE)), Instant::now());
    let sound = || Box::new(Recovering { scans_from: started, writes_from: started });
    let services =
        Services { table: sound(), targets: vec![slow(Rc::default()), slow(Rc::clone(&delay))], bucket: Some(sound()) };
    let engine = Engine::new(
        Rules::parse(&rules, "rules").unwrap(),
        Settings { table: None, writes: true, routes: true },
        services,
    );
    let invoke = async |number: usize| {
        let (payload, start) = (json!({ "Records": [insert(number, json!({}))] }).to_string(), Instant::now());
        let report = engine.process(&payload, start + MINUTE).await.unwrap();
        assert_eq!(report.checkpoint, None);
        let took = start.elapsed();
        sleep(Duration::from_secs(1)).await;
        ([Metric::Deliveries, Metric::Quarantined].map(|metric| report.counters.total(metric)), took)
    };
    let mut waited = Duration::ZERO;
    for number in 0..3_600 {
        let (counts, took) = invoke(number).await;
        assert_eq!(counts, [1, 1]);
        waited += took;
    }
    assert!(waited < started.elapsed() / 10, "{waited:?}");

    // It is back, though slow.
    delay.set(Duration::from_secs(10));
    for number in 0..300 {
        invoke(number).await;
    }
    assert_eq!(invoke(0).await.0, [2, 0]);
}

/// A route that parks, whose handler fails on the item `DOC#0` after `delay`. Returns deliveries and time per batch.
async fn with_one_bad_item(delay: Duration, batches: &[std::ops::Range<usize>]) -> Vec<(u64, Duration)> {
    let handler = Handler::from_fn(move |event| {
        let is_bad = event.body.contains("DOC#0\"");
        Box::pin(async move {
            if is_bad {
                sleep(delay).await;
                return Err(Fault::new(Cause::Transient, "failed"));
            }
            Ok(())
        })
    });
    let sound = || Box::new(Recovering { scans_from: Instant::now(), writes_from: Instant::now() });
    let rules = Rules::parse(&routed("on_failure = 'park'\nto = { handler = 'a' }"), "rules").unwrap();
    let services = Services { table: sound(), targets: vec![Box::new(handler)], bucket: Some(sound()) };
    let engine = Engine::new(rules, Settings { table: None, writes: true, routes: true }, services);
    let mut outcomes = Vec::new();
    for batch in batches {
        let records: Vec<_> = batch.clone().map(|number| insert(number, json!({}))).collect();
        let start = Instant::now();
        let report = engine.process(&json!({ "Records": records }).to_string(), start + MINUTE).await.unwrap();
        outcomes.push((report.counters.total(Metric::Deliveries), start.elapsed()));
    }
    outcomes
}

#[tokio::test(start_paused = true)]
async fn one_bad_item_neither_parks_the_others_nor_slows_every_batch() {
    assert_eq!(with_one_bad_item(Duration::ZERO, &[0..1, 0..51]).await[1].0, 50);
    let hanging = with_one_bad_item(600 * MINUTE, &[0..5, 0..5, 0..5]).await;
    assert_eq!(hanging[1..], [(4, Duration::from_secs(1)); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_real_change_that_needs_no_repair_still_releases_the_brake() {
    let table = Box::new(Recovering { scans_from: Instant::now(), writes_from: Instant::now() });
    let services = Services { table, targets: Vec::new(), bucket: None };
    let engine = Engine::new(
        Rules::parse(DOCS, "docs").unwrap(),
        Settings { table: None, writes: true, routes: true },
        services,
    );
    let stamped = |revision: usize| doc(1, json!({ "EntityType": "Document", "revision": revision }));
    for round in 1..30 {
        let change = record(2 * round, stamped(round), stamped(round - 1));
        let wipe = record(2 * round + 1, doc(1, json!({ "revision": round })), stamped(round));
        for (record, writes) in [(change, 0), (wipe, 1)] {
            let report = engine.process(&json!({ "Records": [record] }).to_string(), Instant::now() + MINUTE).await;
            assert_eq!(report.unwrap().counters.total(Metric::Writes), writes, "round {round}");
        }
    }
}

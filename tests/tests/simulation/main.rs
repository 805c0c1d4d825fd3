//! The real batch code under a virtual clock, with racing writers, faults and crashes.
//!
//! `SEEDS=100000` runs more seeds, and `SEED=17` replays one.

mod model;
mod services;
mod world;

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use typestamp::internal::{Engine, Metric, Report, Rules, Services, Settings};

use services::Fake;
use world::{Seen, World};

const HAZARDS: usize = 9;
const WRITERS: usize = 3;
const WRITES_EACH: usize = 5;
const MAX_INVOCATIONS: usize = 400;

fn engine(world: &Rc<RefCell<World>>) -> Engine {
    let fake = |route| Box::new(Fake { world: Rc::clone(world), route });
    let services = Services { table: fake(0), targets: vec![fake(0), fake(1), fake(2)], bucket: Some(fake(0)) };
    Engine::new(
        Rules::parse(model::RULES, "rules").unwrap(),
        Settings { table: None, writes: true, routes: true },
        services,
    )
}

async fn write(world: Rc<RefCell<World>>) {
    for _ in 0..WRITES_EACH {
        sleep(Duration::from_millis(fastrand::u64(..80))).await;
        world.borrow_mut().application_write();
    }
}

/// `None` when the process crashed, which is at one of its awaits.
async fn invoke(engine: &Engine, payload: &str, is_calm: bool) -> Option<Report> {
    let time = if is_calm { 60_000 } else { [30, 150, 5_000][fastrand::usize(..3)] };
    let deadline = Instant::now() + Duration::from_millis(time);
    let mut polls_left = if is_calm || fastrand::u8(..5) > 0 { usize::MAX } else { fastrand::usize(1..25) };
    let mut processing = pin!(engine.process(payload, deadline));
    let report = poll_fn(|context| {
        polls_left -= 1;
        let polled = processing.as_mut().poll(context).map(Some);
        if polls_left == 0 { Poll::Ready(None) } else { polled }
    });
    let report = report.await?.unwrap();
    assert!(Instant::now() <= deadline + Duration::from_millis(1), "it answered after the deadline");
    Some(report)
}

/// Plays Lambda until the stream is quiet.
async fn simulate() -> Seen {
    let world = Rc::new(RefCell::new(World::default()));
    let writers: Vec<_> = (0..WRITERS).map(|_| tokio::task::spawn_local(write(Rc::clone(&world)))).collect();
    let (mut engine, mut position, stormy_invocations) = (engine(&world), 0, fastrand::usize(..25));
    for invocation in 0..MAX_INVOCATIONS {
        let is_calm = invocation >= stormy_invocations;
        world.borrow_mut().set_weather(is_calm);
        sleep(Duration::from_millis(fastrand::u64(..60))).await;
        let (payload, size) = world.borrow().batch(position, fastrand::usize(1..20));
        if size == 0 {
            if writers.iter().all(|writer| writer.is_finished()) && world.borrow().calls_under_way == 0 {
                return world.borrow().check_at_rest();
            }
            continue;
        }
        let Some(Report { checkpoint, tally }) = invoke(&engine, &payload, is_calm).await else {
            world.borrow_mut().note("crashes");
            engine = self::engine(&world);
            continue;
        };
        let finished = checkpoint.map_or(size, |sequence| sequence.parse::<usize>().unwrap() - position);
        assert!(finished == size || !is_calm, "it reported a record though nothing failed");
        let kinds =
            [Metric::Routed, Metric::Silent, Metric::Unrouted, Metric::Undecodable].map(|metric| tally.total(metric));
        assert_eq!(
            [kinds.iter().sum(), tally.total(Metric::Records), size as u64 - tally.total(Metric::Reported)],
            [finished as u64; 3]
        );
        if finished < size {
            world.borrow_mut().note("reports");
        }
        // Lambda may lose the answer, and deliver the batch again.
        if is_calm || fastrand::u8(..10) > 0 {
            position += finished;
        }
    }
    panic!("writing never stopped");
}

fn run(seed: u64) -> Seen {
    let seen = std::panic::catch_unwind(|| {
        fastrand::seed(seed);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        tokio::task::LocalSet::new().block_on(&runtime, simulate())
    });
    seen.unwrap_or_else(|_| panic!("replay this failure with SEED={seed}"))
}

#[test]
fn no_fault_breaks_a_guarantee() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = number("SEED") {
        return println!("{:?}", run(seed));
    }
    let seeds = number("SEEDS").unwrap_or(300);
    let mut seen = Seen::new();
    (0..seeds).flat_map(run).for_each(|(hazard, count)| *seen.entry(hazard).or_default() += count);
    println!("{seeds} seeds: {seen:?}");
    assert!(
        seen.values().filter(|&count| count * 20 > seeds).count() == HAZARDS,
        "some hazard is hardly exercised: {seen:?}"
    );
}

#[test]
fn a_seed_always_plays_the_same() {
    (0..10).for_each(|seed| assert_eq!(run(seed), run(seed)));
}

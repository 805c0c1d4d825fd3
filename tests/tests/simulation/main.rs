//! The real batch code under a virtual clock, with racing writers, faults and crashes.
//!
//! `SEEDS=100000` runs more seeds, and `SEED=17` replays one.

mod commands;
mod model;
mod seed;
mod services;
mod table;
mod undo;
mod world;

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{Instant, sleep};
use typestamp_core::rules::Rules;
use typestamp_engine::batch::{Engine, Report, Services, Settings};
use typestamp_engine::metrics::Metric;

use services::{Caller, Fake};
use world::{Seen, World};

const HAZARDS: usize = 18;
const WRITERS: usize = 3;
const WRITES_EACH: usize = 5;
const MAX_INVOCATIONS: usize = 2_000;
/// The first repair, and the ten that the brake lets through.
const UNDONE_BEFORE_THE_BRAKE: usize = 11;

fn rules() -> Arc<Rules> {
    static RULES: LazyLock<Arc<Rules>> = LazyLock::new(|| Arc::new(Rules::parse(model::RULES, "rules").unwrap()));
    Arc::clone(&RULES)
}

fn engine(world: &Rc<RefCell<World>>, caller: Caller) -> Engine {
    let fake = |route| Box::new(Fake { world: Rc::clone(world), route, caller });
    let services = Services { table: fake(0), targets: vec![fake(0), fake(1), fake(2)], bucket: Some(fake(0)) };
    Engine::new(rules(), Settings { table: None, writes: true, routes: true }, services)
}

async fn write(world: Rc<RefCell<World>>) {
    for _ in 0..WRITES_EACH {
        sleep(Duration::from_millis(fastrand::u64(..80))).await;
        world.borrow_mut().application_write();
    }
}

/// `None` when the process crashed, which is at one of its awaits.
async fn crashing_after<T>(mut polls: usize, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| {
        polls -= 1;
        let polled = work.as_mut().poll(context).map(Some);
        if polls == 0 { Poll::Ready(None) } else { polled }
    })
    .await
}

async fn invoke(world: &RefCell<World>, engine: &Engine, payload: &str, is_calm: bool) -> Option<Report> {
    let time = if is_calm { 60_000 } else { [30, 150, 5_000][fastrand::usize(..3)] };
    let deadline = Instant::now() + Duration::from_millis(time);
    // After a batch in which some events hung, the parking route gets as little as a second.
    let halfway = Instant::now() + Duration::from_millis(if is_calm { time / 2 } else { (time / 2).min(1_000) });
    world.borrow_mut().halfway = Some(halfway);
    let polls = if is_calm || fastrand::u8(..5) > 0 { usize::MAX } else { fastrand::usize(1..25) };
    let report = crashing_after(polls, engine.process(payload, deadline)).await?.unwrap();
    world.borrow_mut().may_park |= Instant::now() >= halfway;
    assert!(Instant::now() <= deadline + Duration::from_millis(1), "it answered after the deadline");
    Some(report)
}

async fn simulate() -> Seen {
    let world = Rc::new(RefCell::new(World::with_old_items()));
    let mut tasks: Vec<_> = (0..WRITERS).map(|_| spawn_local(write(Rc::clone(&world)))).collect();
    tasks.push(spawn_local(commands::backfill(Rc::clone(&world))));
    let mut position = 0;
    play_lambda(&world, &mut position, fastrand::usize(..25), &tasks).await;
    match fastrand::u8(..8) {
        0 => fight(&world, &mut position).await,
        1 => put_every_minute(&world, &mut position).await,
        _ => {}
    }
    commands::replay(&world).await;
    // The alarm tells the owner to, once the role is corrected.
    if world.borrow().has_withheld {
        world.borrow_mut().note("withheld repairs");
        commands::backfill(Rc::clone(&world)).await;
    }
    play_lambda(&world, &mut position, 0, &[]).await;
    world.borrow().check_at_rest()
}

/// A writer undoes every repair of one item until the brake ends it. The replay must then repair the item.
async fn fight(world: &Rc<RefCell<World>>, position: &mut usize) {
    world.borrow_mut().is_fighting = true;
    world.borrow_mut().put_fought_item();
    play_lambda(world, position, 0, &[]).await;
    assert_eq!(world.borrow().undone, UNDONE_BEFORE_THE_BRAKE);
    world.borrow_mut().note("fights");
    world.borrow_mut().is_fighting = false;
}

/// The same puts as in a fight, from a job that knows nothing of us. Each must be repaired.
async fn put_every_minute(world: &Rc<RefCell<World>>, position: &mut usize) {
    let engine = engine(world, Caller::Processor);
    for _ in 0..2 * UNDONE_BEFORE_THE_BRAKE {
        world.borrow_mut().put_fought_item();
        let (payload, size) = world.borrow().batch(*position, usize::MAX);
        assert_eq!(invoke(world, &engine, &payload, true).await.unwrap().checkpoint, None);
        assert!(world.borrow().is_fought_item_right(), "a slow job's item was left wrong");
        *position += size;
        sleep(Duration::from_secs(60)).await;
    }
    world.borrow_mut().note("slow jobs");
}

/// Starts a function, and feeds it until the stream is quiet and `tasks` have ended.
async fn play_lambda(
    world: &Rc<RefCell<World>>,
    position: &mut usize,
    stormy_invocations: usize,
    tasks: &[JoinHandle<()>],
) {
    let mut engine = engine(world, Caller::Processor);
    world.borrow_mut().may_park = false;
    for invocation in 0..MAX_INVOCATIONS {
        let is_calm = invocation >= stormy_invocations;
        world.borrow_mut().set_weather(is_calm);
        sleep(Duration::from_millis(fastrand::u64(..60))).await;
        let (payload, size) = world.borrow().batch(*position, fastrand::usize(1..20));
        if size == 0 {
            if is_calm && tasks.iter().all(JoinHandle::is_finished) && world.borrow().calls_under_way == 0 {
                return;
            }
            continue;
        }
        let Some(Report { checkpoint, counters }) = invoke(world, &engine, &payload, is_calm).await else {
            world.borrow_mut().note("crashes");
            world.borrow_mut().may_park = false;
            engine = self::engine(world, Caller::Processor);
            continue;
        };
        world.borrow_mut().has_withheld |= counters.total(Metric::WritesWithheld) > 0;
        let finished = checkpoint.map_or(size, |sequence| sequence.parse::<usize>().unwrap() - *position);
        assert!(finished == size || !is_calm, "it reported a record though nothing failed");
        let kinds = [Metric::Routed, Metric::Silent, Metric::Unrouted, Metric::Undecodable]
            .map(|metric| counters.total(metric));
        assert_eq!(
            [kinds.iter().sum(), counters.total(Metric::Records), size as u64 - counters.total(Metric::Reported)],
            [finished as u64; 3]
        );
        if finished < size {
            world.borrow_mut().note("reports");
        }
        match fastrand::u8(..20) {
            // Lambda loses the answer, and delivers the batch again.
            0 | 1 if !is_calm => {}
            // The records grow too old, and go to the on-failure bucket.
            2 | 3 if finished < size => {
                world.borrow_mut().expired.extend(*position + finished..*position + size);
                *position += size;
            }
            _ => *position += finished,
        }
    }
    panic!("writing never stopped");
}

fn run<F: Future<Output = Seen>>(seed: u64, simulate: fn() -> F) -> Seen {
    let seen = std::panic::catch_unwind(|| {
        fastrand::seed(seed);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        tokio::task::LocalSet::new().block_on(&runtime, simulate())
    });
    seen.unwrap_or_else(|_| panic!("replay this failure with SEED={seed}"))
}

#[test]
fn no_fault_breaks_a_guarantee() {
    run_seeds(simulate, HAZARDS);
}

#[test]
fn an_undo_leaves_the_table_as_the_writers_alone_would_have() {
    run_seeds(undo::simulate, undo::HAZARDS);
}

#[test]
fn a_seeded_subscriber_ends_with_the_routes_items() {
    run_seeds(seed::simulate, seed::HAZARDS);
}

/// A writer changes the type between the undo's read and its write, which makes the repair right.
#[test]
fn a_partial_undo_judges_again_after_a_race() {
    assert!(run(44_027, undo::simulate).contains_key("undos that lost a race"));
}

/// Each of `hazards` must come up in one seed of twenty at least.
fn run_seeds<F: Future<Output = Seen>>(simulate: fn() -> F, hazards: usize) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = number("SEED") {
        return println!("{:?}", run(seed, simulate));
    }
    let seeds = number("SEEDS").unwrap_or(500);
    let mut seen = Seen::new();
    let threads = std::thread::available_parallelism().unwrap().get();
    let add = |sum: &mut Seen, more: Seen| {
        more.into_iter().for_each(|(hazard, count)| *sum.entry(hazard).or_default() += count)
    };
    let run_from = |first: u64| {
        let mut seen = Seen::new();
        (first..seeds).step_by(threads).for_each(|seed| add(&mut seen, run(seed, simulate)));
        seen
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads as u64).map(|first| scope.spawn(move || run_from(first))).collect();
        running.into_iter().for_each(|thread| add(&mut seen, thread.join().unwrap()));
    });
    println!("{seeds} seeds: {seen:?}");
    assert!(
        seen.values().filter(|&count| count * 20 > seeds).count() == hazards,
        "some hazard is hardly exercised: {seen:?}"
    );
}

#[test]
fn a_seed_always_plays_the_same() {
    (0..10).for_each(|seed| assert_eq!(run(seed, simulate), run(seed, simulate)));
    (0..10).for_each(|seed| assert_eq!(run(seed, undo::simulate), run(seed, undo::simulate)));
    (0..10).for_each(|number| assert_eq!(run(number, seed::simulate), run(number, seed::simulate)));
}

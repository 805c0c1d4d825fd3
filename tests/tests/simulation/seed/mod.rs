//! A seed beside the real processor and racing writers. Both kinds of subscriber must end with the route's items.

mod services;
mod world;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{Instant, sleep};
use typestamp_core::process::SeededRoute;
use typestamp_core::rules::Rules;
use typestamp_engine::batch::{Engine, Services, Settings};
use typestamp_engine::job::{Budget, Progress, run_segment};
use typestamp_engine::retry::{ConcurrencyLimit, Fault, RetryPolicy};
use typestamp_engine::seed::{
    CALLS_AT_ONCE, Seed, SeedOptions, SeededTable, ToTarget, UNLIMITED_EVENTS, Unconfirmed, reopen_for_skipped_items,
};
use typestamp_engine::services::Segment;

use crate::crashing_after;
use crate::world::Seen;
use services::Fake;
use world::{RULES, World};

pub const HAZARDS: usize = 12;
const MAX_RUNS: usize = 200;

type Shared = Rc<RefCell<World>>;

fn rules() -> Arc<Rules> {
    static PARSED: LazyLock<Arc<Rules>> = LazyLock::new(|| Arc::new(Rules::parse(RULES, "rules").unwrap()));
    Arc::clone(&PARSED)
}

/// With `only`, it changes that one item without a pause.
async fn write(world: Shared, only: Option<usize>) {
    let (writes, pause) = if only.is_some() { (40, 30) } else { (5, 300) };
    for _ in 0..writes {
        sleep(Duration::from_millis(fastrand::u64(..pause))).await;
        world.borrow_mut().application_write(only);
    }
}

/// A process starts again only after the calls of the last one have landed.
async fn until_calls_have_landed(fake: &Fake) {
    for _ in 0..1_000 {
        if fake.calls_under_way.get() == 0 {
            return;
        }
        sleep(Duration::from_millis(10)).await;
    }
    panic!("a check failed in a call");
}

async fn seed_once(fake: &Fake, saved: &RefCell<Progress>) -> Result<(), Fault> {
    let (rules, table) =
        (rules(), SeededTable { name: "sim".to_owned(), source: String::new(), index_keys: Vec::new() });
    let (route, concurrency) = (SeededRoute::new(&rules, "copy").unwrap(), &ConcurrencyLimit::new(CALLS_AT_ONCE));
    let job = Seed {
        route,
        options: &SeedOptions { table: "sim".to_owned(), route: "copy".to_owned(), types: Vec::new(), dry_run: false },
        client: fake,
        sender: &ToTarget {
            route,
            table: &table,
            target: fake,
            bucket: None,
            concurrency,
            retries: RetryPolicy::STREAM_BATCH,
        },
        unconfirmed: &Unconfirmed::new(fake),
        budget: &Budget::new(UNLIMITED_EVENTS, 1e6, CALLS_AT_ONCE),
        sharing: 1,
    };
    job.unconfirmed.prepare(1).await?;
    let mut progress = saved.borrow().clone();
    reopen_for_skipped_items(&mut progress);
    let interrupted = sleep(Duration::from_millis(if fastrand::u8(..6) == 0 { fastrand::u64(..300) } else { 600_000 }));
    let save = async |progress: &Progress, _: &[_]| {
        saved.replace(progress.clone());
        Ok(())
    };
    run_segment(&job, Segment { number: 0, of: 1 }, &mut progress, interrupted, save).await
}

/// The owner repeats the command until it exits 0.
async fn seed(world: Shared) {
    let (fake, saved) = (Fake::new(&world), RefCell::default());
    let stormy_runs = fastrand::usize(..5);
    for run in 0..MAX_RUNS {
        let polls = if run < stormy_runs && fastrand::u8(..4) > 0 { fastrand::usize(1..30) } else { usize::MAX };
        fake.is_down.set(run < stormy_runs && fastrand::u8(..3) == 0);
        let hazard = match crashing_after(polls, seed_once(&fake, &saved)).await {
            None => "crashes",
            Some(Err(_)) => "stops",
            Some(Ok(())) if saved.borrow().done && saved.borrow().counts.skipped.is_empty() => return,
            Some(Ok(())) => "interruptions",
        };
        world.borrow_mut().note(hazard);
        // Other rules, or a new execution of the state machine.
        if fastrand::u8(..8) == 0 {
            world.borrow_mut().note("new starts");
            saved.take();
        }
        until_calls_have_landed(&fake).await;
        sleep(Duration::from_millis(fastrand::u64(..200))).await;
    }
    panic!("the seed never ended");
}

/// Feeds the processor until the stream is quiet and `tasks` have ended.
async fn play_lambda(world: &Shared, tasks: &[JoinHandle<()>]) {
    let fake = Fake::new(world);
    let start = || {
        let services = Services { table: Box::new(fake.clone()), targets: vec![Box::new(fake.clone())], bucket: None };
        Engine::new(rules(), Settings { table: None, writes: false, routes: true }, services)
    };
    let (mut engine, mut position, lag) = (start(), 0, [10, 60, 600][fastrand::usize(..3)]);
    loop {
        sleep(Duration::from_millis(fastrand::u64(5..=lag))).await;
        let (payload, size) = world.borrow().batch(position, fastrand::usize(1..20));
        if size == 0 && tasks.iter().all(JoinHandle::is_finished) {
            return;
        } else if size == 0 {
            continue;
        }
        let polls = if fastrand::u8(..10) == 0 { fastrand::usize(1..8) } else { usize::MAX };
        let deadline = Instant::now() + Duration::from_secs(60);
        match crashing_after(polls, engine.process(&payload, deadline)).await {
            Some(report) if fastrand::u8(..10) > 0 => {
                let checkpoint = report.unwrap().checkpoint;
                position = checkpoint.map_or(position + size, |sequence| sequence.parse::<usize>().unwrap() - 1);
            }
            _ => {
                world.borrow_mut().note("redeliveries");
                until_calls_have_landed(&fake).await;
                engine = start();
            }
        }
    }
}

pub async fn simulate() -> Seen {
    let world = Rc::new(RefCell::new(World::with_old_items()));
    let hot_item = (fastrand::u8(..3) == 0).then_some(Some(0));
    let writers = [None, None, None].into_iter().chain(hot_item);
    let mut tasks = Vec::from_iter(writers.map(|only| spawn_local(write(Rc::clone(&world), only))));
    tasks.push(spawn_local(seed(Rc::clone(&world))));
    play_lambda(&world, &tasks).await;
    for task in tasks {
        task.await.unwrap();
    }
    world.borrow_mut().check_at_rest()
}

//! Repairs and restamps, then their undo, with racing writers, faults and crashes throughout.

mod mistake;
mod services;
mod world;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::sleep;
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::undo::{History, Scope, Step, Timeline};
use typestamp_engine::backfill::{Backfill, BackfillOptions, Journal};
use typestamp_engine::guarded::Cost;
use typestamp_engine::job::{Budget, Progress, Reason, run_segment};
use typestamp_engine::repair::{NoLog, Repairer};
use typestamp_engine::retry::Fault;
use typestamp_engine::services::Segment;
use typestamp_engine::undo::{SkippedItem, Undo, WorklistPart, for_each_skipped};

use crate::world::Seen;
use crate::{crashing_after, rules};
use mistake::Mistake;
use services::Fake;
use world::{Actor, World};

pub const HAZARDS: usize = 15;

type Shared = Rc<RefCell<World>>;

async fn pause(most_ms: u64) {
    sleep(Duration::from_millis(fastrand::u64(..most_ms))).await;
}

async fn write(world: Shared) {
    for _ in 0..12 {
        pause(500).await;
        world.borrow_mut().application_write();
    }
}

/// The processor, on images of any age.
async fn repair_from_the_stream(world: Shared) {
    let (rules, client) = (rules(), Fake { world: Rc::clone(&world), actor: Actor::Function });
    for _ in 0..8 {
        pause(400).await;
        let Some(image) = world.borrow().some_recent_image() else { continue };
        let (repairer, image) = (Repairer { rules: &rules, client: &client }, Item::parse(&image).unwrap());
        let _ =
            repairer.repair("sim", &image, |item| decide(&rules, item), |_| true, &NoLog, &mut Cost::default()).await;
    }
}

fn polls_before_a_crash() -> usize {
    if fastrand::u8(..3) == 0 { fastrand::usize(1..30) } else { usize::MAX }
}

async fn backfill(world: &Shared, restamp: &[&str]) {
    let restamp = restamp.iter().map(ToString::to_string).collect();
    let options = BackfillOptions {
        table: "sim".into(),
        segments: 1,
        types: Vec::new(),
        allow_removals: true,
        dry_run: false,
        restamp,
    };
    let (fake, mut saved) = (Fake { world: Rc::clone(world), actor: Actor::Backfill }, Progress::default());
    while !saved.done {
        let clock = Rc::clone(world);
        let backfill = Backfill {
            rules: &rules(),
            client: &fake,
            options: &options,
            indexes: &[],
            budget: &Budget::new(1e6, 1e6, 4),
            journal: Some(&Journal::with_clock(fake.clone(), move || clock.borrow().backfills_time())),
        };
        let mut progress = saved.clone();
        let save = async |progress: &Progress, _: &[_]| {
            saved = progress.clone();
            Ok::<_, Fault>(())
        };
        if crashing_after(
            polls_before_a_crash(),
            run_segment(&backfill, Segment { number: 0, of: 1 }, &mut progress, pause(900), save),
        )
        .await
        .is_none()
        {
            world.borrow_mut().note("crashed backfills");
        }
    }
}

/// Returns the number of its parts.
fn make_worklist(world: &Shared, reads_the_stream: bool) -> u32 {
    let mut by_item: BTreeMap<String, Vec<Step>> = BTreeMap::new();
    let mut steps = world.borrow().steps(reads_the_stream);
    // With `SEED`, this is what explains a failure.
    if std::env::var("SEED").is_ok() {
        steps.iter().for_each(|step| println!("{}", serde_json::json!(step)));
    }
    fastrand::shuffle(&mut steps);
    steps.into_iter().for_each(|step| by_item.entry(step.key()["PK"].json().to_owned()).or_default().push(step));
    let histories: Vec<_> = by_item.into_values().filter_map(Timeline::of).filter_map(History::fold).collect();
    let histories = Vec::from_iter(histories.iter().map(|history| serde_json::to_string(history).unwrap()));
    let parts =
        (0..).zip(histories.chunks(2)).map(|(number, items)| (WorklistPart::name(number), WorklistPart::text(items)));
    world.borrow_mut().files = parts.collect();
    histories.len().div_ceil(2) as u32
}

/// Goes on from `saved`, and keeps it up to date.
async fn run_undo(world: &Shared, parts: u32, saved: &mut Progress, stop: impl Future<Output = ()>) {
    let fake = Fake { world: Rc::clone(world), actor: Actor::Undo };
    let (corrected, wrong) = (world.borrow().mistake.map(Mistake::corrected_rules), rules());
    let undo = Undo {
        client: &fake,
        table: "sim",
        scope: Scope { corrected, wrong: std::slice::from_ref(&*wrong), ..Scope::default() },
        dry_run: false,
        worklist: &fake,
        parts,
        budget: &Budget::new(1e6, 1e6, 4),
    };
    let mut progress = saved.clone();
    let save = async |progress: &Progress, _: &[_]| {
        *saved = progress.clone();
        Ok::<_, Fault>(())
    };
    // After a fault, the caller resumes as a user would.
    let _ = run_segment(&undo, Segment { number: 0, of: 1 }, &mut progress, stop, save).await;
}

/// Why each listed item was skipped.
async fn listed(world: &Shared, progress: &Progress) -> BTreeMap<String, Reason> {
    let (mut skipped, mut counted) = (BTreeMap::new(), BTreeMap::new());
    let note = |item: SkippedItem| {
        *counted.entry(item.reason).or_default() += 1;
        let key = serde_json::json!(item.key)["PK"]["S"].as_str().unwrap().to_owned();
        assert_eq!(skipped.insert(key, item.reason), None, "an item is listed twice");
        Ok::<_, Fault>(())
    };
    let folder = Fake { world: Rc::clone(world), actor: Actor::Undo };
    for_each_skipped(&folder, std::slice::from_ref(progress), note).await.unwrap();
    assert_eq!(counted, progress.counts.skipped, "the lists and the counts differ");
    skipped
}

async fn undo(world: &Shared, reads_the_stream: bool) -> BTreeMap<String, Reason> {
    let (parts, mut saved) = (make_worklist(world, reads_the_stream), Progress::default());
    while !saved.done {
        if crashing_after(polls_before_a_crash(), run_undo(world, parts, &mut saved, pause(900))).await.is_none() {
            world.borrow_mut().note("crashed undos");
        }
    }
    settle(world).await;
    listed(world, &saved).await
}

/// A call that was sent arrives, even if its sender has crashed.
async fn settle(world: &Shared) {
    while world.borrow().calls_under_way > 0 {
        pause(50).await;
    }
}

pub async fn simulate() -> Seen {
    let (has_writers, has_function) = (fastrand::u8(..4) > 0, fastrand::bool());
    let world = Rc::new(RefCell::new(World::with_old_items()));
    let writer = has_writers.then(|| spawn_local(write(Rc::clone(&world))));
    // Sometimes the stream no longer holds the first backfill.
    if fastrand::bool() {
        backfill(&world, &[]).await;
        settle(&world).await;
        if fastrand::bool() {
            world.borrow_mut().trim_stream();
        }
    }
    let function = has_function.then(|| spawn_local(repair_from_the_stream(Rc::clone(&world))));
    backfill(&world, &["Comment", "Document", "Legacy"]).await;
    if let Some(function) = function {
        function.await.unwrap();
    }
    settle(&world).await;

    let reads_the_stream = has_function || fastrand::bool();
    world.borrow_mut().mistake = [None, None, Some(Mistake::Stamp), Some(Mistake::Index)][fastrand::usize(..4)];
    let skipped = undo(&world, reads_the_stream).await;
    if let Some(writer) = writer {
        writer.await.unwrap();
    }
    assert!(has_writers || skipped.is_empty(), "with no writer, it skipped {skipped:?}");
    world.borrow_mut().check_at_rest(&skipped);

    let (restored, skipped_for_good) = (world.borrow().table.clone(), BTreeSet::from_iter(skipped.into_keys()));
    undo(&world, reads_the_stream).await;
    let world = world.borrow();
    // A writer that came after a partial undo can have made a repair wrong that was right.
    let is_settled = !has_writers || world.mistake.is_none();
    for (key, item) in restored.iter().filter(|(key, _)| is_settled && !skipped_for_good.contains(*key)) {
        assert_eq!(world.table.get(key), Some(item), "a second undo wrote");
    }
    world.seen.clone()
}

#[tokio::test(start_paused = true)]
async fn a_list_that_a_crashed_run_sent_neither_hides_nor_repeats_an_item() {
    fastrand::seed(1);
    let test = async {
        let world = Rc::new(RefCell::new(World::with_old_items()));
        world.borrow_mut().fault_rate = 0;
        backfill(&world, &[]).await;
        settle(&world).await;
        let parts = make_worklist(&world, false);
        world.borrow_mut().table.clear();
        let repaired: BTreeSet<_> =
            world.borrow().journal.iter().map(|step| step.key()["PK"].json().to_owned()).collect();
        assert!(repaired.len() > 2);

        for crash_at_ms in 0..200 {
            // This run's progress is lost, and its lists arrive again after the next run has ended.
            run_undo(&world, parts, &mut Progress::default(), sleep(Duration::from_millis(crash_at_ms))).await;
            let late = world.borrow().files.clone();
            let mut saved = Progress::default();
            run_undo(&world, parts, &mut saved, std::future::pending()).await;
            world.borrow_mut().files.extend(late);
            assert_eq!(listed(&world, &saved).await.len(), repaired.len());
        }
    };
    tokio::task::LocalSet::new().run_until(test).await;
}

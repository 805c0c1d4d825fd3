//! What the table's owner runs beside the function: a backfill and a replay.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;
use typestamp_engine::backfill::{Backfill, BackfillOptions};
use typestamp_engine::job::{Budget, Progress, run_segment};
use typestamp_engine::retry::Fault;
use typestamp_engine::services::Segment;

use crate::services::{Caller, Fake};
use crate::world::World;
use crate::{engine, rules};

/// It is interrupted and fails again and again, and resumes each time from what it saved.
pub async fn backfill(world: Rc<RefCell<World>>) {
    let options = BackfillOptions {
        table: "sim".into(),
        segments: 1,
        types: Vec::new(),
        allow_removals: true,
        dry_run: false,
        restamp: Vec::new(),
    };
    let backfill = Backfill {
        rules: &rules(),
        client: &Fake { world: Rc::clone(&world), route: 0, caller: Caller::Backfill },
        options: &options,
        indexes: &[],
        budget: &Budget::new(1e6, 1e6, 4),
        journal: None,
    };
    let mut saved = Progress::default();
    while !saved.done {
        sleep(Duration::from_millis(fastrand::u64(..100))).await;
        let (mut progress, interrupted) = (saved.clone(), sleep(Duration::from_millis(fastrand::u64(..600))));
        let save = async |progress: &Progress, _: &[_]| {
            saved = progress.clone();
            Ok::<_, Fault>(())
        };
        if run_segment(&backfill, Segment { number: 0, of: 1 }, &mut progress, interrupted, save).await.is_err()
            || !progress.done
        {
            world.borrow_mut().note("resumed backfills");
        }
    }
    (0..saved.counts.repaired).for_each(|_| world.borrow_mut().note("backfilled"));
}

pub async fn replay(world: &Rc<RefCell<World>>) {
    let (engine, stored) = (engine(world, Caller::Replay), world.borrow().to_replay());
    for (record, only) in stored {
        let (payload, _) = world.borrow().batch(record, 1);
        engine.replay(&payload, |_, stage| only.as_ref().is_none_or(|only| only == stage)).await.unwrap();
        world.borrow_mut().note(if only.is_some() { "replays of the quarantine" } else { "replays of the expired" });
    }
}

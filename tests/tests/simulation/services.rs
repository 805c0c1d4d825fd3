//! Services that are slow, fail, and lose answers. A call that was sent arrives even if its caller is gone.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;
use typestamp_core::decide::GuardedWrite;
use typestamp_core::expression::Update;
use typestamp_core::process::Message;
use typestamp_engine::aws::TABLE_ERRORS;
use typestamp_engine::retry::{Cause, Fault};
use typestamp_engine::services::{Bucket, Call, Page, ScanRequest, Table, Target, Updated};
use typestamp_engine::table_facts::TableFacts;
use typestamp_engine::targets::sqs;

use crate::table;
use crate::world::World;

/// Outages name a service by these, or a target by its route.
const TABLE: usize = 3;
pub const BUCKET: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// It has no permission to read items.
    Processor,
    Replay,
    /// It has a journal of its own, which the undo's simulation checks.
    Backfill,
}

pub struct Fake {
    pub world: Rc<RefCell<World>>,
    pub route: usize,
    pub caller: Caller,
}

pub fn latency() -> Duration {
    Duration::from_millis(if fastrand::u8(..20) == 0 { fastrand::u64(..400) } else { fastrand::u64(..20) })
}

/// `fault_rate` is the chance in a hundred that it fails, before its effect or after.
pub fn unreliably<T>(fault_rate: u8, effect: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    match (fastrand::u8(..100) < fault_rate).then(|| fastrand::u8(..3)) {
        None => effect(),
        Some(0) => Err(Fault::of_call(&TABLE_ERRORS, 400, "ThrottlingException", "")),
        Some(1) => Err(Fault::of_call(&TABLE_ERRORS, 500, "InternalServerError", "")),
        Some(_) => effect().and(Err(Fault::new(Cause::Transient, "the answer was lost"))),
    }
}

impl Fake {
    fn call<T: 'static>(
        &self,
        service: usize,
        effect: impl FnOnce(&mut World) -> Result<T, Fault> + 'static,
    ) -> Call<'static, T> {
        let world = Rc::clone(&self.world);
        world.borrow_mut().calls_under_way += 1;
        let under_way = tokio::task::spawn_local(async move {
            sleep(latency()).await;
            let result = {
                let world = &mut *world.borrow_mut();
                let result = match world.outage == Some(service) {
                    true => Err(Fault::of_call(&TABLE_ERRORS, 400, "AccessDeniedException", "")),
                    false => unreliably(world.fault_rate, || effect(world)),
                };
                if result.is_err() {
                    world.note_fault(service);
                }
                // Not reached when a check fails, so a failure in a call that nobody awaits still fails the run.
                world.calls_under_way -= 1;
                result
            };
            sleep(latency()).await;
            result
        });
        Box::pin(async { under_way.await.unwrap() })
    }
}

impl Table for Fake {
    fn update<'c>(&'c self, _: &'c str, write: &GuardedWrite<'_>) -> Call<'c, Updated> {
        let (update, caller) = (json!(Update::new(write)), self.caller);
        self.call(TABLE, move |world| Ok(world.repair(update, caller)))
    }

    fn get<'c>(&'c self, _: &'c str, key: &'c str) -> Call<'c, Option<String>> {
        assert!(self.caller != Caller::Processor, "the processor read an item");
        let key = key.to_owned();
        self.call(TABLE, move |world| Ok(table::get(&world.table, &key)))
    }

    fn scan<'c>(&'c self, _: &'c str, request: ScanRequest<'c>) -> Call<'c, Page> {
        assert!(self.caller != Caller::Processor, "the processor scanned the table");
        let after = request.after.map(str::to_owned);
        self.call(TABLE, move |world| Ok(table::scan(&world.table, after.as_deref())))
    }

    fn facts<'c>(&'c self, _: &'c str) -> Call<'c, TableFacts> {
        let asked = self.call(TABLE, |_| Ok(TableFacts::default()));
        Box::pin(async {
            match asked.await {
                Err(denied) if !denied.is_transient() => {
                    Ok(TableFacts { replication: Err(denied), ..TableFacts::default() })
                }
                other => other,
            }
        })
    }
}

impl Target for Fake {
    fn entries(&self) -> usize {
        4
    }

    fn fails_as_a_whole(&self) -> bool {
        false
    }

    fn is_ordered(&self) -> bool {
        self.route != 1
    }

    fn size(&self, message: &Message<'_>) -> usize {
        message.body.len()
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        let bytes: usize = messages.iter().map(|message| message.body.len()).sum();
        assert!(
            messages.len() <= self.entries() && bytes <= messages[0].delivery.route().max_bytes,
            "a call is over its limits"
        );
        let route = self.route;
        let records: Vec<_> =
            messages.iter().map(|message| self.world.borrow_mut().check_sent(route, &message.body)).collect();
        self.call(route, move |world| {
            if records.iter().any(|&(_, is_poison)| is_poison) && fastrand::bool() {
                return Err(Fault::of_call(&sqs::ERRORS, 400, "InvalidMessageContents", ""));
            }
            let answer = |(record, is_poison)| match (is_poison, fastrand::u8(..200) < world.fault_rate) {
                (true, _) => Err(Fault::of_entry(&sqs::ERRORS, "InvalidMessageContents", "", Some(true))),
                (_, true) => {
                    world.note_fault(route);
                    Err(Fault::of_entry(&sqs::ERRORS, "InternalError", "", Some(false)))
                }
                _ => {
                    world.accept(route, record);
                    Ok(())
                }
            };
            Ok(records.into_iter().map(answer).collect())
        })
    }
}

impl Bucket for Fake {
    fn name(&self) -> &str {
        "sim"
    }

    fn put(&self, key: String, json: String) -> Call<'_, ()> {
        self.world.borrow().check_stored(&key, &json);
        self.call(BUCKET, move |world| {
            world.store(key, &json);
            Ok(())
        })
    }
}

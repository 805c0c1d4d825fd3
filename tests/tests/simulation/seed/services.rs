//! The table, the target and the seed's folder, as one process sees them. A call arrives even if its caller is gone.

use std::cell::Cell;
use std::rc::Rc;

use tokio::time::sleep;
use typestamp_core::decide::GuardedWrite;
use typestamp_core::process::Message;
use typestamp_engine::retry::{Cause, Fault};
use typestamp_engine::services::{Call, ConsistentReads, Folder, ManyItems, Page, ScanRequest, Table, Target, Updated};
use typestamp_engine::table_facts::TableFacts;
use typestamp_engine::targets::sqs;

use super::Shared;
use super::world::World;
use crate::services::{latency, unreliably};
use crate::table;

#[derive(Clone)]
pub struct Fake {
    world: Shared,
    pub calls_under_way: Rc<Cell<usize>>,
    /// Whether the target is.
    pub is_down: Cell<bool>,
}

impl Fake {
    pub fn new(world: &Shared) -> Self {
        Self { world: Rc::clone(world), calls_under_way: Rc::default(), is_down: Cell::default() }
    }

    fn call<T: 'static>(&self, effect: impl FnOnce(&mut World) -> Result<T, Fault> + 'static) -> Call<'static, T> {
        let (world, under_way) = (Rc::clone(&self.world), Rc::clone(&self.calls_under_way));
        under_way.update(|calls| calls + 1);
        let call = tokio::task::spawn_local(async move {
            sleep(latency()).await;
            let fault_rate = world.borrow().fault_rate;
            let result = unreliably(fault_rate, || effect(&mut world.borrow_mut()));
            // Not reached when a check fails, so a failure in a call that nobody awaits still fails the run.
            under_way.update(|calls| calls - 1);
            sleep(latency()).await;
            result
        });
        Box::pin(async { call.await.unwrap() })
    }
}

impl ConsistentReads for Fake {
    fn scan_consistently<'c>(&'c self, _: &'c str, request: ScanRequest<'c>) -> Call<'c, Page> {
        let after = request.after.map(str::to_owned);
        self.call(move |world| Ok(table::scan(&world.table, after.as_deref())))
    }

    fn get_many<'c>(&'c self, _: &'c str, keys: &[&str]) -> Call<'c, ManyItems> {
        let keys = Vec::from_iter(keys.iter().map(|key| (*key).to_owned()));
        self.call(move |world| {
            let (unread, read): (Vec<_>, Vec<_>) =
                keys.into_iter().partition(|_| fastrand::u8(..100) < world.fault_rate);
            if !unread.is_empty() {
                world.note("unread keys");
            }
            let items = read.iter().filter_map(|key| table::get(&world.table, key)).collect();
            Ok(ManyItems { items, unread, read_units: 1.0 })
        })
    }
}

impl Table for Fake {
    fn update<'c>(&'c self, _: &'c str, _: &GuardedWrite<'_>) -> Call<'c, Updated> {
        panic!("the processor wrote, with its writes off")
    }

    fn get<'c>(&'c self, _: &'c str, _: &'c str) -> Call<'c, Option<String>> {
        panic!("the processor read an item")
    }

    fn scan<'c>(&'c self, _: &'c str, _: ScanRequest<'c>) -> Call<'c, Page> {
        panic!("the processor scanned the table")
    }

    fn facts<'c>(&'c self, _: &'c str) -> Call<'c, TableFacts> {
        self.call(|_| Ok(TableFacts::default()))
    }
}

impl Target for Fake {
    fn entries(&self) -> usize {
        3
    }

    fn is_ordered(&self) -> bool {
        self.world.borrow().is_ordered
    }

    fn fails_as_a_whole(&self) -> bool {
        false
    }

    fn size(&self, message: &Message<'_>) -> usize {
        message.body.len()
    }

    fn send<'c>(&'c self, messages: Vec<Message<'c>>) -> Call<'c, Vec<Result<(), Fault>>> {
        let (bodies, is_down) = (Vec::from_iter(messages.into_iter().map(|message| message.body)), self.is_down.get());
        self.call(move |world| {
            let answer = |body: &String| {
                if is_down || fastrand::u8(..200) < world.fault_rate {
                    world.note("failed entries");
                    return Err(Fault::of_entry(&sqs::ERRORS, "InternalError", "", Some(false)));
                }
                world.accept(body);
                Ok(())
            };
            Ok(bodies.iter().map(answer).collect())
        })
    }
}

impl Folder for Fake {
    fn read<'c>(&'c self, name: &'c str) -> Call<'c, String> {
        let (name, missing) = (name.to_owned(), Fault::new(Cause::Configuration, name).for_a_missing_file());
        self.call(move |world| world.files.get(&name).cloned().ok_or(missing))
    }

    fn write<'c>(&'c self, name: &'c str, text: String) -> Call<'c, ()> {
        let name = name.to_owned();
        self.call(move |world| {
            world.files.insert(name, text);
            Ok(())
        })
    }
}

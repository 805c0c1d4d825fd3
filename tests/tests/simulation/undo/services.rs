//! The table, the journal and the worklist's folder, all slow and failing.

use std::rc::Rc;

use serde_json::json;
use tokio::time::sleep;
use typestamp_core::decide::GuardedWrite;
use typestamp_core::expression::Update;
use typestamp_engine::retry::Fault;
use typestamp_engine::services::{Call, Folder, JournalStore, Page, ScanRequest, Table, Updated};
use typestamp_engine::table_facts::TableFacts;

use super::Shared;
use super::world::{Actor, World};
use crate::services::{latency, unreliably};
use crate::table;

#[derive(Clone)]
pub struct Fake {
    pub world: Shared,
    pub actor: Actor,
}

impl Fake {
    fn call<T: 'static>(&self, effect: impl FnOnce(&mut World) -> T + 'static) -> Call<'static, T> {
        let world = Rc::clone(&self.world);
        world.borrow_mut().calls_under_way += 1;
        let under_way = tokio::task::spawn_local(async move {
            sleep(latency()).await;
            let fault_rate = world.borrow().fault_rate;
            let result: Result<T, Fault> = unreliably(fault_rate, || Ok(effect(&mut world.borrow_mut())));
            world.borrow_mut().calls_under_way -= 1;
            sleep(latency()).await;
            result
        });
        Box::pin(async { under_way.await.unwrap() })
    }
}

impl Table for Fake {
    fn update<'c>(&'c self, _: &'c str, write: &GuardedWrite<'_>) -> Call<'c, Updated> {
        let (update, actor) = (json!(Update::new(write)), self.actor);
        self.call(move |world| world.update(update, actor))
    }

    fn get<'c>(&'c self, _: &'c str, key: &'c str) -> Call<'c, Option<String>> {
        let key = key.to_owned();
        self.call(move |world| table::get(&world.table, &key))
    }

    fn scan<'c>(&'c self, _: &'c str, request: ScanRequest<'c>) -> Call<'c, Page> {
        let after = request.after.map(str::to_owned);
        self.call(move |world| table::scan(&world.table, after.as_deref()))
    }

    fn facts<'c>(&'c self, _: &'c str) -> Call<'c, TableFacts> {
        self.call(|_| TableFacts::default())
    }
}

impl JournalStore for Fake {
    fn append(&self, lines: String) -> Call<'_, ()> {
        self.call(move |world| lines.lines().for_each(|line| world.journal.push(serde_json::from_str(line).unwrap())))
    }

    fn close(&self) -> Call<'_, ()> {
        self.call(|_| ())
    }
}

impl Folder for Fake {
    fn read<'c>(&'c self, name: &'c str) -> Call<'c, String> {
        let name = name.to_owned();
        self.call(move |world| world.files[&name].clone())
    }

    fn write<'c>(&'c self, name: &'c str, text: String) -> Call<'c, ()> {
        let name = name.to_owned();
        self.call(move |world| drop(world.files.insert(name, text)))
    }
}

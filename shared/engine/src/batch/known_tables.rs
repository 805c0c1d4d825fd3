//! What the processor knows of its table, and asks anew every few minutes.

use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::Mutex;
use tokio::time::Instant;
use typestamp_core::decide::TableIndex;
use typestamp_core::process::TableKeys;
use typestamp_core::rules::Rules;

use crate::retry::Fault;
use crate::services::Table;
use crate::table_checks::{TableProblem, mistyped_keys, replica_problem, time_to_live, unanswered};
use crate::table_facts::{TableFacts, indexes, table_id};

/// A table can gain a replica, an index or a time to live while the function runs.
const TRUSTED_FOR: Duration = Duration::from_secs(300);
/// While repairs are withheld, somebody may be correcting the role.
const REFUSED_FOR: Duration = Duration::from_secs(30);
/// DynamoDB limits how often an account may describe tables. That alone should not stop the stream.
const GRACE: Duration = Duration::from_secs(300);
const PAUSE_IN_GRACE: Duration = Duration::from_secs(10);

pub struct KnownTable {
    /// Why no item may be repaired.
    pub problem: Option<TableProblem>,
    pub id: Option<String>,
    pub time_to_live: Option<String>,
    /// DynamoDB would refuse what the rules write to these.
    pub mistyped: Vec<String>,
    pub indexes: Vec<TableIndex>,
    index_keys: Option<Vec<String>>,
}

impl KnownTable {
    fn new(rules: &Rules, facts: &TableFacts) -> Self {
        let undescribed =
            facts.description.as_ref().err().map(|fault| unanswered("which indexes the table has", fault));
        let table = facts.description.as_ref().ok();
        let indexes = table.map(indexes).unwrap_or_default();
        let mistyped = table.into_iter().flat_map(|table| mistyped_keys(rules, table));
        Self {
            problem: replica_problem(rules, facts).or(time_to_live(facts).err()).or(undescribed),
            id: table.and_then(table_id),
            time_to_live: facts.time_to_live.clone().ok().flatten(),
            mistyped: mistyped.map(|key| key.attribute.to_owned()).collect(),
            index_keys: table.map(|_| indexes.iter().flat_map(|index| index.keys.clone()).collect()),
            indexes,
        }
    }

    pub fn keys(&self) -> TableKeys<'_> {
        self.index_keys.as_deref().map_or(TableKeys::Unknown, TableKeys::These)
    }
}

struct Answer {
    table: Rc<KnownTable>,
    given_at: Instant,
    ask_again_at: Instant,
}

#[derive(Default)]
struct Entry {
    answer: Option<Answer>,
    last_failure: Option<(Fault, Instant)>,
}

#[derive(Default)]
pub struct KnownTables(Mutex<HashMap<String, Entry>>);

impl KnownTables {
    /// Fails only with a transient fault.
    pub async fn get(&self, rules: &Rules, client: &dyn Table, name: &str) -> Result<Rc<KnownTable>, Fault> {
        // The first caller asks, and the others wait here for its answer, good or bad.
        let waiting_since = Instant::now();
        let mut entries = self.0.lock().await;
        let known = entries.get(name);
        if let Some(answer) = known.and_then(|entry| entry.answer.as_ref()).filter(|it| waiting_since < it.ask_again_at)
        {
            return Ok(Rc::clone(&answer.table));
        }
        if let Some((fault, _)) =
            known.and_then(|entry| entry.last_failure.as_ref()).filter(|(_, at)| *at >= waiting_since)
        {
            return Err(fault.clone());
        }
        let (asked, now) = (client.facts(name).await, Instant::now());
        let entry = entries.entry(name.to_owned()).or_default();
        match (asked, entry.answer.as_mut().filter(|answer| now < answer.given_at + TRUSTED_FOR + GRACE)) {
            (Ok(facts), _) => {
                let table = Rc::new(KnownTable::new(rules, &facts));
                let ask_again_at = now + if table.problem.is_some() { REFUSED_FOR } else { TRUSTED_FOR };
                entry.answer = Some(Answer { table: Rc::clone(&table), given_at: now, ask_again_at });
                Ok(table)
            }
            (Err(_), Some(answer)) => {
                answer.ask_again_at = now + PAUSE_IN_GRACE;
                Ok(Rc::clone(&answer.table))
            }
            (Err(fault), None) => {
                entry.last_failure = Some((fault.clone(), now));
                Err(fault)
            }
        }
    }
}

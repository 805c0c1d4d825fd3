//! What the command line can ask of a deployed processor.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use typestamp_core::rules::Rules;

use super::Error;
use crate::batch::Engine;
use crate::quarantine::Stage;
use crate::seed::{SeedAnswer, SeedRequest};

pub const DESCRIBE: &str = r#"{"typestamp":"describe"}"#;
/// The answer is the text of the rules file, as a JSON string.
pub const GET_RULES: &str = r#"{"typestamp":"rules"}"#;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Describe,
    Rules,
    /// The payload's records go to this route. Only the function can reach its own handlers.
    Replay(String),
    Seed(Box<SeedRequest>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    pub version: String,
    /// `Rules::digest`.
    pub rules: String,
    /// `Rules::repair_digest`.
    pub repair_rules: String,
    pub writes: bool,
    pub routes: bool,
}

impl Description {
    /// Whether the function decides writes as these rules do. Its routes may differ.
    pub fn repairs_like(&self, rules: &Rules) -> bool {
        rules.has_repair_digest(&self.repair_rules)
    }
}

/// `record` is a stream record's JSON.
pub fn replay_request(route: &str, record: &str) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Replay<'r> {
        typestamp: Request,
        #[serde(rename = "Records")]
        records: [&'r RawValue; 1],
    }
    serde_json::to_string(&Replay {
        typestamp: Request::Replay(route.to_owned()),
        records: [serde_json::from_str(record)?],
    })
}

pub fn is_control_request(payload: &str) -> bool {
    payload.starts_with(r#"{"typestamp":"#)
}

pub async fn answer_control_request(engine: &Engine, payload: &str) -> Result<serde_json::Value, Error> {
    #[derive(Deserialize)]
    struct Control {
        typestamp: Request,
    }
    let (writes, routes) = (engine.settings.writes, engine.settings.routes);
    match serde_json::from_str::<Control>(payload)?.typestamp {
        Request::Describe => {
            let version = env!("CARGO_PKG_VERSION").to_owned();
            let (rules, repair_rules) = (engine.rules.digest(), engine.rules.repair_digest());
            Ok(serde_json::to_value(Description { version, rules, repair_rules, writes, routes })?)
        }
        Request::Rules => Ok(engine.rules.source().into()),
        Request::Seed(request) => Ok(serde_json::to_value(SeedAnswer::from(Box::pin(engine.seed(&request)).await))?),
        Request::Replay(_) if !routes => Err("TYPESTAMP_ROUTES is off".into()),
        Request::Replay(route) => {
            let wanted = Stage::Route(route);
            let replayed = engine.replay(payload, |_, stage| *stage == wanted).await?;
            match replayed.faults.into_iter().next() {
                Some((_, fault)) => Err(fault.to_string().into()),
                None if replayed.done.is_empty() => {
                    Err("the deployed rules do not send this record to that route".into())
                }
                None => Ok(serde_json::Value::Null),
            }
        }
    }
}

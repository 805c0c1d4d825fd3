//! What the command line can ask of a deployed stream function.

use serde::{Deserialize, Serialize};

use crate::batch::Engine;
use crate::error::Error;
use crate::item::write_string;
use crate::quarantine::Stage;

pub const DESCRIBE: &str = r#"{"typestamp":"describe"}"#;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Describe,
    /// The payload's records go to this route. Only the function can reach its own handlers.
    Replay(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    pub version: String,
    /// `Rules::digest`.
    pub rules: String,
    pub writes: bool,
    pub routes: bool,
}

pub fn replay_request(route: &str, record: &str) -> String {
    let mut payload = String::from(r#"{"typestamp":{"replay":"#);
    write_string(&mut payload, route);
    payload + r#"},"Records":["# + record + "]}"
}

pub(super) async fn answer(engine: &Engine, payload: &str) -> Result<serde_json::Value, Error> {
    #[derive(Deserialize)]
    struct Control {
        typestamp: Request,
    }
    let (writes, routes) = (engine.settings.writes, engine.settings.routes);
    match serde_json::from_str::<Control>(payload)?.typestamp {
        Request::Describe => {
            let version = env!("CARGO_PKG_VERSION").to_owned();
            Ok(serde_json::to_value(Description { version, rules: engine.rules.digest(), writes, routes })?)
        }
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

//! The calls that the Node.js and Python packages make, in JSON. Items are DynamoDB JSON, with binary in base64.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::attach;
use crate::decide::{classify, decide};
use crate::item::Item;
use crate::query::{self, Query, QueryError, QueryErrorKind};
use crate::rules::{Rules, RulesError};

#[derive(Debug, Serialize)]
pub struct Error {
    /// `rules`, `item`, `query` or `cursor`. Each language has a class for each.
    pub kind: &'static str,
    pub message: String,
    /// Of the first mistake in the rules.
    pub line: Option<usize>,
    pub column: Option<usize>,
}

impl Error {
    pub fn new(kind: &'static str, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), line: None, column: None }
    }
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Self {
        Self::new(if error.kind == QueryErrorKind::Cursor { "cursor" } else { "query" }, error)
    }
}

pub fn parse(text: &str) -> Result<Rules, Error> {
    Rules::parse(text, "rules").map_err(|error| {
        let first = if let RulesError::Refused(problems) = &error { problems.first() } else { None };
        Error {
            line: first.map(|problem| problem.line),
            column: first.map(|problem| problem.column),
            ..Error::new("rules", &error)
        }
    })
}

fn json(answer: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(answer).map_err(|error| Error::new("item", error))
}

fn item(json: &str) -> Result<Item<'_>, Error> {
    Item::parse(json).map_err(|error| Error::new("item", format!("this is not a DynamoDB item: {error}")))
}

#[derive(Debug, Clone, Copy, strum::EnumString, strum::FromRepr)]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    /// Gives the attributes that a decision can read, and the table's keys.
    Attributes,
    /// From an item to its type.
    Classify,
    /// From an item to what its repair sets and removes.
    Repair,
    /// From a type and its inputs to a key.
    Key,
    /// From an [`attach::Call`] to its [`attach::Step`].
    Write,
}

pub fn call(rules: &Rules, method: Method, input: &str) -> Result<String, Error> {
    #[derive(Deserialize)]
    struct KeyInput<'k>(String, #[serde(borrow)] &'k RawValue);
    match method {
        Method::Attributes => json(&(rules.decision_attributes(), Vec::from_iter(rules.table.keys()))),
        Method::Classify => json(&classify(rules, &item(input)?).name()),
        Method::Repair => {
            let repair = decide(rules, &item(input)?).repair;
            json(&(repair.set_as_item(), &repair.remove))
        }
        Method::Key => {
            let KeyInput(type_name, inputs) =
                serde_json::from_str(input).map_err(|error| Error::new("query", error))?;
            Ok(query::key(rules, &type_name, &item(inputs.get())?)?)
        }
        // A request that cannot be read is DynamoDB's to refuse.
        Method::Write => json(&serde_json::from_str(input).map(|call| attach::step(rules, &call)).unwrap_or_default()),
    }
}

pub fn start_query(options: &str) -> Result<Query, Error> {
    let mistake = |error: serde_json::Error| {
        let words = error.to_string();
        Error::new(
            "query",
            format!("the query's options are wrong: {}", words.split(" at line ").next().unwrap_or_default()),
        )
    };
    serde_json::from_str(options).map(Query::new).map_err(mistake)
}

/// From a list of answers to a [`query::QueryStep`].
pub fn step_query(rules: &Rules, query: &mut Query, answers: &str) -> Result<String, Error> {
    let answers: Vec<Option<&RawValue>> = serde_json::from_str(answers).map_err(|error| Error::new("query", error))?;
    json(&query.step(rules, &Vec::from_iter(answers.iter().map(|answer| answer.map(RawValue::get))))?)
}

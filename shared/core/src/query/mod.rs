//! Finds a type's items by their attributes, through keys that the caller never builds.
//!
//! `where` gives the partitions and, within each, the spans of the sort key. Their pages are merged in order. Every item
//! is then tested against `where` itself, so a span that is too wide costs reads and never gives a wrong answer.

mod cases;
mod choices;
mod comparable;
mod conditions;
mod cursor;
mod filters;
mod inputs;
mod key;
mod key_ranges;
mod layout;
mod merge;
mod partitions;
mod plan;
mod projection;
mod request;
mod spans;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::ask::{Fact, Facts, Operation, Question};
use crate::item::{Item, Scalar};
use crate::rules::Rules;
use crate::schema::IndexSchema;
use crate::text::fingerprint;
use comparable::Comparable;
use conditions::InputTest;
use cursor::{Cursor, damaged};
use merge::{Found, Merge, Reader};
use projection::Projection;
use spans::Span;

pub use inputs::{InputKind, QueryInput, inputs};
pub use key::key;

const MAX_PARTITIONS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct QueryError {
    pub kind: QueryErrorKind,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueryErrorKind {
    /// A cursor comes from the outside, so its mistakes are not the application's.
    Cursor,
    /// This index cannot find the type by what `where` gives.
    Undecided,
    Other,
}

impl QueryError {
    fn new(message: impl ToString) -> Self {
        Self { kind: QueryErrorKind::Other, message: message.to_string() }
    }

    fn undecided(message: String) -> Self {
        Self { kind: QueryErrorKind::Undecided, message }
    }

    fn of_cursor(message: &str) -> Self {
        Self { kind: QueryErrorKind::Cursor, ..Self::new(message) }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueryOptions {
    pub table: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub index: Option<String>,
    /// DynamoDB JSON. A map holds operators, and any other value must be equal.
    #[serde(rename = "where")]
    pub conditions: Option<Box<RawValue>>,
    pub reverse: Option<bool>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
    pub facts: Option<Facts>,
}

/// Questions to answer, or else the result.
#[derive(Debug, Default, Serialize)]
pub struct QueryStep {
    pub questions: Vec<Question>,
    /// DynamoDB JSON.
    pub items: Vec<Box<RawValue>>,
    pub cursor: Option<String>,
    /// If it has learnt any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Facts>,
}

/// One page of a query, while it is being read.
pub struct Query {
    options: QueryOptions,
    is_describing: bool,
    reading: Option<Reading>,
}

struct Reading {
    entity: String,
    index: IndexSchema,
    tests: Vec<InputTest>,
    fingerprint: String,
    merge: Merge,
    /// The readers whose Queries are out.
    asked: Vec<usize>,
}

impl Query {
    pub fn new(options: QueryOptions) -> Self {
        Self { options, is_describing: false, reading: None }
    }

    /// `answers` are to the last step's questions.
    pub fn step(&mut self, rules: &Rules, answers: &[Option<&str>]) -> Result<QueryStep, QueryError> {
        let (options, mut step) = (&mut self.options, QueryStep::default());
        let reading = match &mut self.reading {
            Some(reading) => reading,
            None => {
                let mut facts = options.facts.take().unwrap_or_default();
                if std::mem::take(&mut self.is_describing) {
                    facts.learn(Operation::DescribeTable, answers.first().copied().flatten());
                    step.facts = Some(facts.clone());
                } else if options.index.is_some() && matches!(facts.indexes, Fact::NotAsked) {
                    self.is_describing = true;
                    return Ok(QueryStep {
                        questions: vec![Question::describe(Operation::DescribeTable, &options.table)],
                        ..step
                    });
                }
                self.reading.insert(Reading::start(rules, options, &facts)?)
            }
        };
        for (at, page) in std::mem::take(&mut reading.asked).into_iter().zip(answers) {
            reading.take_page(rules, at, page.unwrap_or_default())?;
        }
        reading.asked = reading.merge.advance();
        let question = |at: &usize| Question {
            operation: Operation::Query,
            request: reading.request(options, *at),
            may_fail: false,
        };
        step.questions = reading.asked.iter().map(question).collect();
        if step.questions.is_empty() {
            step.cursor = reading.cursor(rules);
            step.items = reading
                .merge
                .page
                .drain(..)
                .map(|(_, json)| RawValue::from_string(json))
                .collect::<Result<_, _>>()
                .map_err(QueryError::new)?;
        }
        Ok(step)
    }

    /// The first Query of every span. The options must have the table's facts.
    pub fn requests(rules: &Rules, options: &QueryOptions) -> Result<Vec<Value>, QueryError> {
        let mut reading = Reading::start(rules, options, &options.facts.clone().unwrap_or_default())?;
        reading.merge.readers.iter_mut().for_each(|reader| reader.page_items = options.limit);
        Ok((0..reading.merge.readers.len()).map(|at| reading.request(options, at)).collect())
    }
}

fn values_of(item: &Item<'_>, attributes: &[String]) -> Option<Vec<Comparable>> {
    attributes
        .iter()
        .map(|name| Scalar::of(item.get(name)?).and_then(|value| Comparable::of(value.kind, &value.text)))
        .collect()
}

impl Reading {
    fn start(rules: &Rules, options: &QueryOptions, facts: &Facts) -> Result<Self, QueryError> {
        if options.limit == Some(0) {
            return Err(QueryError::new("`limit` must be at least 1; leave it out to read everything"));
        }
        let entity = rules.declared(&options.type_name).map_err(QueryError::new)?;
        let index = plan::index_of(rules, entity, options.index.as_deref(), facts)?;
        let asked = Item::parse(options.conditions.as_ref().map_or("{}", |json| json.get()));
        let asked = asked
            .map_err(|error| QueryError::new(format!("`where` has a value that DynamoDB cannot hold: {error}")))?;
        let (tests, spans) = plan::plan(rules, entity, &index, &asked)?;
        let is_reversed = options.reverse.unwrap_or_default();
        let keys =
            spans.iter().flat_map(|span| span.partition.iter().chain(&span.equal)).map(|value| value.scalar().text);
        let keys = Vec::from_iter(keys).join("\0");
        let fingerprint =
            fingerprint(&[&options.table, &entity.name, &index.name, &asked.digest(), &is_reversed.to_string(), &keys]);
        let readers = match &options.cursor {
            Some(cursor) => resumed(rules, &index, spans, &Cursor::read(cursor, &fingerprint)?, is_reversed)?,
            None => spans.into_iter().enumerate().map(|(number, span)| Reader::new(number, span)).collect(),
        };
        let merge = Merge::new(readers, is_reversed, options.limit);
        Ok(Self { entity: entity.name.to_string(), index, tests, fingerprint, merge, asked: Vec::new() })
    }

    fn request(&self, options: &QueryOptions, at: usize) -> Value {
        request::query_of(&options.table, &self.index, &self.merge.readers[at], options.reverse.unwrap_or_default())
    }

    fn take_page(&mut self, rules: &Rules, at: usize, page: &str) -> Result<(), QueryError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Page<'p> {
            #[serde(borrow, default)]
            items: Vec<&'p RawValue>,
            last_evaluated_key: Option<Value>,
        }
        let unreadable =
            |error: &dyn ToString| QueryError::new(format!("cannot read DynamoDB's answer: {}", error.to_string()));
        let page: Page<'_> = serde_json::from_str(page).map_err(|error| unreadable(&error))?;
        let reader = &mut self.merge.readers[at];
        reader.after = page.last_evaluated_key.filter(|key| key.as_object().is_some_and(|key| !key.is_empty()));
        reader.is_done = reader.after.is_none();
        for json in &page.items {
            let item = Item::parse(json.get()).map_err(|error| unreadable(&error))?;
            let position = values_of(&item, self.index.sort_keys())
                .ok_or_else(|| unreadable(&"an item lacks the index's sort key"))?;
            let class = Projection { rules, index: &self.index }.class_as(&self.entity, &item, &self.tests)?;
            if reader.span.contains(&position)
                && class.is_some_and(|class| self.tests.iter().all(|test| test.holds(&item, &class)))
            {
                reader.found.push_back(Found { position: position.clone(), json: json.get().to_owned() });
            }
            reader.reached = Some(position);
        }
        reader.has_passed_over_items = reader.found.len() < page.items.len();
        self.merge.has_read_nothing &= page.items.is_empty();
        self.merge.enqueue(at);
        Ok(())
    }

    fn cursor(&self, rules: &Rules) -> Option<String> {
        let (span, last) = self.merge.page.last().filter(|_| self.merge.may_have_more())?;
        Cursor::write(&self.fingerprint, *span, Item::parse(last).ok()?.project(key_attributes(rules, &self.index)))
    }
}

fn key_attributes<'k>(rules: &'k Rules, index: &'k IndexSchema) -> impl Iterator<Item = &'k str> {
    index.keys.iter().map(String::as_str).filter(|name| !rules.table.is_key(name)).chain(rules.table.keys())
}

/// Items come in the order of their sort key, then of their span. So the last item tells how far every span has come.
fn resumed(
    rules: &Rules,
    index: &IndexSchema,
    spans: Vec<Span>,
    cursor: &Cursor,
    is_reversed: bool,
) -> Result<Vec<Reader>, QueryError> {
    let key = Item::parse(cursor.key.get())
        .ok()
        .filter(|key| key_attributes(rules, index).all(|name| key.get(name).is_some()))
        .ok_or_else(damaged)?;
    let (partition, position) =
        values_of(&key, index.partition_keys()).zip(values_of(&key, index.sort_keys())).ok_or_else(damaged)?;
    let own = spans
        .get(cursor.span)
        .filter(|own| own.partition == partition && own.contains(&position))
        .ok_or_else(damaged)?;
    let after = serde_json::from_str(&key.project(key_attributes(rules, index))).map_err(|_| damaged())?;
    let mut readers =
        vec![Reader { after: Some(after), reached: Some(position.clone()), ..Reader::new(cursor.span, own.clone()) }];
    for (number, span) in spans.iter().enumerate().filter(|(number, _)| *number != cursor.span) {
        readers.extend(
            span.behind(&position, number > cursor.span, is_reversed).into_iter().map(|rest| Reader::new(number, rest)),
        );
    }
    Ok(readers)
}

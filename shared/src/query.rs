//! Queries by meaning, and table keys.

use std::collections::HashMap;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::AttributeValue;
use futures_util::future::try_join_all;
use serde_json::value::to_raw_value;
use typestamp_core::item::Item;
use typestamp_core::query::{self, QueryOptions};
use typestamp_engine::aws::questions::{answer, item_as_json};
use typestamp_engine::aws::{SdkItem, from_sdk, item_to_sdk};

use crate::{QueryError, QueryErrorKind, Rules};

/// What [`Rules::query`] is to find. Each test names an attribute or a capture, never a key string.
///
/// ```
/// use aws_sdk_dynamodb::types::AttributeValue::S;
///
/// let open_orders = typestamp::Query::new("app", "Order")
///     .index("GSI1")
///     .eq("shop", S("acme".into()))
///     .ge("placedAt", S("2026-01-15".into()))
///     .limit(50);
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Query {
    options: QueryOptions,
    /// By name, then by operator.
    tests: HashMap<String, SdkItem>,
}

/// One page of a query's items.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Page {
    /// In the order of the index's sort key.
    pub items: Vec<HashMap<String, AttributeValue>>,
    /// For the next page. `None` at the end.
    pub cursor: Option<String>,
}

impl Query {
    /// The items of one type, by the table's own keys.
    pub fn new(table: impl Into<String>, type_name: impl Into<String>) -> Self {
        let options = QueryOptions { table: table.into(), type_name: type_name.into(), ..QueryOptions::default() };
        Self { options, tests: HashMap::new() }
    }

    /// Reads this index.
    pub fn index(mut self, name: impl Into<String>) -> Self {
        self.options.index = Some(name.into());
        self
    }

    /// Reads from the highest sort key down.
    pub fn reverse(mut self, is_reversed: bool) -> Self {
        self.options.reverse = Some(is_reversed);
        self
    }

    /// The most items of a page. Without it, all are read.
    pub fn limit(mut self, items: usize) -> Self {
        self.options.limit = Some(items);
        self
    }

    /// Goes on behind the page that gave this cursor.
    pub fn cursor(mut self, cursor: Option<String>) -> Self {
        self.options.cursor = cursor;
        self
    }

    fn test(mut self, name: &str, operator: &str, value: AttributeValue) -> Self {
        self.tests.entry(name.to_owned()).or_default().insert(operator.to_owned(), value);
        self
    }

    /// It has this value.
    pub fn eq(self, name: &str, value: AttributeValue) -> Self {
        self.one_of(name, [value])
    }

    /// It has one of these values.
    pub fn one_of(self, name: &str, values: impl IntoIterator<Item = AttributeValue>) -> Self {
        self.test(name, "one_of", AttributeValue::L(values.into_iter().collect()))
    }

    /// It is below this value.
    pub fn lt(self, name: &str, value: AttributeValue) -> Self {
        self.test(name, "lt", value)
    }

    /// It is this value, or below.
    pub fn le(self, name: &str, value: AttributeValue) -> Self {
        self.test(name, "le", value)
    }

    /// It is above this value.
    pub fn gt(self, name: &str, value: AttributeValue) -> Self {
        self.test(name, "gt", value)
    }

    /// It is this value, or above.
    pub fn ge(self, name: &str, value: AttributeValue) -> Self {
        self.test(name, "ge", value)
    }

    /// It starts with this text or binary.
    pub fn begins_with(self, name: &str, start: AttributeValue) -> Self {
        self.test(name, "begins_with", start)
    }
}

fn invalid(error: impl Into<crate::Error>) -> QueryError {
    QueryError::new(QueryErrorKind::Invalid, error)
}

impl Rules {
    /// An item's table key, from the captures of its type's `match`.
    ///
    /// # Errors
    /// When an input is missing, or would not be read back from the key.
    pub fn key<'n>(
        &self,
        type_name: &str,
        inputs: impl IntoIterator<Item = (&'n str, AttributeValue)>,
    ) -> Result<HashMap<String, AttributeValue>, QueryError> {
        let inputs = from_sdk(inputs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
        let key =
            query::key(&self.0, type_name, &Item::parse(&inputs).map_err(invalid)?).map_err(QueryError::of_planning)?;
        item_to_sdk(&key).map_err(invalid)
    }

    /// The items of one type that pass the query's tests, in the order of the index's sort key. It never scans.
    ///
    /// # Errors
    /// When the tests do not decide the partition key, the index lacks what they test, or DynamoDB fails.
    pub async fn query(&self, client: &Client, Query { mut options, tests }: Query) -> Result<Page, QueryError> {
        let (table, tests) = (
            options.table.clone(),
            tests.into_iter().map(|(name, operators)| (name, AttributeValue::M(operators))).collect(),
        );
        options.conditions = Some(to_raw_value(&item_as_json(&tests)).map_err(invalid)?);
        options.facts = self.1.of(client, &table);
        let (mut query, mut answers) = (query::Query::new(options), Vec::<Option<String>>::new());
        loop {
            let step = query
                .step(&self.0, &Vec::from_iter(answers.iter().map(Option::as_deref)))
                .map_err(QueryError::of_planning)?;
            step.facts.into_iter().for_each(|facts| self.1.keep(client, &table, facts));
            if step.questions.is_empty() {
                let items = step.items.iter().map(|json| item_to_sdk(json.get())).collect::<Result<_, _>>();
                return Ok(Page { items: items.map_err(invalid)?, cursor: step.cursor });
            }
            let asked = try_join_all(step.questions.iter().map(|question| answer(client, question))).await;
            answers = asked.map_err(|error| QueryError::new(QueryErrorKind::DynamoDb, error))?;
        }
    }
}

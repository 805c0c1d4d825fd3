//! The time at AWS. A user's clock can be minutes off, and AWS still takes its requests.

use std::sync::{Arc, OnceLock};

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::BeforeDeserializationInterceptorContextRef;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

use super::call_with_retries;
use super::table::{DynamoDb, TABLE_ERRORS};
use crate::retry::Fault;

#[derive(Debug, Clone, Copy)]
pub struct AwsClock {
    ahead_of_ours: SignedDuration,
}

impl AwsClock {
    /// A `Date` header has whole seconds, and takes a moment to arrive.
    pub const PRECISION: SignedDuration = SignedDuration::from_secs(2);

    pub async fn read(client: &DynamoDb, table: &str) -> Result<Self, Fault> {
        let date = DateHeader::default();
        let describe = || client.0.describe_table().table_name(table).customize().interceptor(date.clone()).send();
        call_with_retries(&TABLE_ERRORS, describe).await?;
        // A local engine sends no date, and has this machine's clock.
        Ok(Self {
            ahead_of_ours: date.0.get().copied().filter(|ahead| ahead.abs() > Self::PRECISION).unwrap_or_default(),
        })
    }

    pub fn now(self) -> Timestamp {
        Timestamp::now() + self.ahead_of_ours
    }
}

#[derive(Debug, Clone, Default)]
struct DateHeader(Arc<OnceLock<SignedDuration>>);

impl Intercept for DateHeader {
    fn name(&self) -> &'static str {
        "DateHeader"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let date = context.response().headers().get("date");
        if let Some(date) = date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok()) {
            self.0.get_or_init(|| date.duration_since(Timestamp::now()));
        }
        Ok(())
    }
}

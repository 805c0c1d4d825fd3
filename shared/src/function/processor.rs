//! The stream function as users of the crate build it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use lambda_runtime::tower::util::MapRequestLayer;
use lambda_runtime::{Context, LambdaEvent, LambdaInvocation, Runtime, service_fn};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{control, environment, logging, stream};
use crate::Error;
use crate::aws::{DynamoDb, Preloading, sdk_loader};
use crate::batch::Engine;
use crate::event::Event;
use crate::handler::Handler;
use crate::services::Target;

/// Collects handlers, then starts the stream function.
#[must_use]
pub struct Builder {
    handlers: BTreeMap<String, Handler>,
}

/// The stream function: it repairs items and routes changes as the rules file says.
///
/// It reads its rules and settings from the environment, as the ready-made function does.
pub struct Processor {
    engine: Engine,
}

impl Builder {
    /// Serves the routes with `to = { handler = "<name>" }`.
    ///
    /// An item's events come in order, and different items' side by side on one thread, so the handler
    /// must not block. An image whose type the route does not take is `None`. An error or a panic is
    /// retried, then reported. An item that does not fit `T` is quarantined.
    pub fn handler<T, F, Fut>(mut self, name: &str, handle: F) -> Self
    where
        T: DeserializeOwned + 'static,
        F: Fn(Event<T>) -> Fut + 'static,
        Fut: Future<Output = Result<(), Error>> + 'static,
    {
        self.handlers.insert(name.to_owned(), Handler::new(handle));
        self
    }

    /// For a program with its own runtime loop and logs: see [`Processor::process`].
    ///
    /// # Errors
    /// When the rules are refused, a variable is missing, or a route's handler is not registered.
    pub async fn build(self) -> Result<Processor, Error> {
        self.assemble().await
    }

    // Boxed, here and below: the type of the bare future is too deep for a caller's default recursion limit.
    fn assemble(self) -> LocalBoxFuture<'static, Result<Processor, Error>> {
        Box::pin(async move {
            let http = Preloading::start();
            let (rules, settings) = (environment::rules()?, environment::settings()?);
            let config = sdk_loader().http_client(http).load().await;
            let engine = stream::assemble(
                rules,
                settings,
                DynamoDb::new(&config),
                &config,
                &environment::variable,
                |route, address| {
                    let name = address?;
                    let missing = || {
                        format!(
                            "route `{}`: no handler is named `{name}`; register it with Builder::handler",
                            route.name
                        )
                    };
                    Ok(Box::new(self.handlers.get(name).ok_or_else(missing)?.clone()) as Box<dyn Target>)
                },
            )?;
            Ok(Processor { engine })
        })
    }

    /// Sets up JSON logs unless a subscriber is set, and serves Lambda's invocations.
    ///
    /// # Errors
    /// Those of [`Builder::build`], and the loss of Lambda's runtime API. The reason is also logged.
    pub async fn run(self) -> Result<(), Error> {
        logging::init();
        let served = async { self.build().await?.serve().await };
        served.await.map_err(logging::stopped)
    }
}

impl Processor {
    /// A builder with no handlers.
    pub fn builder() -> Builder {
        Builder { handlers: BTreeMap::new() }
    }

    /// Processes records that `aws_lambda_events` has already parsed. Return the answer to Lambda.
    ///
    /// [`Builder::run`] is faster, and survives a record that `aws_lambda_events` cannot parse.
    ///
    /// # Errors
    /// When an unfinished record has no sequence number to report.
    pub async fn process(
        &self,
        event: &aws_lambda_events::dynamodb::Event,
        context: &Context,
    ) -> Result<DynamoDbEventResponse, Error> {
        self.process_json(&serde_json::to_string(event)?, context).await
    }

    async fn process_json(&self, payload: &str, context: &Context) -> Result<DynamoDbEventResponse, Error> {
        let report = self.engine.process(payload, environment::deadline(context, Duration::from_secs(1))).await?;
        stream::announce(&self.engine, &report);
        let mut response = DynamoDbEventResponse::default();
        response.batch_item_failures.extend(report.checkpoint.map(|sequence| {
            let mut failure = DynamoDbBatchItemFailure::default();
            failure.item_identifier = Some(sequence);
            failure
        }));
        Ok(response)
    }

    fn serve(&self) -> LocalBoxFuture<'_, Result<(), Error>> {
        Box::pin(self.serve_invocations())
    }

    async fn serve_invocations(&self) -> Result<(), Error> {
        environment::require_lambda()?;
        // The runtime would parse and copy the payload. We take its bytes, and leave it a `null` to parse.
        let payload = Cell::new(Bytes::new());
        let take_payload = MapRequestLayer::new(|mut invocation: LambdaInvocation| {
            payload.set(std::mem::replace(&mut invocation.body, Bytes::from_static(b"null")));
            invocation
        });
        let handler = service_fn(async |event: LambdaEvent<IgnoredAny>| -> Result<serde_json::Value, Error> {
            let payload = payload.take();
            let payload = std::str::from_utf8(&payload)?;
            if payload.starts_with(r#"{"typestamp":"#) {
                return control::answer(&self.engine, payload).await;
            }
            Ok(serde_json::to_value(self.process_json(payload, &event.context).await?)?)
        });
        Runtime::new(handler).layer(take_payload).run().await
    }
}

//! The stream function as users of the crate build it.

use std::cell::Cell;

use std::time::Duration;

use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use lambda_runtime::tower::util::MapRequestLayer;
use lambda_runtime::{Context, LambdaEvent, LambdaInvocation, Runtime, service_fn};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::announce::announce;
use super::wiring::connect;
use super::{control, environment, logging};
use crate::aws::{DynamoDb, Preloading, sdk_loader};
use crate::batch::Engine;
use crate::error::Error;
use crate::event::Event;
use crate::handler::Handler;

/// Collects handlers, then starts the stream function.
#[must_use]
pub struct Builder {
    handlers: Vec<(String, Handler)>,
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
    /// retried, then reported. A change with an image that does not fit `T` is quarantined; a plain [`Event`]
    /// takes any item.
    pub fn handler<T, F, Fut>(mut self, name: &str, handle: F) -> Self
    where
        T: DeserializeOwned + 'static,
        F: Fn(Event<T>) -> Fut + 'static,
        Fut: Future<Output = Result<(), Error>> + 'static,
    {
        self.handlers.push((name.to_owned(), Handler::new(handle)));
        self
    }

    /// For a program with its own runtime loop and logs: see [`Processor::process`].
    ///
    /// # Errors
    /// When the rules are refused, a variable is missing, or a route's handler is not registered exactly once.
    pub async fn build(self) -> Result<Processor, Error> {
        self.assemble().await
    }

    // Boxed, here and below: the type of the bare future is too deep for a caller's default recursion limit.
    fn assemble(self) -> LocalBoxFuture<'static, Result<Processor, Error>> {
        Box::pin(async move {
            let http = Preloading::start();
            let (rules, settings) = (environment::rules()?, environment::settings()?);
            let config = sdk_loader().http_client(http).load().await;
            let handler = |name: Result<String, String>| self.handler_named(&name?);
            let services = connect(&rules, DynamoDb::new(&config), &config, &environment::variable, handler)?;
            Ok(Processor { engine: Engine::new(rules, settings, services) })
        })
    }

    fn handler_named(&self, name: &str) -> Result<Handler, String> {
        match &self.handlers.iter().filter(|(registered, _)| registered == name).collect::<Vec<_>>()[..] {
            [(_, handler)] => Ok(handler.clone()),
            [] => Err(format!("no handler is named `{name}`; register it with Builder::handler")),
            _ => Err(format!("several handlers are named `{name}`; give each its own name and route")),
        }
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
        Builder { handlers: Vec::new() }
    }

    /// Processes records that `aws_lambda_events` has already parsed. Return the answer to Lambda.
    ///
    /// [`Builder::run`] is faster, and survives a record that `aws_lambda_events` cannot parse. A context
    /// without a deadline, such as the default one, allows Lambda's 15 minutes.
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
        announce(&self.engine, &report);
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

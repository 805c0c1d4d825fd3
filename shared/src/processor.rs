//! The processor as users of the crate build it.

use std::cell::Cell;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use bytes::Bytes;
use futures_util::future::{LocalBoxFuture, join};
use lambda_runtime::tower::util::MapRequestLayer;
use lambda_runtime::{Context, LambdaEvent, LambdaInvocation, Runtime, service_fn};
use serde::de::{DeserializeOwned, IgnoredAny};
use typestamp_core::rules::Route;
use typestamp_engine::aws::{DynamoDb, Preloading, S3Bucket, sdk_loader};
use typestamp_engine::batch::{Engine, Services};
use typestamp_engine::function::{
    answer_control_request, deadline, init_logging, is_control_request, listen_for_shutdown, log_exit, require_lambda,
    rules_path, settings_from_environment, variable,
};
use typestamp_engine::services::{Bucket, Target};
use typestamp_engine::targets::handler::Handler;
use typestamp_engine::targets::{Endpoint, endpoint_of};

use crate::batch_log::BatchLog;
use crate::{Error, Event, Rules, SetupError, SetupErrorKind, handler};

/// Collects handlers, then starts the processor.
#[must_use]
pub struct Builder {
    handlers: Vec<(String, Handler)>,
    rules: Option<Rules>,
}

/// The processor: it repairs items and routes changes as the rules file says.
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
    /// retried, then reported. A [`PermanentError`](crate::PermanentError) quarantines the change, and so does an
    /// image that does not fit `T`. A plain [`Event`] takes any item.
    pub fn handler<T, F, Fut>(mut self, name: &str, handle: F) -> Self
    where
        T: DeserializeOwned + 'static,
        F: Fn(Event<T>) -> Fut + 'static,
        Fut: Future<Output = Result<(), Error>> + 'static,
    {
        self.handlers.push((name.to_owned(), handler::as_target(handle)));
        self
    }

    /// Uses these rules, in place of the file that the environment names.
    pub fn rules(mut self, rules: Rules) -> Self {
        self.rules = Some(rules);
        self
    }

    /// For a program with its own runtime loop and logs: see [`Processor::process`].
    ///
    /// # Errors
    /// A [`SetupError`], when the rules are refused, a variable is missing, or a route's handler is not registered exactly once.
    pub async fn build(self) -> Result<Processor, Error> {
        self.assemble().await
    }

    // Boxed, here and below: the type of the bare future is too deep for a caller's default recursion limit.
    fn assemble(self) -> LocalBoxFuture<'static, Result<Processor, Error>> {
        Box::pin(async move {
            let http = Preloading::start();
            let rules = match &self.rules {
                Some(rules) => rules.clone(),
                None => Rules::load(rules_path()?)?,
            };
            let settings = settings_from_environment().map_err(environment_error)?;
            let config = sdk_loader().http_client(http).load().await;
            let services = Services {
                targets: targets_for(&rules, |route| self.target_of(route, &config))?,
                table: Box::new(DynamoDb::in_lambda(&config)),
                bucket: variable("TYPESTAMP_BUCKET")
                    .map(|name| Box::new(S3Bucket::new(&config, name)) as Box<dyn Bucket>),
            };
            Ok(Processor { engine: Engine::new(rules.0, settings, services) })
        })
    }

    fn target_of(&self, route: &Route, config: &SdkConfig) -> Result<Box<dyn Target>, SetupError> {
        match endpoint_of(route, config, &variable).map_err(environment_error)? {
            Endpoint::Aws(target) => Ok(target),
            Endpoint::Handler(name) => Ok(Box::new(self.handler_named(&name)?)),
        }
    }

    pub(crate) fn handler_named(&self, name: &str) -> Result<Handler, SetupError> {
        let message = match &self.handlers.iter().filter(|(registered, _)| registered == name).collect::<Vec<_>>()[..] {
            [(_, handler)] => return Ok(handler.clone()),
            [] => format!("no handler is named `{name}`; register it with Builder::handler"),
            _ => format!("several handlers are named `{name}`; give each its own name and route"),
        };
        Err(SetupError::new(SetupErrorKind::Handler, message))
    }

    /// Sets up JSON logs unless a subscriber is set, and serves Lambda's invocations until Lambda ends the process.
    ///
    /// # Errors
    /// Those of [`Builder::build`], and the loss of Lambda's runtime API. The reason is also logged.
    pub async fn run(self) -> Result<(), Error> {
        init_logging();
        let served = async { self.build().await?.serve().await };
        served.await.map_err(log_exit)
    }
}

fn environment_error(message: String) -> SetupError {
    SetupError::new(SetupErrorKind::Environment, message)
}

/// One target per route, or every route's mistake at once.
pub(crate) fn targets_for(
    rules: &Rules,
    target_of: impl Fn(&Route) -> Result<Box<dyn Target>, SetupError>,
) -> Result<Vec<Box<dyn Target>>, SetupError> {
    let (mut targets, mut mistakes) = (Vec::new(), Vec::new());
    for route in &rules.0.routes {
        match target_of(route) {
            Ok(target) => targets.push(target),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    mistakes.into_iter().reduce(SetupError::and).map_or(Ok(targets), Err)
}

impl Processor {
    /// A builder with no handlers.
    pub fn builder() -> Builder {
        Builder { handlers: Vec::new(), rules: None }
    }

    /// Processes records that `aws_lambda_events` has already parsed. Return the answer to Lambda.
    ///
    /// [`Builder::run`] is faster, logs less on a busy stream, and survives a record that `aws_lambda_events` cannot parse. A context
    /// without a deadline, such as the default one, allows Lambda's 15 minutes.
    ///
    /// # Errors
    /// When an unfinished record has no sequence number to report.
    pub async fn process(
        &self,
        event: &aws_lambda_events::dynamodb::Event,
        context: &Context,
    ) -> Result<DynamoDbEventResponse, Error> {
        self.process_json(&serde_json::to_string(event)?, context, &BatchLog::new(&self.engine)).await
    }

    async fn process_json(
        &self,
        payload: &str,
        context: &Context,
        log: &BatchLog<'_>,
    ) -> Result<DynamoDbEventResponse, Error> {
        log.begin_batch();
        self.engine.set_home(&context.invoked_function_arn);
        let report = self.engine.process(payload, deadline(context, Duration::from_secs(1))).await;
        let report = report.inspect_err(|_| log.end_batch(None))?;
        log.end_batch(Some(report.counters));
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
        require_lambda()?;
        let (log, shutdown) = (BatchLog::new(&self.engine), listen_for_shutdown().await);
        // The runtime would parse and copy the payload. We take its bytes, and leave it a `null` to parse.
        let payload = Cell::new(Bytes::new());
        let take_payload = MapRequestLayer::new(|mut invocation: LambdaInvocation| {
            payload.set(std::mem::replace(&mut invocation.body, Bytes::from_static(b"null")));
            invocation
        });
        let handler = service_fn(async |event: LambdaEvent<IgnoredAny>| -> Result<serde_json::Value, Error> {
            let payload = payload.take();
            let payload = std::str::from_utf8(&payload)?;
            if is_control_request(payload) {
                // Someone is looking at the function.
                log.flush();
                self.engine.set_home(&event.context.invoked_function_arn);
                return answer_control_request(&self.engine, payload).await;
            }
            Ok(serde_json::to_value(self.process_json(payload, &event.context, &log).await?)?)
        });
        tokio::select! {
            lost = Runtime::new(handler).layer(take_payload).run() => lost,
            () = shutdown => Ok(()),
            ((), never) = join(self.engine.warm_up(), log.flush_when_quiet()) => match never {},
        }
    }
}

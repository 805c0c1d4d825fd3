//! One server that stands in for every target and the bucket. It accepts everything, and passes it on to be shown.

use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use typestamp_core::rules::{Route, Rules, Service};
use typestamp_engine::aws::{DynamoDb, S3Bucket};
use typestamp_engine::batch::{Engine, Services, Settings};
use typestamp_engine::services::Target;
use typestamp_engine::targets::handler::Handler;
use typestamp_engine::targets::{Endpoint, StandInRequest, endpoint_of, tooling};

use super::embedded::listen;
use super::options::loopback;

pub enum Arrival {
    Event { at: String, body: String },
    Object { path: String },
}

pub struct Sinks {
    url: String,
    arrivals: Sender<Arrival>,
}

impl Sinks {
    pub async fn start(port: u16) -> Result<(Self, Receiver<Arrival>)> {
        let ((listener, url), (arrivals, arrived)) = (listen(port).await?, mpsc::channel());
        let router = Router::new().fallback(accept).layer(DefaultBodyLimit::max(16 << 20)).with_state(arrivals.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok((Self { url, arrivals }, arrived))
    }

    /// A processor whose routes and bucket all lead here.
    pub fn engine(&self, rules: Rules, table: &DynamoDb) -> Result<Engine> {
        let (config, mut targets) = (loopback(&self.url), Vec::<Box<dyn Target>>::new());
        for route in &rules.routes {
            let variables = |_: &str| Some(stand_in_value(route));
            targets.push(match endpoint_of(route, &config, &variables).map_err(anyhow::Error::msg)? {
                Endpoint::Aws(target) => target,
                Endpoint::Handler(_) => Box::new(handler(self.arrivals.clone())),
            });
        }
        let bucket = S3Bucket::new(&config, "local".to_owned());
        let services = Services { table: Box::new(table.clone()), targets, bucket: Some(Box::new(bucket)) };
        Ok(Engine::new(rules, Settings { table: None, writes: true, routes: true }, services))
    }
}

/// For a `${VARIABLE}`. It names the route, even where several routes share the variable.
fn stand_in_value(route: &Route) -> String {
    match tooling(route.to.service) {
        Some(service) if route.to.address.starts_with("${") => service.stand_in_address(&route.name),
        _ => route.name.to_string(),
    }
}

async fn accept(
    State(arrivals): State<Sender<Arrival>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> String {
    if method == Method::PUT {
        let _ = arrivals.send(Arrival::Object { path: uri.path().to_owned() });
        return String::new();
    }
    let operation = headers.get("x-amz-target").and_then(|target| target.to_str().ok()).unwrap_or_default();
    let request = StandInRequest { operation, path: uri.path(), body: &body };
    let mut services = Service::ALL.iter().copied().filter_map(tooling);
    let Some(answer) = services.find_map(|service| service.stand_in(&request)) else { return "{}".to_owned() };
    for (address, body) in answer.events {
        let at = address.rsplit(['/', ':']).next().unwrap_or_default().to_owned();
        let _ = arrivals.send(Arrival::Event { at, body });
    }
    answer.body
}

/// Stands in for a Rust handler, which only the user's own function has.
fn handler(arrivals: Sender<Arrival>) -> Handler {
    Handler::from_fn(move |message| {
        let _ = arrivals.send(Arrival::Event { at: message.delivery.route().name.to_string(), body: message.body });
        Box::pin(std::future::ready(Ok(())))
    })
}

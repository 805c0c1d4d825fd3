//! One server that stands in for every target and the bucket. It accepts everything, and passes it on to be shown.

use std::sync::mpsc::Sender;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use typestamp_core::rules::Service;
use typestamp_engine::targets::handler::Handler;
use typestamp_engine::targets::{StandInRequest, tooling};

pub enum Arrival {
    Event { at: String, body: String },
    Object { path: String },
}

pub fn router(arrivals: Sender<Arrival>) -> Router {
    Router::new().fallback(accept).layer(DefaultBodyLimit::max(16 << 20)).with_state(arrivals)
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
pub fn handler(arrivals: Sender<Arrival>) -> Handler {
    Handler::from_fn(move |message| {
        let _ = arrivals.send(Arrival::Event { at: message.delivery.route.name.to_string(), body: message.body });
        Box::pin(std::future::ready(Ok(())))
    })
}

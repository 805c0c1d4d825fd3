//! Stand-ins for every target and the bucket. They accept everything, and pass it on to be shown.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse as _, Response};
use percent_encoding::percent_decode_str;
use typestamp_core::rules::{Route, Rules, Service};
use typestamp_engine::aws::DynamoDb;
use typestamp_engine::batch::{Engine, Services, Settings};
use typestamp_engine::examples::EXAMPLES_PREFIX;
use typestamp_engine::services::{Bucket, Call, Target};
use typestamp_engine::targets::handler::Handler;
use typestamp_engine::targets::{StandInRequest, tooling};

pub const BUCKET: &str = "local";

pub enum Arrival {
    /// From the built-in processor.
    Event {
        route: String,
        body: String,
    },
    /// From another process, which tells only the address.
    EventAt {
        address: String,
        body: String,
    },
    Object {
        key: String,
    },
}

#[derive(Clone)]
pub struct Sinks {
    arrivals: Sender<Arrival>,
    objects: Arc<Mutex<BTreeMap<String, Bytes>>>,
}

/// For a `${VARIABLE}`. It names the first route that has the variable.
pub fn stand_in_value(route: &Route) -> String {
    match tooling(route.to.service) {
        Some(service) if route.to.address.starts_with("${") => service.stand_in_address(&route.name),
        _ => route.name.to_string(),
    }
}

/// The route that sends to this address, or else the address's last part.
pub fn route_at(rules: &Rules, address: &str) -> String {
    let route = rules.routes.iter().find(|route| route.to.address.as_str() == address);
    let last_part = || address.rsplit(['/', ':']).next().unwrap_or_default().trim_end_matches(".fifo").to_owned();
    route.map_or_else(last_part, |route| route.name.to_string())
}

impl Sinks {
    pub fn new() -> (Self, Receiver<Arrival>) {
        let (arrivals, arrived) = mpsc::channel();
        (Self { arrivals, objects: Arc::default() }, arrived)
    }

    /// A processor whose routes and bucket all lead here.
    pub fn engine(&self, rules: Arc<Rules>, table: &DynamoDb) -> Engine {
        let arrivals = self.arrivals.clone();
        let target = Handler::from_fn(move |message| {
            let _ =
                arrivals.send(Arrival::Event { route: message.delivery.route().name.to_string(), body: message.body });
            Box::pin(std::future::ready(Ok(())))
        });
        let targets = rules.routes.iter().map(|_| Box::new(target.clone()) as Box<dyn Target>).collect();
        let services = Services { table: Box::new(table.clone()), targets, bucket: Some(Box::new(self.clone())) };
        // So rules with only `[table]` stand for a deployment with writes off, as an undo needs it.
        let settings = Settings { table: None, writes: rules.writes_anything(), routes: true };
        Engine::new(rules, settings, services)
    }

    pub fn empty_the_bucket(&self) {
        self.objects().clear();
    }

    fn objects(&self) -> MutexGuard<'_, BTreeMap<String, Bytes>> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn store(&self, key: String, body: Bytes) {
        self.objects().insert(key.clone(), body);
        if !key.starts_with(EXAMPLES_PREFIX) {
            let _ = self.arrivals.send(Arrival::Object { key });
        }
    }

    pub fn answer(&self, method: &Method, uri: &Uri, headers: &HeaderMap, body: Bytes) -> Response {
        if method != Method::POST {
            return self.answer_as_s3(method, uri, body);
        }
        let operation = headers.get("x-amz-target").and_then(|target| target.to_str().ok()).unwrap_or_default();
        let request = StandInRequest { operation, path: uri.path(), body: &body };
        let mut services = Service::ALL.iter().copied().filter_map(tooling);
        let Some(answer) = services.find_map(|service| service.stand_in(&request)) else { return "{}".into_response() };
        for (address, body) in answer.events {
            let _ = self.arrivals.send(Arrival::EventAt { address, body });
        }
        answer.body.into_response()
    }

    /// Every name stands for the one bucket.
    fn answer_as_s3(&self, method: &Method, uri: &Uri, body: Bytes) -> Response {
        let path = percent_decode_str(uri.path()).decode_utf8_lossy();
        let key = path.trim_start_matches('/').split_once('/').map_or("", |(_, key)| key);
        if key.is_empty() {
            return self.listing(uri.query().unwrap_or_default()).into_response();
        } else if method == Method::PUT {
            self.store(key.to_owned(), body);
            return StatusCode::OK.into_response();
        }
        let missing = (StatusCode::NOT_FOUND, "<Error><Code>NoSuchKey</Code></Error>");
        self.objects().get(key).cloned().ok_or(missing).into_response()
    }

    fn listing(&self, query: &str) -> String {
        let prefix = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "prefix").unwrap_or_default().1;
        let listed = |(key, body): (&String, &Bytes)| {
            let key = askama::filters::escape(key, askama::filters::Html).ok()?;
            Some(format!("<Contents><Key>{key}</Key><Size>{}</Size></Contents>", body.len()))
        };
        let contents =
            String::from_iter(self.objects().iter().filter(|(key, _)| key.starts_with(&*prefix)).filter_map(listed));
        format!("<ListBucketResult>{contents}</ListBucketResult>")
    }
}

impl Bucket for Sinks {
    fn name(&self) -> &str {
        BUCKET
    }

    fn put(&self, key: String, json: String) -> Call<'_, ()> {
        self.store(key, json.into());
        Box::pin(std::future::ready(Ok(())))
    }
}

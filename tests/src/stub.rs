//! An HTTP server whose answers a test writes.

use std::sync::{Arc, LazyLock, Mutex};

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, Response, Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub(crate) fn listen() -> (TcpListener, String) {
    let (bound, _inside) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), RUNTIME.enter());
    bound.set_nonblocking(true).unwrap();
    let listener = TcpListener::from_std(bound).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

#[derive(Debug, Clone)]
pub struct Request {
    /// The end of `X-Amz-Target`, or else the HTTP method.
    pub operation: String,
    pub path: String,
    pub body: String,
    headers: HeaderMap,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Reply {
    pub fn ok(body: impl ToString) -> Self {
        Self { status: 200, headers: Vec::new(), body: body.to_string() }
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self { status, ..Self::ok(json!({ "__type": code, "message": message })) }
    }
}

pub struct Stub {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Stub {
    /// `answer` may block.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (answer, requests) = (Arc::new(answer), Arc::new(Mutex::new(Vec::new())));
        let seen = Arc::clone(&requests);
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let target = headers.get("x-amz-target").and_then(|target| target.to_str().ok()?.rsplit('.').next());
            let operation = target.unwrap_or(method.as_str()).to_owned();
            let request = Request {
                operation,
                path: uri.path().to_owned(),
                body: String::from_utf8_lossy(&body).into_owned(),
                headers,
            };
            seen.lock().unwrap().push(request.clone());
            let reply = tokio::task::spawn_blocking(move || answer(&request)).await.unwrap();
            let response = reply
                .headers
                .into_iter()
                .fold(Response::builder(), |response, (name, value)| response.header(name, value));
            response.status(reply.status).body(reply.body).unwrap()
        };
        let (listener, url) = listen();
        RUNTIME.spawn(
            axum::serve(listener, axum::Router::new().fallback(handler).layer(DefaultBodyLimit::disable()))
                .into_future(),
        );
        Self { url, requests }
    }

    /// The puts into a bucket, without those of example keys.
    pub fn stored(&self) -> Vec<Request> {
        self.requests("PUT").into_iter().filter(|put| !put.path.contains("/findings/")).collect()
    }

    pub fn requests(&self, operation: &str) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| request.operation == operation).cloned().collect()
    }
}

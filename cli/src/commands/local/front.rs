//! The table's port. Most calls go straight to the table or to a stand-in. The others need the stack, and queue for it.

use anyhow::{Context as _, Result};
use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Request, StatusCode, Uri, header};
use axum::response::{IntoResponse as _, Response};
use axum::serve::ListenerExt as _;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use typestamp_core::item::Scanner;
use typestamp_engine::aws::table_name;

use super::as_lambda::{self, PROCESSOR};
use super::definition::stream_specification;
use super::sinks::Sinks;
use super::stack::Stack;

/// Above DynamoDB's 16 MB, so that the table itself refuses what is too large.
const MAX_BODY_BYTES: usize = 32 << 20;
const OWN_PATH: &str = "/_typestamp/";

pub struct HttpCall {
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

pub type Queued = (HttpCall, oneshot::Sender<Response>);

#[derive(Clone)]
pub struct Front {
    table: String,
    table_url: String,
    client: Client<HttpConnector, Body>,
    sinks: Sinks,
    queue: mpsc::UnboundedSender<Queued>,
}

fn json_response(status: StatusCode, json: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], json).into_response()
}

fn failure(status: StatusCode, message: &str) -> Response {
    json_response(status, json!({ "message": message }).to_string())
}

impl HttpCall {
    /// `None` for a call to another service.
    fn dynamodb_operation(&self) -> Option<&str> {
        let target = self.headers.get("x-amz-target")?.to_str().ok()?;
        Some(target.strip_prefix("DynamoDB")?.rsplit_once('.')?.1)
    }

    fn changes(&self, table: &str) -> bool {
        let is_named = || {
            let name =
                Scanner::new(Scanner::member_of(std::str::from_utf8(&self.body).ok()?, "TableName")?).string().ok()?;
            Some(table_name(&name) == table)
        };
        matches!(self.dynamodb_operation(), Some("CreateTable" | "DeleteTable" | "UpdateTable" | "UpdateTimeToLive"))
            && is_named() == Some(true)
    }

    /// The function that a call to Lambda is about, and the rest of its path.
    fn function(&self) -> Option<(String, &str)> {
        let (name, rest) =
            self.uri.path().strip_prefix(as_lambda::PATH)?.strip_prefix("functions/")?.split_once('/')?;
        Some((percent_decode_str(name).decode_utf8_lossy().rsplit(":function:").next()?.to_owned(), rest))
    }

    fn is_a_question_to_lambda(&self) -> bool {
        let is_an_event = self.function().is_some_and(|(name, rest)| rest == "invocations" && name != PROCESSOR);
        self.uri.path().starts_with(as_lambda::PATH) && !is_an_event
    }
}

impl Front {
    pub fn new(stack: &Stack) -> (Self, mpsc::UnboundedReceiver<Queued>) {
        let ((queue, queued), mut connector) = (mpsc::unbounded_channel(), HttpConnector::new());
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new()).build(connector);
        let (table, table_url) = (stack.table.name.clone(), stack.table.url.clone());
        (Self { table, table_url, client, sinks: stack.sinks.clone(), queue }, queued)
    }

    pub fn serve(&self, listener: TcpListener) {
        let accept = async |State(front): State<Self>, method, uri, headers, body| {
            front.accept(HttpCall { method, uri, headers, body }).await
        };
        let router =
            Router::new().fallback(accept).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)).with_state(self.clone());
        tokio::spawn(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).into_future());
    }

    async fn accept(self, call: HttpCall) -> Response {
        let answered =
            if call.uri.path().starts_with(OWN_PATH) || call.is_a_question_to_lambda() || call.changes(&self.table) {
                let (answer, answered) = oneshot::channel();
                let _ = self.queue.send((call, answer));
                answered.await.context("typestamp is stopping")
            } else if call.dynamodb_operation().is_some() || (call.method != Method::POST && call.uri.path() == "/") {
                self.forward(call).await
            } else {
                Ok(self.sinks.answer(&call.method, &call.uri, &call.headers, call.body))
            };
        answered.unwrap_or_else(|error| failure(StatusCode::INTERNAL_SERVER_ERROR, &format!("{error:#}")))
    }

    async fn forward(&self, HttpCall { method, uri, mut headers, body }: HttpCall) -> Result<Response> {
        for name in [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::EXPECT] {
            headers.remove(name);
        }
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        let mut request =
            Request::builder().method(method).uri(format!("{}{path}", self.table_url)).body(body.into())?;
        *request.headers_mut() = headers;
        let (head, body) = self.client.request(request).await?.into_parts();
        Ok(Response::from_parts(head, to_bytes(Body::new(body), usize::MAX).await?.into()))
    }

    /// For a call that was queued. No error here ends the table.
    pub async fn answer(&self, stack: &mut Stack, call: HttpCall) -> Response {
        let answered = if call.uri.path().starts_with(OWN_PATH) {
            answer_a_test_suite(stack, &call).await
        } else if call.is_a_question_to_lambda() {
            answer_as_lambda(stack, &call).await
        } else {
            self.change_the_table(stack, call).await
        };
        answered.unwrap_or_else(|error| failure(StatusCode::SERVICE_UNAVAILABLE, &format!("{error:#}")))
    }

    async fn change_the_table(&self, stack: &mut Stack, mut call: HttpCall) -> Result<Response> {
        // Earlier writes get their events first. A stuck processor must not keep a suite from starting anew.
        let _ = stack.settle().await;
        if let Ok(mut input @ Value::Object(_)) = serde_json::from_slice(&call.body)
            && (call.dynamodb_operation() == Some("CreateTable")
                || input["StreamSpecification"]["StreamEnabled"] == true)
        {
            input["StreamSpecification"] = stream_specification();
            call.body = input.to_string().into();
        }
        let response = self.forward(call).await?;
        stack.note_a_changed_table().map(|()| response)
    }
}

async fn answer_a_test_suite(stack: &mut Stack, call: &HttpCall) -> Result<Response> {
    Ok(match call.uri.path().strip_prefix(OWN_PATH).filter(|_| call.method == Method::POST) {
        Some("settle") => {
            stack.settle().await?;
            let (events, quarantined) =
                (serde_json::to_string(&stack.take_events()?)?, std::mem::take(&mut stack.quarantined));
            let more = if quarantined.is_empty() {
                String::new()
            } else {
                format!(r#","quarantined":{}"#, json!(quarantined))
            };
            json_response(StatusCode::OK, format!(r#"{{"events":{events}{more}}}"#))
        }
        Some("reset") => stack.reset().map(|()| json_response(StatusCode::OK, "{}".to_owned()))?,
        _ => failure(StatusCode::NOT_FOUND, "there are POST /_typestamp/settle and POST /_typestamp/reset"),
    })
}

async fn answer_as_lambda(stack: &Stack, call: &HttpCall) -> Result<Response> {
    let answer = match call.function() {
        Some((_, "invocations")) => {
            return Ok(match stack.ask_the_processor(String::from_utf8_lossy(&call.body).into_owned()).await {
                Ok(answer) => answer.into_response(),
                Err(error) => {
                    let body = json!({ "errorMessage": format!("{error:#}") }).to_string();
                    ([("x-amz-function-error", "Unhandled")], body).into_response()
                }
            });
        }
        Some((name, _)) => as_lambda::configuration(&name, stack.rules(), &stack.table.name),
        None => {
            let mut query = form_urlencoded::parse(call.uri.query().unwrap_or_default().as_bytes());
            let asked = query.find(|(name, _)| name == "EventSourceArn").map(|(_, stream)| stream);
            as_lambda::mappings(&stack.table.stream, asked.as_deref())
        }
    };
    Ok(json_response(StatusCode::OK, answer.to_string()))
}

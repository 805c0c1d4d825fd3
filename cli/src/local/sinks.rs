//! Stand-ins for SQS, SNS, EventBridge, Lambda and S3 that accept everything and pass it on to be shown.

use std::sync::mpsc::Sender;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use serde_json::{Value, json};
use typestamp::internal::Handler;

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
    let event = |address: &str, body: &str| {
        let at = address.rsplit(['/', ':']).next().unwrap_or_default().to_owned();
        let _ = arrivals.send(Arrival::Event { at, body: body.to_owned() });
    };
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let each = |list: &str, accept: &dyn Fn(&Value) -> Value| {
        request[list].as_array().into_iter().flatten().map(accept).collect::<Value>()
    };
    match headers.get("x-amz-target").and_then(|target| target.to_str().ok()) {
        Some("AmazonSQS.SendMessageBatch") => {
            let accepted = each("Entries", &|entry| {
                event(&text(&request["QueueUrl"]), &text(&entry["MessageBody"]));
                json!({ "Id": entry["Id"], "MessageId": "local", "MD5OfMessageBody": "" })
            });
            json!({ "Successful": accepted, "Failed": [] }).to_string()
        }
        Some("AWSEvents.PutEvents") => {
            let accepted = each("Entries", &|entry| {
                event(&text(&entry["EventBusName"]), &text(&entry["Detail"]));
                json!({ "EventId": "local" })
            });
            json!({ "Entries": accepted }).to_string()
        }
        Some(_) => "{}".to_owned(),
        None if method == Method::PUT => {
            let _ = arrivals.send(Arrival::Object { path: uri.path().to_owned() });
            String::new()
        }
        None => match uri.path().strip_suffix("/invocations") {
            Some(function) => {
                let function = percent_encoding::percent_decode_str(function).decode_utf8_lossy();
                request["events"].as_array().into_iter().flatten().for_each(|body| event(&function, &body.to_string()));
                "null".to_owned()
            }
            None => publish(&body, event),
        },
    }
}

fn publish(form: &[u8], event: impl Fn(&str, &str)) -> String {
    let fields: Vec<_> = form_urlencoded::parse(form).collect();
    let values = |end: &'static str| fields.iter().filter(move |(name, _)| name.ends_with(end)).map(|(_, value)| value);
    let topic = values("TopicArn").next().cloned().unwrap_or_default();
    values(".Message").for_each(|body| event(&topic, body));
    let accepted: String = values(".Id").map(|id| format!("<member><Id>{id}</Id></member>")).collect();
    format!(
        "<PublishBatchResponse><PublishBatchResult><Successful>{accepted}</Successful></PublishBatchResult></PublishBatchResponse>"
    )
}

/// Stands in for a Rust handler, which only the user's own function has.
pub fn handler(arrivals: Sender<Arrival>) -> Handler {
    Handler::from_fn(move |message| {
        let _ = arrivals.send(Arrival::Event { at: message.about.route.name.to_string(), body: message.body });
        Box::pin(std::future::ready(Ok(())))
    })
}

//! No emulator checks a signature, so ours is held against the SDK's own.

use std::sync::Arc;

use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_dynamodb::config::SharedCredentialsProvider;
use aws_sdk_dynamodb::types::AttributeValue;
use aws_smithy_async::time::StaticTimeSource;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::result::ConnectorError;

use super::*;
use crate::aws::DynamoDb;

/// Keeps the last request, and sends nothing.
#[derive(Debug, Clone, Default)]
struct Keeping(Arc<Mutex<Option<HttpRequest>>>);

impl HttpConnector for Keeping {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        *self.0.lock().unwrap() = Some(request);
        HttpConnectorFuture::ready(Err(ConnectorError::user("not sent".into())))
    }
}

#[derive(Debug, Clone)]
struct Setting {
    region: &'static str,
    endpoint: Option<&'static str>,
    credentials: Credentials,
    second: u64,
}

async fn signed_by(client_of: fn(&SdkConfig) -> DynamoDb, setting: &Setting) -> HttpRequest {
    let kept = Keeping::default();
    let connector = SharedHttpConnector::new(kept.clone());
    let mut config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .retry_config(aws_config::retry::RetryConfig::disabled())
        .region(Region::new(setting.region))
        .credentials_provider(SharedCredentialsProvider::new(setting.credentials.clone()))
        .time_source(StaticTimeSource::new(UNIX_EPOCH + Duration::from_secs(setting.second)))
        .http_client(http_client_fn(move |_, _| connector.clone()));
    config.set_endpoint_url(setting.endpoint.map(str::to_owned));
    let update = client_of(&config.build()).0.update_item().table_name("app").key("PK", AttributeValue::S("é".into()));
    update.send().await.unwrap_err();
    kept.0.lock().unwrap().take().unwrap()
}

fn headers_of(request: &HttpRequest) -> Vec<(&str, &str)> {
    let mut headers = Vec::from_iter(request.headers().iter().filter(|(name, _)| *name != "user-agent"));
    headers.sort_unstable();
    headers
}

fn unsigned(request: &HttpRequest) -> HttpRequest {
    let mut request = request.try_clone().unwrap();
    for name in ["authorization", "x-amz-date", "x-amz-security-token", "user-agent"] {
        request.headers_mut().remove(name);
    }
    request
}

fn credentials(secret: &str, token: Option<&str>) -> Credentials {
    Credentials::new("AKIDEXAMPLE", secret, token.map(str::to_owned), None, "test")
}

fn usual() -> Setting {
    Setting { region: "eu-west-1", endpoint: None, credentials: credentials("a", Some("t/+=")), second: 1_798_761_599 }
}

#[tokio::test]
async fn a_functions_client_signs_as_the_sdk_does() {
    let endpoints = ["http://127.0.0.1:8000", "https://a.test:443", "http://a.test:80", "http://a.test/a%20b/../c"];
    let endpoints = endpoints.map(|endpoint| Setting { endpoint: Some(endpoint), ..usual() });
    let regions = ["us-east-1", "cn-north-1", "us-gov-west-1", "local"].map(|region| Setting { region, ..usual() });
    let tokens = [None, Some("a  b")].map(|token| Setting { credentials: credentials("a", token), ..usual() });
    for setting in endpoints.iter().chain(&regions).chain(&tokens) {
        let (ours, sdks) = (signed_by(DynamoDb::in_lambda, setting).await, signed_by(DynamoDb::new, setting).await);
        assert_eq!(headers_of(&ours), headers_of(&sdks), "{setting:?}");
    }
}

#[tokio::test]
async fn what_is_kept_follows_the_time_the_credentials_and_the_endpoint() {
    let signer = Signer::new(Region::new("eu-west-1"));
    let changes = [
        usual(),
        // The next day, too.
        Setting { second: usual().second + 1, ..usual() },
        Setting { credentials: credentials("b", Some("t/+=")), ..usual() },
        Setting { credentials: credentials("a", Some("other")), ..usual() },
        Setting { credentials: credentials("a", None), ..usual() },
        Setting { endpoint: Some("http://127.0.0.1:8000"), ..usual() },
    ];
    for setting in changes.iter().flat_map(|changed| [usual(), changed.clone()]) {
        let mut sdks = signed_by(DynamoDb::new, &setting).await;
        sdks.headers_mut().insert(TRACE, "Root=1");
        let (mut ours, now) = (unsigned(&sdks), Timestamp::from_second(setting.second.cast_signed()).unwrap());
        assert_eq!(signer.sign_usual(&mut ours, &setting.credentials, now), Some(()), "{setting:?}");
        assert_eq!(headers_of(&ours), headers_of(&sdks), "{setting:?}");
    }
}

#[tokio::test]
async fn a_request_with_another_header_is_left_to_the_sdk() {
    let mut request = unsigned(&signed_by(DynamoDb::new, &usual()).await);
    request.headers_mut().insert("x-amz-new", "1");
    let signed =
        Signer::new(Region::new("eu-west-1")).sign_usual(&mut request, &usual().credentials, Timestamp::UNIX_EPOCH);
    assert_eq!((signed, request.headers().get("authorization")), (None, None));
}

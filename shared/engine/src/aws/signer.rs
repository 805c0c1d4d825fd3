//! Gives DynamoDB's requests the signatures that the SDK would, but works out once a second what they have in common.
//!
//! The SDK derives the key and sorts the headers anew for each request, which is a tenth of a repair's CPU time.
//! It still signs any request that is not of the one usual form.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use aws_runtime::auth::sigv4::{SCHEME_ID, SigV4Signer};
use aws_sdk_dynamodb::config::{Credentials, Region};
use aws_sigv4::sign::v4::{calculate_signature, generate_signing_key};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::auth::{AuthScheme, AuthSchemeEndpointConfig, AuthSchemeId, Sign};
use aws_smithy_runtime_api::client::identity::{Identity, SharedIdentityResolver};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::runtime_components::{GetIdentityResolver, RuntimeComponents};
use aws_smithy_types::config_bag::ConfigBag;
use http::HeaderValue;
use jiff::Timestamp;
use sha2::{Digest as _, Sha256};

const SERVICE: &str = "dynamodb";
/// Lambda's trace header, which is never signed.
const TRACE: &str = "x-amzn-trace-id";

pub struct Signer {
    region: Region,
    common: Mutex<Option<Common>>,
}

/// What the signatures of one second, one endpoint and one set of credentials share.
struct Common {
    second: i64,
    uri: String,
    credentials: Credentials,
    date: HeaderValue,
    token: Option<HeaderValue>,
    /// The canonical headers that sort between `content-type` and `x-amz-target`.
    middle_headers: String,
    signed_headers: String,
    start_of_string_to_sign: String,
    start_of_authorization: String,
    key: Vec<u8>,
}

impl Signer {
    pub fn new(region: Region) -> Self {
        Self { region, common: Mutex::default() }
    }

    /// `None`, with the request unchanged, if it is not of the usual form.
    fn sign_usual(&self, request: &mut HttpRequest, credentials: &Credentials, now: Timestamp) -> Option<()> {
        let mut kept = self.common.lock().unwrap_or_else(PoisonError::into_inner);
        let is_current = |common: &Common| {
            common.second == now.as_second() && common.uri == request.uri() && common.credentials == *credentials
        };
        if !kept.as_ref().is_some_and(is_current) {
            *kept = Common::new(now, request.uri(), credentials, self.region.as_ref());
        }
        let common = kept.as_ref()?;
        let digest = hex_digest(&common.canonical_request(request)?);
        let signature =
            calculate_signature(&common.key, &[common.start_of_string_to_sign.as_bytes(), &digest].concat());
        let authorization = HeaderValue::try_from([&*common.start_of_authorization, &signature].concat()).ok()?;
        let headers = request.headers_mut();
        headers.insert("x-amz-date", common.date.clone());
        headers.insert("authorization", authorization);
        if let Some(token) = &common.token {
            headers.insert("x-amz-security-token", token.clone());
        }
        Some(())
    }
}

impl Common {
    fn new(now: Timestamp, uri: &str, credentials: &Credentials, region: &str) -> Option<Self> {
        // A path, a default port and white space would each need a canonical form.
        let host = uri.split_once("://")?.1.strip_suffix('/')?;
        let token = credentials.session_token();
        let has_spaces = token.is_some_and(|token| token.contains(char::is_whitespace));
        if host.contains(['/', '?']) || host.ends_with(":443") || host.ends_with(":80") || has_spaces {
            return None;
        }
        let time = UNIX_EPOCH + Duration::from_secs(now.as_second().try_into().ok()?);
        let date = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/{region}/{SERVICE}/aws4_request", now.strftime("%Y%m%d"));
        let token_header = token.map(|token| format!("x-amz-security-token:{token}\n")).unwrap_or_default();
        let token_name = if token.is_some() { "x-amz-security-token;" } else { "" };
        let signed_headers = format!("content-length;content-type;host;x-amz-date;{token_name}x-amz-target");
        let mut token = token.map(HeaderValue::try_from).transpose().ok()?;
        token.iter_mut().for_each(|token| token.set_sensitive(true));
        Some(Self {
            second: now.as_second(),
            uri: uri.to_owned(),
            credentials: credentials.clone(),
            middle_headers: format!("host:{host}\nx-amz-date:{date}\n{token_header}"),
            start_of_string_to_sign: format!("AWS4-HMAC-SHA256\n{date}\n{scope}\n"),
            start_of_authorization: format!(
                "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={signed_headers}, Signature=",
                credentials.access_key_id()
            ),
            key: generate_signing_key(credentials.secret_access_key(), time, region, SERVICE).as_ref().to_vec(),
            date: date.try_into().ok()?,
            token,
            signed_headers,
        })
    }

    fn canonical_request(&self, request: &HttpRequest) -> Option<Vec<u8>> {
        let (mut length, mut kind, mut target) = (None, None, None);
        for (name, value) in request.headers().iter_bytes() {
            match name {
                "content-length" => length = Some(value),
                "content-type" => kind = Some(value),
                "x-amz-target" => target = Some(value),
                TRACE => {}
                _ => return None,
            }
        }
        let lines: [&[&[u8]]; 6] = [
            &[request.method().as_bytes(), b"\n/\n\n"],
            &[b"content-length:", length?, b"\n"],
            &[b"content-type:", kind?, b"\n"],
            &[self.middle_headers.as_bytes()],
            &[b"x-amz-target:", target?, b"\n\n"],
            &[self.signed_headers.as_bytes(), b"\n", &hex_digest(request.body().bytes()?)],
        ];
        let mut text = Vec::with_capacity(self.middle_headers.len() + 384);
        lines.into_iter().flatten().for_each(|part| text.extend_from_slice(part));
        Some(text)
    }
}

fn hex_digest(bytes: &[u8]) -> [u8; 64] {
    let mut text = [0; 64];
    hex::encode_to_slice(Sha256::digest(bytes), &mut text).expect("a digest has 32 bytes");
    text
}

impl Sign for Signer {
    fn sign_http_request(
        &self,
        request: &mut HttpRequest,
        identity: &Identity,
        endpoint: AuthSchemeEndpointConfig<'_>,
        components: &RuntimeComponents,
        config: &ConfigBag,
    ) -> Result<(), BoxError> {
        let now = Timestamp::try_from(components.time_source().unwrap_or_default().now())?;
        let has_a_scope_of_its_own = endpoint.get("signingRegion").or(endpoint.get("signingName")).is_some();
        let credentials = identity.data::<Credentials>().filter(|_| !has_a_scope_of_its_own);
        match credentials.and_then(|credentials| self.sign_usual(request, credentials, now)) {
            Some(()) => Ok(()),
            None => SigV4Signer.sign_http_request(request, identity, endpoint, components, config),
        }
    }
}

impl AuthScheme for Signer {
    fn scheme_id(&self) -> AuthSchemeId {
        SCHEME_ID
    }

    fn identity_resolver(&self, resolvers: &dyn GetIdentityResolver) -> Option<SharedIdentityResolver> {
        resolvers.identity_resolver(SCHEME_ID)
    }

    fn signer(&self) -> &dyn Sign {
        self
    }
}

/// It shows no key.
impl std::fmt::Debug for Signer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Signer").field("region", &self.region).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;

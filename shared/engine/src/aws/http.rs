//! The SDK's own HTTP client, set up beside the rest of a function's start.

use aws_config::BehaviorVersion;
use aws_smithy_runtime::client::defaults::default_http_client_plugin_v2;
use aws_smithy_runtime_api::client::connector_metadata::ConnectorMetadata;
use aws_smithy_runtime_api::client::http::{HttpClient, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector};
use aws_smithy_runtime_api::client::runtime_components::{RuntimeComponents, RuntimeComponentsBuilder};
use aws_smithy_runtime_api::client::runtime_plugin::RuntimePlugin as _;
use aws_smithy_types::config_bag::ConfigBag;

/// The SDK reads the root certificates when it validates a client, which is most of a start.
/// This client is validated once, on another thread, and only a request waits for that.
#[derive(Debug)]
pub struct Preloading(SharedHttpClient);

impl Preloading {
    pub fn start() -> Self {
        let components = RuntimeComponentsBuilder::new("typestamp");
        let client = default_http_client_plugin_v2(BehaviorVersion::latest())
            .and_then(|plugin| plugin.runtime_components(&components).http_client())
            .expect("the SDK is built with its HTTPS client");
        let loading = client.clone();
        // Without the thread, the first request reads them.
        let _ = std::thread::Builder::new()
            .spawn(move || loading.validate_base_client_config(&components, &ConfigBag::base()));
        Self(client)
    }
}

impl HttpClient for Preloading {
    fn http_connector(&self, settings: &HttpConnectorSettings, components: &RuntimeComponents) -> SharedHttpConnector {
        self.0.http_connector(settings, components)
    }

    fn connector_metadata(&self) -> Option<ConnectorMetadata> {
        self.0.connector_metadata()
    }
}

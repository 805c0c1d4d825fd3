//! The user's AWS account, as the commands reach it.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use aws_config::SdkConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_sdk_dynamodb::types::TableDescription;
use aws_sdk_lambda::primitives::Blob;
use typestamp::internal::{
    Callee, Cause, DESCRIBE, Description, DynamoDb, Fault, answer, fault_of, patiently, s3_client, sdk_loader, variable,
};

pub async fn config() -> Result<SdkConfig> {
    // Our own timeouts end when an answer begins. This ends a download that goes quiet after that.
    let downloads =
        StalledStreamProtectionConfig::enabled().upload_enabled(false).grace_period(Duration::from_secs(60));
    let config = sdk_loader().stalled_stream_protection(downloads.build()).load().await;
    ensure!(config.region().is_some(), "no AWS region is set; set AWS_REGION or AWS_PROFILE");
    Ok(config)
}

pub async fn open_table(config: &SdkConfig, name: &str) -> Result<(DynamoDb, TableDescription)> {
    let client = DynamoDb::new(config);
    let description = client.describe(name).await.with_context(|| format!("cannot read the table {name}"))?;
    Ok((client, description))
}

#[derive(Clone)]
pub struct Objects {
    pub client: aws_sdk_s3::Client,
    pub bucket: String,
}

impl Objects {
    pub fn new(config: &SdkConfig, bucket: &str) -> Self {
        Self { client: s3_client(config), bucket: bucket.to_owned() }
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.bucket)
    }

    /// Each object's key and size.
    pub async fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        let (mut found, mut token) = (Vec::new(), None);
        loop {
            let request =
                self.client.list_objects_v2().bucket(&self.bucket).prefix(prefix).set_continuation_token(token);
            let page = patiently(async || answer(Callee::Bucket, request.clone().send()).await).await;
            let page = page.with_context(|| format!("cannot list {}", self.url(prefix)))?;
            let named = page
                .contents()
                .iter()
                .filter_map(|each| Some((each.key()?.to_owned(), each.size().unwrap_or(0).unsigned_abs())));
            found.extend(named);
            token = page.next_continuation_token;
            if token.is_none() {
                return Ok(found);
            }
        }
    }

    pub async fn open(&self, key: &str) -> Result<aws_sdk_s3::primitives::ByteStream> {
        let request = self.client.get_object().bucket(&self.bucket).key(key);
        let object = patiently(async || answer(Callee::Bucket, request.clone().send()).await).await;
        Ok(object.with_context(|| format!("cannot read {}", self.url(key)))?.body)
    }

    pub async fn text(&self, key: &str) -> Result<String> {
        Ok(String::from_utf8(self.open(key).await?.collect().await?.to_vec())?)
    }
}

/// A deployed function. Its variables fill in those that are not set here.
#[derive(Clone)]
pub struct Deployed {
    client: aws_sdk_lambda::Client,
    pub name: String,
    pub variables: HashMap<String, String>,
}

impl Deployed {
    pub async fn read(config: &SdkConfig, name: &str) -> Result<Self> {
        let client = aws_sdk_lambda::Client::new(config);
        let request = client.get_function_configuration().function_name(name);
        let found = patiently(async || answer(Callee::Function, request.clone().send()).await).await;
        let environment = found.with_context(|| format!("cannot read the function {name}"))?.environment;
        Ok(Self {
            client,
            name: name.to_owned(),
            variables: environment.and_then(|each| each.variables).unwrap_or_default(),
        })
    }

    pub fn variable(deployed: Option<&Self>, name: &str) -> Option<String> {
        variable(name).or_else(|| deployed?.variables.get(name).cloned().filter(|value| !value.is_empty()))
    }

    pub async fn describe(&self) -> Result<Description> {
        let described = async { anyhow::Ok(serde_json::from_slice(&self.invoke(DESCRIBE.to_owned()).await?)?) };
        described.await.with_context(|| format!("{} does not answer", self.name))
    }

    pub async fn invoke(&self, payload: String) -> Result<Vec<u8>, Fault> {
        invoke(&self.client, &self.name, payload).await
    }
}

pub async fn invoke(client: &aws_sdk_lambda::Client, function: &str, payload: String) -> Result<Vec<u8>, Fault> {
    let invoked = client.invoke().function_name(function).payload(Blob::new(payload)).send().await;
    let invoked = invoked.map_err(|error| fault_of(Callee::Function, &error))?;
    let body = invoked.payload.map(Blob::into_inner).unwrap_or_default();
    match invoked.function_error {
        Some(_) => Err(Fault::new(Cause::Record, format!("the function failed: {}", String::from_utf8_lossy(&body)))),
        None => Ok(body),
    }
}

/// The bucket and the prefix of `s3://bucket/prefix`.
pub fn split_url(url: &str) -> Result<(&str, &str)> {
    let path = url.strip_prefix("s3://").unwrap_or(url);
    let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
    if bucket.is_empty() {
        Err(anyhow!("{url} names no bucket; write s3://BUCKET/PREFIX"))
    } else {
        Ok((bucket, prefix))
    }
}

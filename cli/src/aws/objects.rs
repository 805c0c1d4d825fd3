//! Reading a bucket.

use anyhow::{Context as _, Result, anyhow};
use aws_config::SdkConfig;
use typestamp::internal::{Callee, patient_answer, s3_client};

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
            let page = patient_answer(Callee::Bucket, || request.clone().send()).await;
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
        let object = patient_answer(Callee::Bucket, || request.clone().send()).await;
        Ok(object.with_context(|| format!("cannot read {}", self.url(key)))?.body)
    }

    pub async fn text(&self, key: &str) -> Result<String> {
        Ok(String::from_utf8(self.open(key).await?.collect().await?.to_vec())?)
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

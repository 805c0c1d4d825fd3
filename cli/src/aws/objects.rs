//! Reading a bucket.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use aws_config::SdkConfig;
use aws_sdk_s3::primitives::ByteStream;
use futures_util::stream;
use tokio::runtime::Handle;
use tokio_util::bytes::Bytes;
use tokio_util::io::{StreamReader, SyncIoBridge};
use typestamp_engine::aws::{BUCKET_ERRORS, call_once, s3_client};
use typestamp_engine::retry::{Cause, Fault, through_outages, with_retries};

const REPLACED: &str = "it was replaced while it was being read; run the command again";

#[derive(Clone)]
pub struct Objects {
    pub client: aws_sdk_s3::Client,
    pub bucket: String,
    has_answered: Arc<AtomicBool>,
}

impl Objects {
    pub fn new(config: &SdkConfig, bucket: &str) -> Self {
        Self { client: s3_client(config), bucket: bucket.to_owned(), has_answered: Arc::default() }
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
            let page = self.retrying(async || call_once(&BUCKET_ERRORS, request.clone().send()).await).await;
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

    pub async fn open(&self, key: &str) -> Result<Download> {
        let request = self.client.get_object().bucket(&self.bucket).key(key);
        let object = self.retrying(async || call_once(&BUCKET_ERRORS, request.clone().send()).await).await;
        let object = object.with_context(|| format!("cannot read {}", self.url(key)))?;
        Ok(Download {
            objects: self.clone(),
            key: key.to_owned(),
            e_tag: object.e_tag,
            length: object.content_length.map(i64::unsigned_abs),
            received: 0,
            body: object.body,
        })
    }

    pub async fn text(&self, key: &str) -> Result<String> {
        Ok(String::from_utf8(self.bytes(key).await?)?)
    }

    pub async fn bytes(&self, key: &str) -> Result<Vec<u8>> {
        let (mut download, mut all) = (self.open(key).await?, Vec::new());
        while let Some(bytes) = download.next().await.with_context(|| format!("cannot read {}", self.url(key)))? {
            all.extend_from_slice(&bytes);
        }
        Ok(all)
    }

    /// Until the bucket has answered once, silence more likely means a wrong endpoint than an outage.
    async fn retrying<T>(&self, call: impl AsyncFn() -> Result<T, Fault>) -> Result<T, Fault> {
        if self.has_answered.load(Relaxed) {
            return through_outages(call).await;
        }
        with_retries(call).await.inspect(|_| self.has_answered.store(true, Relaxed))
    }
}

/// An object's bytes. When the connection drops, it asks for the rest of the same object.
pub struct Download {
    objects: Objects,
    key: String,
    e_tag: Option<String>,
    length: Option<u64>,
    received: u64,
    body: ByteStream,
}

impl Download {
    /// For a thread outside the runtime.
    pub fn into_reader(self, runtime: Handle) -> impl Read + Send {
        let chunks = stream::try_unfold(self, async |mut download| {
            io::Result::Ok(download.next().await.map_err(io::Error::other)?.map(|bytes| (bytes, download)))
        });
        SyncIoBridge::new_with_handle(StreamReader::new(Box::pin(chunks)), runtime)
    }

    /// `None` at the end.
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let bytes = match self.body.try_next().await {
            Ok(bytes) => bytes,
            // With nothing left to ask for, it is the checksum that failed.
            Err(error) if Some(self.received) == self.length => {
                return Err(error).context("it arrived damaged; run the command again");
            }
            Err(_) => self.resume().await?,
        };
        self.received += bytes.as_ref().map_or(0, |bytes| bytes.len() as u64);
        Ok(bytes)
    }

    /// Returns the first bytes of the rest. Only they end an outage, so answers that bring none cannot go on for ever.
    async fn resume(&mut self) -> Result<Option<Bytes>> {
        let request = self.objects.client.get_object().bucket(&self.objects.bucket).key(&self.key);
        let request = request.set_range((self.received > 0).then(|| format!("bytes={}-", self.received)));
        let request = request.set_if_match(self.e_tag.clone());
        let attempt = move || {
            let request = request.clone();
            async move {
                let mut rest = call_once(&BUCKET_ERRORS, request.send()).await?;
                let first = rest.body.try_next().await;
                let first = first.map_err(|_| Fault::new(Cause::Transient, "the download keeps breaking off"))?;
                Ok((rest, first))
            }
        };
        let (rest, first) = match through_outages(attempt).await {
            Err(fault) if fault.has_code(&["PreconditionFailed"]) => bail!(REPLACED),
            result => result?,
        };
        // Not every server that speaks S3 heeds `If-Match`.
        ensure!(rest.e_tag.is_none() || rest.e_tag == self.e_tag, REPLACED);
        let expected_range = format!("bytes {}-", self.received);
        ensure!(
            self.received == 0 || rest.content_range().is_some_and(|range| range.starts_with(&expected_range)),
            "the download broke off, and the server does not resume one; run the command again"
        );
        self.body = rest.body;
        Ok(first)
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

/// With a slash at its end, so that `run` does not take in `run-2`.
pub fn as_folder(prefix: &str) -> String {
    if prefix.is_empty() || prefix.ends_with('/') { prefix.to_owned() } else { format!("{prefix}/") }
}

//! S3.

use aws_config::SdkConfig;
use aws_sdk_s3::primitives::ByteStream;

use super::call_once;
use crate::retry::KnownErrors;
use crate::services::{Bucket, Call};

pub const BUCKET_ERRORS: KnownErrors = KnownErrors::with_remedy("check that the bucket exists in this region");

pub fn s3_client(config: &SdkConfig) -> aws_sdk_s3::Client {
    // An emulator has no host name per bucket.
    let config = aws_sdk_s3::config::Builder::from(config).force_path_style(config.endpoint_url().is_some());
    aws_sdk_s3::Client::from_conf(config.build())
}

#[derive(Clone)]
pub struct S3Bucket {
    pub client: aws_sdk_s3::Client,
    pub name: String,
}

impl S3Bucket {
    pub fn new(config: &SdkConfig, name: String) -> Self {
        Self { client: s3_client(config), name }
    }
}

impl Bucket for S3Bucket {
    fn name(&self) -> &str {
        &self.name
    }

    fn put(&self, key: String, json: String) -> Call<'_, ()> {
        let request = self.client.put_object().bucket(&self.name).key(key).content_type("application/json");
        Box::pin(async {
            call_once(&BUCKET_ERRORS, request.body(ByteStream::from(json.into_bytes())).send()).await.map(drop)
        })
    }
}

//! S3.

use aws_config::SdkConfig;
use aws_sdk_s3::primitives::ByteStream;

use super::answer;
use crate::fault::Callee;
use crate::services::{Bucket, Call};

pub fn s3_client(config: &SdkConfig) -> aws_sdk_s3::Client {
    // An emulator has no host name per bucket.
    let config = aws_sdk_s3::config::Builder::from(config).force_path_style(config.endpoint_url().is_some());
    aws_sdk_s3::Client::from_conf(config.build())
}

pub struct S3Bucket {
    pub client: aws_sdk_s3::Client,
    pub name: String,
}

impl Bucket for S3Bucket {
    fn name(&self) -> &str {
        &self.name
    }

    fn put(&self, key: String, json: String) -> Call<'_, ()> {
        let request = self.client.put_object().bucket(&self.name).key(key).content_type("application/json");
        Box::pin(async {
            answer(Callee::Bucket, request.body(ByteStream::from(json.into_bytes())).send()).await.map(drop)
        })
    }
}

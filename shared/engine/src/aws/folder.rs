//! A prefix in a bucket, as the place of a journal or of an undo's worklist.

use super::{BUCKET_ERRORS, S3Bucket, call_once};
use crate::retry::{Cause, Fault};
use crate::services::{Bucket as _, Call, Folder};

pub struct S3Folder {
    pub bucket: S3Bucket,
    /// Empty, or with a slash at its end.
    pub prefix: String,
}

impl Folder for S3Folder {
    fn read<'c>(&'c self, name: &'c str) -> Call<'c, String> {
        Box::pin(async move {
            let request = self.bucket.client.get_object().bucket(&self.bucket.name).key([&self.prefix, name].concat());
            let body = call_once(&BUCKET_ERRORS, request.send()).await?.body.collect();
            let broke_off = |_| Fault::new(Cause::Transient, "the download broke off");
            let bytes = super::in_time(super::CALL_TIMEOUT * 12, body).await?.map_err(broke_off)?.to_vec();
            String::from_utf8(bytes).map_err(|_| Fault::new(Cause::Configuration, format!("{name} is not text")))
        })
    }

    fn write<'c>(&'c self, name: &'c str, text: String) -> Call<'c, ()> {
        self.bucket.put([&self.prefix, name].concat(), text)
    }
}

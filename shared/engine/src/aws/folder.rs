//! A prefix in a bucket, as the place of a journal or of an undo's worklist.

use std::cell::Cell;

use super::{BUCKET_ERRORS, S3Bucket, answer};
use crate::backfill::JournalHeader;
use crate::retry::{Cause, Fault, with_retries};
use crate::services::{Bucket as _, Call, Folder, JournalStore};

pub struct S3Folder {
    pub bucket: S3Bucket,
    /// Empty, or with a slash at its end.
    pub prefix: String,
}

impl Folder for S3Folder {
    fn read<'c>(&'c self, name: &'c str) -> Call<'c, String> {
        Box::pin(async move {
            let request = self.bucket.client.get_object().bucket(&self.bucket.name).key([&self.prefix, name].concat());
            let body = answer(&BUCKET_ERRORS, request.send()).await?.body.collect();
            let broke_off = |_| Fault::new(Cause::Transient, "the download broke off");
            let bytes = super::in_time(super::CALL_TIMEOUT * 12, body).await?.map_err(broke_off)?.to_vec();
            String::from_utf8(bytes).map_err(|_| Fault::new(Cause::Configuration, format!("{name} is not text")))
        })
    }

    fn write<'c>(&'c self, name: &'c str, text: String) -> Call<'c, ()> {
        self.bucket.put([&self.prefix, name].concat(), text)
    }
}

/// S3 cannot append, so each call makes an object of its own.
pub struct S3Journal {
    folder: S3Folder,
    header: String,
    name: String,
    objects: Cell<u64>,
}

impl S3Journal {
    pub fn new(folder: S3Folder, header: &JournalHeader) -> Self {
        Self { folder, header: header.line(), name: JournalHeader::new_file_name(), objects: Cell::new(0) }
    }
}

impl JournalStore for S3Journal {
    fn append(&self, lines: String) -> Call<'_, ()> {
        let name = format!("{}-{:06}.jsonl", self.name, self.objects.replace(self.objects.get() + 1));
        let text = [&*self.header, &lines].concat();
        Box::pin(async move { with_retries(async || self.folder.write(&name, text.clone()).await).await })
    }
}

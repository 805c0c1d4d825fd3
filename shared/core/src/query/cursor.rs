//! Where a page ended. It is the last item's key, so its size does not grow with the number of partitions.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::QueryError;

const VERSION: u32 = 1;
/// Room for eight key attributes of an index and two of the table, each escaped.
const MAX_LETTERS: usize = 100_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Cursor {
    #[serde(rename = "v")]
    version: u32,
    /// The query's fingerprint.
    #[serde(rename = "q")]
    query: String,
    /// The number of the last item's span. Partitions come from the query alone, so no cursor can lead to another.
    #[serde(rename = "s")]
    pub span: usize,
    #[serde(rename = "k")]
    pub key: Box<RawValue>,
}

pub(super) fn damaged() -> QueryError {
    QueryError::of_cursor("the cursor is damaged; pass it on just as the query gave it, or start without one")
}

impl Cursor {
    pub fn write(query: &str, span: usize, key: String) -> Option<String> {
        let cursor = Self { version: VERSION, query: query.to_owned(), span, key: RawValue::from_string(key).ok()? };
        let json = serde_json::to_vec(&cursor).ok()?;
        Some(BASE64.encode([&crc32fast::hash(&json).to_be_bytes()[..], &json].concat()))
    }

    pub fn read(text: &str, query: &str) -> Result<Self, QueryError> {
        if text.len() > MAX_LETTERS {
            return Err(QueryError::of_cursor("the cursor is too long: none has over 100,000 characters"));
        }
        let bytes = BASE64.decode(text).map_err(|_| damaged())?;
        let (_, json) = bytes
            .split_first_chunk()
            .filter(|(check, json)| **check == crc32fast::hash(json).to_be_bytes())
            .ok_or_else(damaged)?;
        let cursor =
            serde_json::from_slice::<Self>(json).ok().filter(|cursor| cursor.version == VERSION).ok_or_else(damaged)?;
        if cursor.query != query {
            return Err(QueryError::of_cursor(
                "the cursor is of another query, or of other rules; give the same table, type, index, where and reverse, or start without it",
            ));
        }
        Ok(cursor)
    }
}

//! Short stand-ins for large values, so that an item's steps fit in memory however large its values were.

use crate::item::Canonical;
use crate::text::fingerprint;

/// More than any index key, so only a writer's value is longer.
const MAX_VALUE_BYTES: usize = 4 << 10;
const START: &str = r#"{"STAND_IN":""#;

/// `None` for a value that is short enough. Equal values get equal stand-ins.
pub fn stand_in(value: &Canonical) -> Option<Canonical> {
    (value.json().len() > MAX_VALUE_BYTES)
        .then(|| serde_json::json!({ "STAND_IN": fingerprint(&[value.json()]) }).into())
}

/// For a stand-in, a name under which its original can be kept.
pub fn original_name(value: &Canonical) -> Option<&str> {
    value
        .json()
        .strip_prefix(START)?
        .strip_suffix("\"}")
        .filter(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The same for a value and for its stand-in. `None` is absent.
pub(super) fn hash_of(value: Option<&Canonical>) -> String {
    let Some(value) = value else { return String::new() };
    original_name(value).map_or_else(|| fingerprint(&[value.json()]), str::to_owned)
}

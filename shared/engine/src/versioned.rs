//! The JSON that typestamp stores, which an earlier or later release may have written.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Looks at `version` first, so that a later format is named as such and not as damage.
pub fn read_versioned<T: DeserializeOwned>(json: &str, known: u32) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let damaged = |error: serde_json::Error| format!("it is damaged, or typestamp did not write it ({error})");
    let Versioned { version } = serde_json::from_str(json).map_err(damaged)?;
    if version > known {
        return Err(format!("it has format version {version} and this release reads up to {known}; upgrade typestamp"));
    }
    serde_json::from_str(json).map_err(damaged)
}

pub fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data always serialises") + "\n"
}

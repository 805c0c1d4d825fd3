//! One item as users have it: an export line, DynamoDB JSON or plain JSON.

use anyhow::{Result, anyhow, bail, ensure};
use typestamp_core::item::{Item, from_plain};

use super::document::{are_of_an_item, members};

const EXPORT_OPENING: &str = r#"{"Item":"#;
const FULL_EXPORT: &str = "make a full export in DYNAMODB_JSON format";

pub fn refuse_ion(text: &str) -> Result<()> {
    if text.starts_with("$ion") {
        bail!("this is an Amazon Ion export; {FULL_EXPORT}");
    }
    Ok(())
}

pub fn read<T>(line: &str, visit: impl FnOnce(&Item<'_>) -> T) -> Result<T> {
    let exported = line.strip_prefix(EXPORT_OPENING).and_then(|rest| rest.strip_suffix('}'));
    if let Ok(item) = Item::parse(exported.unwrap_or(line)) {
        return Ok(visit(&item));
    }
    refuse_ion(line)?;
    let json = unwrapped(line)?;
    let members = members(json)?;
    // A plain item has a key, which is no object.
    if members.iter().any(|(_, value)| !value.starts_with('{')) {
        ensure!(
            are_of_an_item(json, &members),
            "this is a list or a stream record where one item should be; give a file of those by its own name"
        );
        return Ok(visit(&Item::parse(&from_plain(json)?)?));
    }
    Ok(visit(&Item::parse(json)?))
}

/// The item of an export line or of `aws dynamodb get-item`, or else the line itself.
fn unwrapped(line: &str) -> Result<&str> {
    let cut_short = |error| anyhow!("{error}; each item must be a whole JSON object, so the file may be cut short");
    let members = members(line).map_err(cut_short)?;
    let member = |wanted: &str| members.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    if member("Keys").and(member("Metadata")).is_some_and(|metadata| metadata.contains("WriteTimestampMicros")) {
        bail!("this is an incremental export, which holds changes and not the table; {FULL_EXPORT}");
    }
    let is_wrapper = members.iter().all(|(name, _)| name == "Item" || name == "ConsumedCapacity");
    Ok(member("Item").filter(|inner| is_wrapper && inner.starts_with('{')).unwrap_or(line))
}

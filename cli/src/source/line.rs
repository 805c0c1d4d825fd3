//! One item as users have it: an export line, DynamoDB JSON or plain JSON.

use anyhow::{Result, anyhow, bail};
use typestamp::internal::{Item, Malformed, Scanner, from_plain};

const EXPORT_OPENING: &str = r#"{"Item":"#;
const FULL_EXPORT: &str = "make a full export in DYNAMODB_JSON format";

/// The members of a JSON object, as text.
pub fn members(json: &str) -> Result<Vec<(String, &str)>, Malformed> {
    let (mut scanner, mut members) = (Scanner::new(json), Vec::new());
    scanner.object(|scanner, name| scanner.any().map(|value| members.push((name.to_owned(), value))))?;
    scanner.end().map(|()| members)
}

pub fn refuse_ion(text: &str) -> Result<()> {
    if text.starts_with("$ion") {
        bail!("this is an Amazon Ion export; {FULL_EXPORT}");
    }
    Ok(())
}

pub fn read<T>(json: &str, visit: impl FnOnce(&Item<'_>) -> T) -> Result<T> {
    let exported = json.strip_prefix(EXPORT_OPENING).and_then(|rest| rest.strip_suffix('}'));
    if let Some(item) = Item::parse(exported.unwrap_or(json)).ok().filter(|item| !item.attributes().is_empty()) {
        return Ok(visit(&item));
    }
    refuse_ion(json)?;
    let members = members(json)
        .map_err(|error| anyhow!("{error}; each item must be a whole JSON object, so the file may be cut short"))?;
    let member = |wanted: &str| members.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    // A plain item has a key, which is no object.
    if members.iter().any(|(_, value)| !value.starts_with('{')) {
        return Ok(visit(&Item::parse(&from_plain(json)?)?));
    }
    if member("Metadata").is_some_and(|metadata| metadata.contains("WriteTimestampMicros")) {
        bail!("this is an incremental export, which holds changes and not the table; {FULL_EXPORT}");
    }
    match member("Item").filter(|_| members.len() == 1 || member("ConsumedCapacity").is_some()) {
        Some(inner) if !inner.trim_start_matches(['{', ' ']).starts_with("\"Item\"") => read(inner, visit),
        _ if members.is_empty() => bail!("the item is empty; it needs at least its keys"),
        _ => Ok(visit(&Item::parse(member("Item").filter(|_| members.len() == 1).unwrap_or(json))?)),
    }
}

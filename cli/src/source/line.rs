//! One item as users have it: an export line, DynamoDB JSON or plain JSON.

use anyhow::{Result, anyhow, bail};
use typestamp_core::item::{Item, from_plain};

use super::form::{Form, form_of, members, refuse_other_formats};

const EXPORT_OPENING: &str = r#"{"Item":"#;

/// `keys` are the table's, if they are known.
pub fn read<T>(line: &str, keys: &[String], visit: impl FnOnce(&Item<'_>) -> T) -> Result<T> {
    let exported = line.strip_prefix(EXPORT_OPENING).and_then(|rest| rest.strip_suffix('}'));
    if let Ok(item) = Item::parse(exported.unwrap_or(line)) {
        return Ok(visit(&item));
    }
    if line.starts_with('$') {
        refuse_other_formats(line)?;
    }
    let cut_short = |error| anyhow!("{error}; each item must be a whole JSON object, so the file may be cut short");
    let mut all = members(line).map_err(cut_short)?;
    let json = match form_of(line, &all, keys) {
        Form::Item => line,
        Form::Wrapped(item) => {
            all = members(item)?;
            item
        }
        Form::Unreadable(what) => bail!(what),
        _ => bail!("this is a list or a stream record where one item should be; give a file of those by its own name"),
    };
    // A plain item has a key, which is no object.
    if all.iter().any(|(_, value)| !value.starts_with('{')) {
        return Ok(visit(&Item::parse(&from_plain(json)?)?));
    }
    Ok(visit(&Item::parse(json)?))
}

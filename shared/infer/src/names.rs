//! What the name of an attribute or a type suggests.

use std::sync::LazyLock;

use regex::Regex;

/// Lower case, with letters and digits only.
pub fn plain(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Applications seldom mean anything else by these.
pub const SURE_NAMES: [&str; 8] =
    ["entitytype", "entityname", "typename", "recordtype", "rowtype", "objecttype", "modeltype", "discriminator"];

pub const LIKELY_NAMES: [&str; 13] =
    ["type", "kind", "entity", "itemtype", "doctype", "model", "class", "cls", "t", "tp", "et", "en", "edbe"];

pub fn is_named_like_a_type(name: &str) -> bool {
    let name = plain(name);
    SURE_NAMES.contains(&name.as_str()) || LIKELY_NAMES.contains(&name.as_str())
}

pub static DERIVED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?i:((?:gs|ls|ix|idx|index)i?[-_]?\d*)[-_]?(pk|sk|hash|range|partitionkey|sortkey))|(.*[^A-Z_-])(PK|SK)|(.+)[-_](?i:(pk|sk)))$").expect("a valid regex")
});

/// Other index keys are the application's own data, which a rule would remove.
pub fn is_named_like_an_index_key(name: &str) -> bool {
    DERIVED.is_match(name)
}

/// As `GSI1PK` is. A name like `ownerPK` may as well be a reference to another item.
pub fn is_surely_an_index_key(name: &str) -> bool {
    DERIVED.captures(name).is_some_and(|found| found.get(1).is_some())
}

/// `Doc` is short for `Document`. `User` is not for `UserAdmin`, where another word follows, nor `car` for `cart`.
pub fn is_short_for(short: &str, long: &str) -> bool {
    let rest = long.get(..short.len()).filter(|start| start.eq_ignore_ascii_case(short)).map(|_| &long[short.len()..]);
    let is_one_case = !long.contains(char::is_lowercase);
    short.len() >= 3
        && rest.is_some_and(|rest| {
            rest.len() >= 3
                && rest.chars().all(|letter| letter.is_lowercase() || (is_one_case && letter.is_alphabetic()))
        })
}

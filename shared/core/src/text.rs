//! Making users' text safe to show, and to use as an identifier.

use std::borrow::Cow;

use sha2::{Digest as _, Sha256};

/// The text with control and direction characters spelled out, so that it cannot steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |letter: char| letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|letter| if steers(letter) { letter.escape_default().collect() } else { letter.to_string() })
        .collect()
}

/// 32 hex digits of SHA-256 over the parts. Message ids and stored objects are named by it, so it must not change.
pub fn fingerprint(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    let leading = hash.finalize().iter().take(16).fold(0u128, |all, &byte| all << 8 | u128::from(byte));
    format!("{leading:032x}")
}

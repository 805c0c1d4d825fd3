//! Cuts a key into pieces, and says what a piece looks like.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Any,
    Digits,
    Uuid,
    Time,
    /// All that is left of the key, separators included.
    Rest,
    /// Of an ElectroDB entity.
    Version,
}

const UUID: &str = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";

const TIME: &str = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+(?:Z|[+-][0-9:]+)?)?";

/// A uuid or a time at the start. Either may hold the separator.
static UNIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^(?:{UUID}|{TIME})")).expect("a valid regex"));

impl Class {
    pub fn of(text: &str) -> Self {
        match UNIT.find(text).filter(|unit| unit.len() == text.len()) {
            Some(_) if text.as_bytes()[4] == b'-' => Self::Time,
            Some(_) => Self::Uuid,
            None if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => Self::Digits,
            None => Self::Any,
        }
    }

    pub fn regex(self) -> Option<&'static str> {
        match self {
            Self::Any | Self::Version => None,
            Self::Digits => Some("[0-9]+"),
            Self::Uuid => Some("[0-9a-fA-F-]{36}"),
            Self::Time => Some("[0-9]{4}-[0-9TZ:.+ -]+"),
            Self::Rest => Some(".+"),
        }
    }
}

pub fn cut(mut text: &str, separator: char) -> Vec<String> {
    let mut tokens = Vec::new();
    loop {
        let unit = UNIT.find(text).map_or(0, |unit| unit.len());
        let end = text[unit..].find(separator).map_or(text.len(), |at| unit + at);
        tokens.push(text[..end].to_owned());
        let Some(rest) = text[end..].strip_prefix(separator) else { return tokens };
        text = rest;
    }
}

/// Could be a fixed word of a key: it has no digits.
pub fn is_word(text: &str) -> bool {
    let is_spelled = text.len() <= 32 && text.chars().all(|letter| letter.is_alphabetic() || "_-$\"!".contains(letter));
    is_spelled && text.contains(char::is_alphabetic)
}

/// As `v2` is. It is a value, however few there are.
pub fn is_a_version(text: &str) -> bool {
    text.strip_prefix(['v', 'V']).is_some_and(|rest| Class::of(rest) == Class::Digits)
}

pub fn is_capitals(text: &str) -> bool {
    is_word(text) && !text.contains(char::is_lowercase)
}

/// The word before an id that has no separator: `Complaint` of `Complaint123`, `VIN-` of `VIN-TX-1`.
pub fn prefix(text: &str) -> Option<&str> {
    let letters = text.find(|letter: char| !letter.is_ascii_alphabetic())?;
    let length = match text.as_bytes()[letters] {
        b'-' | b'_' | b':' | b'.' | b'/' if letters >= 1 => letters + 1,
        b'0'..=b'9' if letters >= 2 || text[letters..].bytes().all(|byte| byte.is_ascii_digit()) => letters,
        _ => 0,
    };
    ((1..text.len()).contains(&length) && Class::of(text) == Class::Any).then(|| &text[..length])
}

/// For ElectroDB's keys. A piece without a label is the rest of a value that holds a `#`.
pub fn cut_electro(key: &str) -> Vec<String> {
    let mut tokens: Vec<String> = Vec::new();
    for piece in key.split('#') {
        match tokens.last_mut().filter(|last| !piece.contains('_') && !last.starts_with('$')) {
            Some(last) => last.extend(["#", piece]),
            None => tokens.push(piece.to_owned()),
        }
    }
    tokens
}

/// Runs of letters and digits, and each mark between them. A uuid or a time stays whole.
pub fn cut_at_marks(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some(first) = text.chars().next() {
        let run = text.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(text.len());
        let (piece, rest) = text.split_at(UNIT.find(text).map_or(run.max(first.len_utf8()), |unit| unit.len()));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

//! The filters of a key template, such as `lower` in `{email|lower}`.

use std::borrow::Cow;
use std::fmt;

use super::template::KeyError;

pub(super) const USAGE: &str = "the filters are lower, upper and pad:1 to pad:1024";

/// It displays as a template spells it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Filter {
    Lower,
    Upper,
    Pad(usize),
}

impl Filter {
    pub(super) fn parse(word: &str) -> Option<Self> {
        match word.split_once(':') {
            None if word == "lower" => Some(Self::Lower),
            None if word == "upper" => Some(Self::Upper),
            Some(("pad", width)) => width.parse().ok().filter(|width| (1..=1024).contains(width)).map(Self::Pad),
            _ => None,
        }
    }

    pub fn apply<'v>(&self, text: Cow<'v, str>) -> Result<Cow<'v, str>, KeyError> {
        match *self {
            Self::Lower => Ok(text.to_lowercase().into()),
            Self::Upper => Ok(text.to_uppercase().into()),
            Self::Pad(width) if is_digits(&text, width) => Ok(format!("{text:0>width$}").into()),
            Self::Pad(_) => Err(KeyError::Illegal),
        }
    }
}

fn is_digits(text: &str, most: usize) -> bool {
    (1..=most).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lower => f.write_str("lower"),
            Self::Upper => f.write_str("upper"),
            Self::Pad(width) => write!(f, "pad:{width}"),
        }
    }
}

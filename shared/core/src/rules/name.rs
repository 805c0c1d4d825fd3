//! Names in the rules file, and the slips that people make in them.

use std::fmt;
use std::ops::Deref;

/// A name from the rules file and the byte at which it stands. Only the text counts for equality.
#[derive(Debug, Clone, Default)]
pub struct Name {
    pub text: String,
    pub at: usize,
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

pub fn did_you_mean<'k>(word: &str, known: impl Iterator<Item = &'k str>) -> Option<String> {
    let word: String = word.to_lowercase().chars().take(80).collect();
    let scored = known.map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate));
    let (_, closest) = scored.min()?;
    is_nearly(&word, closest).then(|| format!("did you mean `{closest}`?"))
}

/// Whether `typed` could be a slip for `meant`: it differs in case, and in a letter or a few.
pub fn is_nearly(typed: &str, meant: &str) -> bool {
    let most_slips = (meant.len() / 3).clamp(1, 3);
    typed.chars().count().abs_diff(meant.chars().count()) <= most_slips
        && strsim::damerau_levenshtein(&typed.to_lowercase(), &meant.to_lowercase()) <= most_slips
}

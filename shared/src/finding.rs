//! What is worth telling the owner about an item.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    Ignored,
    Alias,
    Undeclared,
    KeyMismatch,
    InvalidType,
    StaleType,
    Ambiguous,
    Unknown,
    MissingInput,
    IllegalKey,
    TooLarge,
    Signed,
    Contested,
}

impl Finding {
    pub const ALL: [Self; 13] = [
        Self::Ignored,
        Self::Alias,
        Self::Undeclared,
        Self::KeyMismatch,
        Self::InvalidType,
        Self::StaleType,
        Self::Ambiguous,
        Self::Unknown,
        Self::MissingInput,
        Self::IllegalKey,
        Self::TooLarge,
        Self::Signed,
        Self::Contested,
    ];

    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn meaning(self) -> &'static str {
        self.words().1
    }

    /// Whether the owner should act. The other findings describe what the rules ask for.
    pub fn is_problem(self) -> bool {
        !matches!(self, Self::Ignored | Self::Alias)
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Ignored => ("ignored", "`ignore` holds: no type, write or event"),
            Self::Alias => ("alias", "the stored type is an alias"),
            Self::Undeclared => ("undeclared", "the stored type is not in the rules"),
            Self::KeyMismatch => ("key_mismatch", "the type's `match` does not hold"),
            Self::InvalidType => ("invalid_type", "the stored type is empty, or not a string, number or boolean"),
            Self::StaleType => ("stale_type", "type_field disagrees with the item's type"),
            Self::Ambiguous => ("ambiguous", "several types match"),
            Self::Unknown => ("unknown", "no type matches"),
            Self::MissingInput => ("missing_input", "an index key needs an attribute that is absent"),
            Self::IllegalKey => ("illegal_key", "an index key would be empty, too long or of an unusable value"),
            Self::TooLarge => ("too_large", "the repair would take the item past 400 KB"),
            Self::Signed => ("signed", "the repair would break a client-side signature"),
            Self::Contested => ("contested", "a writer undoes the repairs"),
        }
    }
}

/// A set of findings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Findings(u16);

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        self.0 |= 1 << finding as u16;
    }

    pub fn has(self, finding: Finding) -> bool {
        self.0 & 1 << finding as u16 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Finding> {
        let all: &[Finding] = if self.0 == 0 { &[] } else { &Finding::ALL };
        all.iter().copied().filter(move |&finding| self.has(finding))
    }
}

//! The one rule that a partial undo is about.

use std::sync::LazyLock;

use typestamp_core::rules::Rules;

use crate::model::RULES;

#[derive(Clone, Copy, PartialEq)]
pub enum Mistake {
    /// `V` should never have been stamped.
    Stamp,
    /// The index should have had no rule.
    Index,
}

impl Mistake {
    pub fn corrected_rules(self) -> &'static Rules {
        static CORRECTED: LazyLock<[Rules; 2]> = LazyLock::new(|| {
            let without_index = &RULES[..RULES.find("[[indexes]]").unwrap()];
            [&RULES.replace("also_stamp = { V = 1 }", ""), without_index]
                .map(|text| Rules::parse(text, "corrected").unwrap())
        });
        &CORRECTED[self as usize]
    }

    pub fn attributes(self) -> &'static [&'static str] {
        match self {
            Self::Stamp => &["V"],
            Self::Index => &["GPK", "GSK"],
        }
    }
}

//! Proposes index rules. Each guess is tried with the real rules, on all sampled items of its type.

mod condition;
mod inputs;
mod names;
mod rule;
mod template;

use typestamp_core::rules::is_legal_name;

use super::draft::Draft;
use rule::Proposer;

pub use names::{indexes, is_named_like_an_index_key};

/// For one type in one index.
pub struct Proposal {
    pub entity: String,
    pub index: String,
    /// The attributes that it manages.
    pub keys: Vec<String>,
    /// Lines of TOML. Empty when nothing explains the keys.
    pub rule: Vec<String>,
    pub notes: Vec<String>,
    /// Why it is left out.
    pub doubt: Option<String>,
}

impl Proposal {
    pub fn is_live(&self, draft: &Draft<'_>) -> bool {
        draft.has_live_indexes && self.doubt.is_none()
    }
}

pub fn propose(draft: &Draft<'_>) -> Vec<Proposal> {
    let declared =
        draft.types.iter().filter(|(name, each)| is_legal_name(name) && (each.is_stored || each.doubt.is_none()));
    let proposers = declared.filter(|_| !draft.indexes.is_empty()).filter_map(|(name, _)| Proposer::new(draft, name));
    proposers
        .flat_map(|proposer| Vec::from_iter(draft.indexes.iter().filter_map(|index| proposer.propose(index))))
        .collect()
}

//! Proposes index rules. Each guess is tried with the real rules, on all sampled items of its type.

mod condition;
mod inputs;
mod rivals;
mod rule;
mod template;

use typestamp_core::rules::is_legal_name;

use super::draft::Draft;
use crate::draft::Proposal;
use rule::Proposer;

pub fn propose(draft: &Draft<'_>) -> Vec<Proposal> {
    let declared =
        draft.types.iter().filter(|(name, each)| is_legal_name(name) && (each.is_stored || each.doubt.is_none()));
    let proposers = declared.filter(|_| !draft.indexes.is_empty()).filter_map(|(name, _)| Proposer::new(draft, name));
    proposers
        .flat_map(|proposer| Vec::from_iter(draft.indexes.iter().filter_map(|index| proposer.propose(index))))
        .collect()
}

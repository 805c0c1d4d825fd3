//! Takes out of a draft whatever the real rules get wrong or refuse.

use anyhow::{Context as _, Result};
use typestamp_core::rules::Rules;

use super::draft::Draft;
use super::{indexes, render, stamps};
use crate::score::score;

fn parse(draft: &Draft<'_>) -> Result<Rules> {
    Rules::parse(&render::body(draft), "the draft")
        .context("cannot draft rules for these items; name the attributes with --type-field and the key flags")
}

/// Takes out whatever gets one of its own items wrong, and adds the index rules that load beside the rest.
pub fn finish(draft: &mut Draft<'_>) -> Result<Rules> {
    for name in Vec::from_iter(draft.types.keys().cloned()) {
        let doubt = stamps::doubt(draft, &name).map(str::to_owned);
        draft.types.entry(name).and_modify(|each| each.doubt = each.doubt.take().or(doubt));
    }
    while doubt_mistaken_types(draft)? {}
    draft.proposals = indexes::propose(draft);
    // A rule in a comment must load too, once its owner takes it in.
    let has_live_indexes = std::mem::replace(&mut draft.has_live_indexes, true);
    if parse(draft).is_err() {
        for proposal in std::mem::take(&mut draft.proposals) {
            draft.proposals.push(proposal);
            if parse(draft).is_err()
                && let Some(last) = draft.proposals.last_mut()
            {
                last.withdraw("`typestamp check` would refuse it beside the other rules");
            }
        }
    }
    draft.has_live_indexes = has_live_indexes;
    doubt_unsafe_stamps(draft)?;
    parse(draft)
}

/// Rules that are offered for such a type may use its captures, so they go too.
fn doubt_unsafe_stamps(draft: &mut Draft<'_>) -> Result<()> {
    let rules = parse(draft)?;
    for name in Vec::from_iter(draft.types.keys().cloned()) {
        let Some(doubt) = stamps::doubt_once_repaired(draft, &name, &rules) else { continue };
        draft
            .proposals
            .iter_mut()
            .filter(|it| it.entity == name)
            .for_each(|it| it.withdraw("its type has no `match` yet"));
        draft.types.entry(name).and_modify(|each| each.doubt = Some(doubt.to_owned()));
    }
    Ok(())
}

/// Returns whether there was one.
fn doubt_mistaken_types(draft: &mut Draft<'_>) -> Result<bool> {
    let items = draft.rows.iter().map(|row| (&row.item, row.weight));
    let mut is_changed = false;
    for (name, truth) in score(&parse(draft)?, &draft.type_attributes.deciding, items)?.mistakes {
        match draft.types.get_mut(&name).filter(|each| each.doubt.is_none() && !each.shapes.is_empty()) {
            Some(each) => each.doubt = Some(format!("This pattern also takes items of the type {truth}.")),
            None if draft.uses_depth => draft.uses_depth = false,
            None => continue,
        }
        is_changed = true;
    }
    Ok(is_changed)
}

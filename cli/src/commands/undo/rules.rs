//! Works out which rules made the repairs, and which are the corrected ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use typestamp_core::rules::Rules;
use typestamp_engine::rules_file::load_rules;
use typestamp_engine::table_checks::key_problem;
use typestamp_engine::undo::UndoRules;

use super::Args;
use crate::aws::Deployed;
use crate::commands::Common;
use crate::output::note;

const REMEDY: &str = "name the wrong rules with --wrong and the corrected ones with --corrected, or give --all to take back every repair";

/// The files that the user named, or has at hand. They are read first, so that a mistake in one shows at once.
pub struct GivenRules {
    pub named: Option<Rules>,
    pub corrected: Option<Rules>,
    pub at_hand: Option<Rules>,
    more_wrong: Vec<Rules>,
}

pub struct Chosen {
    pub rules: UndoRules,
    /// Nothing but its place says that the file at hand has the wrong rules.
    pub is_a_guess: bool,
}

impl GivenRules {
    pub fn read(common: &Common, args: &Args, table: &TableDescription) -> Result<Self> {
        let load = |path: &Path| {
            let rules = load_rules(path)?;
            key_problem(&rules, table).map_or(anyhow::Ok(rules), |problem| Err(problem.into()))
        };
        let usual = Path::new(Common::USUAL_RULES);
        let is_needed = (!args.all && args.corrected.is_none()) || (args.stream && common.named_rules.is_none());
        let is_there = std::fs::metadata(usual).is_ok_and(|file| file.len() > 0);
        let at_hand = (is_needed && is_there).then(|| load(usual)).transpose();
        Ok(Self {
            named: common.named_rules.as_deref().map(load).transpose()?,
            more_wrong: args.wrong.iter().map(|path| load(path)).collect::<Result<_>>()?,
            corrected: args.corrected.as_deref().map(load).transpose()?,
            at_hand: at_hand.with_context(|| format!("cannot use {}; correct it, or {REMEDY}", Common::USUAL_RULES))?,
        })
    }

    /// `journaled` has the digest of each set of rules in the journals, with its text if that is known.
    pub async fn choose(
        self,
        args: &Args,
        journaled: &BTreeMap<String, Option<String>>,
        processors: &[Deployed],
    ) -> Result<Chosen> {
        let Self { mut named, mut corrected, mut at_hand, mut more_wrong } = self;
        named = named.or_else(|| more_wrong.pop());
        let journals_under = |rules: &Rules| journaled.keys().filter(|digest| rules.has_repair_digest(digest)).count();
        // Without the stream, the wrong rules need no name. So a file that made no journal is meant as the correction.
        if !args.stream && !args.all && corrected.is_none() && args.wrong.is_empty() {
            corrected = named.take_if(|named| journals_under(named) == 0);
            let is_a_rival = |at_hand: &Rules| {
                journals_under(at_hand) == 0 && corrected.as_ref().is_some_and(|named| !are_alike(named, at_hand))
            };
            ensure!(
                !at_hand.as_ref().is_some_and(is_a_rival),
                "neither --rules nor {} made this journal; {REMEDY}",
                Common::USUAL_RULES
            );
        }
        let mut deployed = Vec::new();
        for processor in processors.iter().filter(|_| args.stream) {
            deployed.extend(Some(processor.rules().await?).filter(Rules::writes_anything));
        }
        let has_run = |named: &Rules| deployed.is_empty() || deployed.iter().any(|deployed| are_alike(deployed, named));
        let is_clear = args.all || corrected.is_some() || !args.wrong.is_empty() || named.as_ref().is_none_or(has_run);
        ensure!(is_clear, "the processor runs other rules than --rules, so either may be the corrected ones; {REMEDY}");
        let is_the_known_wrong = |rules: &Rules| match &named {
            Some(named) => are_alike(named, rules),
            None => journals_under(rules) == journaled.len() && deployed.iter().all(|other| are_alike(other, rules)),
        };
        if !args.all && corrected.is_none() {
            let is_mixed = |rules: &Rules| named.is_none() && (1..journaled.len()).contains(&journals_under(rules));
            ensure!(
                !at_hand.as_ref().is_some_and(is_mixed),
                "{} made some of these journals, and other rules the rest; {REMEDY}",
                Common::USUAL_RULES
            );
            corrected = at_hand.take_if(|at_hand| !is_the_known_wrong(at_hand));
        }

        let is_a_guess = args.stream && !args.all && named.is_none() && corrected.is_none() && journaled.is_empty();
        // A user who names rules and takes back everything means those rules alone.
        let has_only_named = named.is_some() && corrected.is_none() && args.stream;
        let may_have_run = named.is_none() && args.stream;
        let mut wrong = Vec::from_iter(named.into_iter().chain(more_wrong));
        if !has_only_named {
            for text in journaled.values().flatten() {
                // A later release may refuse rules that an earlier one ran.
                wrong.extend(Rules::parse(text, "the journal").ok());
            }
            wrong.extend(deployed);
        }
        wrong.extend(
            at_hand.filter(|at_hand| (may_have_run && (args.all || wrong.is_empty())) || journals_under(at_hand) > 0),
        );
        let mut digests = BTreeSet::from_iter(corrected.as_ref().map(Rules::repair_digest));
        wrong.retain(|rules| digests.insert(rules.repair_digest()));
        if args.stream && wrong.is_empty() {
            bail!("cannot tell which rules made the repairs on the stream; {REMEDY}");
        }
        let judges = Vec::from_iter(wrong.iter().chain(corrected.iter().filter(|_| wrong.is_empty())));
        let types = args.types.iter().map(|name| type_among(&judges, name)).collect::<Result<_>>()?;
        let rules = UndoRules { corrected, wrong, types };
        tell(&rules);
        Ok(Chosen { rules, is_a_guess })
    }
}

fn are_alike(one: &Rules, other: &Rules) -> bool {
    one.repair_digest() == other.repair_digest()
}

fn type_among(judges: &[&Rules], name: &str) -> Result<String> {
    let Some(first) = judges.first() else {
        bail!("--type needs the rules that made the repairs; name them with --wrong")
    };
    let declared = judges.iter().find_map(|rules| rules.type_named(name)).map_or_else(|| first.declared(name), Ok);
    Ok(declared.map_err(anyhow::Error::msg).context("--type takes a type of the wrong rules")?.name.to_string())
}

pub fn tell(UndoRules { corrected, wrong, types }: &UndoRules) {
    if !types.is_empty() {
        note!("Looking only at the items that were repaired as {}.", types.join(" or "));
    }
    if !wrong.is_empty() {
        note!("The wrong rules are those of {}.", Vec::from_iter(wrong.iter().map(Rules::origin)).join(", and of "));
    }
    match corrected {
        Some(corrected) => note!("Taking back only what the rules of {} disagree with.", corrected.origin()),
        None => note!("Taking back every repair, the right ones too. For less, give --corrected FILE."),
    }
}

impl Chosen {
    pub fn stray_repairs() -> anyhow::Error {
        anyhow::anyhow!(
            "the stream has changes of keys or stamps that these rules would not have made, so they may be the corrected ones; {REMEDY}"
        )
    }
}

//! Decodes a batch and decides what each record needs. No I/O and no clock.
//!
//! A record's parsed images are dropped before the next is read. What stays points into the payload.

use std::hash::BuildHasher as _;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use typestamp_core::decide::{Finding, Findings, classify, decide};
use typestamp_core::item::Malformed;
use typestamp_core::rules::Rules;
use typestamp_core::stream::{Body, Change, Envelope, ItemKey, RoutedChange, TypedChange, read_records};

use super::Settings;
use super::brake::ItemId;
use super::observed::{Observed, observe};
use crate::metrics::Metric;
use crate::retry::{Cause, Fault};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Stream,
    Replay,
}

pub struct Record<'r, 'a> {
    pub envelope: Envelope<'a>,
    /// `None` when the record cannot be decoded.
    pub item: Option<ItemId>,
    pub slot: usize,
    pub findings: Findings,
    /// Which of the four kinds of finished record it counts as.
    pub counts_as: Metric,
    pub need: Need<'r, 'a>,
    pub observed: Option<Box<Observed>>,
}

pub enum Need<'r, 'a> {
    Nothing,
    /// A repair, events, or both.
    Work(Box<RoutedChange<'r, 'a>>),
    Undecodable(Box<Fault>),
}

pub struct Batch<'r, 'a> {
    pub records: Vec<Record<'r, 'a>>,
    /// Positions in `records`, ascending, like those of each route.
    pub repairs: Vec<usize>,
    pub routes: Vec<Vec<usize>>,
}

impl<'r, 'a> Record<'r, 'a> {
    pub fn change(&self) -> &RoutedChange<'r, 'a> {
        match &self.need {
            Need::Work(change) => change,
            Need::Nothing | Need::Undecodable(_) => unreachable!("only records with work get into its lanes"),
        }
    }

    pub fn fault(&self) -> Option<&Fault> {
        if let Need::Undecodable(fault) = &self.need { Some(fault) } else { None }
    }

    pub fn table<'s>(&'s self, settings: &'s Settings) -> &'s str {
        settings.table.as_deref().or(self.envelope.table()).unwrap_or_default()
    }
}

struct Triage<'r, 'a> {
    rules: &'r Rules,
    mode: Mode,
    batch: Batch<'r, 'a>,
    /// Per stream and item, its newest record so far, if that needs a repair.
    repairs: HashMap<(std::borrow::Cow<'a, str>, ItemKey<'a>), usize>,
}

pub fn triage<'r, 'a>(
    rules: &'r Rules,
    settings: &Settings,
    payload: &'a str,
    mode: Mode,
) -> Result<Batch<'r, 'a>, Malformed> {
    let batch = Batch { records: Vec::new(), repairs: Vec::new(), routes: vec![Vec::new(); rules.routes.len()] };
    let mut triage = Triage { rules, mode, batch, repairs: HashMap::default() };
    read_records(payload, |envelope, body| {
        let record = match change_of(rules, settings, &envelope, body) {
            Ok(change) => triage.add_change(envelope, change),
            Err(fault) => Record {
                envelope,
                item: None,
                slot: rules.unknown_slot(),
                findings: Findings::default(),
                counts_as: Metric::Undecodable,
                need: Need::Undecodable(Box::new(fault)),
                observed: None,
            },
        };
        triage.batch.records.push(record);
    })?;
    triage.batch.repairs = triage.repairs.into_values().collect();
    triage.batch.repairs.sort_unstable();
    Ok(triage.batch)
}

fn change_of<'a>(
    rules: &Rules,
    settings: &Settings,
    envelope: &Envelope<'_>,
    body: Result<Body<'a>, Malformed>,
) -> Result<Change<'a>, Fault> {
    let change = body?.into_change(envelope, rules)?;
    if settings.table.is_none() && envelope.table().is_none() {
        return Err(Fault::new(
            Cause::Configuration,
            "the record's eventSourceARN names no table: set TYPESTAMP_TABLE",
        ));
    }
    Ok(change)
}

impl<'r, 'a> Triage<'r, 'a> {
    fn add_change(&mut self, envelope: Envelope<'a>, change: Change<'a>) -> Record<'r, 'a> {
        let (rules, position) = (self.rules, self.batch.records.len());
        let decision = change.new.as_ref().map(|image| decide(rules, image));
        let old_class = change.old.as_ref().map(|image| classify(rules, image));
        let new = change.new.as_ref().zip(decision.as_ref().map(|decision| &decision.class));
        let old = change.old.as_ref().zip(old_class.as_ref());
        let typed = TypedChange::new(rules, change.op, new, old);
        let (routes, diff) = (typed.routes(), typed.diff);
        routes.iter().for_each(|&route| self.batch.routes[route].push(position));

        let observed = observe(rules, &change, decision.as_ref().map(|decision| &decision.repair), &routes);

        let class = new.or(old).map(|(_, class)| class);
        let mut findings = class.map(|class| class.findings).unwrap_or_default();
        let is_wrong = decision.as_ref().is_some_and(|decision| !decision.repair.is_empty());
        if is_wrong && diff.silent && diff.touches_managed {
            findings.add(Finding::Contested);
        }
        // A replayed image is too old to say whether the item needs a repair.
        let repairs = is_wrong || self.mode == Mode::Replay;
        self.note_newest(&envelope, &change, repairs.then_some(position));

        let item = Some(FixedState::default().hash_one((&envelope.source, &change.key)));
        let counts_as = match (diff.silent, routes.is_empty()) {
            (true, _) => Metric::Silent,
            (false, true) => Metric::Unrouted,
            (false, false) => Metric::Routed,
        };
        let slot = class.map_or(rules.unknown_slot(), |class| class.slot(rules));
        let need = if repairs || !routes.is_empty() {
            let classes = [decision.map(|decision| decision.class), old_class];
            Need::Work(Box::new(RoutedChange::new(rules, change, classes, diff)))
        } else {
            Need::Nothing
        };
        Record { envelope, item, slot, findings, counts_as, need, observed }
    }

    /// Only an item's newest image in the batch says whether it needs a repair.
    fn note_newest(&mut self, envelope: &Envelope<'a>, change: &Change<'a>, repair: Option<usize>) {
        let item = || (envelope.source.clone(), change.key.clone());
        if let Some(position) = repair {
            self.repairs.insert(item(), position);
        } else if !self.repairs.is_empty() {
            self.repairs.remove(&item());
        }
    }
}

//! Decodes a batch and decides what each record needs. No I/O and no clock.
//!
//! A record's parsed images are dropped before the next is read, unless the new one needs a repair. What stays points into the payload.

use std::hash::BuildHasher as _;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use typestamp_core::decide::{Finding, Findings};
use typestamp_core::item::{Item, Malformed, Value};
use typestamp_core::process::{Outcome, RoutedChange, process};
use typestamp_core::stream::{Change, Envelope, ItemKey, Op, read_records};

use super::Engine;
use super::brake::{ItemId, Move};
use super::observed::{Observed, observe};
use crate::metrics::Metric;
use crate::retry::Fault;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Stream,
    Replay,
}

pub struct Record<'r, 'a> {
    pub envelope: Envelope<'a>,
    /// In its batch.
    pub position: usize,
    /// The item's, in DynamoDB JSON. Empty when the record cannot be decoded.
    pub keys: &'a str,
    /// `None` when the record cannot be decoded.
    pub item: Option<ItemId>,
    pub slot: usize,
    pub findings: Findings,
    /// Whether this change leaves its item out of an index that should have it.
    pub is_left_out: bool,
    /// Which of the four kinds of finished record it counts as.
    pub counts_as: Metric,
    pub made: Move,
    /// Whether its repair would replace or remove a value that the rules are not known to have built.
    pub overwrites_a_writer: bool,
    /// Whether it changed the item's type, and the former type's keys are still there.
    pub leaves_keys_behind: bool,
    /// The new image, if it needs a repair. A replay reads the item instead.
    pub to_repair: Option<Item<'a>>,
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
}

struct Triage<'r, 'a> {
    engine: &'r Engine,
    mode: Mode,
    batch: Batch<'r, 'a>,
    /// Per stream and item, its newest record so far, if that needs a repair.
    repairs: HashMap<(std::borrow::Cow<'a, str>, ItemKey<'a>), usize>,
}

pub fn triage<'r, 'a>(engine: &'r Engine, payload: &'a str, mode: Mode) -> Result<Batch<'r, 'a>, Malformed> {
    let rules = &engine.rules;
    let batch = Batch { records: Vec::new(), repairs: Vec::new(), routes: vec![Vec::new(); rules.routes.len()] };
    let mut triage = Triage { engine, mode, batch, repairs: HashMap::default() };
    // A batch is of one stream, so one look at its name is mostly enough.
    let mut own_stream = None;
    read_records(payload, |envelope, body| {
        let change = body.map_err(Fault::from).and_then(|body| Ok(body.into_change(&envelope, rules)?));
        let change = change.and_then(|change| {
            if own_stream.as_ref() != Some(&envelope.source) {
                engine.origin.check(&envelope)?;
                own_stream = Some(envelope.source.clone());
            }
            Ok(change)
        });
        let record = match change {
            Ok(change) => triage.add_change(envelope, change),
            Err(fault) => Record {
                envelope,
                position: triage.batch.records.len(),
                keys: "",
                is_left_out: false,
                item: None,
                slot: rules.unknown_slot(),
                findings: Findings::default(),
                counts_as: Metric::Undecodable,
                made: Move::Harmless,
                overwrites_a_writer: false,
                leaves_keys_behind: false,
                to_repair: None,
                need: Need::Undecodable(Box::new(fault)),
                observed: None,
            },
        };
        triage.batch.records.push(record);
    })?;
    triage.batch.repairs.extend(triage.repairs.into_values());
    triage.batch.repairs.sort_unstable();
    Ok(triage.batch)
}

impl<'r, 'a> Triage<'r, 'a> {
    fn add_change(&mut self, envelope: Envelope<'a>, change: Change<'a>) -> Record<'r, 'a> {
        let (rules, position) = (&*self.engine.rules, self.batch.records.len());
        let item = FixedState::default().hash_one((&envelope.source, &change.key));
        let is_built = |name: &str, value: Value<'_>| self.engine.built_values.borrow().has(item, name, value);
        let outcome = process(rules, change.op, change.images(), &is_built);
        for (name, value) in outcome.built.iter().filter_map(|(name, _)| Some((name, change.old.as_ref()?.get(name)?)))
        {
            self.engine.built_values.borrow_mut().add(item, name, value);
        }
        // A value that this very change wrote is its writer's, even if the rules once built the same.
        for (name, value) in outcome.decision.iter().zip(&change.new).flat_map(|(it, new)| it.repair.overwritten(new)) {
            if !change.old.as_ref().and_then(|old| old.get(name)).is_some_and(|old| old.same_as(value)) {
                self.engine.built_values.borrow_mut().forget(item, name, value);
            }
        }
        let overwrites_a_writer =
            (outcome.decision.as_ref().zip(change.new.as_ref())).is_some_and(|(decision, new)| {
                decision.repair.overwritten(new).any(|(name, value)| !is_built(name, value))
            });
        let leaves_keys_behind = outcome.decision.as_ref().is_some_and(|decision| decision.former.is_some());

        // A replayed image is too old to say whether the item needs a repair.
        let repairs = outcome.needs_a_repair() || self.mode == Mode::Replay;
        self.note_newest(&envelope, &change, (repairs && !leaves_keys_behind).then_some(position));
        // No newer record can stand in for this one: only its old image shows those keys.
        self.batch.repairs.extend(leaves_keys_behind.then_some(position));
        outcome.routes().for_each(|(route, _)| self.batch.routes[route].push(position));

        let counts_as = match outcome.routes().next() {
            _ if outcome.diff.silent => Metric::Silent,
            None => Metric::Unrouted,
            Some(_) => Metric::Routed,
        };
        Record {
            envelope,
            position,
            keys: change.keys.json(),
            // The record of our own repair would count the item a second time.
            is_left_out: !outcome.diff.silent
                && outcome.decision.iter().zip(&change.new).any(|(it, new)| it.is_left_out_of_an_index(rules, new)),
            item: Some(item),
            slot: outcome.class().map_or(rules.unknown_slot(), |class| class.slot(rules)),
            findings: outcome.findings,
            counts_as,
            made: move_of(&change, &outcome),
            overwrites_a_writer,
            leaves_keys_behind,
            observed: observe(rules, &change, &outcome),
            // The scanner leaves room for more attributes, and a clone does not keep that.
            to_repair: change
                .new
                .as_ref()
                .filter(|_| self.mode == Mode::Stream && (repairs || leaves_keys_behind))
                .cloned(),
            need: if repairs || counts_as == Metric::Routed {
                Need::Work(Box::new(RoutedChange::new(rules, change, outcome)))
            } else {
                Need::Nothing
            },
        }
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

fn move_of(change: &Change<'_>, outcome: &Outcome<'_, '_>) -> Move {
    match (change.op, change.images(), &outcome.decision) {
        (Op::Modify, [Some(new), None], Some(decision)) => {
            let digest = Item::parse(&decision.repair.applied_to(new)).map(|repaired| repaired.digest());
            Move::LeftItAs(FixedState::default().hash_one(digest.ok()) as u16)
        }
        _ if outcome.findings.has(Finding::Contested) => Move::UndidARepair,
        _ if outcome.diff.silent => Move::Harmless,
        _ => Move::RealChange,
    }
}

//! When to log the counters of a batch. On a busy stream, logging each batch would cost more than processing it.
//!
//! # Guarantee
//! Every count is given out once, with a time in the minute in which it was counted. That is CloudWatch's finest period.
//!
//! # Assumption
//! The caller takes the rest before its process ends.

use jiff::{SignedDuration, Timestamp};

use super::Counters;

/// An instance with no batch for this long is quiet. The default batch window is one second.
pub const QUIET: SignedDuration = SignedDuration::from_secs(2);

/// After a quiet time, this many batches are logged one by one. A lone write is soon followed by the record of its
/// repair, and Lambda would freeze the process while that batch's counters are still held.
const SHOWN_BATCHES: u32 = 5;

/// Counters to log now.
#[derive(Debug)]
pub struct Figures {
    pub counters: Counters,
    pub counted_at: Timestamp,
}

#[derive(Debug, Default)]
pub struct Gathering {
    held: Option<Figures>,
    last_batch_ended: Option<Timestamp>,
    batches_since_quiet: u32,
    /// A minute, and the columns that its alarms have heard of. With writes off, every batch has one.
    alarmed: (i64, Vec<usize>),
}

impl Figures {
    pub fn of_batch(mut counters: Counters, ended: Timestamp) -> Self {
        counters.lag = counters.oldest.map(|oldest| ended.as_second().saturating_sub(oldest).max(0).unsigned_abs());
        Self { counters, counted_at: ended }
    }

    fn minute(&self) -> i64 {
        self.counted_at.as_second().div_euclid(60)
    }
}

impl Gathering {
    /// Takes a finished batch, and returns what is to be logged now.
    pub fn add(&mut self, began: Timestamp, mut batch: Figures) -> Vec<Figures> {
        let was_quiet = self.is_quiet(began);
        self.last_batch_ended = Some(batch.counted_at);
        self.batches_since_quiet = if was_quiet { 1 } else { self.batches_since_quiet.saturating_add(1) };
        let mut due = Vec::from_iter(self.held.take_if(|held| was_quiet || held.minute() != batch.minute()));
        if self.batches_since_quiet <= SHOWN_BATCHES {
            due.push(batch);
            return due;
        }
        if self.alarmed.0 != batch.minute() {
            self.alarmed = (batch.minute(), Vec::new());
        }
        let alarming = batch.counters.take_alarming(&mut self.alarmed.1);
        due.extend(alarming.map(|counters| Figures { counters, counted_at: batch.counted_at }));
        match &mut self.held {
            Some(held) => held.counters.merge(batch.counters),
            None => self.held = Some(batch),
        }
        due
    }

    /// Ask this only between batches.
    pub fn is_quiet(&self, now: Timestamp) -> bool {
        self.last_batch_ended.is_none_or(|ended| now.duration_since(ended) >= QUIET)
    }

    pub fn take_rest(&mut self) -> Option<Figures> {
        self.held.take()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use typestamp_core::decide::Finding;

    use super::super::{Metric, Scope};
    use super::*;
    use typestamp_core::rules::Rules;

    fn at(milliseconds: i64) -> Timestamp {
        Timestamp::from_millisecond(milliseconds).unwrap()
    }

    fn one_record(ended: i64) -> Figures {
        let mut counters = Counters::with_rows(2, 1);
        counters.add(Scope::Type(0), Metric::Records, 1);
        Figures::of_batch(counters, at(ended))
    }

    #[test]
    fn every_count_is_given_once_and_in_its_own_minute() {
        let (mut rng, mut gathering, mut now) = (fastrand::Rng::with_seed(1), Gathering::default(), 0);
        let (mut counted, mut given) = (BTreeMap::new(), BTreeMap::new());
        let mut due = Vec::new();
        for _ in 0..5_000 {
            let began = now + if rng.u8(..100) == 0 { rng.i64(0..200_000) } else { rng.i64(0..500) };
            now = began + rng.i64(0..3_000);
            *counted.entry(now / 60_000).or_insert(0) += 1;
            due.extend(gathering.add(at(began), one_record(now)));
        }
        assert!(due.len() < 500, "{}", due.len());
        for figures in due.into_iter().chain(gathering.take_rest()) {
            *given.entry(figures.minute()).or_insert(0) += figures.counters.total(Metric::Records);
        }
        assert_eq!(given, counted);
    }

    #[test]
    fn a_quiet_stream_shows_each_write_and_the_record_of_its_repair() {
        let mut gathering = Gathering::default();
        let times = [0, 1_000, 10_000, 11_000, 20_000, 21_000, 30_000];
        assert_eq!(times.map(|time| gathering.add(at(time), one_record(time)).len()), [1; 7]);
    }

    #[test]
    fn a_run_of_batches_is_held_from_the_sixth_until_it_ends() {
        let mut gathering = Gathering::default();
        let times = [0, 1_000, 2_000, 3_000, 4_000, 5_000, 6_000, 9_000];
        assert_eq!(times.map(|time| gathering.add(at(time), one_record(time)).len()), [1, 1, 1, 1, 1, 0, 0, 2]);
    }

    #[test]
    fn an_alarm_hears_at_once_of_the_first_count_of_a_minute() {
        let rules =
            Rules::parse("[table]\npartition_key = 'PK'\n[[routes]]\nname = 'r'\nto = { lambda = 'f' }", "").unwrap();
        let mut gathering = Gathering::default();
        (0..SHOWN_BATCHES).for_each(|_| _ = gathering.add(at(0), one_record(0)));
        let mut batch = one_record(100);
        batch.counters.add_finding(1, Finding::Unknown);
        batch.counters.add_finding(0, Finding::Contested);
        batch.counters.add(Scope::Route(0), Metric::Quarantined, 1);

        let text = |figures: Figures| String::from_utf8(figures.counters.embedded_metrics(&rules, "n", at(0))).unwrap();
        let [due, held] =
            [gathering.add(at(100), batch).pop(), gathering.take_rest()].map(|figures| text(figures.unwrap()));
        for name in ["\"unknown\":1", "\"contested\":1", "\"Quarantined\":1"] {
            assert!(due.contains(name) && !held.contains(name), "{name}");
        }
        assert!(held.contains("\"Records\":1") && !due.contains("Records"));

        let lines_for_a_quarantined_record = |time| {
            let mut batch = one_record(time);
            batch.counters.add(Scope::Route(0), Metric::Quarantined, 1);
            gathering.add(at(200), batch).len()
        };
        // At the turn of the minute, what was held goes out too.
        assert_eq!([200, 300, 60_000].map(lines_for_a_quarantined_record), [0, 0, 2]);
    }
}

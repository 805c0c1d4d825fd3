//! Reads one shard of a stream to its end, at a pace that leaves room for the function.

use std::time::Duration;

use anyhow::Result;
use aws_sdk_dynamodbstreams::Client;
use aws_sdk_dynamodbstreams::types::{Record, Shard, ShardIteratorType};
use jiff::Timestamp;
use typestamp_engine::aws::{Location, call_once, call_with_retries};
use typestamp_engine::retry::{Fault, KnownErrors, through_outages};

pub const STREAM_ERRORS: KnownErrors = KnownErrors {
    transient_codes: &["LimitExceeded"],
    ..KnownErrors::with_remedy("check that the table's stream is on")
};

/// Lambda polls a shard four times a second, and a shard serves two such readers.
const PAUSE: Duration = Duration::from_millis(250);
/// A page can be empty in the middle of a shard, and nothing marks the end of one that is still open.
const MAX_EMPTY_PAGES: u32 = 200;

pub struct ShardReader<'s> {
    pub client: &'s Client,
    pub stream: &'s str,
    /// Nothing after this is needed, since writes were off by then.
    pub until: Timestamp,
}

pub struct ShardRead {
    /// Records grew too old while it was being read.
    pub was_trimmed: bool,
    pub has_reached_the_end: bool,
}

/// Every shard, with the number of its ancestors that the stream still has.
pub async fn with_generations(
    client: &Client,
    stream: &str,
) -> Result<(Option<Timestamp>, Vec<(Shard, usize)>), Fault> {
    let (mut shards, mut after, mut created) = (Vec::new(), None, None);
    loop {
        let request = client.describe_stream().stream_arn(stream).set_exclusive_start_shard_id(after);
        let page = call_with_retries(&STREAM_ERRORS, || request.clone().send()).await?;
        let page = page.stream_description.ok_or_else(Fault::unanswered)?;
        created = created.or(page.creation_request_date_time.and_then(|at| Timestamp::from_second(at.secs()).ok()));
        shards.extend(page.shards.unwrap_or_default());
        after = page.last_evaluated_shard_id;
        if after.is_none() {
            break;
        }
    }
    let parents: foldhash::HashMap<_, _> =
        shards.iter().map(|shard| (shard.shard_id(), shard.parent_shard_id())).collect();
    let generation = |shard: &Shard| {
        let line = std::iter::successors(shard.parent_shard_id(), |id| *parents.get(&Some(*id))?);
        line.take(shards.len()).count()
    };
    Ok((created, shards.iter().map(|shard| (shard.clone(), generation(shard))).collect()))
}

pub fn time_of(record: &Record) -> Option<Timestamp> {
    Timestamp::from_second(record.dynamodb.as_ref()?.approximate_creation_date_time?.secs()).ok()
}

impl ShardReader<'_> {
    pub async fn read(&self, shard: &Shard, mut each: impl FnMut(Record) -> Result<()>) -> Result<ShardRead> {
        const MAX_RESTARTS_IN_A_ROW: u32 = 5;
        // An emulator keeps a shard as a plain list, so it has neither empty stretches nor a limit on readers.
        let location = Location::of_arn(self.stream);
        let is_emulated = location.is_emulated() || location.account == Some("000000000000");
        // Only a closed shard has one.
        let final_sequence = shard.sequence_number_range().and_then(|range| range.ending_sequence_number());
        let (mut iterator, mut last_sequence, mut empty_pages, mut restarts, mut was_trimmed) =
            (None, None, 0, 0, false);
        loop {
            let (sent, records, next) = match self.page(shard, iterator.take(), last_sequence.as_deref()).await {
                Ok(page) => page,
                Err(fault) if fault.has_code(&["ResourceNotFound"]) => {
                    return Ok(ShardRead { was_trimmed: true, has_reached_the_end: final_sequence.is_some() });
                }
                Err(fault)
                    if fault.has_code(&["ExpiredIterator", "TrimmedDataAccess"])
                        && restarts < MAX_RESTARTS_IN_A_ROW =>
                {
                    if fault.has_code(&["TrimmedDataAccess"]) {
                        (last_sequence, was_trimmed) = (None, true);
                    }
                    restarts += 1;
                    continue;
                }
                Err(fault) => return Err(fault.into()),
            };
            (restarts, empty_pages) = (0, if records.is_empty() { empty_pages + 1 } else { 0 });
            let is_past_the_end = records.last().and_then(time_of).is_some_and(|time| time > self.until);
            for record in records {
                last_sequence = record.dynamodb.as_ref().and_then(|change| change.sequence_number.clone());
                each(record)?;
            }
            let stands_still = empty_pages > 0 && next.as_ref() == Some(&sent);
            let has_given_its_last = final_sequence.is_some() && last_sequence.as_deref() == final_sequence;
            let has_reached_the_end = next.is_none() || is_past_the_end || stands_still || has_given_its_last;
            if has_reached_the_end || (final_sequence.is_none() && empty_pages >= MAX_EMPTY_PAGES) {
                return Ok(ShardRead { was_trimmed, has_reached_the_end: has_reached_the_end || is_emulated });
            }
            iterator = next;
            tokio::time::sleep(if is_emulated { Duration::ZERO } else { PAUSE }).await;
        }
    }

    /// The iterator that was sent, the records, and the next iterator.
    async fn page(
        &self,
        shard: &Shard,
        iterator: Option<String>,
        after: Option<&str>,
    ) -> Result<(String, Vec<Record>, Option<String>), Fault> {
        let iterator = match iterator {
            Some(iterator) => iterator,
            None => self.iterator(shard, after).await?,
        };
        let request = self.client.get_records().shard_iterator(&iterator);
        let page = through_outages(async || call_once(&STREAM_ERRORS, request.clone().send()).await).await?;
        Ok((iterator, page.records.unwrap_or_default(), page.next_shard_iterator))
    }

    async fn iterator(&self, shard: &Shard, after: Option<&str>) -> Result<String, Fault> {
        let from =
            if after.is_some() { ShardIteratorType::AfterSequenceNumber } else { ShardIteratorType::TrimHorizon };
        let request = self.client.get_shard_iterator().stream_arn(self.stream).set_shard_id(shard.shard_id.clone());
        let request = request.shard_iterator_type(from).set_sequence_number(after.map(str::to_owned));
        let found = through_outages(async || call_once(&STREAM_ERRORS, request.clone().send()).await).await?;
        found.shard_iterator.ok_or_else(Fault::unanswered)
    }
}

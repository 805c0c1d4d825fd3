//! Finds the repairs, and the writers' changes to the same attributes, in the table's stream.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use anyhow::{Context as _, Result, ensure};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::{StreamViewType, TableDescription};
use aws_sdk_dynamodbstreams::Client;
use aws_sdk_dynamodbstreams::types::{AttributeValue, Record, Shard};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use jiff::{SignedDuration, Timestamp};
use typestamp_core::item::Item;
use typestamp_core::time::parse_iso;
use typestamp_core::undo::{Step, StreamChange};
use typestamp_core::words::counted;
use typestamp_engine::aws::AwsClock;
use typestamp_engine::table_facts::indexes;
use typestamp_engine::undo::UndoRules;

use super::shards::{ShardRead, ShardReader, time_of, with_generations};
use super::spool::Spool;
use crate::output::{note, progress};

const RETENTION: SignedDuration = SignedDuration::from_hours(24);
/// What it takes from starting the command to reading the stream, with small journals.
const MOMENT: SignedDuration = SignedDuration::from_secs(10);
const SHARDS_AT_ONCE: usize = 32;

pub fn parse_since(text: &str, now: Timestamp) -> Result<Timestamp> {
    let ago = || now.checked_sub(crate::flags::span(text.trim_start_matches('-').trim_end_matches(" ago")).ok()?).ok();
    let since = parse_iso(text).or_else(ago).with_context(|| {
        format!("--since {text} is no time; write one such as 2026-01-05T09:30:00Z, or a span such as 90m")
    })?;
    ensure!(since <= now, "--since {text} is in the future; a time without an offset is UTC, where it is now {now:.0}");
    Ok(since)
}

/// The part of the stream that was read.
pub struct Window {
    pub start: Timestamp,
    /// The time of the last repair that the corrected rules would not have made.
    pub last_wrong_repair: Option<i64>,
    /// Set if the window begins before the stream, when there was no table either.
    pub warning: Option<String>,
    /// A sentence for each part of the window that was not seen.
    pub gaps: Vec<String>,
}

pub struct StreamReader<'s> {
    pub table: &'s TableDescription,
    pub rules: &'s UndoRules,
    /// Attributes that matter beside those of the rules.
    pub journaled: &'s BTreeSet<String>,
    pub since: Option<Timestamp>,
    pub clock: AwsClock,
}

impl StreamReader<'_> {
    pub async fn read(&self, config: &SdkConfig, spool: &mut Spool) -> Result<Window> {
        let (client, stream, now) = (Client::new(config), self.stream_arn()?, self.clock.now());
        let (created, shards) = with_generations(&client, stream).await.context("cannot read the table's stream")?;
        let candidates = Vec::from_iter(self.rules.wrong.iter().chain(&self.rules.corrected));
        let mut attributes = self.journaled.clone();
        attributes.extend(candidates.iter().flat_map(|rules| rules.managed_attributes()).map(str::to_owned));
        attributes.extend(indexes(self.table).into_iter().flat_map(|index| index.keys));

        let (spool, bar) = (RefCell::new(spool), progress(None));
        let (records, repairs, last_wrong_repair) = (Cell::new(0), Cell::new(0), Cell::new(None));
        let reader = ShardReader { client: &client, stream, until: now + AwsClock::PRECISION };
        // Each change carries its shard's generation, so the shards need not be read in the order of their lineage.
        let read_shard = async |(shard, generation): &(Shard, usize)| {
            let each = |record: Record| {
                records.update(|records| records + 1);
                bar.set_message(counted(records.get(), "stream record"));
                let time = time_of(&record).unwrap_or(now);
                // A record's time is rounded down to the second.
                if self.since.is_some_and(|since| time.as_second() < since.as_second()) {
                    return Ok(());
                }
                // An insert follows a remove, or is the item's first change. Either way it tells nothing new.
                let [Some(old), new] = images_of(record)? else { return Ok(()) };
                let (old, new) = (Item::parse(&old)?, new.as_deref().map(Item::parse).transpose()?);
                let (place, matters) = ((*generation, records.get()), |name: &str| attributes.contains(name));
                let change =
                    StreamChange::new(&candidates, (&old, new.as_ref()), place, time.as_millisecond(), matters);
                let Some(mut change) = change else { return Ok(()) };
                if let Some((repair, new)) = change.repair.as_mut().zip(new) {
                    let is_right =
                        self.rules.corrected.as_ref().is_some_and(|rules| repair.hold_against(rules, &old, &new));
                    repairs.update(|repairs| repairs + 1);
                    last_wrong_repair.update(|last| last.max((!is_right).then_some(change.time)));
                }
                spool.borrow_mut().add(Step::Stream(change))
            };
            let read = reader.read(shard, each).await.context("cannot read the table's stream");
            read.map(|read| (shard.shard_id().unwrap_or_default().to_owned(), read))
        };
        let read: Vec<_> = stream::iter(&shards).map(read_shard).buffer_unordered(SHARDS_AT_ONCE).try_collect().await?;
        bar.finish_and_clear();
        let (records, repairs) = (counted(records.get(), "stream record"), counted(repairs.get(), "repair"));
        note!("Read {records}, and found {repairs}.");
        Ok(Window { last_wrong_repair: last_wrong_repair.get(), ..self.window(now, created, &read) })
    }

    fn stream_arn(&self) -> Result<&str> {
        let settings = self.table.stream_specification().filter(|stream| stream.stream_enabled);
        let has_both_images =
            settings.and_then(|stream| stream.stream_view_type()) == Some(&StreamViewType::NewAndOldImages);
        let stream = self.table.latest_stream_arn().filter(|_| has_both_images);
        stream.context("--stream needs a stream with the view NEW_AND_OLD_IMAGES, and the table has none")
    }

    fn window(&self, began: Timestamp, stream_created: Option<Timestamp>, shards: &[(String, ShardRead)]) -> Window {
        let oldest = stream_created.unwrap_or(Timestamp::MIN).max(began - RETENTION);
        let start = self.since.map_or(oldest, |since| since.max(oldest));
        let mut window = Window { start, last_wrong_repair: None, warning: None, gaps: Vec::new() };
        if let Some(since) = self.since.filter(|since| *since < oldest) {
            let words = format!(
                "the window from {since:.0} reaches past what the stream still holds, which begins at {oldest:.0}; any earlier repairs are not undone"
            );
            let table_created = self.table.creation_date_time().map(|created| created.secs());
            let is_as_old_as_the_table = table_created.is_some_and(|created| oldest.as_second() - created < 60);
            match is_as_old_as_the_table && since >= began - RETENTION - MOMENT {
                true => window.warning = Some(words),
                // `--since 24h` asks for all that a stream can hold.
                false if oldest.duration_since(since) <= MOMENT => {}
                false => window.gaps.push(words),
            }
        }
        if shards.iter().any(|(_, read)| read.was_trimmed) && start < self.clock.now() - RETENTION {
            window.gaps.push(
                "the stream's oldest records expired while it was being read; their repairs are not undone".to_owned(),
            );
        }
        window.gaps.extend(shards.iter().filter(|(_, read)| !read.has_reached_the_end).map(|(id, _)| {
            format!("the shard {id} was not read to its end: DynamoDB does not mark the end of an open shard; repeat the undo while the table is being written to, or within hours, once the shard has closed")
        }));
        window
    }
}

/// The old and the new image.
fn images_of(record: Record) -> Result<[Option<String>; 2]> {
    let json = |image: HashMap<String, AttributeValue>| serde_json::to_string(&serde_dynamo::Item::from(image));
    let images = record.dynamodb.map(|change| [change.old_image, change.new_image]).unwrap_or_default();
    let [old, new] = images.map(|image| image.filter(|image| !image.is_empty()).map(json).transpose());
    Ok([old?, new?])
}

//! Finds the repairs, and the writers' changes to the same attributes, in the table's stream.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use anyhow::{Context as _, Result, ensure};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::{StreamViewType, TableDescription};
use aws_sdk_dynamodbstreams::Client;
use aws_sdk_dynamodbstreams::types::{AttributeValue, Record, Shard};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::time::parse_iso;
use typestamp_core::undo::{Step, StreamChange};
use typestamp_core::words::counted;

use super::shards::{ShardReader, time_of, with_generations};
use super::spool::Spool;
use crate::output::{note, progress};

const RETENTION: SignedDuration = SignedDuration::from_hours(24);
const SHARDS_AT_ONCE: usize = 32;

pub fn parse_since(text: &str) -> Result<Timestamp> {
    let now = Timestamp::now();
    let ago = || {
        now.checked_sub(text.parse::<Span>().ok()?.abs().to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
    };
    let since = parse_iso(text).or_else(ago).with_context(|| {
        format!("--since {text} is no time; write one such as 2026-01-05T09:30:00Z, or a span such as 90m")
    })?;
    ensure!(since <= now, "--since {text} is in the future; a time without an offset is UTC, where it is now {now:.0}");
    Ok(since)
}

/// The part of the stream that was read.
pub struct Window {
    /// As `--since` takes it.
    pub start: String,
    /// Set if some of what was asked for is gone.
    pub warning: Option<String>,
}

/// `journaled` are attributes that matter beside those of the rules.
pub async fn read(
    config: &SdkConfig,
    table: &TableDescription,
    rules: &Rules,
    since: Option<Timestamp>,
    journaled: &BTreeSet<String>,
    spool: &mut Spool,
) -> Result<Window> {
    let view = table
        .stream_specification()
        .filter(|stream| stream.stream_enabled)
        .and_then(|stream| stream.stream_view_type());
    let stream = table.latest_stream_arn().filter(|_| view == Some(&StreamViewType::NewAndOldImages));
    let stream = stream.context("--stream needs a stream with the view NEW_AND_OLD_IMAGES, and the table has none")?;
    let (client, now) = (Client::new(config), Timestamp::now());
    let (created, shards) = with_generations(&client, stream).await.context("cannot read the table's stream")?;
    let oldest = created.unwrap_or(Timestamp::MIN).max(now - RETENTION);

    let managed = rules.managed_attributes();
    let matters = |name: &str| managed.contains(name) || journaled.contains(name);
    let (spool, bar, records, repairs) = (RefCell::new(spool), progress(None), Cell::new(0), Cell::new(0));
    let reader = ShardReader { client: &client, stream, until: now };
    // Each change carries its shard's generation, so the shards need not be read in the order of their lineage.
    let read_shard = async |(shard, generation): &(Shard, usize)| {
        let each = |record: Record| {
            records.update(|records| records + 1);
            bar.set_message(counted(records.get(), "stream record"));
            let time = time_of(&record).unwrap_or(now);
            // A record's time is rounded down to the second.
            if since.is_some_and(|since| time.as_second() < since.as_second()) {
                return Ok(());
            }
            let Some(change) = change_of(rules, record, (*generation, records.get()), time, matters)? else {
                return Ok(());
            };
            repairs.update(|repairs| repairs + u64::from(change.repair.is_some()));
            spool.borrow_mut().add(&Step::Stream(change))
        };
        reader.read(shard, each).await.context("cannot read the table's stream")
    };
    let trimmed: Vec<bool> =
        stream::iter(&shards).map(read_shard).buffer_unordered(SHARDS_AT_ONCE).try_collect().await?;
    bar.finish_and_clear();

    let from = since.map_or(oldest, |since| since.max(oldest));
    let (records, repairs) = (counted(records.get(), "stream record"), counted(repairs.get(), "repair"));
    note!("Read {records}, and found {repairs} under these rules.");
    let warning = match since {
        Some(since) if since < oldest => Some(format!(
            "the window from {since:.0} reaches past what the stream still holds, which begins at {oldest:.0}; any earlier repairs are not undone"
        )),
        _ if trimmed.contains(&true) && from < Timestamp::now() - RETENTION => {
            Some("the stream's oldest records expired while it was being read; their repairs are not undone".to_owned())
        }
        _ => None,
    };
    Ok(Window { start: format!("{from:.0}"), warning })
}

fn change_of(
    rules: &Rules,
    record: Record,
    place: (usize, u64),
    time: Timestamp,
    matters: impl Fn(&str) -> bool,
) -> Result<Option<StreamChange>> {
    let json = |image: HashMap<String, AttributeValue>| serde_json::to_string(&serde_dynamo::Item::from(image));
    let images = record.dynamodb.map(|change| [change.old_image, change.new_image]).unwrap_or_default();
    let [old, new] = images.map(|image| image.filter(|image| !image.is_empty()).map(json).transpose());
    // An insert follows a remove, or is the item's first change. Either way it tells nothing new.
    let (Some(old), new) = (old?, new?) else { return Ok(None) };
    let (old, new) = (Item::parse(&old)?, new.as_deref().map(Item::parse).transpose()?);
    Ok(StreamChange::new(rules, (&old, new.as_ref()), place, time.as_millisecond(), matters))
}

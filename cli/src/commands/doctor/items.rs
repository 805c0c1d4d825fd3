//! The items behind the alarms, as the bucket has them.

use anyhow::Result;
use aws_config::SdkConfig;
use jiff::{SignedDuration, Timestamp};
use typestamp_core::item::{Item, Kind, Scanner};
use typestamp_core::words::counted;
use typestamp_engine::aws::table_name;
use typestamp_engine::examples::{StoredExamples, Trouble, examples_folder};
use typestamp_engine::quarantine::{ON_FAILURE_PREFIX, QUARANTINE_PREFIX};

use super::Check;
use crate::aws::Objects;
use crate::output::shell_word;

/// Long enough for an alarm of the weekend. An older trouble has ended, or it would have been stored again.
const SHOWN_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
const OBJECTS_SHOWN: usize = 3;

pub async fn checks(config: &SdkConfig, bucket: &str, table: &str) -> Vec<Check> {
    let objects = Objects::new(config, bucket);
    let found = async { anyhow::Ok([examples(&objects, table).await?, set_aside(&objects).await?]) };
    match found.await {
        Ok(checks) => checks.into_iter().flatten().collect(),
        Err(error) => {
            vec![Check::warn("items", format!("{error:#}"), "allow s3:ListBucket and s3:GetObject on the bucket")]
        }
    }
}

async fn examples(objects: &Objects, table: &str) -> Result<Vec<Check>> {
    let (stored, mut checks) = (objects.list(&examples_folder(table_name(table))).await?, Vec::new());
    for trouble in Trouble::all() {
        let object = trouble.object_key(table_name(table));
        if stored.iter().all(|(key, _)| *key != object) {
            continue;
        }
        let examples = match StoredExamples::read(&objects.text(&object).await?) {
            Ok(examples) => examples,
            Err(cause) => {
                checks.push(Check::warn(
                    "items",
                    format!("cannot read {}: {cause}", objects.url(&object)),
                    "delete it",
                ));
                continue;
            }
        };
        let time = Timestamp::from_second(examples.time).unwrap_or_default();
        if Timestamp::now().duration_since(time) <= SHOWN_FOR {
            let detail = format!("{}, last seen about {time}: {}", trouble.name(), trouble.meaning());
            let remedy = format!(
                "typestamp explain --table {} --key KEY says why, and whether that still holds",
                shell_word(table)
            );
            let keys = examples.keys.iter().map(|key| as_typed(key.get())).collect();
            checks.push(Check { keys, ..Check::warn("items", detail, remedy) });
        }
    }
    Ok(checks)
}

async fn set_aside(objects: &Objects) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for prefix in [QUARANTINE_PREFIX, ON_FAILURE_PREFIX] {
        let stored = objects.list(prefix).await?;
        let mut keys = Vec::new();
        for (object, _) in stored.iter().rev().take(OBJECTS_SHOWN) {
            keys.extend(key_in(&objects.text(object).await?));
        }
        if !stored.is_empty() {
            let detail = format!("{} in {}", counted(stored.len() as u64, "object"), objects.url(prefix));
            let remedy = "`typestamp replay --dry-run` tells which are unfinished; the others can be deleted";
            checks.push(Check { keys, ..Check::warn("items", detail, remedy) });
        }
    }
    Ok(checks)
}

/// Of a quarantined record, or of the first of a batch that Lambda gave up on.
fn key_in(object: &str) -> Option<String> {
    let of_record = |record: &str| Some(as_typed(Scanner::member_of(Scanner::member_of(record, "dynamodb")?, "Keys")?));
    if let Some(record) = Scanner::member_of(object, "record") {
        return of_record(record);
    }
    let (payload, mut first) = (Scanner::new(Scanner::member_of(object, "payload")?).string().ok()?, None);
    let note_first =
        |records: &mut Scanner<'_>| records.any().map(|record| first = first.take().or_else(|| of_record(record)));
    Scanner::new(Scanner::member_of(&payload, "Records")?).array(note_first).ok()?;
    first
}

/// As `--key` takes it: in plain JSON, unless that would not tell a binary key from a string.
fn as_typed(key: &str) -> String {
    let Some(item) =
        Item::parse(key).ok().filter(|item| item.attributes().iter().all(|each| each.value.kind() != Kind::B))
    else {
        return key.to_owned();
    };
    let mut plain = String::new();
    item.write_plain(&mut plain);
    plain
}

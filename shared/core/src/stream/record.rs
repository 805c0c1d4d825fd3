//! A stream record as a strict type, borrowed from the payload. A bad record spoils only itself.

use std::borrow::Cow;

use crate::item::{Item, Malformed, Scanner};
use crate::rules::Rules;
use crate::stream::Op;
use crate::time::record_seconds;

/// What names a record, as far as it could be read.
#[derive(Debug, Clone, Default)]
pub struct Envelope<'a> {
    /// The whole record.
    pub json: &'a str,
    pub id: Cow<'a, str>,
    pub sequence: Cow<'a, str>,
    /// The stream's ARN.
    pub source: Cow<'a, str>,
    /// Epoch seconds.
    pub time: Option<i64>,
}

impl Envelope<'_> {
    /// The table in the stream's ARN.
    pub fn table(&self) -> Option<&str> {
        let mut parts = self.source.split('/');
        parts.next().filter(|head| head.ends_with(":table")).and(parts.next()).filter(|name| !name.is_empty())
    }
}

/// The rest of a record, before it is held against the rules.
#[derive(Debug, Default)]
pub struct Body<'a> {
    name: Cow<'a, str>,
    view: Cow<'a, str>,
    by_ttl: bool,
    /// It came from a Kinesis stream, a queue or anything else but the table's own stream.
    is_foreign: bool,
    keys: Option<Item<'a>>,
    pub new: Option<Item<'a>>,
    pub old: Option<Item<'a>>,
}

/// The values of an item's partition key and sort key.
pub type ItemKey<'a> = [Cow<'a, str>; 2];

#[derive(Debug)]
pub struct Change<'a> {
    pub op: Op,
    pub key: ItemKey<'a>,
    pub keys: Item<'a>,
    pub new: Option<Item<'a>>,
    pub old: Option<Item<'a>>,
}

impl<'a> Change<'a> {
    /// The new one and the old.
    pub fn images(&self) -> [Option<&Item<'a>>; 2] {
        [self.new.as_ref(), self.old.as_ref()]
    }
}

/// Calls `each` with every record of `{"Records":[…]}`.
pub fn read_records<'a>(
    payload: &'a str,
    mut each: impl FnMut(Envelope<'a>, Result<Body<'a>, Malformed>),
) -> Result<(), Malformed> {
    let (mut scanner, mut has_records) = (Scanner::new(payload), false);
    scanner.object(|scanner, name| {
        if name != "Records" {
            return scanner.any().map(drop);
        }
        has_records = true;
        scanner.array(|scanner| {
            let (start, mut envelope, mut body) = (scanner.clone(), Envelope::default(), Body::default());
            match scanner.spanned(|scanner| read_record(scanner, &mut envelope, &mut body)) {
                Ok(((), json)) => each(Envelope { json, ..envelope }, Ok(body)),
                Err(malformed) => {
                    *scanner = start;
                    each(envelope_of_damaged(scanner.any()?), Err(malformed));
                }
            }
            Ok(())
        })
    })?;
    scanner.end()?;
    if has_records { Ok(()) } else { Err(scanner.expected("a `Records` list")) }
}

fn read_record<'a>(
    scanner: &mut Scanner<'a>,
    envelope: &mut Envelope<'a>,
    body: &mut Body<'a>,
) -> Result<(), Malformed> {
    scanner.object(|scanner, name| {
        match name {
            _ if scanner.null() => {}
            "eventID" => envelope.id = scanner.string()?,
            "eventName" => body.name = scanner.string()?,
            "eventSourceARN" => envelope.source = scanner.string()?,
            "userIdentity" => body.by_ttl = scanner.any()?.contains("\"dynamodb.amazonaws.com\""),
            "eventSource" | "EventSource" => {
                let service = scanner.string()?;
                body.is_foreign |= service.starts_with("aws:") && service != "aws:dynamodb";
            }
            "kinesis" | "recordFormat" => {
                body.is_foreign = true;
                // With Kinesis's own number, the record can be reported.
                if let Some(number) = Scanner::member_of(scanner.any()?, "sequenceNumber") {
                    envelope.sequence = Scanner::new(number).string()?;
                }
            }
            "dynamodb" => read_change(scanner, envelope, body)?,
            _ => drop(scanner.any()?),
        }
        Ok(())
    })
}

fn read_change<'a>(
    scanner: &mut Scanner<'a>,
    envelope: &mut Envelope<'a>,
    body: &mut Body<'a>,
) -> Result<(), Malformed> {
    // aws_lambda_events writes an absent image as an empty one.
    let filled = |image: Item<'a>| Some(image).filter(|image| !image.attributes().is_empty());
    scanner.object(|scanner, name| {
        match name {
            _ if scanner.null() => {}
            "Keys" => body.keys = filled(scanner.item()?),
            "NewImage" => body.new = filled(scanner.item_like(body.old.as_ref())?),
            "OldImage" => body.old = filled(scanner.item_like(body.new.as_ref())?),
            "SequenceNumber" => envelope.sequence = scanner.string()?,
            "StreamViewType" => body.view = scanner.string()?,
            "ApproximateCreationDateTime" => envelope.time = record_seconds(scanner.any()?.trim_matches('"')),
            _ => drop(scanner.any()?),
        }
        Ok(())
    })
}

/// The names of a record that did not decode, so that it can still be stored or reported.
fn envelope_of_damaged(json: &str) -> Envelope<'_> {
    let text_at = |path: &[&str]| {
        let value = path.iter().try_fold(json, |object, name| Scanner::member_of(object, name));
        value.and_then(|value| Scanner::new(value).string().ok()).unwrap_or_default()
    };
    Envelope {
        json,
        id: text_at(&["eventID"]),
        sequence: text_at(&["dynamodb", "SequenceNumber"]),
        source: text_at(&["eventSourceARN"]),
        time: None,
    }
}

/// Why a record gives no change. The text never quotes the item.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    /// This one record is damaged.
    #[error("undecodable: {0}")]
    Undecodable(String),
    /// The stream, the mapping or the rules are wrong, so every record would fail alike.
    #[error("{0}")]
    Configuration(String),
}

fn undecodable(why: &str) -> RecordError {
    RecordError::Undecodable(why.to_owned())
}

impl<'a> Body<'a> {
    pub fn into_change(self, envelope: &Envelope<'_>, rules: &Rules) -> Result<Change<'a>, RecordError> {
        if self.is_foreign {
            let summary = "this is no DynamoDB Streams record: map the function to the table's own stream \
                           (its LatestStreamArn), not to a Kinesis stream or a queue";
            return Err(RecordError::Configuration(summary.into()));
        }
        let op = match &*self.name {
            "INSERT" => Op::Insert,
            "MODIFY" => Op::Modify,
            "REMOVE" if self.by_ttl => Op::Expire,
            "REMOVE" => Op::Remove,
            _ => return Err(undecodable("eventName is not INSERT, MODIFY or REMOVE")),
        };
        if envelope.id.is_empty() || envelope.sequence.is_empty() {
            return Err(undecodable("eventID or SequenceNumber is missing"));
        }
        let is_routed = !rules.routes.is_empty();
        if matches!(&*self.view, "KEYS_ONLY" | "OLD_IMAGE") || (is_routed && self.view == "NEW_IMAGE") {
            let summary =
                format!("the stream's view is {}: give the table a stream with NEW_AND_OLD_IMAGES", self.view);
            return Err(RecordError::Configuration(summary));
        }
        let keys = self.keys.ok_or_else(|| undecodable("Keys is missing"))?;
        let key = item_key(&keys, rules)?;
        let (has_new, has_old) = (matches!(op, Op::Insert | Op::Modify), op != Op::Insert);
        let (new, old) = (self.new.filter(|_| has_new), self.old.filter(|_| has_old));
        if (has_new && new.is_none()) || (has_old && is_routed && old.is_none()) {
            return Err(undecodable("an image is missing"));
        }
        let has_keys = |image: &Item<'_>| {
            keys.attributes().iter().all(|key| image.get(&key.name).is_some_and(|value| value.same_as(key.value)))
        };
        if !new.iter().chain(&old).all(has_keys) {
            return Err(undecodable("an image lacks the record's keys"));
        }
        Ok(Change { op, key, keys, new, old })
    }
}

pub(crate) fn item_key<'a>(keys: &Item<'a>, rules: &Rules) -> Result<ItemKey<'a>, RecordError> {
    let names = || keys.attributes().iter().map(|key| &*key.name);
    if names().count() != rules.table.keys().count() || !rules.table.keys().all(|name| keys.stored(name).is_some()) {
        let mismatch = rules.table.key_mismatch(&Vec::from_iter(names()));
        return Err(RecordError::Configuration(format!("{mismatch}: correct [table] in the rules")));
    }
    let mut key = ItemKey::default();
    for (part, name) in key.iter_mut().zip(rules.table.keys()) {
        let text = keys.get(name).and_then(|value| value.text());
        *part = text.ok_or_else(|| undecodable("a key is not a string, number or binary"))?;
    }
    Ok(key)
}

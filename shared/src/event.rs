//! An event as its consumer sees it.

use std::any::Any;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::item::{Item, from_plain};
use crate::op::Op;

/// An item, or its keys, in the form of serde_dynamo 4.
pub type Image = serde_dynamo::Item;

/// One change to one item. The same event can arrive more than once, with the same `id`.
///
/// It also implements `Deserialize`, so a struct of yours can hold it: `events: Vec<Event>` for what a target
/// function gets, or `detail: Event` for an EventBridge event.
///
/// ```
/// use serde::Deserialize;
/// use typestamp::{Event, Op};
///
/// #[derive(Deserialize)]
/// struct Car {
///     seats: u8,
/// }
///
/// let body = r#"{"specversion":"1.0","id":"e1","source":"arn:…","type":"car.insert",
///     "data":{"table":"rentals","entity":"car","op":"insert","sequence":"100",
///             "keys":{"PK":{"S":"V1"}},"new":{"PK":{"S":"V1"},"seats":{"N":"4"}}}}"#;
/// let event = Event::parse(body)?;
/// assert_eq!((event.entity.as_deref(), event.op), (Some("car"), Op::Insert));
/// assert_eq!(event.typed::<Car>()?.new.map(|car| car.seats), Some(4));
/// # Ok::<(), typestamp::EventError>(())
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Event<T = Image> {
    /// The stream record's id.
    pub id: String,
    /// The stream's ARN.
    pub source: String,
    /// When the change was made, to the second, in RFC 3339.
    pub time: Option<String>,
    /// The table's name.
    pub table: String,
    /// The item's type, if it has one.
    pub entity: Option<String>,
    /// Whether this modify changed the item's type.
    pub retyped: bool,
    /// The type before it changed, if the item had one.
    pub previous_entity: Option<String>,
    /// What happened.
    pub op: Op,
    /// The record's sequence number.
    pub sequence: String,
    /// The item's keys.
    pub keys: Image,
    /// The item after the change, as the stream recorded it: before any repair.
    pub new: Option<T>,
    /// The item before the change.
    pub old: Option<T>,
    /// The top-level attributes that a modify changed, sorted, without those that typestamp manages.
    pub changed: Vec<String>,
    /// Where the whole event is, when it was too large to send. `new` and `old` are then `None`.
    pub dataref: Option<String>,
    /// Whether `typestamp replay` sent it. Such an event can be older than one that came before it.
    pub replayed: bool,
}

/// A message that is not an event, or an image that does not fit a struct. Its text may quote the item.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EventError(String);

#[derive(Deserialize)]
struct Wire<'a> {
    id: String,
    source: String,
    time: Option<String>,
    dataref: Option<String>,
    #[serde(default)]
    replayed: bool,
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Deserialize)]
struct Data<'a> {
    table: String,
    entity: Option<String>,
    /// The outer `None` is an absent field, and the inner one a null.
    #[serde(default, deserialize_with = "present")]
    previous_entity: Option<Option<String>>,
    op: Op,
    sequence: String,
    #[serde(borrow)]
    keys: &'a RawValue,
    new: Option<&'a RawValue>,
    old: Option<&'a RawValue>,
    #[serde(default)]
    changed: Vec<String>,
}

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

fn not_an_event(error: impl std::fmt::Display) -> EventError {
    EventError(format!("not a typestamp event: {error}"))
}

impl Event {
    /// Reads a message body, in any of the three `images` forms.
    ///
    /// # Errors
    /// When the text is not a typestamp event. An SNS subscription needs raw message delivery.
    pub fn parse(json: &str) -> Result<Self, EventError> {
        let Wire { id, source, time, dataref, replayed, data } = serde_json::from_str(json).map_err(not_an_event)?;
        // A key is a scalar in plain JSON and an object in DynamoDB JSON, so the keys tell the form.
        let is_plain = Item::parse(data.keys.get()).is_err();
        let image = |raw: &RawValue| {
            let typed = if is_plain { &from_plain(raw.get()).map_err(not_an_event)? } else { raw.get() };
            serde_json::from_str::<Image>(typed).map_err(not_an_event)
        };
        Ok(Self {
            id,
            source,
            time,
            table: data.table,
            entity: data.entity,
            retyped: data.previous_entity.is_some(),
            previous_entity: data.previous_entity.flatten(),
            op: data.op,
            sequence: data.sequence,
            keys: image(data.keys)?,
            new: data.new.map(image).transpose()?,
            old: data.old.map(image).transpose()?,
            changed: data.changed,
            dataref,
            replayed,
        })
    }

    /// The event with its images as your struct for its `entity`. When the type has just changed, the old
    /// image is of another type and becomes `None`.
    ///
    /// # Errors
    /// When either image does not fit the struct.
    pub fn typed<T: DeserializeOwned + 'static>(self) -> Result<Event<T>, EventError> {
        let keeps_old = !self.retyped;
        self.typed_keeping(true, keeps_old)
    }

    pub(crate) fn typed_keeping<T: DeserializeOwned + 'static>(
        self,
        new: bool,
        old: bool,
    ) -> Result<Event<T>, EventError> {
        let convert = |image: Option<Image>, is_kept: bool, which: &str| {
            let typed = image.filter(|_| is_kept).map(image_as).transpose();
            typed.map_err(|error| {
                EventError(format!("the {which} image does not fit {}: {error}", std::any::type_name::<T>()))
            })
        };
        Ok(Event {
            new: convert(self.new, new, "new")?,
            old: convert(self.old, old, "old")?,
            id: self.id,
            source: self.source,
            time: self.time,
            table: self.table,
            entity: self.entity,
            retyped: self.retyped,
            previous_entity: self.previous_entity,
            op: self.op,
            sequence: self.sequence,
            keys: self.keys,
            changed: self.changed,
            dataref: self.dataref,
            replayed: self.replayed,
        })
    }
}

/// An `Image` stays as it is: serde_dynamo would hand it values without their type tags.
fn image_as<T: DeserializeOwned + 'static>(image: Image) -> Result<T, serde_dynamo::Error> {
    let mut image = Some(image);
    match (&mut image as &mut dyn Any).downcast_mut::<Option<T>>().and_then(Option::take) {
        Some(same) => Ok(same),
        None => serde_dynamo::from_item(image.unwrap_or_default()),
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Box::<RawValue>::deserialize(deserializer)?.get()).map_err(serde::de::Error::custom)
    }
}

//! An event as its consumer sees it.

use std::any::Any;
use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use crate::{EventError, Op};

/// An item, or its keys, in the form of serde_dynamo 4.
pub type Image = serde_dynamo::Item;

/// One change to one item. The same event can arrive more than once, with the same `id`.
///
/// It implements `Serialize` and `Deserialize` as the message that typestamp sends. So it fits in
/// `SqsEventObj<Event>` and `EventBridgeEvent<Event>` of `aws_lambda_events`, and in a struct of yours, such as
/// `events: Vec<Event>` for what a target function gets. It needs the JSON text, to keep numbers exact, so it cannot
/// stand inside an untagged or internally tagged enum: take a `serde_json::Value` there, then call `from_value`.
///
/// ```
/// use serde::Deserialize;
/// use typestamp_event::{Event, Op};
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
/// # Ok::<(), typestamp_event::EventError>(())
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
    /// What the type's `match` captured, such as a tenant's id from the partition key.
    pub captures: BTreeMap<String, String>,
    /// The item after the change, as the stream recorded it: before any repair.
    pub new: Option<T>,
    /// The item before the change.
    pub old: Option<T>,
    /// Which images are outside the route, because the item has just entered or left it.
    pub outside: Outside,
    /// The top-level attributes that a modify changed, sorted, without those that typestamp manages.
    pub changed: Vec<String>,
    /// Where the whole event is, when it was too large to send. `new` and `old` are then `None`.
    pub dataref: Option<String>,
    /// Whether `typestamp replay` sent it. Such an event can be older than one that came before it.
    pub replayed: bool,
    /// Whether `typestamp seed` sent it. Its `sequence` is then `0`, which is below that of any change.
    pub seeded: bool,
}

/// An image that is outside the route has only the keys, the type and the attributes that the route tests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outside {
    /// The item has left the route.
    pub new: bool,
    /// The item has entered it.
    pub old: bool,
}

impl Event {
    /// The event with its images as your struct for its `entity`. When the type has just changed, the old
    /// image is of another type and becomes `None`. So does an image [`Outside`] the route that lacks a field.
    ///
    /// # Errors
    /// When an image inside the route does not fit the struct.
    pub fn typed<T: DeserializeOwned + 'static>(mut self) -> Result<Event<T>, EventError> {
        let fit = |name, image: Option<Image>, is_outside| match image.map(image_as).transpose() {
            Err(_) if is_outside => Ok(None),
            fitted => fitted.map_err(|cause| EventError::does_not_fit::<T>(name, cause)),
        };
        let new = fit("new", self.new.take(), self.outside.new)?;
        let old = fit("old", self.old.take().filter(|_| !self.retyped), self.outside.old)?;
        Ok(self.with_images(new, old))
    }
}

impl<T> Event<T> {
    pub(crate) fn with_images<U>(self, new: Option<U>, old: Option<U>) -> Event<U> {
        Event {
            new,
            old,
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
            captures: self.captures,
            outside: self.outside,
            changed: self.changed,
            dataref: self.dataref,
            replayed: self.replayed,
            seeded: self.seeded,
        }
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

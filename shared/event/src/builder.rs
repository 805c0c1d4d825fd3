//! Events for tests.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Event, EventError, Image, Op, Outside};

/// Makes an event to call a handler with. Its other fields are public, so set those on the result.
///
/// ```
/// use typestamp_event::{EventBuilder, Op};
///
/// struct Car {
///     seats: u8,
/// }
///
/// let event = EventBuilder::modify("car", Car { seats: 4 }, Car { seats: 5 }).key("PK", "V1").changed(["seats"]).build();
/// assert_eq!((event.op, event.new.map(|car| car.seats)), (Op::Modify, Some(5)));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct EventBuilder<T = Image>(Event<T>);

impl<T> EventBuilder<T> {
    fn new(op: Op, entity: &str, old: Option<T>, new: Option<T>) -> Self {
        Self(Event {
            id: "1".to_owned(),
            source: "arn:aws:dynamodb:us-east-1:000000000000:table/test/stream/1".to_owned(),
            time: None,
            table: "test".to_owned(),
            entity: Some(entity.to_owned()),
            retyped: false,
            previous_entity: None,
            op,
            sequence: "1".to_owned(),
            keys: Image::default(),
            captures: BTreeMap::new(),
            new,
            old,
            outside: Outside::default(),
            changed: Vec::new(),
            dataref: None,
            replayed: false,
            seeded: false,
        })
    }

    /// An item of this type was created.
    pub fn insert(entity: &str, new: T) -> Self {
        Self::new(Op::Insert, entity, None, Some(new))
    }

    /// An item of this type went from `old` to `new`.
    pub fn modify(entity: &str, old: T, new: T) -> Self {
        Self::new(Op::Modify, entity, Some(old), Some(new))
    }

    /// A writer deleted an item of this type.
    pub fn remove(entity: &str, old: T) -> Self {
        Self::new(Op::Remove, entity, Some(old), None)
    }

    /// The table's time to live deleted an item of this type.
    pub fn expire(entity: &str, old: T) -> Self {
        Self::new(Op::Expire, entity, Some(old), None)
    }

    /// Adds a string to the event's `keys`.
    pub fn key(mut self, name: &str, value: &str) -> Self {
        self.0.keys.insert(name.to_owned(), serde_dynamo::AttributeValue::S(value.to_owned()));
        self
    }

    /// Adds one of the event's `captures`.
    pub fn capture(mut self, name: &str, text: &str) -> Self {
        self.0.captures.insert(name.to_owned(), text.to_owned());
        self
    }

    /// Sets the attributes that a modify changed.
    pub fn changed<'n>(mut self, names: impl IntoIterator<Item = &'n str>) -> Self {
        self.0.changed = names.into_iter().map(str::to_owned).collect();
        self.0.changed.sort_unstable();
        self
    }

    /// The event.
    pub fn build(self) -> Event<T> {
        self.0
    }
}

impl<T: Serialize> EventBuilder<T> {
    /// The event as the body of a queue's message, for images that are your structs or `json!({ … })`.
    ///
    /// # Errors
    /// When an image is not an item.
    pub fn body(self) -> Result<String, EventError> {
        let image = |value: Option<T>| value.map(serde_dynamo::to_item).transpose().map_err(EventError::not_an_event);
        let mut event = self.0;
        let (new, old) = (image(event.new.take())?, image(event.old.take())?);
        serde_json::to_string(&event.with_images::<Image>(new, old)).map_err(EventError::not_an_event)
    }
}

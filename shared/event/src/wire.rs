//! An event as the CloudEvents message that travels.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use typestamp_core::item::{Item, from_plain};
use typestamp_core::rules::is_legal_name;

use crate::{Event, EventError, Image, Op, Outside};

/// `I` is how an image is held: as text when reading, and as an [`Image`] when writing.
#[derive(Serialize, Deserialize)]
struct Message<I> {
    #[serde(skip_deserializing)]
    specversion: String,
    id: String,
    source: String,
    #[serde(skip_deserializing)]
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dataref: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    replayed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    seeded: bool,
    data: Data<I>,
}

#[derive(Serialize, Deserialize)]
struct Data<I> {
    table: String,
    entity: Option<String>,
    /// The outer `None` is an absent field, and the inner one a null.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    previous_entity: Option<Option<String>>,
    op: Op,
    sequence: String,
    #[serde(default)]
    captures: BTreeMap<String, String>,
    keys: I,
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<I>,
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<I>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    outside: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<Vec<String>>,
}

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

impl Event {
    /// Reads a message body, in any of the three `images` forms.
    ///
    /// # Errors
    /// When the text is not a typestamp event. An SNS subscription needs raw message delivery.
    pub fn parse(json: &str) -> Result<Self, EventError> {
        parse(json)
    }
}

fn parse(json: &str) -> Result<Event, EventError> {
    let Message::<&RawValue> { id, source, time, dataref, replayed, seeded, data, .. } =
        serde_json::from_str(json).map_err(EventError::not_an_event)?;
    // A key is a scalar in plain JSON and an object in DynamoDB JSON, so the keys tell the form.
    let is_plain = Item::parse(data.keys.get()).is_err();
    let image = |raw: &RawValue| {
        let typed = if is_plain { &from_plain(raw.get()).map_err(EventError::not_an_event)? } else { raw.get() };
        serde_json::from_str::<Image>(typed).map_err(EventError::not_an_event)
    };
    let is_outside = |image: &str| data.outside.iter().any(|name| name == image);
    Ok(Event {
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
        captures: data.captures,
        new: data.new.map(image).transpose()?,
        old: data.old.map(image).transpose()?,
        outside: Outside { new: is_outside("new"), old: is_outside("old") },
        changed: data.changed.unwrap_or_default(),
        dataref,
        replayed,
        seeded,
    })
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse(Box::<RawValue>::deserialize(deserializer)?.get()).map_err(serde::de::Error::custom)
    }
}

/// As the message that typestamp sends, with the images in DynamoDB JSON.
impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let label = self.entity.as_deref().filter(|name| is_legal_name(name)).unwrap_or("unknown");
        let outside = [("new", self.outside.new), ("old", self.outside.old)].into_iter().filter(|(_, is)| *is);
        let data = Data {
            table: self.table.clone(),
            entity: self.entity.clone(),
            previous_entity: self.retyped.then(|| self.previous_entity.clone()),
            op: self.op,
            sequence: self.sequence.clone(),
            captures: self.captures.clone(),
            keys: &self.keys,
            new: self.new.as_ref(),
            old: self.old.as_ref(),
            outside: outside.map(|(name, _)| name.to_owned()).collect(),
            changed: (self.op == Op::Modify).then(|| self.changed.clone()),
        };
        let message = Message {
            specversion: "1.0".to_owned(),
            id: self.id.clone(),
            source: self.source.clone(),
            r#type: format!("{label}.{}", self.op.as_str()),
            time: self.time.clone(),
            dataref: self.dataref.clone(),
            replayed: self.replayed,
            seeded: self.seeded,
            data,
        };
        message.serialize(serializer)
    }
}

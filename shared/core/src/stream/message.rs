//! The CloudEvents message for one change.
//!
//! It is written by hand, so that the images are copied from the record as bytes and never parsed again.

use std::borrow::Cow;

use jiff::Timestamp;
use smallvec::{SmallVec, smallvec};

use crate::decide::Entity;
use crate::item::{Item, write_joined, write_string};
use crate::rules::{Images, Route, is_legal_name};
use crate::stream::{Envelope, ItemKey, Op};
use crate::text::fingerprint;

/// One image of a change, as the bytes that came.
#[derive(Debug)]
pub struct TypedImage<'r, 'a> {
    pub json: &'a str,
    pub entity: Option<Entity<'r>>,
    pub slot: usize,
}

/// What is kept of a change until its events are built.
#[derive(Debug)]
pub struct RoutedChange<'r, 'a> {
    pub op: Op,
    pub key: ItemKey<'a>,
    pub keys: &'a str,
    pub new: Option<TypedImage<'r, 'a>>,
    pub old: Option<TypedImage<'r, 'a>>,
    pub changed: Vec<Cow<'a, str>>,
    pub retyped: bool,
}

/// One change on its way to one route.
#[derive(Debug, Clone, Copy)]
pub struct Delivery<'d> {
    pub envelope: &'d Envelope<'d>,
    pub change: &'d RoutedChange<'d, 'd>,
    pub table: &'d str,
    pub route: &'d Route,
    pub replayed: bool,
}

/// How much of an event a message holds. Each form leaves out more than the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Whole,
    WithoutImages,
    /// Also without `changed` and without type names that are not legal, since an item can make these any size.
    WithKeysOnly,
    /// Also with empty `keys`.
    Bare,
}

#[derive(Debug)]
pub struct Message<'d> {
    pub delivery: Delivery<'d>,
    pub body: String,
}

impl<'d> Delivery<'d> {
    fn entity(&self) -> Option<&'d str> {
        self.change.new.as_ref().or(self.change.old.as_ref())?.entity.as_ref().map(Entity::name)
    }

    /// The type's name where it is safe in an attribute or a filter, else `unknown`.
    pub fn label(&self) -> &'d str {
        self.entity().filter(|name| is_legal_name(name)).unwrap_or("unknown")
    }

    pub fn event_type(&self) -> String {
        [self.label(), ".", self.change.op.as_str()].concat()
    }

    /// Stored in FIFO queues, like the next one, so neither may change.
    pub fn group_id(&self) -> String {
        fingerprint(&[self.table, &self.change.key[0], &self.change.key[1]])
    }

    pub fn deduplication_id(&self) -> String {
        fingerprint(&[&self.envelope.id, &self.route.name])
    }

    pub fn message(self) -> Message<'d> {
        self.write(Form::Whole, None)
    }

    /// A part of the event, with the address of the whole.
    pub fn reference(self, form: Form, dataref: &str) -> Message<'d> {
        self.write(form, Some(dataref))
    }

    /// The keys and the images that this form holds, each with its field's name.
    fn items(self, form: Form) -> SmallVec<[(&'static str, &'d str); 3]> {
        let mut items: SmallVec<_> = smallvec![("keys", if form == Form::Bare { "{}" } else { self.change.keys })];
        if form == Form::Whole && self.route.images != Images::None {
            items.extend(self.change.new.as_ref().map(|image| ("new", image.json)));
            items.extend(self.change.old.as_ref().map(|image| ("old", image.json)));
        }
        items
    }

    fn write(self, form: Form, dataref: Option<&str>) -> Message<'d> {
        let Self { envelope, change, .. } = self;
        let items = self.items(form);
        let fits = |name: &&str| form < Form::WithKeysOnly || is_legal_name(name);
        let mut out = String::with_capacity(480 + items.iter().map(|(_, json)| json.len()).sum::<usize>());

        out.push_str(r#"{"specversion":"1.0""#);
        write_field(&mut out, "id", Some(&envelope.id));
        write_field(&mut out, "source", Some(if envelope.source.is_empty() { self.table } else { &envelope.source }));
        out.extend([r#","type":""#, self.label(), ".", change.op.as_str(), "\""]);
        if let Some(time) = envelope.time.and_then(|seconds| Timestamp::from_second(seconds).ok()) {
            write_field(&mut out, "time", Some(&time.to_string()));
        }
        if dataref.is_some() {
            write_field(&mut out, "dataref", dataref);
        }
        if self.replayed {
            out.push_str(r#","replayed":true"#);
        }
        out.push_str(r#","data":{"table":"#);
        write_string(&mut out, self.table);
        write_field(&mut out, "entity", self.entity().filter(fits));
        if let Some(old) = change.old.as_ref().filter(|_| change.retyped) {
            write_field(&mut out, "previous_entity", old.entity.as_ref().map(Entity::name).filter(fits));
        }
        write_field(&mut out, "op", Some(change.op.as_str()));
        write_field(&mut out, "sequence", Some(&envelope.sequence));
        for (name, json) in items {
            out.extend([",\"", name, "\":"]);
            match self.route.images {
                Images::Json => Item::parse(json).iter().for_each(|image| image.write_plain(&mut out)),
                Images::Dynamodb | Images::None => out.push_str(json),
            }
        }
        if change.op == Op::Modify && form < Form::WithKeysOnly {
            out.push_str(r#","changed":"#);
            write_joined(&mut out, ['[', ']'], &change.changed, |out, name| write_string(out, name));
        }
        out.push_str("}}");
        Message { delivery: self, body: escape_noncharacters(out) }
    }
}

fn write_field(out: &mut String, name: &str, text: Option<&str>) {
    out.extend([",\"", name, "\":"]);
    match text {
        Some(text) => write_string(out, text),
        None => out.push_str("null"),
    }
}

/// JSON lets U+FFFE and U+FFFF stand as they are, and SQS refuses them.
fn escape_noncharacters(json: String) -> String {
    const FIRST_BYTE: u8 = 0xEF;
    match memchr::memchr(FIRST_BYTE, json.as_bytes()) {
        Some(_) => json.replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff"),
        None => json,
    }
}

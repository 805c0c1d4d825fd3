//! The CloudEvents message for one change.

use std::borrow::Cow;

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;

use crate::change::{Envelope, ItemKey};
use crate::classify::Entity;
use crate::item::{Item, write_joined, write_string};
use crate::op::Op;
use crate::rules::{Images, Route, is_legal_name};
use crate::text::fingerprint;

/// One image of a change, as the bytes that came.
#[derive(Debug)]
pub struct Side<'r, 'a> {
    pub json: &'a str,
    pub entity: Option<Entity<'r>>,
    pub slot: usize,
}

/// What is kept of a change until its events are built.
#[derive(Debug)]
pub struct Notice<'r, 'a> {
    pub op: Op,
    pub key: ItemKey<'a>,
    pub keys: &'a str,
    pub new: Option<Side<'r, 'a>>,
    pub old: Option<Side<'r, 'a>>,
    pub changed: Vec<Cow<'a, str>>,
    pub retyped: bool,
}

/// One change on its way to one route.
#[derive(Debug, Clone, Copy)]
pub struct Dispatch<'d> {
    pub envelope: &'d Envelope<'d>,
    pub notice: &'d Notice<'d, 'd>,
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
    pub about: Dispatch<'d>,
    pub body: String,
}

impl<'d> Dispatch<'d> {
    fn entity(&self) -> Option<&'d str> {
        self.notice.new.as_ref().or(self.notice.old.as_ref())?.entity.as_ref().map(Entity::name)
    }

    /// The type's name where it is safe in an attribute or a filter, else `unknown`.
    pub fn label(&self) -> &'d str {
        self.entity().filter(|name| is_legal_name(name)).unwrap_or("unknown")
    }

    pub fn event_type(&self) -> String {
        [self.label(), ".", self.notice.op.as_str()].concat()
    }

    pub(crate) fn group_id(&self) -> String {
        fingerprint(&[self.table, &self.notice.key[0], &self.notice.key[1]])
    }

    pub(crate) fn deduplication_id(&self) -> String {
        fingerprint(&[&self.envelope.id, &self.route.name])
    }

    pub fn message(self) -> Message<'d> {
        self.write(Form::Whole, None)
    }

    /// A part of the event, with the address of the whole.
    pub fn reference(self, form: Form, dataref: &str) -> Message<'d> {
        self.write(form, Some(dataref))
    }

    fn write(self, form: Form, dataref: Option<&str>) -> Message<'d> {
        let Self { envelope, notice, .. } = self;
        let has_images = form == Form::Whole && self.route.images != Images::None;
        let images = [("new", &notice.new), ("old", &notice.old)]
            .map(|(name, side)| side.as_ref().filter(|_| has_images).map(|side| (name, side.json)));
        let keys = if form == Form::Bare { "{}" } else { notice.keys };
        let images = || [("keys", keys)].into_iter().chain(images.into_iter().flatten());
        let fits = |name: &&str| form < Form::WithKeysOnly || is_legal_name(name);
        let mut out = String::with_capacity(480 + images().map(|(_, json)| json.len()).sum::<usize>());

        out.push_str(r#"{"specversion":"1.0""#);
        write_field(&mut out, "id", Some(&envelope.id));
        write_field(&mut out, "source", Some(if envelope.source.is_empty() { self.table } else { &envelope.source }));
        out.extend([r#","type":""#, self.label(), ".", notice.op.as_str(), "\""]);
        if let Some(time) = envelope.time.and_then(|seconds| DateTime::from_secs(seconds).fmt(Format::DateTime).ok()) {
            write_field(&mut out, "time", Some(&time));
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
        if let Some(old) = notice.old.as_ref().filter(|_| notice.retyped) {
            write_field(&mut out, "previous_entity", old.entity.as_ref().map(Entity::name).filter(fits));
        }
        write_field(&mut out, "op", Some(notice.op.as_str()));
        write_field(&mut out, "sequence", Some(&envelope.sequence));
        for (name, json) in images() {
            out.extend([",\"", name, "\":"]);
            match self.route.images {
                Images::Json => Item::parse(json).iter().for_each(|image| image.write_plain(&mut out)),
                Images::Dynamodb | Images::None => out.push_str(json),
            }
        }
        if notice.op == Op::Modify && form < Form::WithKeysOnly {
            out.push_str(r#","changed":"#);
            write_joined(&mut out, ['[', ']'], &notice.changed, |out, name| write_string(out, name));
        }
        out.push_str("}}");
        Message { about: self, body: escape_noncharacters(out) }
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

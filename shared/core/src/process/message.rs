//! The CloudEvents message for one change.
//!
//! It is written by hand, so that the images are copied from the record as bytes and never parsed again.

use jiff::Timestamp;
use smallvec::{SmallVec, smallvec};

use super::routed::{Delivery, SentBy};
use super::shown::{Outside, Shown};
use crate::decide::Entity;
use crate::item::{Item, write_joined, write_string};
use crate::rules::{Images, is_legal_name};
use crate::stream::Op;
use crate::text::fingerprint;

/// How much of an event a message holds. Each form leaves out more than the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Whole,
    WithoutImages,
    /// Also without `changed`, captures and type names that are not legal, since an item can make these any size.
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
        self.change.latest()?.entity.as_ref().map(Entity::name)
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
        fingerprint(&[&self.envelope.id, &self.route().name])
    }

    pub fn message(self) -> Message<'d> {
        self.write(Form::Whole, None)
    }

    /// A part of the event, with the address of the whole.
    pub fn reference(self, form: Form, dataref: &str) -> Message<'d> {
        self.write(form, Some(dataref))
    }

    /// The keys and the images that this form holds, each with its field's name.
    fn items<'s>(self, shown: &'s Shown<'d>, form: Form) -> SmallVec<[(&'static str, &'s str); 3]> {
        let mut items: SmallVec<_> = smallvec![("keys", if form == Form::Bare { "{}" } else { self.change.keys })];
        if form == Form::Whole {
            items.extend(shown.new.as_deref().map(|image| ("new", image)));
            items.extend(shown.old.as_deref().map(|image| ("old", image)));
        }
        items
    }

    fn write(self, form: Form, dataref: Option<&str>) -> Message<'d> {
        let Self { envelope, change, .. } = self;
        let shown = self.shown();
        let items = self.items(&shown, form);
        let fits = |name: &&str| form < Form::WithKeysOnly || is_legal_name(name);
        let mut out = String::with_capacity(560 + items.iter().map(|(_, json)| json.len()).sum::<usize>());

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
        match self.sent_by {
            SentBy::Stream => {}
            SentBy::Replay => out.push_str(r#","replayed":true"#),
            SentBy::Seed => out.push_str(r#","seeded":true"#),
        }
        out.push_str(r#","data":{"table":"#);
        write_string(&mut out, self.table);
        write_field(&mut out, "entity", self.entity().filter(fits));
        if let Some(old) = change.old.as_ref().filter(|_| change.retyped) {
            write_field(&mut out, "previous_entity", old.entity.as_ref().map(Entity::name).filter(fits));
        }
        write_field(&mut out, "op", Some(change.op.as_str()));
        write_field(&mut out, "sequence", Some(&envelope.sequence));
        out.push_str(r#","captures":"#);
        let captures = shown.captures.iter().filter(|_| form < Form::WithKeysOnly);
        write_joined(&mut out, ['{', '}'], captures, |out, (name, text)| {
            write_string(out, name);
            out.push(':');
            write_string(out, text);
        });
        for (name, json) in items {
            out.extend([",\"", name, "\":"]);
            match self.route().images {
                Images::Json => Item::parse(json).iter().for_each(|image| image.write_plain(&mut out)),
                Images::Dynamodb | Images::None => out.push_str(json),
            }
        }
        if let outside @ (Outside { new: true, .. } | Outside { old: true, .. }) = self.outside() {
            out.push_str(r#","outside":"#);
            let names = [("new", outside.new), ("old", outside.old)].into_iter().filter(|(_, is_outside)| *is_outside);
            write_joined(&mut out, ['[', ']'], names, |out, (name, _)| write_string(out, name));
        }
        if change.op == Op::Modify && form < Form::WithKeysOnly {
            out.push_str(r#","changed":"#);
            write_joined(&mut out, ['[', ']'], shown.changed.iter(), |out, name| write_string(out, name));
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

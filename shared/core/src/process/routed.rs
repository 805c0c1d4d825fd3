//! What is kept of a change until its events are built.

use std::borrow::Cow;

use super::outcome::Outcome;
use super::shown::{Outside, Shown, parsed};
use super::telling_keys::TableKeys;
use crate::decide::{Class, Entity};
use crate::item::Item;
use crate::rules::{Captures, Images, Route, Rules};
use crate::stream::{Change, Envelope, ItemKey, Op};

/// One image of a change, as the bytes that came.
#[derive(Debug)]
pub struct TypedImage<'r, 'a> {
    pub json: &'a str,
    pub entity: Option<Entity<'r>>,
    pub slot: usize,
}

#[derive(Debug)]
pub struct RoutedChange<'r, 'a> {
    pub op: Op,
    pub key: ItemKey<'a>,
    pub keys: &'a str,
    pub new: Option<TypedImage<'r, 'a>>,
    pub old: Option<TypedImage<'r, 'a>>,
    pub changed: Vec<Cow<'a, str>>,
    pub retyped: bool,
    /// Of the latest image.
    pub captures: Vec<(&'r str, Cow<'a, str>)>,
    /// By position, the routes that an image is outside of.
    pub(super) outside: Vec<(usize, Outside)>,
}

impl<'r, 'a> RoutedChange<'r, 'a> {
    pub fn new(rules: &Rules, change: Change<'a>, outcome: Outcome<'r, 'a>) -> Self {
        let outside = outcome.routes().filter(|(_, outside)| *outside != Outside::default()).collect();
        let Outcome { decision, mut old_class, diff, .. } = outcome;
        let mut new_class = decision.map(|decision| decision.class);
        let captures = new_class.as_mut().or(old_class.as_mut()).and_then(|class| class.captures.take());
        let typed = |(image, class): (Item<'a>, Class<'r, 'a>)| TypedImage {
            json: image.json(),
            slot: class.slot(rules),
            entity: class.entity,
        };
        Self {
            op: change.op,
            key: change.key,
            keys: change.keys.json(),
            new: change.new.zip(new_class).map(typed),
            old: change.old.zip(old_class).map(typed),
            changed: diff.changed,
            retyped: diff.retyped,
            captures: captures.map(Captures::into_vec).unwrap_or_default(),
            outside,
        }
    }

    /// The image that gives the event its type.
    pub fn latest(&self) -> Option<&TypedImage<'r, 'a>> {
        self.new.as_ref().or(self.old.as_ref())
    }
}

/// One change on its way to one route.
#[derive(Debug, Clone, Copy)]
pub struct Delivery<'d> {
    pub rules: &'d Rules,
    pub envelope: &'d Envelope<'d>,
    pub change: &'d RoutedChange<'d, 'd>,
    pub table: &'d str,
    pub table_keys: TableKeys<'d>,
    /// Its position in the rules.
    pub route: usize,
    pub sent_by: SentBy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SentBy {
    Stream,
    Replay,
    Seed,
}

impl<'d> Delivery<'d> {
    pub fn route(&self) -> &'d Route {
        &self.rules.routes[self.route]
    }

    pub fn outside(&self) -> Outside {
        let of_this_route = self.change.outside.iter().find(|(route, _)| *route == self.route);
        of_this_route.map(|(_, outside)| *outside).unwrap_or_default()
    }

    /// Every message is written from this.
    pub(super) fn shown(self) -> Shown<'d> {
        let (Delivery { rules, change, table_keys, .. }, route) = (self, self.route());
        let json = |image: &Option<TypedImage<'_, 'd>>| image.as_ref().map(|image| image.json);
        let (new, old, outside) = (json(&change.new), json(&change.old), self.outside());
        let mut shown = if route.view.is_none() && outside == Outside::default() {
            Shown {
                new: new.map(Cow::from),
                old: old.map(Cow::from),
                changed: change.changed[..].into(),
                ..Shown::default()
            }
        } else {
            let images = [parsed(new), parsed(old)];
            let cut =
                |outside| Shown::of_images(rules, route, images.each_ref().map(Option::as_ref), outside, table_keys);
            // To say that an attribute did not change would give its value away in the image that is outside.
            let comparable = (outside != Outside::default()).then(|| cut(Outside { new: true, old: true }));
            let shown = cut(outside);
            Shown { changed: comparable.as_ref().unwrap_or(&shown).changed_among(&change.changed).into(), ..shown }
        };
        if route.images == Images::None {
            (shown.new, shown.old) = (None, None);
        }
        let rule = change.latest().and_then(|image| image.entity.as_ref()?.rule());
        // A capture from a table key has no sources, so it is shown even without images.
        for (name, text) in &change.captures {
            let is_shown = |source| shows(new.or(old), shown.new.as_deref().or(shown.old.as_deref()), source);
            let is_omitted = route.view.as_ref().is_some_and(|view| view.omits(name));
            if !is_omitted && rule.is_some_and(|rule| rule.sources_of(name).all(is_shown)) {
                shown.captures.push((name, text));
            }
        }
        shown
    }
}

/// Whether the image as sent has all that the whole one has under this name.
fn shows(whole: Option<&str>, sent: Option<&str>, name: &str) -> bool {
    let (Some(whole), Some(sent)) = (parsed(whole), parsed(sent)) else { return false };
    whole.read(name).is_none_or(|value| sent.read(name).is_some_and(|shown| shown.same_as(value)))
}

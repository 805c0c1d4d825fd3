//! What one route's subscriber is shown of a change.
//!
//! # Guarantee
//! Every message, stored or sent, is written from a [`Shown`]. So what a route hides has this one place to get past.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{RoutedChange, TypedImage};
use crate::item::Item;
use crate::rules::{Images, Route, View};

pub(super) struct Shown<'s> {
    /// DynamoDB JSON.
    pub new: Option<Cow<'s, str>>,
    pub old: Option<Cow<'s, str>>,
    pub changed: Cow<'s, [Cow<'s, str>]>,
    pub captures: SmallVec<[(&'s str, &'s str); 4]>,
}

impl<'s> Shown<'s> {
    pub fn to_route(route: &Route, change: &'s RoutedChange<'s, 's>) -> Self {
        let json = |image: &Option<TypedImage<'_, 's>>| image.as_ref().map(|image| image.json);
        let (new, old) = (json(&change.new), json(&change.old));
        let mut shown = match &route.view {
            Some(view) => Self::through(view, parsed(new).as_ref(), parsed(old).as_ref(), &change.changed),
            None => Self {
                new: new.map(Cow::from),
                old: old.map(Cow::from),
                changed: change.changed[..].into(),
                captures: SmallVec::new(),
            },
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

    /// Without captures.
    pub fn through(view: &View, new: Option<&Item<'_>>, old: Option<&Item<'_>>, changed: &[Cow<'s, str>]) -> Self {
        let (new, old) = (new.map(|image| view.apply(image)), old.map(|image| view.apply(image)));
        let images = parsed(new.as_deref()).zip(parsed(old.as_deref()));
        let differing = images.map(|(new, old)| new.changed_from(&old)).unwrap_or_default();
        let changed = changed.iter().filter(|name| differing.binary_search(name).is_ok()).cloned().collect();
        Self { new: new.map(Cow::from), old: old.map(Cow::from), changed, captures: SmallVec::new() }
    }
}

/// Each image was parsed before, so this does not fail.
fn parsed(json: Option<&str>) -> Option<Item<'_>> {
    Item::parse(json?).ok()
}

/// Whether the image as sent has all that the whole one has under this name.
fn shows(whole: Option<&str>, sent: Option<&str>, name: &str) -> bool {
    let (Some(whole), Some(sent)) = (parsed(whole), parsed(sent)) else { return false };
    whole.read(name).is_none_or(|value| sent.read(name).is_some_and(|shown| shown.same_as(value)))
}

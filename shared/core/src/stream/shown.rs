//! What one route's subscriber is shown of a change.
//!
//! # Guarantee
//! Every message, stored or sent, is written from a [`Shown`]. So what a route hides has this one place to get past.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::telling_keys::{TableKeys, telling_keys};
use super::{Delivery, Outside, TypedImage};
use crate::item::{Item, Keep, Path};
use crate::rules::{Images, Name, Route, Rules};

#[derive(Default)]
pub(super) struct Shown<'s> {
    /// DynamoDB JSON.
    pub new: Option<Cow<'s, str>>,
    pub old: Option<Cow<'s, str>>,
    pub changed: Cow<'s, [Cow<'s, str>]>,
    pub captures: SmallVec<[(&'s str, &'s str); 4]>,
}

impl<'s> Shown<'s> {
    pub fn of(delivery: Delivery<'s>) -> Self {
        let (Delivery { rules, change, table_keys, .. }, route) = (delivery, delivery.route());
        let json = |image: &Option<TypedImage<'_, 's>>| image.as_ref().map(|image| image.json);
        let (new, old, outside) = (json(&change.new), json(&change.old), delivery.outside());
        let mut shown = if route.view.is_none() && outside == Outside::default() {
            Self {
                new: new.map(Cow::from),
                old: old.map(Cow::from),
                changed: change.changed[..].into(),
                ..Self::default()
            }
        } else {
            let images = [parsed(new), parsed(old)];
            let cut =
                |outside| Self::of_images(rules, route, images.each_ref().map(Option::as_ref), outside, table_keys);
            // To say that an attribute did not change would give its value away in the image that is outside.
            let comparable = (outside != Outside::default()).then(|| cut(Outside { new: true, old: true }));
            let shown = cut(outside);
            Self { changed: comparable.as_ref().unwrap_or(&shown).changed_among(&change.changed).into(), ..shown }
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

    /// Only `new` and `old`, from these in that order.
    pub fn of_images(
        rules: &Rules,
        route: &Route,
        images: [Option<&Item<'_>>; 2],
        outside: Outside,
        table_keys: TableKeys<'_>,
    ) -> Self {
        let telling_keys = telling_keys(rules, route, images, table_keys);
        let cut = |image: &Item<'_>, is_outside: bool| {
            let viewed =
                route.view.as_ref().map_or_else(|| image.json().into(), |view| view.apply(image, &telling_keys));
            let tested = parsed(is_outside.then_some(&viewed)).map(|viewed| tested_part(rules, route, &viewed));
            Cow::from(tested.unwrap_or(viewed))
        };
        let [new, old] = images;
        Self { new: new.map(|new| cut(new, outside.new)), old: old.map(|old| cut(old, outside.old)), ..Self::default() }
    }

    /// Those of the changed attributes whose change the shown images show.
    pub fn changed_among(&self, changed: &[Cow<'s, str>]) -> Vec<Cow<'s, str>> {
        let images = parsed(self.new.as_deref()).zip(parsed(self.old.as_deref()));
        let differing = images.map(|(new, old)| new.changed_from(&old)).unwrap_or_default();
        changed.iter().filter(|name| differing.binary_search(name).is_ok()).cloned().collect()
    }
}

/// Of an image outside the route: its keys, its type and what the route tests. That is enough to see why it is outside.
fn tested_part(rules: &Rules, route: &Route, image: &Item<'_>) -> String {
    let table = &rules.table;
    let of_the_type = table.discriminators.iter().chain(&table.type_field).map(Name::as_str);
    let mut paths = Vec::from_iter(table.keys().chain(of_the_type).map(Path::top_level));
    for name in route.tested() {
        paths.push(Path::nested(name).filter(|_| image.get(name).is_none()).unwrap_or(Path::top_level(name)));
    }
    image.select(Keep::Only, &paths)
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

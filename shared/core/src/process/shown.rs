//! What one route's subscriber is shown of a change.
//!
//! # Guarantee
//! Every message, stored or sent, is written from a [`Shown`]. So what a route hides has this one place to get past.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::telling_keys::{TableKeys, telling_keys};
use crate::item::{Item, Keep, Path};
use crate::rules::{Images, Name, Route, Rules, TypeRule};

#[derive(Default)]
pub(super) struct Shown<'s> {
    /// DynamoDB JSON.
    pub new: Option<Cow<'s, str>>,
    pub old: Option<Cow<'s, str>>,
    pub changed: Cow<'s, [Cow<'s, str>]>,
    pub captures: SmallVec<[(&'s str, &'s str); 4]>,
}

impl<'s> Shown<'s> {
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

/// What the route's subscriber gets of an item inside the route, as DynamoDB JSON. `None` if it sends no images.
pub fn shown_on_insert(rules: &Rules, route: &Route, item: &Item<'_>) -> Option<String> {
    let shown = Shown::of_images(rules, route, [Some(item), None], Outside::default(), TableKeys::NOT_ASKED);
    shown.new.filter(|_| route.images != Images::None).map(Cow::into_owned)
}

impl Route {
    /// Whether every event of this type carries the capture, as long as the type's `match` holds.
    pub fn always_shows_capture(&self, rule: &TypeRule, capture: &str) -> bool {
        let may_be_hidden = |source: &str| {
            self.images == Images::None
                || self.may_cut_images()
                || self.view.as_ref().is_some_and(|view| view.hides_all_of(source))
        };
        !self.omitted().any(|name| name == capture) && !rule.sources_of(capture).any(may_be_hidden)
    }

    /// Whether an attribute that it usually shows can be missing: from an image outside the route, or as a telling key.
    pub fn may_cut_images(&self) -> bool {
        self.tested().next().is_some() || self.omitted().next().is_some()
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
pub(super) fn parsed(json: Option<&str>) -> Option<Item<'_>> {
    Item::parse(json?).ok()
}

/// Which images of a change are outside a route that takes it. Its subscriber gets next to nothing of those.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outside {
    pub new: bool,
    pub old: bool,
}

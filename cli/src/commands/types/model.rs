//! What the generated types say, in no language yet.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use typestamp_core::item::Kind;
use typestamp_core::rules::{Images, Route, Rules, TypeRule};

use super::seen::Seen;

/// The stem of the variant for items that have none of the listed types.
pub const UNTYPED: &str = "Untyped";

pub struct Model {
    /// Whether images and keys are plain JSON, and not DynamoDB's.
    pub is_plain: bool,
    pub keys: Vec<Field>,
    pub entities: Vec<Entity>,
}

pub struct Entity {
    pub name: String,
    /// What the names of its generated types start with. Only ASCII letters and digits.
    pub stem: String,
    pub captures: Vec<String>,
    /// Empty if no item of it was read.
    pub attributes: Vec<Field>,
}

pub struct Field {
    pub name: String,
    pub kinds: BTreeSet<Kind>,
    pub is_required: bool,
}

impl Model {
    /// `seen` is empty without a source.
    pub fn new(rules: &Rules, route: Option<&Route>, seen: &[Seen]) -> Result<Self> {
        Ok(Self { is_plain: is_plain(rules, route)?, ..Self::of(rules, route, seen) })
    }

    /// Of the items themselves, whatever the routes send.
    pub fn of_items(rules: &Rules, seen: &[Seen]) -> Self {
        Self::of(rules, None, seen)
    }

    fn of(rules: &Rules, route: Option<&Route>, seen: &[Seen]) -> Self {
        let mut stems = BTreeSet::from([UNTYPED.to_owned()]);
        let mut entities = Vec::new();
        for rule in rules.types.iter().filter(|rule| route.is_none_or(|route| route.takes[rule.position])) {
            entities.push(Entity {
                name: rule.name.to_string(),
                stem: unused_stem(&rule.name, &mut stems),
                captures: captures(rule, route),
                attributes: seen.get(rule.position).map(|seen| attributes(rules, route, seen)).unwrap_or_default(),
            });
        }
        let keys = rules.table.keys().map(|name| key(name, &entities)).collect();
        Self { is_plain: true, keys, entities }
    }
}

fn is_plain(rules: &Rules, route: Option<&Route>) -> Result<bool> {
    let some_send = |plain: bool| rules.routes.iter().any(|route| (route.images == Images::Json) == plain);
    match route {
        Some(route) => Ok(route.images == Images::Json),
        None if some_send(true) && some_send(false) => {
            bail!("some routes send plain JSON and some DynamoDB JSON; name the subscriber's with --route")
        }
        None => Ok(some_send(true)),
    }
}

/// `order-line` becomes `OrderLine`, or `OrderLine2` if that is taken.
fn unused_stem(name: &str, taken: &mut BTreeSet<String>) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut base: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    if base.starts_with(|first: char| first.is_ascii_digit()) {
        base.insert_str(0, "Type");
    }
    let mut stem = base.clone();
    let mut number = 1;
    while !taken.insert(stem.clone()) {
        number += 1;
        stem = format!("{base}{number}");
    }
    stem
}

fn captures(rule: &TypeRule, route: Option<&Route>) -> Vec<String> {
    let is_sent = |name: &&str| route.is_none_or(|route| route.always_shows_capture(rule, name));
    rule.matcher.iter().flat_map(|matcher| matcher.capture_names()).filter(is_sent).map(str::to_owned).collect()
}

fn attributes(rules: &Rules, route: Option<&Route>, seen: &Seen) -> Vec<Field> {
    // An image is from before its repair, so it may lack what typestamp manages.
    let managed = rules.managed_attributes();
    let may_be_hidden = match route {
        Some(route) => route.may_cut_images(),
        None => rules.routes.iter().any(|route| route.view.is_some() || route.may_cut_images()),
    };
    let mut by_name = BTreeMap::new();
    for used in seen.attributes.ranked() {
        let is_always_there = used.items == seen.items && !managed.contains(used.name.as_str()) && !may_be_hidden;
        let field = Field {
            kinds: used.kinds.iter().filter_map(|tag| tag.parse().ok()).collect(),
            is_required: is_always_there || rules.table.is_key(&used.name),
            name: used.name.clone(),
        };
        by_name.insert(used.name, field);
    }
    by_name.into_values().collect()
}

fn key(name: &str, entities: &[Entity]) -> Field {
    let seen = entities.iter().flat_map(|entity| &entity.attributes).filter(|field| field.name == name);
    let mut kinds: BTreeSet<_> = seen.flat_map(|field| field.kinds.iter().copied()).collect();
    if kinds.is_empty() {
        kinds.extend([Kind::S, Kind::N, Kind::B]);
    }
    Field { name: name.to_owned(), kinds, is_required: true }
}

impl Field {
    /// Its kinds in a language, each spelling once.
    pub fn union(&self, spell: impl Fn(Kind) -> &'static str) -> String {
        let mut spellings = Vec::new();
        for spelling in self.kinds.iter().map(|&kind| spell(kind)) {
            if !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
        spellings.join(" | ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_gets_a_stem_of_its_own() {
        let mut taken = BTreeSet::from([UNTYPED.to_owned()]);
        let names = ["order-line", "order.line", "OrderLine2", "2fa", "untyped", "a:b_c"];
        let stems = names.map(|name| unused_stem(name, &mut taken));
        assert_eq!(stems, ["OrderLine", "OrderLine2", "OrderLine22", "Type2fa", "Untyped2", "ABC"]);
    }
}

//! Which type an item has, and why.

use std::borrow::Cow;

use crate::decide::{Finding, Findings};
use crate::item::{Item, Kind, Scalar, Value};
use crate::rules::{Captures, Rules, TypeRule};

#[derive(Debug, Clone)]
pub enum Entity<'r> {
    Declared(&'r TypeRule),
    /// A stored name that the rules do not have.
    Undeclared(String),
}

impl<'r> Entity<'r> {
    pub fn name(&self) -> &str {
        match self {
            Self::Declared(rule) => &rule.name,
            Self::Undeclared(name) => name,
        }
    }

    pub fn rule(&self) -> Option<&'r TypeRule> {
        match self {
            Self::Declared(rule) => Some(rule),
            Self::Undeclared(_) => None,
        }
    }

    /// What `type_field` gets.
    pub fn stamp(&self) -> Cow<'r, Scalar> {
        match self {
            Self::Declared(rule) => Cow::Borrowed(&rule.stamp),
            Self::Undeclared(name) => Cow::Owned(Scalar::string(name)),
        }
    }

    pub fn is_aliased_by(&self, value: Value<'_>) -> bool {
        self.is_named_by(value) && stored_name(value).is_some_and(|name| name != self.name())
    }

    /// Whether a stored value names this type, by its name or an alias.
    pub fn is_named_by(&self, value: Value<'_>) -> bool {
        let is_alias =
            |name: &str| self.rule().is_some_and(|rule| rule.aliases.iter().any(|alias| alias.as_str() == name));
        stored_name(value).is_some_and(|name| name == self.name() || is_alias(&name))
    }
}

/// How an item got its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum By {
    Discriminator,
    Match,
    Depth,
}

impl By {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Default)]
pub struct Class<'r, 'a> {
    pub entity: Option<Entity<'r>>,
    pub by: Option<By>,
    pub findings: Findings,
    /// Present when the type's `match` holds.
    pub captures: Option<Captures<'r, 'a>>,
}

impl<'r, 'a> Class<'r, 'a> {
    /// As if the item had this type, whatever it stores.
    pub fn as_type(rule: &'r TypeRule, item: &Item<'a>) -> Self {
        let captures = rule.matcher.as_ref().and_then(|matcher| matcher.captures(item));
        Self { entity: Some(Entity::Declared(rule)), captures, ..Self::default() }
    }

    pub fn name(&self) -> Option<&str> {
        self.entity.as_ref().map(Entity::name)
    }

    pub fn rule(&self) -> Option<&'r TypeRule> {
        self.entity.as_ref()?.rule()
    }

    pub fn captured(&self, name: &str) -> Option<&str> {
        self.captures.as_ref()?.get(name)
    }

    /// See `Rules::slot_names`.
    pub fn slot(&self, rules: &Rules) -> usize {
        match &self.entity {
            Some(Entity::Declared(rule)) => rule.position,
            Some(Entity::Undeclared(_)) => rules.types.len(),
            None => rules.unknown_slot(),
        }
    }

    fn untyped(finding: Finding) -> Self {
        let mut class = Self::default();
        class.findings.add(finding);
        class
    }

    fn typed(entity: Entity<'r>, by: By) -> Self {
        Self { entity: Some(entity), by: Some(by), ..Self::default() }
    }
}

pub fn classify<'r, 'a>(rules: &'r Rules, item: &Item<'a>) -> Class<'r, 'a> {
    let table = &rules.table;
    if table.ignore.holds(item) {
        return Class::untyped(Finding::Ignored);
    }
    let mut stored_types = table.discriminators.iter().filter_map(|name| item.get(name));
    let mut class = match stored_types.next() {
        Some(stored) => by_discriminator(rules, item, stored),
        None => {
            by_match(rules, item).or_else(|| by_depth(rules, item)).unwrap_or_else(|| Class::untyped(Finding::Unknown))
        }
    };
    if class.entity.as_ref().is_some_and(|entity| stored_types.any(|other| !entity.is_named_by(other))) {
        class.findings.add(Finding::ConflictingTypes);
    }
    let separate_stamp = table.type_field.as_ref().filter(|_| !table.stamps_a_discriminator());
    if let Some((stamp, entity)) = separate_stamp.and_then(|name| item.get(name)).zip(class.entity.as_ref())
        && !entity.is_named_by(stamp)
    {
        class.findings.add(Finding::StaleType);
    }
    class
}

/// The type name that a discriminator's value spells.
pub fn stored_name(value: Value<'_>) -> Option<Cow<'_, str>> {
    match value.kind() {
        Kind::S | Kind::N => value.text().filter(|name| !name.is_empty()),
        _ => value.boolean().map(|truth| truth.to_string().into()),
    }
}

fn by_discriminator<'r, 'a>(rules: &'r Rules, item: &Item<'a>, stored: Value<'a>) -> Class<'r, 'a> {
    let Some(name) = stored_name(stored) else { return Class::untyped(Finding::InvalidType) };
    let Some(rule) = rules.type_named(&name) else {
        let mut class = Class::typed(Entity::Undeclared(name.into_owned()), By::Discriminator);
        class.findings.add(Finding::Undeclared);
        return class;
    };
    let mut class = Class::typed(Entity::Declared(rule), By::Discriminator);
    if rule.name.as_str() != name {
        class.findings.add(Finding::Alias);
    }
    if let Some(matcher) = &rule.matcher {
        class.captures = matcher.captures(item);
        if class.captures.is_none() {
            class.findings.add(Finding::KeyMismatch);
        }
    }
    class
}

fn by_match<'r, 'a>(rules: &'r Rules, item: &Item<'a>) -> Option<Class<'r, 'a>> {
    let mut matching = rules.candidates(item).filter_map(|rule| Some((rule, rule.matcher.as_ref()?.captures(item)?)));
    let (rule, captures) = matching.next()?;
    Some(match matching.next() {
        Some(_) => Class::untyped(Finding::Ambiguous),
        None => Class { captures: Some(captures), ..Class::typed(Entity::Declared(rule), By::Match) },
    })
}

fn by_depth<'r, 'a>(rules: &'r Rules, item: &Item<'a>) -> Option<Class<'r, 'a>> {
    let depth = rules.depth.as_ref().filter(|depth| depth.when.as_ref().is_none_or(|when| when.holds(item)))?;
    let present = depth.key_fields.iter().take_while(|field| item.get(field).is_some()).count();
    let rule = &rules.types[*depth.types.get(present.checked_sub(1)?)?];
    Some(Class::typed(Entity::Declared(rule), By::Depth))
}

//! How the keys of an index, or of the table, are put together for one type.

use crate::item::Kind;
use crate::rules::{
    Case, Field, Filter, IndexKey, IndexRule, Input, KeySource, Operand, Pattern, PatternPart, Rules, TemplatePart,
    TypeRule,
};
use crate::schema::IndexSchema;

pub(super) const SHARD: &str = "$shard";

#[derive(Clone)]
pub(super) enum Piece<'r> {
    Text(String),
    /// An attribute, a capture or the shard. Without a field, it is in the key just as it is.
    Input(&'r str, Option<&'r Field>),
    /// Nothing that `where` can name.
    Unknown,
}

#[derive(Clone)]
pub(super) struct KeyLayout<'r> {
    pub attribute: &'r str,
    /// `None` for a copy, which keeps the kind of its input.
    pub built_as: Option<Kind>,
    /// For a copy that a rule makes, the kind that it takes.
    pub copied_as: Option<Kind>,
    pub pieces: Vec<Piece<'r>>,
}

/// One way in which the type's items have their keys.
pub(super) struct Layout<'r> {
    pub keys: Vec<KeyLayout<'r>>,
    pub partition_keys: usize,
    /// Its position in the rule, if the index has one.
    pub case: Option<(usize, &'r Case)>,
}

impl<'r> Layout<'r> {
    pub fn partition(&self) -> &[KeyLayout<'r>] {
        &self.keys[..self.partition_keys]
    }

    pub fn sort(&self) -> &[KeyLayout<'r>] {
        &self.keys[self.partition_keys..]
    }
}

impl<'r> KeyLayout<'r> {
    pub fn copy(attribute: &'r str, from: &'r str) -> Self {
        Self { attribute, built_as: None, copied_as: None, pieces: vec![Piece::Input(from, None)] }
    }

    pub fn inputs(&self) -> impl Iterator<Item = (&'r str, &'r [Filter])> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Input(name, field) => Some((*name, filters_of(*field))),
            _ => None,
        })
    }

    pub fn of_pattern(attribute: &'r str, pattern: &'r Pattern) -> Self {
        let piece = |part: &'r PatternPart| match part {
            PatternPart::Literal(text) => Piece::Text(text.clone()),
            PatternPart::Hole { name, .. } => name.as_ref().map_or(Piece::Unknown, |name| Piece::Input(name, None)),
        };
        Self { attribute, built_as: Some(Kind::S), copied_as: None, pieces: pattern.parts.iter().map(piece).collect() }
    }

    fn of_key(key: &'r IndexKey, entity: &TypeRule, knows_the_shard: bool) -> Self {
        let template = match &key.source {
            KeySource::Copy { from } => return Self { copied_as: Some(key.kind), ..Self::copy(&key.attribute, from) },
            KeySource::Template(template) => template,
        };
        let piece = |part: &'r TemplatePart| match part {
            TemplatePart::Literal(text) => Piece::Text(text.clone()),
            TemplatePart::Field(field) => match &field.input {
                Input::Type => field
                    .filtered(Ok(Operand::untyped(entity.name.as_str())))
                    .map_or(Piece::Unknown, |name| Piece::Text(name.text.into_owned())),
                Input::Shard if !knows_the_shard => Piece::Unknown,
                input => Piece::Input(input.name(), Some(field)),
            },
        };
        Self {
            attribute: &key.attribute,
            built_as: Some(key.kind),
            copied_as: None,
            pieces: template.0.iter().map(piece).collect(),
        }
    }
}

pub(super) fn filters_of(field: Option<&Field>) -> &[Filter] {
    field.map_or(&[], |field| &field.filters)
}

/// The index that a query reads. For the table itself, `schema` has the table's keys and no name.
pub(super) struct Target<'r> {
    pub rules: &'r Rules,
    pub entity: &'r TypeRule,
    pub schema: &'r IndexSchema,
    pub rule: Option<&'r IndexRule>,
}

impl<'r> Target<'r> {
    pub fn new(rules: &'r Rules, entity: &'r TypeRule, schema: &'r IndexSchema) -> Self {
        let live = || {
            rules.indexes_of(entity).filter(|rule| !rule.is_retired && schema.keys.iter().any(|key| rule.lists(key)))
        };
        Self {
            rules,
            entity,
            schema,
            rule: live().find(|rule| rule.name.as_str() == schema.name).or_else(|| live().next()),
        }
    }

    /// `is_named` says whether `where` tests an attribute.
    pub fn layouts(&self, is_named: &dyn Fn(&str) -> bool) -> Vec<Layout<'r>> {
        let building = self.rule.iter().flat_map(|rule| rule.cases.iter().enumerate()).filter(|(_, case)| !case.keeps);
        let cases = if self.rule.is_some() { building.map(Some).collect() } else { vec![None] };
        let mut layouts = Vec::new();
        for case in cases {
            let mut all = vec![Vec::new()];
            for attribute in &self.schema.keys {
                let ways = self.ways_of(attribute, case.map(|(_, case)| case), is_named(attribute));
                all = all
                    .iter()
                    .flat_map(|start: &Vec<_>| ways.iter().map(|way| [start, std::slice::from_ref(way)].concat()))
                    .collect();
            }
            let partition_keys = self.schema.partition_keys().len();
            layouts.extend(all.into_iter().map(|keys| Layout { keys, partition_keys, case }));
        }
        layouts
    }

    fn ways_of(&self, attribute: &'r str, case: Option<&'r Case>, is_named: bool) -> Vec<KeyLayout<'r>> {
        let Self { rules, entity, rule, .. } = *self;
        let is_it = |key: &&IndexKey| key.attribute.as_str() == attribute;
        if let Some(key) = case.and_then(|case| case.keys.iter().find(is_it)) {
            return vec![KeyLayout::of_key(key, entity, true)];
        } else if let Some(other) = rules.indexes_of(entity).find(|other| !other.is_retired && other.lists(attribute)) {
            let has_same_shards = rule.is_some_and(|rule| rule.shards == other.shards);
            return other
                .keys_of_all_cases()
                .filter(is_it)
                .map(|key| KeyLayout::of_key(key, entity, has_same_shards))
                .collect();
        } else if rules.table.type_field.as_deref() == Some(attribute) || rules.table.is_discriminator(attribute) {
            let spellings = entity
                .aliases
                .iter()
                .map(|alias| (Kind::S, alias.to_string()))
                .chain([(entity.stamp.kind, entity.stamp.text.clone())]);
            return spellings
                .map(|(kind, text)| KeyLayout {
                    attribute,
                    built_as: Some(kind),
                    copied_as: None,
                    pieces: vec![Piece::Text(text)],
                })
                .collect();
        }
        let alternatives = entity.matcher.as_ref().filter(|_| !is_named).map(|matcher| &matcher.alternatives);
        let patterns: Option<Vec<_>> = alternatives.and_then(|alternatives| {
            alternatives
                .iter()
                .map(|tests| tests.iter().find(|(name, _)| name.as_str() == attribute)?.1.patterns())
                .collect()
        });
        match patterns {
            Some(patterns) => {
                patterns.concat().into_iter().map(|pattern| KeyLayout::of_pattern(attribute, pattern)).collect()
            }
            None => vec![KeyLayout::copy(attribute, attribute)],
        }
    }
}

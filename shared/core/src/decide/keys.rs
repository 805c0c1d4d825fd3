//! The values of index keys and of `also_stamp`.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Class;
use crate::item::{Decimal, Item, Kind, Scalar};
use crate::rules::{BadInput, IndexKey, IndexRule, Input, KeyError, KeySource, Name, Operand, Rules, Stamp};

/// Index keys with their values.
pub type Keys<'r> = SmallVec<[(&'r str, Scalar); 2]>;

/// What one index rule wants of an item's keys.
pub(super) enum Wanted<'r> {
    These(Keys<'r>),
    AsTheyAre,
    /// The item does not belong in the index.
    None,
    /// This key cannot be built. An item gets all of a rule's keys or none.
    Unbuildable(&'r str, BadInput<'r>),
}

/// It answers for a retired rule as if that were live.
pub(super) fn wanted<'r>(rules: &Rules, item: &Item<'_>, class: &Class<'_, '_>, index: &'r IndexRule) -> Wanted<'r> {
    let Some(case) = index.case_for(item) else { return Wanted::None };
    // Without its captures we cannot tell whether the keys are right.
    let is_a_capture = |name: &Name| class.rule().is_some_and(|rule| rule.captures(name));
    if case.keeps || (class.captures.is_none() && case.named_inputs().any(is_a_capture)) {
        return Wanted::AsTheyAre;
    }
    let inputs = Inputs::new(rules, item, class, index);
    let (mut keys, mut failure) = (Keys::new(), None);
    for (position, key) in case.keys.iter().enumerate() {
        match inputs.build_key(key, index.max_key_bytes(position)) {
            Ok(value) => keys.push((&key.attribute, value)),
            Err(bad_input) => failure = failure.max(Some((bad_input, key.attribute.as_str()))),
        }
    }
    failure.map_or(Wanted::These(keys), |(bad_input, key)| Wanted::Unbuildable(key, bad_input))
}

/// The image's index keys that hold just what the rules of its type build from it. Losing one loses nothing.
pub fn built_keys<'r>(rules: &'r Rules, image: &Item<'_>, class: &Class<'r, '_>) -> Keys<'r> {
    let mut built = Keys::new();
    for index in class.rule().into_iter().flat_map(|rule| rules.indexes_of(rule)) {
        if let Wanted::These(keys) = wanted(rules, image, class, index) {
            built.extend(keys.into_iter().filter(|(name, value)| image.get(name).is_some_and(|held| value.is(held))));
        }
    }
    built
}

/// What templates are filled from.
pub(crate) struct Inputs<'i, 'r, 'a> {
    rules: &'i Rules,
    item: &'i Item<'i>,
    class: &'i Class<'r, 'a>,
    shards: u32,
}

impl<'i, 'r, 'a> Inputs<'i, 'r, 'a> {
    pub fn new(rules: &'i Rules, item: &'i Item<'i>, class: &'i Class<'r, 'a>, index: &IndexRule) -> Self {
        Self { rules, item, class, shards: index.shards.unwrap_or(1) }
    }

    fn build_key<'k>(&self, key: &'k IndexKey, max_bytes: usize) -> Result<Scalar, BadInput<'k>> {
        let is_legal = |value: &Scalar| value.kind == key.kind && (1..=max_bytes).contains(&value.size());
        let illegal = |name| BadInput { error: KeyError::Illegal, name };
        match &key.source {
            KeySource::Copy { from } => {
                let stored = self.item.read(from).ok_or(BadInput { error: KeyError::Missing, name: from })?;
                Scalar::of(stored).filter(is_legal).ok_or(illegal(from))
            }
            KeySource::Template(template) => {
                let text = template.build(key.kind, |input| self.value_of(input))?;
                let value = match key.kind {
                    Kind::N => Decimal::parse(&text).map(|number| Scalar { kind: Kind::N, text: number.to_string() }),
                    _ => Some(Scalar::string(text)),
                };
                let to_blame = || template.longest_input(|input| self.value_of(input)).unwrap_or(&key.attribute);
                value.filter(is_legal).ok_or_else(|| illegal(to_blame()))
            }
        }
    }

    pub fn value_of(&self, input: &Input) -> Result<Operand<'_>, KeyError> {
        match input {
            Input::Type => Ok(Operand::untyped(self.class.name().unwrap_or_default())),
            Input::Shard => Ok(Operand::untyped(self.shard()?.to_string())),
            Input::Named(name) => match self.class.captured(name) {
                Some(captured) => Ok(Operand::untyped(captured)),
                None => Operand::of(self.item.read(name).ok_or(KeyError::Missing)?).ok_or(KeyError::Illegal),
            },
        }
    }

    /// CRC-32 of the partition key, then a zero byte and the sort key. Stored keys depend on this: it must not change.
    fn shard(&self) -> Result<u32, KeyError> {
        let mut crc = crc32fast::Hasher::new();
        for (position, name) in self.rules.table.keys().enumerate() {
            if position > 0 {
                crc.update(&[0]);
            }
            let value = self.item.get(name).ok_or(KeyError::Missing)?;
            match value.binary() {
                Some(bytes) => crc.update(&bytes),
                None => crc.update(value.text().ok_or(KeyError::Illegal)?.as_bytes()),
            }
        }
        Ok(crc.finalize() % self.shards)
    }
}

/// What an attribute of `also_stamp` gets on an item of this class.
pub fn stamp_value<'r>(stamp: &'r Stamp, class: &Class<'_, '_>) -> Result<Cow<'r, Scalar>, BadInput<'r>> {
    match stamp {
        Stamp::Fixed(value) => Ok(Cow::Borrowed(value)),
        Stamp::Captured(template) => {
            // A stamp is for good, so no default may stand in for a capture that an odd key lacks.
            if let Some(field) = template.fields().next().filter(|_| class.captures.is_none()) {
                return Err(BadInput { error: KeyError::Missing, name: field.input.name() });
            }
            let text = template
                .build(Kind::S, |input| class.captured(input.name()).map(Operand::untyped).ok_or(KeyError::Missing))?;
            Ok(Cow::Owned(Scalar::string(text)))
        }
    }
}

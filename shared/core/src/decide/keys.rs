//! The values of index keys and of `also_stamp`.

use std::borrow::Cow;

use super::Class;
use crate::item::{Decimal, Item, Kind, Scalar};
use crate::rules::{BadInput, IndexKey, Input, KeyError, KeySource, Operand, Rules, Stamp};

/// What templates are filled from.
pub(super) struct Inputs<'i, 'r, 'a> {
    pub rules: &'i Rules,
    pub item: &'i Item<'i>,
    pub class: &'i Class<'r, 'a>,
    pub shards: u32,
}

impl Inputs<'_, '_, '_> {
    pub fn build_key<'k>(&self, key: &'k IndexKey, max_bytes: usize) -> Result<Scalar, BadInput<'k>> {
        let is_legal = |value: &Scalar| value.kind == key.kind && (1..=max_bytes).contains(&value.size());
        let illegal = |name| BadInput { error: KeyError::Illegal, name };
        match &key.source {
            KeySource::Copy { from } => {
                let stored = self.item.read(from).ok_or(BadInput { error: KeyError::Missing, name: from })?;
                Scalar::of(stored).filter(is_legal).ok_or(illegal(from))
            }
            KeySource::Template(template) => {
                let text = template.build(|input| self.value_of(input))?;
                let value = match key.kind {
                    Kind::N => Decimal::parse(&text).map(|number| Scalar { kind: Kind::N, text: number.to_string() }),
                    _ => Some(Scalar::string(text)),
                };
                let to_blame = || template.longest_input(|input| self.value_of(input)).unwrap_or(&key.attribute);
                value.filter(is_legal).ok_or_else(|| illegal(to_blame()))
            }
        }
    }

    fn value_of(&self, input: &Input) -> Result<Operand<'_>, KeyError> {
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
            let text =
                template.build(|input| class.captured(input.name()).map(Operand::untyped).ok_or(KeyError::Missing))?;
            Ok(Cow::Owned(Scalar::string(text)))
        }
    }
}

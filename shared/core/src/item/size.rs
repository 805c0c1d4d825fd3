//! Sizes as DynamoDB counts them for its limits and its bill.

use super::{Decimal, Item, Kind, Scalar, Scanner, Value};

pub const MAX_ITEM_BYTES: usize = 400 * 1024;

/// A write costs one unit per started kilobyte.
pub fn write_units(bytes: usize) -> u64 {
    bytes.div_ceil(1024).max(1) as u64
}

impl Item<'_> {
    /// Never more than the length of the item's JSON, which is the cheap upper bound.
    pub fn size(&self) -> usize {
        self.attributes.iter().map(|attribute| attribute.name.len() + attribute.value.size()).sum()
    }
}

impl Value<'_> {
    #[inline]
    pub fn size(self) -> usize {
        match self.kind {
            // Most values are plain text between two quotes.
            Kind::S if !self.escaped => self.body.len() - 2,
            Kind::S | Kind::N | Kind::B => scalar_size(self.kind, &self.unquoted()),
            Kind::Bool | Kind::Null => 1,
            _ => self.size_of_collection(),
        }
    }

    fn size_of_collection(self) -> usize {
        let (mut scanner, mut members) = (Scanner::new(self.body), 0);
        let scanned = match (self.kind, self.kind.set_member()) {
            (_, Some(kind)) => scanner.array(|next| next.string().map(|text| members += scalar_size(kind, &text))),
            (Kind::L, _) => scanner.array(|next| next.value().map(|value| members += 1 + value.size())),
            _ => scanner.object(|next, name| next.value().map(|value| members += 1 + name.len() + value.size())),
        };
        debug_assert!(scanned.is_ok(), "a value is checked when it is read");
        members + if self.kind.set_member().is_some() { 0 } else { 3 }
    }
}

impl Scalar {
    pub fn size(&self) -> usize {
        scalar_size(self.kind, &self.text)
    }
}

fn scalar_size(kind: Kind, text: &str) -> usize {
    match kind {
        Kind::S => text.len(),
        Kind::B => text.trim_end_matches('=').len() * 3 / 4,
        Kind::N => 1 + Decimal::significant_digits(text).div_ceil(2) + usize::from(text.starts_with('-')),
        _ => 1,
    }
}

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
    pub fn size(self) -> usize {
        match self.kind {
            Kind::S | Kind::N | Kind::B => scalar_size(self.kind, &self.unquoted()),
            Kind::Bool | Kind::Null => 1,
            Kind::M => {
                let mut size = 3;
                let add = |scanner: &mut Scanner<'_>, name: &str| {
                    scanner.value().map(|it| size += name.len() + it.size() + 1)
                };
                Scanner::new(self.body).object(add).map_or(3, |()| size)
            }
            Kind::L => 3 + self.members().into_iter().map(|member| 1 + member.size()).sum::<usize>(),
            Kind::Ss | Kind::Ns | Kind::Bs => self.members().into_iter().map(Value::size).sum(),
        }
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

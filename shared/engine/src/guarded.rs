//! Plan, write under a guard, and plan again if a writer got there first. Repairs and undos both write this way.

use std::borrow::Cow;

use typestamp_core::item::{Item, write_units};

use crate::retry::Fault;
use crate::services::Updated;

/// After this many writes to one item, it counts as one that keeps changing.
const MAX_WRITES: usize = 3;

/// What the tries cost, however they ended.
#[derive(Debug, Default)]
pub struct Cost {
    pub write_units: u64,
    pub lost_races: u64,
}

pub enum Planned<T, Writing> {
    Nothing(T),
    /// The write that is under way, and what it will have achieved.
    Write(Writing, T),
}

/// The last two hold the item as it was last seen.
pub enum Ending<T> {
    AsPlanned(T),
    Deleted,
    /// DynamoDB refused the write for what it or the item holds.
    Refused(Fault, T, String),
    KeptChanging(String),
}

/// `plan` gets the item as DynamoDB JSON.
pub async fn write_guarded<T, Writing: Future<Output = Result<Updated, Fault>>>(
    image: &str,
    cost: &mut Cost,
    plan: impl AsyncFn(&str) -> Result<Planned<T, Writing>, Fault>,
) -> Result<Ending<T>, Fault> {
    let mut image = Cow::Borrowed(image);
    for _ in 0..MAX_WRITES {
        let (writing, achieved) = match plan(&image).await? {
            Planned::Nothing(result) => return Ok(Ending::AsPlanned(result)),
            Planned::Write(writing, achieved) => (writing, achieved),
        };
        match writing.await {
            Ok(Updated::Written { units }) => {
                cost.write_units += units.map_or_else(|| units_for(&image), |units| units.ceil() as u64);
                return Ok(Ending::AsPlanned(achieved));
            }
            Ok(Updated::Changed(now)) => {
                cost.lost_races += 1;
                cost.write_units += now.as_deref().map_or(1, units_for);
                let Some(now) = now else { return Ok(Ending::Deleted) };
                image = now.into();
            }
            Err(fault) if fault.is_of_the_record() => return Ok(Ending::Refused(fault, achieved, image.into_owned())),
            Err(fault) => return Err(fault),
        }
    }
    Ok(Ending::KeptChanging(image.into_owned()))
}

/// What a write to this item costs the table, indexes aside.
pub fn units_for(image: &str) -> u64 {
    Item::parse(image).map_or(1, |item| write_units(item.size()))
}

//! The items that a job has skipped, in its report.

use anyhow::Result;
use serde_json::{Value, json};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::words::{count, key_text};
use typestamp_engine::job::{Counts, Progress, Reason, Skipped};

use crate::report::{Section, print_table};

const MAX_LISTED: usize = 20;

pub fn skipped_examples(segments: &[Progress]) -> impl Iterator<Item = &Skipped> {
    segments.iter().flat_map(|segment| &segment.examples).take(MAX_LISTED)
}

pub fn skipped_json(item: &Skipped) -> Value {
    let mut json =
        json!({ "key": serde_json::from_str::<Value>(&item.key).unwrap_or_default(), "reason": item.reason });
    if let Some(detail) = &item.detail {
        json["detail"] = detail.as_str().into();
    }
    json
}

/// Why items were skipped, and what to do about each reason.
pub fn print_reasons(counts: &Counts) -> std::io::Result<()> {
    let row = |(reason, &items): (&Reason, _)| vec![reason.to_string(), count(items), reason.remedy().to_owned()];
    print_table(&["reason", "items", "remedy"], counts.skipped.iter().map(row).collect())
}

/// Prints nothing if no item was skipped.
pub fn print_skipped(rules: &Rules, segments: &[Progress], title_of_examples: &'static str) -> Result<()> {
    let counts = Counts::sum(segments);
    if counts.skipped.is_empty() {
        return Ok(());
    }
    Section::new("Skipped").print()?;
    print_reasons(&counts)?;
    let row = |item: &Skipped| {
        let reason = item.detail.clone().unwrap_or_else(|| item.reason.to_string());
        Ok(vec![key_text(&Item::parse(&item.key)?, rules.table.keys()), reason])
    };
    let rows = skipped_examples(segments).map(row).collect::<Result<Vec<_>>>()?;
    Section::new(title_of_examples).print()?;
    Ok(print_table(&["item", "reason"], rows)?)
}

//! How the demo prints.

use anyhow::Result;
use typestamp_core::item::Item;
use typestamp_core::words::brief;
use typestamp_engine::aws::{SdkItem, from_sdk};

use crate::output::say;
use crate::report::print_table;

pub fn show_items(items: Vec<SdkItem>, columns: &[&'static str]) -> Result<()> {
    let row = |item| {
        let json = from_sdk(item);
        let item = Item::parse(&json)?;
        Ok(columns.iter().map(|name| item.get(name).map(brief).unwrap_or_default()).collect())
    };
    Ok(print_table(columns, items.into_iter().map(row).collect::<Result<_>>()?)?)
}

pub fn heading(text: &str) -> std::io::Result<()> {
    say!("")?;
    say!("{text}")
}

//! Key shapes, such as `USER#* / TOKEN#*`: what keys look like without their ids.

use serde::Serialize;
use typestamp_core::item::{Item, Value};
use typestamp_core::rules::TableRule;

use super::Top;

#[derive(Serialize)]
pub struct Shape {
    pub shape: String,
    pub items: u64,
}

pub struct KeyShapes {
    top: Top,
    /// Kept between items, to spare an allocation for each.
    shape: String,
}

impl KeyShapes {
    pub fn new(keep: usize) -> Self {
        Self { top: Top::new(keep), shape: String::new() }
    }

    pub fn add(&mut self, table: &TableRule, item: &Item<'_>) {
        self.shape.clear();
        for (position, key) in table.keys().enumerate() {
            if position > 0 {
                self.shape.push_str(" / ");
            }
            match item.get(key).and_then(Value::string) {
                Some(text) => write_outline(&mut self.shape, &text, table.separator),
                None => self.shape.push('*'),
            }
        }
        self.top.add(&self.shape, 1);
    }

    pub fn merge(&mut self, other: Self) {
        self.top.merge(other.top);
    }

    pub fn most_frequent(&self, most: usize) -> Vec<Shape> {
        self.top
            .ranked()
            .into_iter()
            .take(most)
            .map(|(shape, items)| Shape { shape: shape.to_owned(), items })
            .collect()
    }
}

/// A key with `*` for what looks like an id: a segment that is no plain word, or that follows one.
fn write_outline(out: &mut String, key: &str, separator: char) {
    let mut follows_a_word = false;
    for (position, segment) in key.split(separator).take(12).enumerate() {
        if position > 0 {
            out.push(separator);
        }
        let is_word =
            || segment.len() <= 32 && segment.chars().all(|letter| letter.is_alphabetic() || "_-$".contains(letter));
        let is_kept = !follows_a_word && is_word();
        follows_a_word = is_kept && !segment.is_empty();
        out.push_str(if is_kept { segment } else { "*" });
    }
}

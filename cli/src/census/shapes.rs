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
                Some(text) if is_of_electrodb(&text) => {
                    write_electrodb_outline(&mut self.shape, &text, position > 0, item)
                }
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

const MAX_SEGMENTS: usize = 12;
/// After another word these are no id.
const USUAL_WORDS: [&str; 8] = ["META", "METADATA", "PROFILE", "SETTINGS", "CONFIG", "INFO", "DETAILS", "LATEST"];
/// Unlike `_`, `-` and `.`, these hardly ever stand inside an id.
const CLEAR_MARKS: [char; 5] = [':', '|', '~', '!', '#'];

fn is_of_electrodb(key: &str) -> bool {
    key.strip_prefix('$').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

/// Its keys label each value, and name the entity before its version: `$shop#orderid_*`, `$order_*#lineid_*`.
fn write_electrodb_outline(out: &mut String, key: &str, is_sort_key: bool, item: &Item<'_>) {
    let entity = item.get("__edb_e__").and_then(Value::string).unwrap_or_default();
    for (position, segment) in key.split('#').take(MAX_SEGMENTS).enumerate() {
        // In a sort key with a collection, the entity comes second.
        let is_an_entity = |&(name, version): &(&str, &str)| match entity.is_empty() {
            true => is_sort_key && position == 1 && version.len() == 1 && version.as_bytes()[0].is_ascii_digit(),
            false => name.eq_ignore_ascii_case(&entity),
        };
        let whole = segment.rsplit_once('_').filter(|cut| position == 0 || is_an_entity(cut));
        match whole.or(segment.split_once('_')) {
            Some((label, _)) => out.extend([if position > 0 { "#" } else { "" }, label, "_*"]),
            None if position == 0 => out.push_str(segment),
            // The rest of a value that holds a `#`.
            None => {}
        }
    }
}

fn is_capitals(word: &str) -> bool {
    word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// With the text after its separator. On short text a test of each letter is quicker than the search that a `char` starts.
#[inline(always)]
fn first_segment(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once([separator]).map_or((text, None), |(segment, rest)| (segment, Some(rest)))
}

/// A key with `*` for what looks like an id: a segment that is no plain word, or that follows one.
fn write_outline(out: &mut String, key: &str, separator: char) {
    let (mut follows_a_word, mut rest) = (false, Some(key));
    for position in 0..MAX_SEGMENTS {
        let Some(text) = rest else { break };
        let segment;
        (segment, rest) = first_segment(text, separator);
        if position > 0 {
            out.push(separator);
        }
        let next = || rest.filter(|_| position + 1 < MAX_SEGMENTS).map(|rest| first_segment(rest, separator).0);
        let is_kept = match follows_a_word {
            true => {
                is_capitals(segment)
                    && (USUAL_WORDS.contains(&segment) || next().is_some_and(|next| !is_capitals(next)))
            }
            false => {
                let is_of_a_uuid = separator == '-' && segment.chars().all(|letter| letter.is_ascii_hexdigit());
                let is_spelled =
                    segment.chars().all(|letter| letter.is_alphabetic() || matches!(letter, '_' | '-' | '$'));
                segment.len() <= 32 && is_spelled && (segment.is_empty() || !is_of_a_uuid)
            }
        };
        if is_kept {
            out.push_str(segment);
        } else {
            write_inner_words(out, segment, follows_a_word);
        }
        follows_a_word = is_kept && !segment.is_empty();
    }
}

/// Keeps the words that other marks set apart, as in `order_*`, `*:line:*` and `*_PROFILE`.
fn write_inner_words(out: &mut String, segment: &str, mut follows_a_word: bool) {
    // Most segments are a plain id after a word.
    if follows_a_word && segment.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return out.push('*');
    }
    let is_a_mark = |letter: char| !letter.is_alphanumeric();
    let has_three_letters = segment.as_bytes().windows(3).any(|bytes| bytes.iter().all(u8::is_ascii_alphabetic));
    // `u17`, as in an adjacency list.
    let letters = segment.trim_end_matches(|letter: char| letter.is_ascii_digit());
    if !follows_a_word && letters.len() == 1 && segment.len() > 1 && letters.starts_with(char::is_alphabetic) {
        return out.extend([letters, "*"]);
    }
    if !has_three_letters || segment.contains(['@', ' ']) {
        return out.push('*');
    }
    let (start, mut mark_before, mut is_in_an_id) = (out.len(), None, false);
    let has_an_id = segment.contains(|letter: char| letter.is_ascii_digit() || CLEAR_MARKS.contains(&letter));
    for piece in segment.split_inclusive(is_a_mark).take(MAX_SEGMENTS) {
        let (text, mark) = (piece.trim_end_matches(is_a_mark), piece.chars().last().filter(|&last| is_a_mark(last)));
        // `Order17`.
        let word =
            if mark_before.is_none() { text.trim_end_matches(|letter: char| letter.is_ascii_digit()) } else { text };
        let is_a_word = (3..=32).contains(&word.len())
            && word.chars().all(char::is_alphabetic)
            && !word.chars().all(|letter| letter.is_ascii_hexdigit());
        let stands_out = match mark_before {
            None => has_an_id,
            Some(before) => {
                is_capitals(word)
                    || CLEAR_MARKS.contains(&before)
                    || (before == '_' && mark.is_none() && (word.len() > 3 || has_an_id))
            }
        };
        let is_kept = is_a_word && stands_out && !follows_a_word;
        if is_kept || !is_in_an_id {
            out.extend(mark_before.filter(|_| out.len() > start));
            out.push_str(if is_kept { word } else { "" });
        }
        let has_an_id_part = !is_kept || word.len() < text.len();
        if has_an_id_part && (is_kept || !is_in_an_id) {
            out.push('*');
        }
        (follows_a_word, is_in_an_id, mark_before) = (!has_an_id_part, has_an_id_part, mark.or(Some(' ')));
    }
}

#[cfg(test)]
mod tests {
    use typestamp_core::item::from_plain;
    use typestamp_core::rules::Rules;

    use super::*;

    #[test]
    fn a_shape_keeps_the_words_that_tell_types_apart_and_no_id() {
        let cases = [
            ("USER#ann", "USER#*"),
            ("USER#ann.lee@example.com#PROFILE", "USER#*#PROFILE"),
            ("USER#PROFILE", "USER#PROFILE"),
            ("USER#ALICE", "USER#*"),
            ("ORDER#LINE#7", "ORDER#LINE#*"),
            ("TENANT#ACME#USER#7", "TENANT#*#USER#*"),
            ("ORDER#SKU-17-RED", "ORDER#*"),
            ("$saas#orgid_acme", "$saas#orgid_*"),
            ("$order_line_1#id_a_b#note_x#y", "$order_line_*#id_*#note_*"),
            ("$history#task_2#day_2026-01-05", "$history#task_*#day_*"),
            ("user:17:login:2026-01-05T10:00:00Z", "user:*:login:*"),
            ("order_17", "order_*"),
            ("Order17", "Order*"),
            ("17_PROFILE", "*_PROFILE"),
            ("ORG#17:team:red", "ORG#*:team:*"),
            ("u17", "u*"),
            ("USER#u17", "USER#*"),
            ("v3_acl", "*_acl"),
            ("ann.lee", "*"),
            ("abcdefab-face-4bad-8fed-deadbeefcafe", "*"),
            ("01JXABCDEFGH7", "*"),
        ];
        let rules = Rules::parse("[table]\npartition_key = 'PK'", "").unwrap();
        for (key, shape) in cases {
            let mut shapes = KeyShapes::new(1);
            shapes.add(&rules.table, &Item::parse(&from_plain(&format!(r#"{{"PK":"{key}"}}"#)).unwrap()).unwrap());
            assert_eq!(shapes.most_frequent(1)[0].shape, shape);
        }
    }
}

//! Writing for people: tables, numbers, items and progress.

use std::fs::File;
use std::io::{self, BufReader, Read as _, Write as _};
use std::path::Path;
use std::time::Duration;

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde::Serialize;
use typestamp_core::decide::Repair;
use typestamp_core::item::{Item, Kind, Value};
use typestamp_core::text::printable;

/// `println!` that returns an error for a closed pipe, where that one panics.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($text)*)
    }};
}
pub(crate) use say;

/// `eprintln!` that never panics. If standard error is full or closed, there is nowhere left to report that.
macro_rules! note {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}
pub(crate) use note;

pub fn print_json(report: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(report)?)?)
}

pub fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

/// "1 item", "1,200 items".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

const MAX_WIDTH: u16 = 160;

/// Indented columns. One that holds only figures is set to the right.
pub fn table(headings: &[&str], rows: &[Vec<String>]) -> String {
    let mut table = Table::new();
    // A long cell wraps, so that it does not push the other rows' figures out of sight.
    table
        .load_style(presets::NOTHING)
        .set_header(headings)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(MAX_WIDTH);
    table.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell).into_owned()).collect::<Vec<_>>()));
    for (position, column) in table.column_iter_mut().enumerate() {
        if holds_figures(rows, position) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.lines().map(|line| format!(" {}", line.trim_end())).collect::<Vec<_>>().join("\n")
}

pub fn holds_figures(rows: &[Vec<String>], column: usize) -> bool {
    let is_figure = |cell: &str| cell.chars().all(|letter| letter.is_ascii_digit() || ",.%$<≥≈± ".contains(letter));
    column > 0 && rows.iter().all(|row| is_figure(&row[column]))
}

/// A value in a few words, safe for a terminal.
pub fn brief(value: Value<'_>) -> String {
    const MAX_LETTERS: usize = 80;
    let mut text = String::new();
    match value.string().filter(|text| !text.is_empty()) {
        Some(string) => text.push_str(&string),
        None if value.kind() == Kind::B => text.extend(value.text()),
        None => value.write_plain(&mut text),
    }
    let cut = text.char_indices().nth(MAX_LETTERS).map(|(at, _)| format!("{}…", &text[..at]));
    printable(cut.as_ref().unwrap_or(&text)).into_owned()
}

/// The values of these keys, as in `WS#acme / DOC#1`.
pub fn key_text<'n>(item: &Item<'_>, names: impl Iterator<Item = &'n str>) -> String {
    names
        .map(|name| item.get(name).map_or_else(|| format!("(no {})", printable(name)), brief))
        .collect::<Vec<_>>()
        .join(" / ")
}

/// As in `set EntityType=Document; remove GSI1PK`.
pub fn repair_text(repair: &Repair<'_>) -> String {
    let set = repair.set.iter().map(|(name, value)| format!("{name}={}", value.text));
    changes_text(set.collect(), repair.remove.iter().map(ToString::to_string).collect())
}

pub fn changes_text(set: Vec<String>, remove: Vec<String>) -> String {
    let clauses = [("set", set), ("remove", remove)].into_iter().filter(|(_, parts)| !parts.is_empty());
    printable(&clauses.map(|(verb, parts)| format!("{verb} {}", parts.join(", "))).collect::<Vec<_>>().join("; "))
        .into_owned()
}

/// A part of a command that the user may paste.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&printable(text)).unwrap_or_default().into_owned()
}

/// Whether the file is new, empty, or has lines with an item's `key` and this field. No other may be written over.
pub fn holds_a_list_of(path: &Path, field: &str) -> io::Result<bool> {
    const LONGEST_LINE: u64 = 1 << 16;
    if !path.is_file() {
        return Ok(true);
    }
    let start = BufReader::new(File::open(path)?.take(LONGEST_LINE));
    let first = serde_json::Deserializer::from_reader(start).into_iter::<serde_json::Value>().next();
    Ok(first.is_none_or(|first| first.is_ok_and(|first| first["key"].is_object() && !first[field].is_null())))
}

pub fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    if cents == 0 && amount > 0.0 {
        "< $0.01".to_owned()
    } else {
        format!("${}.{:02}", count(cents / 100), cents % 100)
    }
}

/// On standard error, and only where that is a terminal.
pub fn progress(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total.filter(|&total| total > 0) {
        Some(total) => (ProgressBar::new(total), "{bar:30} {percent}% {msg}, about {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {msg}, {elapsed}"),
    };
    bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}

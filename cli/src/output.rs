//! Writing for people. This and `report` are where users' text is made safe.

use std::fs::File;
use std::io::{self, BufReader, Read as _, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use typestamp_core::decide::Repair;
use typestamp_core::text::printable;
use typestamp_core::words::count;

/// Prints one line. Whatever could steer a terminal is spelled out, a line break too, so no caller has to think of it.
/// It returns an error for a closed pipe, where `println!` panics.
macro_rules! say {
    ($($text:tt)*) => { $crate::output::write_line(&mut std::io::stdout(), &format!($($text)*)) };
}
pub(crate) use say;

/// [`say!`] for standard error. If that is full or closed, there is nowhere left to report it.
macro_rules! note {
    ($($text:tt)*) => { drop($crate::output::write_line(&mut std::io::stderr(), &format!($($text)*))) };
}
pub(crate) use note;

pub fn write_line(out: &mut impl Write, line: &str) -> io::Result<()> {
    writeln!(out, "{}", printable(line))
}

/// For text that is laid out in lines already, such as a mistake in the rules with its pointer.
pub fn write_lines(out: &mut impl Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| write_line(out, line))
}

/// For a file that the user redirects: code or JSON, whose own syntax escapes what it must.
pub fn print_file(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text.trim_end())
}

pub fn print_json(report: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(report)?)?)
}

/// As in `set EntityType=Document; remove GSI1PK`.
pub fn repair_text(repair: &Repair<'_>) -> String {
    let set = repair.set.iter().map(|(name, value)| format!("{name}={}", value.text));
    changes_text(set.collect(), repair.remove.iter().map(ToString::to_string).collect())
}

pub fn changes_text(set: Vec<String>, remove: Vec<String>) -> String {
    let clauses = [("set", set), ("remove", remove)].into_iter().filter(|(_, parts)| !parts.is_empty());
    clauses.map(|(verb, parts)| format!("{verb} {}", parts.join(", "))).collect::<Vec<_>>().join("; ")
}

/// A part of a command that the user may paste.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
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

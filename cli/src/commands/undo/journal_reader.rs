//! Reads journals' files into the spool, and notes whatever is damaged or missing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead as _, Read};

use anyhow::{Result, bail, ensure};
use aws_sdk_dynamodb::types::TableDescription;
use typestamp_core::undo::Step;
use typestamp_engine::journal::{END, JOURNAL_VERSION, JournalHeader, Line, Numbering};
use typestamp_engine::table_facts::{key_names, table_id};
use typestamp_engine::versioned::read_versioned;

use super::spool::Spool;
use crate::source::text_of;

/// An entry holds at most an item's values twice, which is under 10 MB as JSON.
const MAX_LINE_BYTES: u64 = 16 << 20;

pub struct JournalReader<'t> {
    table: &'t TableDescription,
    /// Every attribute that they have written.
    pub attributes: BTreeSet<String>,
    /// By digest, with the text where a file has it.
    pub rules: BTreeMap<String, Option<String>>,
    pub single_writer_region: bool,
    /// Made or not.
    pub writes: u64,
    outcomes: u64,
    writers: BTreeMap<String, Writer>,
    damage: Vec<String>,
}

/// One process that wrote to a journal.
#[derive(Default)]
struct Writer {
    clock: u32,
    files: BTreeSet<u64>,
    /// From the file that knows of the most others.
    expected: Option<Numbering>,
}

/// How far one file has been read. Files that were joined with `cat` have several headers.
#[derive(Default)]
struct Position {
    /// `None` before a header, and after the end.
    version: Option<u32>,
    last_line: u64,
    clock: u32,
    has_had_a_header: bool,
}

/// What is wrong with a line. Reading goes on behind it.
type Damage = Option<&'static str>;

impl<'t> JournalReader<'t> {
    pub fn of(table: &'t TableDescription) -> Self {
        Self {
            table,
            attributes: BTreeSet::new(),
            rules: BTreeMap::new(),
            single_writer_region: false,
            writes: 0,
            outcomes: 0,
            writers: BTreeMap::new(),
            damage: Vec::new(),
        }
    }

    /// A sentence for each file that is damaged or missing.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = self.damage.clone();
        for Writer { files, expected, .. } in self.writers.values() {
            let Some(Numbering { writer, stored, unconfirmed, .. }) = expected else { continue };
            let missing = (0..*stored).filter(|number| !files.contains(number) && !unconfirmed.contains(number));
            gaps.extend(missing.map(|number| format!("the journal lacks {}", Numbering::name_of(writer, number))));
        }
        if gaps.is_empty() && self.outcomes > self.writes {
            gaps.push("the journal lacks lines: it tells how more writes ended than it has".to_owned());
        }
        gaps
    }

    pub fn read_file(&mut self, name: &str, bytes: impl Read + Send + 'static, spool: &mut Spool) -> Result<()> {
        let (mut text, mut line, mut position, mut first_damage) =
            (text_of(bytes)?, Vec::new(), Position::default(), None);
        for number in 1.. {
            line.clear();
            let damage = match (&mut text).take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Ok(0) => break,
                Ok(_) => self.read_line(name, &String::from_utf8_lossy(&line), &mut position, spool)?,
                Err(error) => {
                    first_damage.get_or_insert(format!("cannot be read past line {number} ({error})"));
                    break;
                }
            };
            first_damage = first_damage.or(damage.map(|damage| format!("{damage} line {number}")));
        }
        if !position.has_had_a_header {
            first_damage.get_or_insert("is empty".to_owned());
        } else if position.version > Some(1) {
            first_damage.get_or_insert("is cut short".to_owned());
        }
        self.damage.extend(first_damage.map(|damage| format!("{name} {damage}")));
        Ok(())
    }

    fn read_line(&mut self, file: &str, line: &str, position: &mut Position, spool: &mut Spool) -> Result<Damage> {
        const DAMAGED: Damage = Some("is damaged in");
        const LACKS_LINES: Damage = Some("lacks lines before");
        let is_a_header = line.starts_with(r#"{"version""#) || !position.has_had_a_header;
        let (number, json) = match Line::read(line) {
            _ if line.trim().is_empty() => return Ok(None),
            Line::Whole { number, json } => (Some(number), json),
            Line::Unsealed if is_a_header || position.version == Some(1) => (None, line.to_owned()),
            Line::Unsealed | Line::Damaged => return Ok(DAMAGED),
        };
        let follows = number.is_none_or(|number| std::mem::replace(&mut position.last_line, number) + 1 == number);
        if is_a_header {
            let was_cut_short = position.version > Some(1);
            let is_whole = self.read_header(file, &json, number.is_some(), position)?;
            return Ok(if !is_whole { DAMAGED } else { LACKS_LINES.filter(|_| was_cut_short) });
        }
        if position.version.is_none() {
            return Ok(LACKS_LINES);
        } else if json == END {
            position.version = None;
        } else {
            match serde_json::from_str(&json) {
                Ok(step) if self.is_of_a_journal(&step) => self.add(step, position.clock, spool)?,
                // In version 1, a crash can cut the last line short. Its write was never sent.
                Err(error) if error.is_eof() && !line.ends_with('\n') => {}
                _ => return Ok(DAMAGED),
            }
        }
        Ok(LACKS_LINES.filter(|_| !follows))
    }

    fn is_of_a_journal(&self, step: &Step) -> bool {
        let keys = BTreeSet::from_iter(key_names(self.table.key_schema()));
        !matches!(step, Step::Stream(_) | Step::Undo(_)) && step.key().keys().map(String::as_str).eq(keys)
    }

    fn add(&mut self, mut step: Step, clock: u32, spool: &mut Spool) -> Result<()> {
        match &mut step {
            Step::Write(entry) => {
                self.writes += 1;
                self.attributes.extend(entry.repair.attributes.keys().cloned());
                entry.clock = clock;
            }
            _ => self.outcomes += 1,
        }
        spool.add(step)
    }

    /// Returns whether it is whole. Without that, nothing tells which table the lines behind it are of.
    fn read_header(&mut self, file: &str, json: &str, is_sealed: bool, position: &mut Position) -> Result<bool> {
        position.version = None;
        let header = match read_versioned::<JournalHeader>(json, JOURNAL_VERSION) {
            Ok(header) if is_sealed || header.version == 1 => header,
            Err(later_format)
                if serde_json::from_str::<serde_json::Value>(json)
                    .is_ok_and(|any| any["version"].as_u64() > Some(JOURNAL_VERSION.into())) =>
            {
                bail!(later_format)
            }
            _ => return Ok(false),
        };
        let name = &header.table;
        let is_named_so = [self.table.table_name(), self.table.table_arn()].contains(&Some(name));
        ensure!(is_named_so || header.table_id == table_id(self.table), "it is a journal of the table {name}");
        ensure!(
            header.table_id == table_id(self.table),
            "it is of another table named {name}: in another account or region, or since replaced"
        );
        self.single_writer_region |= header.single_writer_region;
        let text = self.rules.entry(header.rules).or_default();
        *text = text.take().or(header.rules_text);
        (position.version, position.has_had_a_header) = (Some(header.version), true);
        position.clock = match header.file {
            Some(numbering) => self.note_file(numbering),
            // In version 1, one writer's files differ only in a number of six digits.
            None if header.version == 1 => self.writer(without_number(file)).clock,
            // The processor's copies have the times of the stream.
            None => 0,
        };
        Ok(true)
    }

    fn writer(&mut self, name: &str) -> &mut Writer {
        let clock = self.writers.len() as u32 + 1;
        self.writers.entry(name.to_owned()).or_insert_with(|| Writer { clock, ..Writer::default() })
    }

    /// Returns its writer's clock.
    fn note_file(&mut self, numbering: Numbering) -> u32 {
        let writer = self.writer(&numbering.writer);
        writer.files.insert(numbering.number);
        let knowledge = |of: &Numbering| (of.stored, std::cmp::Reverse(of.unconfirmed.len()));
        if writer.expected.as_ref().is_none_or(|known| knowledge(known) < knowledge(&numbering)) {
            writer.expected = Some(numbering);
        }
        writer.clock
    }
}

fn without_number(file: &str) -> &str {
    file.rsplit_once('-').filter(|(_, end)| end.len() == "000000.jsonl".len()).map_or(file, |(start, _)| start)
}

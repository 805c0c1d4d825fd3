//! From journals and the stream to a worklist.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write as _};
use std::path::Path;

use anyhow::{Context as _, Result, bail};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use jiff::Timestamp;
use typestamp_core::rules::Rules;
use typestamp_core::undo::{History, Timeline};
use typestamp_core::words::counted;
use typestamp_engine::aws::AwsClock;
use typestamp_engine::table_facts::table_id;
use typestamp_engine::undo::{UndoRules, WorklistPart};
use typestamp_engine::versioned::json_line;

use super::journal_reader::JournalReader;
use super::record::{PLANNED_FILE, add_earlier_undos};
use super::rules::{Chosen, GivenRules};
use super::spool::{Spool, original_of};
use super::state::{Gathered, Workspace};
use super::stream::StreamReader;
use super::{Args, journals};
use crate::aws::Deployed;
use crate::jobs::replace_file;
use crate::output::note;

/// A part is what a segment holds in memory, and what a crash makes us look at again.
const ITEMS_PER_PART: usize = 500;
const BYTES_PER_PART: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Gatherer<'g> {
    pub config: &'g SdkConfig,
    pub table: &'g TableDescription,
    pub args: &'g Args,
    pub since: Option<Timestamp>,
    pub clock: AwsClock,
    pub processors: &'g [Deployed],
}

impl Gatherer<'_> {
    /// Journals are read first. So a write that they hold was made before the stream is read.
    pub async fn worklist(&self, given: GivenRules, workspace: &Workspace) -> Result<Gathered> {
        let (Self { config, table, args, since, clock, .. }, folder) = (*self, &workspace.folder.0);
        let journal_bytes = journals::total_bytes(config, &args.journal).await;
        let (mut spool, mut reader) = (Spool::new(folder), JournalReader::of(table));
        for place in &args.journal {
            let before = reader.writes;
            let read = journals::read(config, place, &mut reader, &mut spool).await;
            read.with_context(|| format!("cannot use the journal {place}"))?;
            note!("Read {} from {}.", counted(reader.writes - before, "planned write"), place);
        }
        let Chosen { rules, is_a_guess } = given.choose(args, &reader.rules, self.processors).await?;
        let on_the_stream = if args.stream { &rules.wrong[..] } else { &[] };
        let managed = BTreeSet::from_iter(on_the_stream.iter().flat_map(Rules::managed_attributes));
        check_attributes(
            &args.attributes,
            reader.attributes.iter().map(String::as_str).chain(managed.clone()).collect(),
        )?;

        let mut gathered = Gathered {
            single_writer_region: reader.single_writer_region
                || on_the_stream.iter().any(|rules| rules.table.single_writer_region),
            journal_bytes,
            gaps: reader.gaps(),
            ..Gathered::default()
        };
        let mut last_wrong_repair = None;
        if args.stream {
            let stream = StreamReader { table, rules: &rules, journaled: &reader.attributes, since, clock };
            let window = stream.read(config, &mut spool).await?;
            add_earlier_undos(&workspace.undos, table_id(table).as_ref(), window.start, &mut spool)?;
            (gathered.stream_start, gathered.warning) = (Some(format!("{:.0}", window.start)), window.warning);
            gathered.gaps.extend(window.gaps);
            last_wrong_repair = window.last_wrong_repair;
            if last_wrong_repair.is_none() && reader.writes == 0 {
                gathered.gaps.push("the stream has no wrong repair under these rules; check --since, and name the rules that ran with --wrong".to_owned());
            }
        }

        replace_file(&folder.join(UndoRules::FILE), rules.text().as_bytes())?;
        let (mut parts, mut first_stray_repair) = (PartWriter::new(folder)?, None);
        // Where the rules are only a guess, others may have written any index key that these do not read.
        let is_an_input = |name: &str| on_the_stream.iter().any(|rules| rules.decision_names().contains(name));
        let is_suspect = |name: &str| managed.contains(name) || (is_a_guess && !is_an_input(name));
        spool.each_item(&mut |steps| {
            let Some(timeline) = Timeline::of(steps) else { return Ok(()) };
            first_stray_repair = timeline.first_stray_repair(is_suspect).into_iter().chain(first_stray_repair).min();
            let narrow = |all: History| if args.attributes.is_empty() { Some(all) } else { all.only(&args.attributes) };
            History::fold(timeline).and_then(narrow).map_or(Ok(()), |history| parts.add(history))
        })?;
        if is_a_guess && first_stray_repair.is_some() {
            return Err(Chosen::stray_repairs());
        }
        // Writes were still on by then, so the known rules would have answered it.
        if first_stray_repair.is_some() && first_stray_repair < last_wrong_repair {
            gathered.gaps.push("the stream has changes of keys or stamps that none of these rules would have made; if other rules ran in the window, name them too with --wrong".to_owned());
        }
        (gathered.items, gathered.parts) = parts.finish()?;
        Ok(gathered)
    }
}

fn check_attributes(asked: &[String], written: BTreeSet<&str>) -> Result<()> {
    if !asked.is_empty() && asked.iter().all(|name| !written.contains(name.as_str())) {
        bail!("these repairs wrote no attribute of --attribute; they wrote {:?}", Vec::from_iter(written));
    }
    for name in asked.iter().filter(|name| !written.contains(name.as_str())) {
        note!("warning: these repairs never wrote {}", name);
    }
    Ok(())
}

struct PartWriter<'f> {
    folder: &'f Path,
    planned: BufWriter<File>,
    /// Of the part that is being filled.
    histories: Vec<String>,
    bytes: usize,
    items: u64,
    parts: u32,
}

impl<'f> PartWriter<'f> {
    fn new(folder: &'f Path) -> Result<Self> {
        let planned = BufWriter::new(File::create(folder.join(PLANNED_FILE))?);
        Ok(Self { folder, planned, histories: Vec::new(), bytes: 0, items: 0, parts: 0 })
    }

    fn add(&mut self, mut history: History) -> Result<()> {
        self.planned.write_all(json_line(&history.as_planned_undo()).as_bytes())?;
        history.map_values(|value| original_of(self.folder, value))?;
        let json = serde_json::to_string(&history)?;
        (self.items, self.bytes) = (self.items + 1, self.bytes + json.len());
        self.histories.push(json);
        if self.histories.len() == ITEMS_PER_PART || self.bytes >= BYTES_PER_PART {
            self.store()?;
        }
        Ok(())
    }

    fn store(&mut self) -> Result<()> {
        let text = WorklistPart::text(&std::mem::take(&mut self.histories));
        replace_file(&self.folder.join(WorklistPart::name(self.parts)), text.as_bytes())?;
        (self.parts, self.bytes) = (self.parts + 1, 0);
        Ok(())
    }

    /// Returns how many items and parts there are.
    fn finish(mut self) -> Result<(u64, u32)> {
        if !self.histories.is_empty() {
            self.store()?;
        }
        self.planned.flush()?;
        Ok((self.items, self.parts))
    }
}

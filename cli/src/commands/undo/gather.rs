//! From journals and the stream to a worklist.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, Result, bail};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::TableDescription;
use jiff::Timestamp;
use typestamp_core::rules::Rules;
use typestamp_core::undo::History;
use typestamp_core::words::counted;
use typestamp_engine::undo::WorklistPart;

use super::journals::Journals;
use super::spool::Spool;
use super::state::Gathered;
use super::{Args, stream};
use crate::jobs::replace_file;
use crate::output::note;

/// A part is also what a crash makes us look at again.
const ITEMS_PER_PART: usize = 500;

/// Journals are read first. So a write that they hold was made before the stream is read.
pub async fn worklist(
    config: &SdkConfig,
    table: &TableDescription,
    args: &Args,
    stream: Option<(&Rules, Option<Timestamp>)>,
    folder: &Path,
) -> Result<Gathered> {
    let (mut spool, mut journals) = (Spool::new(folder), Journals::of(table));
    for place in &args.journal {
        let writes = journals
            .read(config, place, &mut spool)
            .await
            .with_context(|| format!("cannot use the journal {place}"))?;
        note!("Read {} from {}.", counted(writes, "planned write"), place);
    }
    let mut known: BTreeSet<_> = journals.attributes.iter().map(String::as_str).collect();
    known.extend(stream.into_iter().flat_map(|(rules, _)| rules.managed_attributes()));
    if !args.attributes.is_empty() && args.attributes.iter().all(|name| !known.contains(name.as_str())) {
        bail!("these repairs wrote no attribute of --attribute; they wrote {:?}", Vec::from_iter(known));
    }
    for name in args.attributes.iter().filter(|name| !known.contains(name.as_str())) {
        note!("warning: these repairs never wrote {}", name);
    }
    let mut gathered = Gathered { single_writer_region: journals.single_writer_region, ..Gathered::default() };
    if let Some((rules, since)) = stream {
        let window = stream::read(config, table, rules, since, &journals.attributes, &mut spool).await?;
        (gathered.stream_start, gathered.warning) = (Some(window.start), window.warning);
        gathered.single_writer_region |= rules.table.single_writer_region;
    }

    let mut part = Vec::new();
    let mut store = |items: Vec<History>| {
        gathered.items += items.len() as u64;
        gathered.parts += 1;
        replace_file(&folder.join(WorklistPart::name(gathered.parts - 1)), WorklistPart::text(items).as_bytes())
    };
    spool.each_item(|steps| {
        let history = History::fold(steps);
        part.extend(if args.attributes.is_empty() {
            history
        } else {
            history.and_then(|all| all.only(&args.attributes))
        });
        if part.len() == ITEMS_PER_PART {
            store(std::mem::take(&mut part))?;
        }
        Ok(())
    })?;
    if !part.is_empty() {
        store(part)?;
    }
    Ok(gathered)
}

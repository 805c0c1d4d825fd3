//! A DynamoDB export, in a folder or on S3, checked against its manifest. Without a manifest, any data files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use aws_config::SdkConfig;
use file_id::FileId;
use serde::Deserialize;
use tokio::runtime::Handle;
use typestamp_core::schema::Schema;
use typestamp_engine::aws::{DynamoDb, Location, TABLE_ERRORS, call_once, config_for};

use super::file::{Counted, Unopened};
use super::lines::{Lines, Text, text_of};
use super::{Extent, Portion, Reading, Source, document, loose};
use crate::aws::{self, Objects};
use crate::output::note;

const SUMMARY: &str = "manifest-summary.json";
const DUMP_SCHEMA: &str = "schema.json";
const FILES: &str = "manifest-files.json";

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Summary {
    item_count: Option<u64>,
    output_format: Option<String>,
    export_type: Option<String>,
    export_arn: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    item_count: u64,
    data_file_s3_key: String,
}

#[derive(Clone)]
enum Store {
    Folder,
    S3(Objects, Handle),
}

impl Store {
    fn name(&self, path: &str) -> String {
        if let Self::S3(objects, _) = self { objects.url(path) } else { path.to_owned() }
    }

    async fn text(&self, path: &str) -> Result<String> {
        let text = if let Self::S3(objects, _) = self { objects.text(path).await? } else { fs::read_to_string(path)? };
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    fn open(&self, path: &str, read: Arc<std::sync::atomic::AtomicU64>) -> Result<Text> {
        Ok(match self {
            Self::Folder => text_of(Counted(File::open(path)?, read))?,
            Self::S3(objects, runtime) => {
                let download = runtime.block_on(objects.open(path))?;
                text_of(Counted(download.into_reader(runtime.clone()), read))?
            }
        })
    }

    /// The same for every link to one file.
    fn identity(&self, path: &str) -> Option<FileId> {
        match self {
            Self::Folder => file_id::get_file_id(path).ok(),
            Self::S3(..) => None,
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', std::path::MAIN_SEPARATOR]).next().unwrap_or(path)
}

/// A manifest stands for its folder.
fn root_of(path: &str) -> &str {
    if [SUMMARY, FILES].contains(&file_name(path)) { &path[..path.len() - file_name(path).len()] } else { path }
}

pub fn is_export(path: &str) -> bool {
    Path::new(path).is_dir() || root_of(path) != path
}

pub async fn in_folder(path: &str, reading: Arc<Reading>) -> Result<Source> {
    let mut files = BTreeMap::new();
    let root = Some(root_of(path)).filter(|root| !root.is_empty()).unwrap_or(".");
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in walkdir::WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_shown) {
        let entry = entry.with_context(|| format!("cannot read {path}"))?;
        if entry.file_type().is_file() {
            files.insert(entry.path().display().to_string(), entry.metadata()?.len());
        }
    }
    open(path, &Store::Folder, &files, reading).await.map(|(source, _)| source)
}

pub async fn on_s3(url: &str, reading: Arc<Reading>, may_be_filtered: bool) -> Result<Source> {
    let (bucket, prefix) = aws::split_url(url)?;
    let config = aws::config().await?;
    let (objects, prefix) = (Objects::new(&config, bucket), root_of(prefix).trim_end_matches('/'));
    // `export` must not take in `export-old`.
    let is_inside = |key: &str| prefix.is_empty() || key == prefix || key[prefix.len()..].starts_with('/');
    let files = objects.list(prefix).await?.into_iter().filter(|(key, _)| is_inside(key)).collect();
    let (source, export) = open(url, &Store::S3(objects, Handle::current()), &files, reading).await?;
    if let Some(export) = export.filter(|_| !may_be_filtered) {
        require_whole_table(&config, &export).await?;
    }
    Ok(source)
}

/// Only DynamoDB knows that an export left out items or attributes, and it forgets an export after 90 days.
async fn require_whole_table(config: &SdkConfig, export: &str) -> Result<()> {
    let client = DynamoDb::new(&config_for(config, Location::of_arn(export)));
    match call_once(&TABLE_ERRORS, client.0.describe_export().export_arn(export).send()).await {
        Ok(described) => ensure!(
            described.export_description.is_none_or(|export| export.filter_specification.is_none()),
            "this export is filtered, so it lacks items or attributes of the table; \
             make a full export, or give --filtered-export to read it as it is"
        ),
        Err(fault) => note!("warning: cannot tell whether this export is filtered: {}", fault.in_full()),
    }
    Ok(())
}

/// Also gives the export's ARN.
async fn open(
    name: &str,
    store: &Store,
    files: &BTreeMap<String, u64>,
    reading: Arc<Reading>,
) -> Result<(Source, Option<String>)> {
    let named = |wanted: &str| files.keys().filter(|path| file_name(path) == wanted).collect::<Vec<_>>();
    let (summaries, manifests) = (named(SUMMARY), named(FILES));
    if let [first, second, ..] = &manifests[..] {
        bail!(
            "{name} holds {} exports; name one, such as {} or {}",
            manifests.len(),
            store.name(root_of(first)),
            store.name(root_of(second))
        );
    }
    let schema = if manifests.is_empty() { schema_of_dump(name, store, &named(DUMP_SCHEMA)).await? } else { None };
    let summary = match summaries.first() {
        Some(path) => read_summary(store, path).await.with_context(|| format!("cannot use {}", store.name(path)))?,
        None => Summary::default(),
    };
    let data: Vec<(&String, Option<u64>)> = match manifests.first() {
        Some(path) => listed_files(store, path, files, summary.item_count)
            .await
            .with_context(|| format!("cannot use {}", store.name(path)))?,
        None => {
            ensure!(summaries.is_empty(), "{name} has {SUMMARY} but no {FILES}; copy the whole export");
            ensure!(
                named("_started").is_empty(),
                "{name} has no {FILES}, so the export is not finished or not whole; wait, or copy it again"
            );
            let choice = loose::choose(files, |path| store.identity(path));
            ensure!(!choice.data.is_empty(), "{name} holds no export: no {FILES}, and no .json or .json.gz files");
            for omission in choice.omissions() {
                note!("warning: {}", omission);
            }
            choice
                .data
                .into_iter()
                .filter(|path| schema.is_none() || file_name(path) != DUMP_SCHEMA)
                .map(|path| (path, None))
                .collect()
        }
    };
    let (total, read) = (data.iter().map(|(path, _)| files[*path]).sum(), Arc::default());
    let part = |(path, items): (&String, Option<u64>)| -> Box<dyn Portion> {
        let (origin, store, path, read) = (store.name(path), store.clone(), path.clone(), Arc::clone(&read));
        let open = move || store.open(&path, read);
        // An export's files are known to be lines.
        if items.is_some() {
            Box::new(Lines::new(&origin, items, open))
        } else {
            Box::new(Unopened::new(origin, Arc::clone(&reading), open))
        }
    };
    ensure!(manifests.is_empty() || !reading.table.is_given(), "an export is of one table, so leave out --model-table");
    let item_count = data.iter().map(|(_, items)| *items).sum();
    let parts = data.into_iter().map(part).collect();
    let source = Source { item_count, schema, reading, ..Source::new(name, parts, Extent::Bytes { total, read }) };
    Ok((source, summary.export_arn))
}

/// dynamodump writes a folder per table, with the table's description beside the pages of a scan.
async fn schema_of_dump(name: &str, store: &Store, descriptions: &[&String]) -> Result<Option<Schema>> {
    let [first, others @ ..] = descriptions else { return Ok(None) };
    let folder = || store.name(&first[..first.len() - DUMP_SCHEMA.len()]);
    ensure!(
        others.is_empty(),
        "{name} holds the dumps of {} tables; name one, such as {}",
        descriptions.len(),
        folder()
    );
    let text = store.text(first).await.with_context(|| format!("cannot read {}", store.name(first)))?;
    let schema = document::read(first, &text, &Reading::default()).map(|found| found.schema());
    schema.with_context(|| format!("cannot read {}", store.name(first)))
}

async fn read_summary(store: &Store, path: &str) -> Result<Summary> {
    let summary: Summary = serde_json::from_str(&store.text(path).await?)?;
    ensure!(
        summary.output_format.as_deref() != Some("ION"),
        "this is an Amazon Ion export; export in DYNAMODB_JSON format"
    );
    let is_incremental = summary.export_type.as_deref() == Some("INCREMENTAL_EXPORT");
    ensure!(
        !is_incremental,
        "this is an incremental export, which holds changes and not the table; make a full export"
    );
    Ok(summary)
}

/// The manifest has the keys of the bucket that was exported to. A copy keeps only the file names.
async fn listed_files<'f>(
    store: &Store,
    path: &str,
    files: &'f BTreeMap<String, u64>,
    total: Option<u64>,
) -> Result<Vec<(&'f String, Option<u64>)>> {
    let text = store.text(path).await?;
    let listed: Vec<Listed> = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?;
    let sum = listed.iter().fold(0u64, |sum, file| sum.saturating_add(file.item_count));
    if let Some(total) = total.filter(|&total| total != sum) {
        bail!("its files hold {sum} items and {SUMMARY} says {total}; copy the export again");
    }
    let names: BTreeSet<_> = listed.iter().map(|file| file_name(&file.data_file_s3_key)).collect();
    ensure!(names.len() == listed.len(), "it lists a file twice; copy the export again");
    let by_name: BTreeMap<_, _> = files.keys().map(|path| (file_name(path), path)).collect();
    let find = |file: &Listed| {
        let name = file_name(&file.data_file_s3_key);
        let found = by_name.get(name).or_else(|| by_name.get(name.trim_end_matches(".gz")));
        Ok((
            *found.with_context(|| format!("it lists {name}, which is missing; copy the whole export"))?,
            Some(file.item_count),
        ))
    };
    listed.iter().map(find).collect()
}

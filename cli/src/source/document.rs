//! Finds the items in JSON documents, and the table's definition if one has it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow, bail};
use serde::de::IgnoredAny;
use serde_json::Value;
use typestamp_core::item::Scanner;
use typestamp_core::schema::Schema;

use super::form::{Form, Members, elements, form_of, members};
use super::reading::{Reading, ScanPage};
use super::workbench;

pub struct Found<'a> {
    pub items: Vec<Cow<'a, str>>,
    /// By an item's position, the stream record that it is an image of.
    pub records: BTreeMap<usize, &'a str>,
    /// The table, as `CreateTable` takes it.
    pub definition: Option<Value>,
    /// The deletes of a `batch-write-item` request, which are no items.
    pub deletes: usize,
    file: &'a str,
    reading: &'a Reading,
    names_a_table: bool,
}

pub fn read<'a>(file: &'a str, text: &'a str, reading: &'a Reading) -> Result<Found<'a>> {
    let mut found = Found {
        items: Vec::new(),
        records: BTreeMap::new(),
        definition: None,
        deletes: 0,
        file,
        reading,
        names_a_table: false,
    };
    let mut rest = text;
    loop {
        // Files that were joined with `cat` keep their byte order marks.
        rest = rest.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']);
        if rest.is_empty() {
            return reading.table.check_file(found.names_a_table).map(|()| found);
        }
        let before = &text[..text.len() - rest.len()];
        let document = Scanner::new(rest).any().map_err(|_| not_json(rest, before))?;
        match document {
            list if list.starts_with('[') => elements(list)?.into_iter().try_for_each(|element| found.add(element))?,
            object => found.add(object)?,
        }
        rest = &rest[document.len()..];
    }
}

/// `before` is the text before the document, which the error's own position leaves out.
fn not_json(document: &str, before: &str) -> anyhow::Error {
    // serde_json says better than the scanner what is wrong, and where.
    let Err(error) = serde_json::from_str::<IgnoredAny>(document) else { return anyhow!("it is not JSON") };
    let cause = match before.matches('\n').count() {
        0 => error.to_string(),
        lines => format!("{error} of the document that starts on line {}", lines + 1),
    };
    if error.is_eof() {
        anyhow!("it is cut short ({cause}); copy it again")
    } else {
        anyhow!("it is not JSON ({cause}); give items as JSON, or a DynamoDB export in DYNAMODB_JSON format")
    }
}

/// Whether a page says that more follow, in the words of DynamoDB or of a client library.
fn goes_on(page: &str) -> bool {
    const MARKS: [&str; 5] = ["lastevaluatedkey", "lastkey", "nexttoken", "cursor", "unprocessedkeys"];
    let is_set = |mark: &str| !["null", "\"\""].contains(&mark) && !members(mark).is_ok_and(|all| all.is_empty());
    let is_a_mark = |name: &str| MARKS.contains(&name.to_lowercase().replace('_', "").as_str());
    members(page).is_ok_and(|all| all.iter().any(|(name, value)| is_a_mark(name) && is_set(value)))
}

fn text_in<'a>(object: &'a str, name: &str) -> Option<Cow<'a, str>> {
    Scanner::new(Scanner::member_of(object, name)?).string().ok()
}

impl<'a> Found<'a> {
    pub fn schema(&self) -> Option<Schema> {
        Schema::of_description(self.definition.as_ref()?)
    }

    fn add(&mut self, json: &'a str) -> Result<()> {
        let all = members(json).ok().with_context(|| format!("item {} is not a JSON object", self.items.len() + 1))?;
        match form_of(json, &all, &self.reading.keys) {
            Form::Item => self.items.push(json.into()),
            Form::Wrapped(item) => self.items.push(item.into()),
            Form::Items(list) => self.add_page(json, list)?,
            Form::Records(records) => elements(records)?.into_iter().try_for_each(|record| self.add_record(record))?,
            Form::Record => self.add_record(json)?,
            Form::Workbench(tables) => self.add_model(tables)?,
            Form::BatchWrite(requests) => self.add_requests(requests)?,
            Form::Tables(tables) => self.add_tables(json, tables)?,
            Form::Description(table) => self.definition = serde_json::from_str(table).ok(),
            Form::Template(resources) => self.add_template(resources)?,
            Form::Unreadable(what) => bail!(what),
        }
        Ok(())
    }

    fn takes(&mut self, table: &str) -> bool {
        self.names_a_table = true;
        self.reading.table.takes(table)
    }

    fn add_page(&mut self, page: &'a str, list: &'a str) -> Result<()> {
        let (member, items) = (|name| Scanner::member_of(page, name), elements(list)?);
        let number = |name| member(name).and_then(|number| number.parse::<usize>().ok());
        self.reading.note_page(
            self.file,
            ScanPage {
                goes_on: goes_on(page),
                is_filtered: number("ScannedCount") > number("Count").or(Some(items.len())),
            },
        );
        self.items.extend(items.into_iter().map(Cow::from));
        let table = ["createTable", "Table"].into_iter().find_map(member);
        self.definition = table.and_then(|table| serde_json::from_str(table).ok()).or(self.definition.take());
        Ok(())
    }

    fn add_tables(&mut self, page: &str, tables: Members<'a>) -> Result<()> {
        self.reading.note_page(self.file, ScanPage { goes_on: goes_on(page), is_filtered: false });
        for (table, list) in tables {
            if self.takes(&table) {
                self.items.extend(elements(list)?.into_iter().map(Cow::from));
            }
        }
        Ok(())
    }

    fn add_template(&mut self, resources: &'a str) -> Result<()> {
        for (id, resource) in members(resources)? {
            let is_a_table = text_in(resource, "Type").is_some_and(|kind| kind.starts_with("AWS::DynamoDB::"));
            let Some(table) = Scanner::member_of(resource, "Properties").filter(|_| is_a_table) else { continue };
            if self.takes(&text_in(table, "TableName").unwrap_or(id.into())) {
                self.definition = serde_json::from_str(table).ok();
            }
        }
        Ok(())
    }

    fn add_requests(&mut self, requests: Members<'a>) -> Result<()> {
        for (table, list) in requests {
            for request in if self.takes(&table) { elements(list)? } else { Vec::new() } {
                match Scanner::member_of(request, "PutRequest") {
                    Some(put) => {
                        self.items.push(Scanner::member_of(put, "Item").context("a PutRequest has no Item")?.into())
                    }
                    None => self.deletes += 1,
                }
            }
        }
        Ok(())
    }

    fn add_record(&mut self, record: &'a str) -> Result<()> {
        let change =
            Scanner::member_of(record, "dynamodb").context("its Records are not those of a DynamoDB stream")?;
        let image =
            |name| Scanner::member_of(change, name).filter(|image| members(image).is_ok_and(|all| !all.is_empty()));
        let Some(image) = image("NewImage").or_else(|| image("OldImage")) else {
            bail!("record {} has no image; use a stream whose view is NEW_AND_OLD_IMAGES", self.items.len() + 1);
        };
        self.records.insert(self.items.len(), record);
        self.items.push(image.into());
        Ok(())
    }

    fn add_model(&mut self, tables: &'a str) -> Result<()> {
        for (position, table) in elements(tables)?.into_iter().enumerate() {
            if self.takes(&text_in(table, "TableName").map_or_else(|| (position + 1).to_string(), Cow::into_owned)) {
                self.definition = workbench::definition(table);
                self.items.extend(workbench::items(table)?);
            }
        }
        Ok(())
    }
}

//! Finds the items in JSON documents: arrays, `aws dynamodb scan` output, `batch-write-item` requests, stream events
//! and Workbench models.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde_json::value::RawValue;
use typestamp_core::item::{Item, Malformed, Scanner, from_plain, write_joined, write_string};
use typestamp_core::schema::Schema;

use super::table_choice::TableChoice;

pub struct Found<'a> {
    pub items: Vec<Cow<'a, str>>,
    /// By an item's position, the stream record that it is an image of.
    pub records: BTreeMap<usize, &'a str>,
    pub schema: Option<Schema>,
    /// The deletes of a `batch-write-item` request, which are no items.
    pub deletes: usize,
    choice: &'a TableChoice,
    names_a_table: bool,
}

enum Form<'a> {
    Item,
    Items {
        list: &'a str,
        table: Option<&'a str>,
    },
    Records(&'a str),
    Record,
    Workbench(&'a str),
    /// Table names, each with its list of requests.
    BatchWrite(&'a str),
    /// What `DescribeTable` gives.
    Description(&'a str),
}

const SCAN_MEMBERS: [&str; 6] = ["Items", "Count", "ScannedCount", "ConsumedCapacity", "LastEvaluatedKey", "NextToken"];
/// Of Lambda's event, with or without a tumbling window, and of `GetRecords`.
const EVENT_MEMBERS: [&str; 8] = [
    "Records",
    "window",
    "state",
    "shardId",
    "eventSourceARN",
    "isFinalInvokeForWindow",
    "isWindowTerminatedEarly",
    "NextShardIterator",
];
const RECORD_MEMBERS: [&str; 10] = [
    "dynamodb",
    "awsRegion",
    "eventID",
    "eventName",
    "eventSource",
    "eventSourceARN",
    "eventVersion",
    "recordFormat",
    "tableName",
    "userIdentity",
];
const MODEL_MEMBERS: [&str; 3] = ["DataModel", "ModelName", "ModelMetadata"];
const BATCH_MEMBERS: [&str; 3] = ["RequestItems", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics"];
/// What the SDKs add to any answer.
const SDK_MEMBERS: [&str; 2] = ["ResponseMetadata", "$metadata"];

/// An item may have an attribute of any name, such as `Items` or `DataModel`. But it also has a key, so an object
/// is a container only if every one of its members belongs to that container.
fn form_of<'a>(json: &'a str, members: &[(String, &'a str)]) -> Form<'a> {
    let member = |wanted: &str| members.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    let list = |name| member(name).filter(|value| value.starts_with('['));
    let has_only = |known: &[&str]| {
        members.iter().all(|(name, _)| known.contains(&name.as_str()) || SDK_MEMBERS.contains(&name.as_str()))
    };
    if let Some(list) = list("Items")
        && has_only(&SCAN_MEMBERS)
    {
        Form::Items { list, table: None }
    } else if let Some(list) = list("items")
        && has_only(&["items", "createTable"])
    {
        Form::Items { list, table: member("createTable") }
    } else if let Some(records) = list("Records")
        && has_only(&EVENT_MEMBERS)
        && (members.len() == 1 || member("NextShardIterator").is_some() || each_has_one_of(records, &["dynamodb"]))
    {
        Form::Records(records)
    } else if let Some(tables) = list("DataModel")
        && has_only(&MODEL_MEMBERS)
        && each_has_one_of(tables, &["KeyAttributes", "TableData", "TableFacets"])
    {
        Form::Workbench(tables)
    } else if let Some(change) = member("dynamodb")
        && has_only(&RECORD_MEMBERS)
        && Scanner::member_of(change, "Keys").is_some()
    {
        Form::Record
    } else if let Some(requests) = member("RequestItems").filter(|_| has_only(&BATCH_MEMBERS)).or(Some(json))
        && is_batch_write(requests)
    {
        Form::BatchWrite(requests)
    } else if let Some(table) = member("Table")
        && has_only(&["Table"])
        && Scanner::member_of(table, "KeySchema").is_some()
    {
        Form::Description(table)
    } else {
        Form::Item
    }
}

fn is_batch_write(requests: &str) -> bool {
    let is_of_requests = |(_, list): &(String, &str)| {
        elements(list).is_ok_and(|all| all.is_empty() || each_has_one_of(list, &["PutRequest", "DeleteRequest"]))
    };
    members(requests).is_ok_and(|tables| !tables.is_empty() && tables.iter().all(is_of_requests))
}

/// Whether the list has objects, and each has a member of one of these names. This decides where a member of the
/// container, such as `ModelName`, could also be an item's key.
fn each_has_one_of(list: &str, names: &[&str]) -> bool {
    let objects = elements(list).unwrap_or_default();
    let has_one = |object: &&str| names.iter().any(|name| Scanner::member_of(object, name).is_some());
    !objects.is_empty() && objects.iter().all(has_one)
}

pub fn are_of_an_item(json: &str, members: &[(String, &str)]) -> bool {
    matches!(form_of(json, members), Form::Item)
}

pub fn is_one_item(json: &str) -> bool {
    members(json).is_ok_and(|members| are_of_an_item(json, &members))
}

pub fn read<'a>(text: &'a str, choice: &'a TableChoice) -> Result<Found<'a>> {
    refuse_csv(text)?;
    let mut found =
        Found { items: Vec::new(), records: BTreeMap::new(), schema: None, deletes: 0, choice, names_a_table: false };
    let mut rest = text;
    loop {
        // Files that were joined with `cat` keep their byte order marks.
        rest = rest.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']);
        let mut documents = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let Some(document) = documents.next() else { return choice.check_file(found.names_a_table).map(|()| found) };
        let before = &text[..text.len() - rest.len()];
        match document.map_err(|error| not_json(&error, before))?.get() {
            list if list.starts_with('[') => elements(list)?.into_iter().try_for_each(|element| found.add(element))?,
            object => found.add(object)?,
        }
        rest = &rest[documents.byte_offset()..];
    }
}

fn refuse_csv(text: &str) -> Result<()> {
    let first_line = text.trim_start_matches('\u{feff}').trim_start().lines().next().unwrap_or_default();
    ensure!(
        first_line.starts_with(['{', '[']) || !first_line.contains([',', ';', '\t']),
        "it looks like CSV, which does not tell a number from a string, or an empty attribute from a missing one; \
         scan the table with --table, or give the output of `aws dynamodb scan`"
    );
    Ok(())
}

/// `before` is the text before the document, which the error's own position leaves out.
fn not_json(error: &serde_json::Error, before: &str) -> anyhow::Error {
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

/// The members of a JSON object, as text.
pub fn members(json: &str) -> Result<Vec<(String, &str)>, Malformed> {
    let (mut scanner, mut members) = (Scanner::new(json), Vec::new());
    scanner.object(|scanner, name| scanner.any().map(|value| members.push((name.to_owned(), value))))?;
    scanner.end().map(|()| members)
}

fn elements(list: &str) -> Result<Vec<&str>> {
    let mut elements = Vec::new();
    Scanner::new(list).array(|scanner| scanner.any().map(|element| elements.push(element)))?;
    Ok(elements)
}

fn list_in<'a>(object: &'a str, name: &str) -> Result<Vec<&'a str>> {
    Scanner::member_of(object, name).filter(|list| *list != "null").map_or(Ok(Vec::new()), elements)
}

impl<'a> Found<'a> {
    fn add(&mut self, json: &'a str) -> Result<()> {
        let members =
            members(json).ok().with_context(|| format!("item {} is not a JSON object", self.items.len() + 1))?;
        match form_of(json, &members) {
            Form::Item => self.items.push(json.into()),
            Form::Items { list, table } => {
                self.items.extend(elements(list)?.into_iter().map(Cow::from));
                self.schema = table.and_then(Schema::of_create_table);
            }
            Form::Records(records) => elements(records)?.into_iter().try_for_each(|record| self.add_record(record))?,
            Form::Record => self.add_record(json)?,
            Form::Workbench(tables) => self.add_model(tables)?,
            Form::BatchWrite(requests) => self.add_requests(requests)?,
            Form::Description(table) => self.schema = Schema::of_create_table(table),
        }
        Ok(())
    }

    fn takes(&mut self, table: &str) -> bool {
        self.names_a_table = true;
        self.choice.takes(table)
    }

    fn add_requests(&mut self, requests: &'a str) -> Result<()> {
        for (table, list) in members(requests)? {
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
            let name = Scanner::member_of(table, "TableName").and_then(|name| Scanner::new(name).string().ok());
            if !self.takes(&name.map_or_else(|| (position + 1).to_string(), Cow::into_owned)) {
                continue;
            }
            self.schema = Schema::of_workbench(table);
            for holder in [table].into_iter().chain(list_in(table, "TableFacets")?) {
                self.items.extend(
                    list_in(holder, "TableData")?
                        .into_iter()
                        .map(|item| with_typed_collections(item).map_or(item.into(), Cow::from)),
                );
            }
        }
        Ok(())
    }
}

/// Workbench stores a map or list as it was typed into its editor: in plain JSON, or with its tag once more.
fn with_typed_collections(item: &str) -> Option<String> {
    Item::parse(item).err()?;
    // Wrapped as text, since a `serde_json::Value` would round long numbers.
    let as_item = |value: &str| format!(r#"{{"a":{value}}}"#);
    let retyped = |value: &str| {
        let inside = ["M", "L"].into_iter().find_map(|tag| Scanner::member_of(value, tag))?;
        let typed = [as_item(value), as_item(inside)].into_iter().find(|json| Item::parse(json).is_ok());
        Scanner::member_of(&typed.or_else(|| from_plain(&as_item(inside)).ok())?, "a").map(str::to_owned)
    };
    let mut json = String::new();
    write_joined(&mut json, ['{', '}'], members(item).ok()?, |json, (name, value)| {
        write_string(json, &name);
        json.extend([":", retyped(value).as_deref().unwrap_or(value)]);
    });
    Some(json)
}

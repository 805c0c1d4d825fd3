//! What a JSON object is, by what it holds. A member that we do not know changes nothing.

use anyhow::{Result, bail, ensure};
use typestamp_core::item::{Item, Malformed, Scanner};

pub const FULL_EXPORT: &str = "make a full export in DYNAMODB_JSON format";

pub type Members<'a> = Vec<(String, &'a str)>;

pub enum Form<'a> {
    Item,
    /// An export's line, or the answer to `GetItem`.
    Wrapped(&'a str),
    /// A page of a scan, or a script's dump.
    Items(&'a str),
    Records(&'a str),
    Record,
    Workbench(&'a str),
    /// Table names, each with its list of requests.
    BatchWrite(Members<'a>),
    /// Table names, each with its list of items, as in the answer to `BatchGetItem`.
    Tables(Members<'a>),
    /// The input of `CreateTable`, or a table as DynamoDB describes it.
    Description(&'a str),
    /// The `Resources` of a CloudFormation template.
    Template(&'a str),
    /// Something known that has no items for us. This says what it is, and the remedy.
    Unreadable(&'static str),
}

/// An item would hardly have one of these beside a list named `Items`.
const SCAN_MEMBERS: [&str; 8] = [
    "ScannedCount",
    "ConsumedCapacity",
    "LastEvaluatedKey",
    "NextToken",
    "ResponseMetadata",
    "$metadata",
    "TableName",
    "createTable",
];
const DATA_PIPELINE: &str = "this is a dump of AWS Data Pipeline or EMR, which typestamp does not read; \
                             scan the table with --table, or make a full export in DYNAMODB_JSON format";

/// The members of a JSON object, as text.
pub fn members(json: &str) -> Result<Members<'_>, Malformed> {
    let (mut scanner, mut members) = (Scanner::new(json), Vec::new());
    scanner.object(|scanner, name| scanner.any().map(|value| members.push((name.to_owned(), value))))?;
    scanner.end().map(|()| members)
}

pub fn elements(list: &str) -> Result<Vec<&str>> {
    let mut elements = Vec::new();
    Scanner::new(list).array(|scanner| scanner.any().map(|element| elements.push(element)))?;
    Ok(elements)
}

pub fn list_in<'a>(object: &'a str, name: &str) -> Result<Vec<&'a str>> {
    Scanner::member_of(object, name).filter(|list| *list != "null").map_or(Ok(Vec::new()), elements)
}

fn has(object: &str, name: &str) -> bool {
    Scanner::member_of(object, name).is_some()
}

/// Whether the list has elements, and each passes the test.
fn all_of(list: &str, test: impl Fn(&str) -> bool) -> bool {
    elements(list).is_ok_and(|all| !all.is_empty() && all.into_iter().all(test))
}

fn any_of(list: &str, test: impl Fn(&str) -> bool) -> bool {
    elements(list).is_ok_and(|all| all.into_iter().any(test))
}

fn lists_of_requests(object: &str) -> Option<Members<'_>> {
    let is_a_request = |request: &str| has(request, "PutRequest") || has(request, "DeleteRequest");
    let mut lists = members(object).ok()?;
    lists.retain(|(_, list)| all_of(list, is_a_request) || elements(list).is_ok_and(|all| all.is_empty()));
    lists.iter().any(|(_, list)| all_of(list, is_a_request)).then_some(lists)
}

/// `Items` beside their `Count`, as a scan gives them.
fn counted_items<'a>(all: &Members<'a>) -> Option<&'a str> {
    let member = |wanted: &str| all.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    let count = member("Count")?.parse().ok();
    member("Items").filter(|list| elements(list).ok().map(|items| items.len()) == count)
}

/// Whether the object has lists by table name, of which some element passes the test and none fails it.
fn are_lists_of(object: &str, test: impl Fn(&str) -> bool) -> bool {
    let is_empty = |list: &str| elements(list).is_ok_and(|all| all.is_empty());
    members(object)
        .is_ok_and(|all| !all.is_empty() && all.iter().all(|(_, list)| is_empty(list) || all_of(list, &test)))
}

fn is_a_typed_item(json: &str) -> bool {
    Item::parse(json).is_ok_and(|item| !item.attributes().is_empty())
}

/// Without rules, only a usual name tells a key.
fn has_the_keys(members: &Members<'_>, keys: &[String]) -> bool {
    let is_a_key_value =
        |value: &str| !value.starts_with(['[', '{']) || ["S", "N", "B"].iter().any(|tag| has(value, tag));
    let mut names = members.iter().filter(|(_, value)| is_a_key_value(value)).map(|(name, _)| name);
    match keys.first() {
        Some(key) => names.any(|name| name == key),
        None => names.any(|name| ["pk", "_pk", "partitionkey", "hashkey"].contains(&name.to_lowercase().as_str())),
    }
}

/// An item may have an attribute of any name, such as `Items` or `DataModel`. But it also has the table's `keys`.
pub fn form_of<'a>(json: &'a str, all: &Members<'a>, keys: &[String]) -> Form<'a> {
    // A script's dump may say what its `partitionKey` is.
    if has_the_keys(all, keys) && (!keys.is_empty() || counted_items(all).is_none()) {
        return if is_of_data_pipeline(all) { Form::Unreadable(DATA_PIPELINE) } else { Form::Item };
    }
    let member = |wanted: &str| all.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    let is_a_table = |table: &&str| {
        Scanner::member_of(table, "KeySchema").is_some_and(|schema| all_of(schema, |key| has(key, "KeyType")))
    };
    let is_modelled = |table: &str| ["KeyAttributes", "TableData", "TableFacets"].iter().any(|name| has(table, name));
    if let Some(tables) = member("DataModel")
        .filter(|tables| any_of(tables, is_modelled) || (*tables == "[]" && member("ModelMetadata").is_some()))
    {
        Form::Workbench(tables)
    } else if let Some(records) = member("Records").filter(|records| are_records(records, all)) {
        Form::Records(records)
    } else if member("dynamodb").is_some_and(|change| has(change, "Keys")) {
        Form::Record
    } else if let Some(form) = lists_of_items(all, keys) {
        form
    } else if let Some(requests) =
        [member("RequestItems"), Some(json)].into_iter().flatten().find_map(lists_of_requests)
    {
        Form::BatchWrite(requests)
    } else if let Some(tables) = member("Responses")
        .filter(|tables| member("UnprocessedKeys").is_some() || are_lists_of(tables, is_a_typed_item))
        .and_then(|tables| members(tables).ok())
    {
        Form::Tables(tables)
    } else if let Some(table) =
        [member("Table"), member("TableDescription"), Some(json)].into_iter().flatten().find(is_a_table)
    {
        Form::Description(table)
    } else if let Some(resources) = member("Resources").filter(|resources| is_of_a_template(resources)) {
        Form::Template(resources)
    } else if let Some(item) = member("Item").filter(|item| is_wrapped(item, all, keys)) {
        Form::Wrapped(item)
    } else {
        unreadable(all).map_or(Form::Item, Form::Unreadable)
    }
}

fn are_records(list: &str, all: &Members<'_>) -> bool {
    let is_alone = all.len() == 1 || all.iter().any(|(name, _)| name == "NextShardIterator");
    list.starts_with('[') && (is_alone || all_of(list, |record| has(record, "dynamodb") || has(record, "eventSource")))
}

fn lists_of_items<'a>(all: &Members<'a>, keys: &[String]) -> Option<Form<'a>> {
    let is_of_a_scan = all.iter().any(|(name, _)| SCAN_MEMBERS.contains(&name.as_str()))
        || all.iter().all(|(name, value)| value.starts_with('[') || name == "Count")
        || counted_items(all).is_some();
    let is_a_keyed_item = |json: &str| members(json).is_ok_and(|members| has_the_keys(&members, keys));
    let lists = all.iter().filter(|(_, value)| value.starts_with('['));
    let is_named_so = |name: &str| name.eq_ignore_ascii_case("items");
    let named = lists.clone().find(|(name, list)| is_named_so(name) && (is_of_a_scan || all_of(list, is_a_typed_item)));
    let keyed: Members<'a> = lists.filter(|(_, list)| all_of(list, is_a_keyed_item)).cloned().collect();
    if let Some((_, list)) = named.filter(|(_, list)| keyed.is_empty() || any_of(list, |_| true)) {
        return Some(Form::Items(list));
    }
    match keyed[..] {
        [] => None,
        [(_, list)] => Some(Form::Items(list)),
        _ => Some(Form::Tables(keyed)),
    }
}

fn is_of_a_template(resources: &str) -> bool {
    let is_of_aws =
        |resource: &str| Scanner::member_of(resource, "Type").is_some_and(|kind| kind.starts_with("\"AWS::"));
    members(resources).is_ok_and(|all| all.iter().any(|(_, resource)| is_of_aws(resource)))
}

fn is_wrapped(item: &str, all: &Members<'_>, keys: &[String]) -> bool {
    let is_alone = all.iter().all(|(name, _)| name == "Item" || SCAN_MEMBERS.contains(&name.as_str()));
    members(item).is_ok_and(|inner| is_alone || is_a_typed_item(item) || has_the_keys(&inner, keys))
}

/// It tags values as Java's getters do.
fn is_of_data_pipeline(all: &Members<'_>) -> bool {
    const TAGS: [&str; 10] = ["s", "n", "b", "sS", "nS", "bS", "m", "l", "bOOL", "nULLValue"];
    let is_tagged =
        |value: &str| members(value).is_ok_and(|tags| matches!(&tags[..], [(tag, _)] if TAGS.contains(&tag.as_str())));
    !all.is_empty() && all.iter().all(|(_, value)| is_tagged(value))
}

fn unreadable(all: &Members<'_>) -> Option<&'static str> {
    let member = |wanted: &str| all.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    let has_all = |names: &[&str]| names.iter().all(|name| member(name).is_some());
    let is_of_a_transaction = |list: &str| {
        any_of(list, |action| ["Put", "Update", "Delete", "Get", "Item"].iter().any(|name| has(action, name)))
    };
    Some(if is_of_data_pipeline(all) || member("name") == Some("\"DynamoDB-export\"") {
        DATA_PIPELINE
    } else if has_all(&["Keys"]) && member("Metadata").is_some_and(|metadata| has(metadata, "WriteTimestampMicros")) {
        "this is an incremental export, which holds changes and not the table; make a full export in DYNAMODB_JSON format"
    } else if ["TransactItems", "Responses"].into_iter().filter_map(member).any(is_of_a_transaction) {
        "this is a transaction or its answer, which typestamp does not read; give the items alone, one on each line"
    } else if has_all(&["Count", "ScannedCount"]) {
        "this is the answer to a scan that only counts; scan without --select COUNT"
    } else if member("TableNames").is_some_and(|names| names.starts_with('[')) {
        "this is a list of tables; give one of them with --table"
    } else if has_all(&["indexes", "models"]) && member("indexes").is_some_and(|indexes| has(indexes, "primary")) {
        "this is a OneTable schema, which has no items; scan the table with --table"
    } else if has_all(&["ExportDescription"]) || has_all(&["exportArn", "manifestFilesS3Key"]) {
        "this only describes an export; give the export's folder"
    } else {
        return None;
    })
}

pub fn is_one_item(json: &str, keys: &[String]) -> bool {
    members(json).is_ok_and(|all| matches!(form_of(json, &all, keys), Form::Item | Form::Wrapped(_)))
}

/// For text that is no JSON.
pub fn refuse_other_formats(first_line: &str) -> Result<()> {
    ensure!(!first_line.starts_with("$ion"), "this is an Amazon Ion export; {FULL_EXPORT}");
    if first_line.starts_with(['{', '[']) {
        return Ok(());
    } else if first_line.contains("\u{3}{") {
        bail!(DATA_PIPELINE);
    }
    ensure!(
        !first_line.contains([',', ';', '\t']),
        "it looks like CSV, which does not tell a number from a string, or an empty attribute from a missing one; \
         scan the table with --table, or give the output of `aws dynamodb scan`"
    );
    Ok(())
}

//! Whether a table is one that these rules may write to. `backfill` refuses, and `doctor` fails, on these.

use std::collections::BTreeSet;

use aws_sdk_dynamodb::types::{KeySchemaElement, KeyType, TableDescription};
use typestamp_core::item::Kind;
use typestamp_core::rules::{IndexKey, IndexRule, Rules, Stamp};

use crate::aws::DynamoDb;
use crate::retry::{Fault, with_retries};
use crate::services::{Replication, Table as _};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}; {remedy}")]
pub struct TableProblem {
    pub problem: String,
    pub remedy: String,
}

/// Tells a table from another of its name.
pub fn table_id(table: &TableDescription) -> Option<String> {
    table.table_id().or(table.table_arn()).map(str::to_owned)
}

/// The partition key's attributes first.
pub fn key_names(schema: &[KeySchemaElement]) -> Vec<&str> {
    let of = |wanted: KeyType| {
        schema.iter().filter(move |key| key.key_type == wanted).map(|key| key.attribute_name.as_str())
    };
    of(KeyType::Hash).chain(of(KeyType::Range)).collect()
}

/// What a table says of itself, beside its description.
pub struct TableFacts {
    pub replication: Replication,
    /// The attribute by which items expire. An error when the role may not look.
    pub time_to_live: Result<Option<String>, Fault>,
}

impl TableFacts {
    pub async fn read(client: &DynamoDb, table: &str) -> Result<Self, Fault> {
        let replication = with_retries(async || client.replication(table).await).await?;
        match client.time_to_live(table).await {
            Err(fault) if fault.is_transient() => Err(fault),
            time_to_live => Ok(Self { replication, time_to_live }),
        }
    }

    /// What could not be learned, and why. A role from an earlier release must keep working, so these only warn.
    pub fn unknowns(&self) -> Vec<(&'static str, &Fault)> {
        let mut unknowns = Vec::new();
        if let Replication::Unknown(fault) = &self.replication {
            unknowns.push(("cannot tell whether this is a global table", fault));
        }
        if let Err(fault) = &self.time_to_live {
            unknowns.push(("cannot tell whether the rules write the table's time to live", fault));
        }
        unknowns
    }
}

/// A missing index does not count: filling its keys first, and creating it afterwards, is the cheaper order.
pub fn problem_for_writes(rules: &Rules, table: &TableDescription, facts: &TableFacts) -> Option<TableProblem> {
    key_problem(rules, table)
        .or_else(|| replica_problem(rules, &facts.replication))
        .or_else(|| time_to_live_problem(rules, facts.time_to_live.as_ref().ok()?.as_ref()?))
        .or_else(|| written_key_problems(rules, table).into_iter().next())
}

pub fn key_problem(rules: &Rules, table: &TableDescription) -> Option<TableProblem> {
    let found = key_names(table.key_schema());
    (found != Vec::from_iter(rules.table.keys())).then(|| TableProblem {
        problem: rules.table.key_mismatch(&found),
        remedy: "correct partition_key and sort_key in the rules".to_owned(),
    })
}

pub fn replica_problem(rules: &Rules, replication: &Replication) -> Option<TableProblem> {
    problem_of_other_regions(replication, rules.table.single_writer_region).filter(|_| rules.writes_anything())
}

/// For any write, an undo's too.
pub fn problem_of_other_regions(replication: &Replication, single_writer_region: bool) -> Option<TableProblem> {
    (*replication == Replication::Eventual && !single_writer_region).then(|| TableProblem {
        problem: "this is an eventually consistent global table, where a repair can erase another region's write"
            .to_owned(),
        remedy: "if all writers are in this region, set single_writer_region = true under [table]".to_owned(),
    })
}

/// Each index's name and key attributes.
fn indexes(table: &TableDescription) -> impl Iterator<Item = (&str, &[KeySchemaElement])> {
    let global = table.global_secondary_indexes().iter().map(|index| (index.index_name(), index.key_schema()));
    let local = table.local_secondary_indexes().iter().map(|index| (index.index_name(), index.key_schema()));
    global.chain(local).map(|(name, schema)| (name.unwrap_or_default(), schema))
}

pub fn index_problem(rule: &IndexRule, table: &TableDescription) -> Option<TableProblem> {
    let Some((_, schema)) = indexes(table).find(|(name, _)| *name == rule.name.as_str()) else {
        return Some(TableProblem {
            problem: format!("the table has no index `{}`", rule.name),
            remedy: "create it, or correct the rule's name".to_owned(),
        });
    };
    let names = key_names(schema);
    if let Some(key) = rule.keys().iter().find(|key| !names.contains(&key.attribute.as_str())) {
        return Some(TableProblem {
            problem: format!("`{}` is no key of the index `{}`, whose keys are {names:?}", key.attribute, rule.name),
            remedy: "name the index's key attributes in the rule's keys".to_owned(),
        });
    }
    let (claimed, others) = rule.keys().split_at(rule.partition_keys?);
    let is_partition_key = |key: &IndexKey| {
        schema.iter().any(|each| each.key_type == KeyType::Hash && each.attribute_name == key.attribute.as_str())
    };
    (!claimed.iter().all(is_partition_key) || others.iter().any(is_partition_key)).then(|| TableProblem {
        problem: format!("partition_keys = {} does not fit the partition key of `{}`", claimed.len(), rule.name),
        remedy: "correct partition_keys, and list the partition key's attributes first".to_owned(),
    })
}

/// DynamoDB deletes an item by this attribute, so a rule that wrote it would steer deletes.
pub fn time_to_live_problem(rules: &Rules, attribute: &str) -> Option<TableProblem> {
    let is_removed = rules.indexes.iter().flat_map(IndexRule::keys).any(|key| key.attribute.as_str() == attribute);
    (is_removed || written(rules).iter().any(|(name, _)| *name == attribute)).then(|| TableProblem {
        problem: format!(
            "the rules write `{attribute}`, the table's time to live, so a repair could get an item deleted"
        ),
        remedy: "let the writers set it, and build the key in another attribute".to_owned(),
    })
}

/// Every attribute that the rules set, with each type that they give it. `None` is an empty string.
fn written(rules: &Rules) -> BTreeSet<(&str, Option<Kind>)> {
    let mut written = BTreeSet::new();
    for rule in &rules.types {
        written.extend(rules.table.type_field.as_deref().map(|name| (name, Some(rule.stamp.kind))));
        for (name, stamp) in &rule.also_stamp {
            let kind = match stamp {
                Stamp::Fixed(value) => Some(value.kind).filter(|_| !value.text.is_empty()),
                Stamp::Captured(_) => Some(Kind::S),
            };
            written.insert((name.as_str(), kind));
        }
    }
    if rules.table.stamps_undeclared_names() {
        // An undeclared name is copied from the discriminator, as a string.
        written.extend(rules.table.type_field.as_deref().map(|name| (name, Some(Kind::S))));
    }
    let keys = rules.indexes.iter().filter(|rule| !rule.is_retired).flat_map(IndexRule::keys);
    written.extend(keys.map(|key| (key.attribute.as_str(), Some(key.kind))));
    written
}

/// The attributes that the rules write and that some index, named in the rules or not, would refuse for their type or
/// their length.
pub fn written_key_problems(rules: &Rules, table: &TableDescription) -> Vec<TableProblem> {
    let mut problems = Vec::new();
    for (attribute, kind) in written(rules) {
        let Some(defined) = table.attribute_definitions().iter().find(|each| each.attribute_name == attribute) else {
            continue;
        };
        let (wanted, given) = (defined.attribute_type.as_str(), kind.map_or("an empty string", Kind::tag));
        if wanted != given {
            let users: Vec<_> = indexes(table)
                .filter(|(_, schema)| key_names(schema).contains(&attribute))
                .map(|(name, _)| name)
                .collect();
            problems.push(TableProblem {
                problem: format!(
                    "`{attribute}` is a key of {} with the type {wanted} and the rules write {given}, so DynamoDB would refuse those repairs",
                    users.join(" and ")
                ),
                remedy: format!(
                    "write it as {wanted}, or use another attribute; for an index key, {{ from = \"…\", type = \"{wanted}\" }} copies one"
                ),
            });
        }
    }
    problems.extend(rules.indexes.iter().filter_map(|rule| long_key_problem(rule, table)));
    problems
}

/// A sort key may be only half as long as a partition key.
fn long_key_problem(rule: &IndexRule, table: &TableDescription) -> Option<TableProblem> {
    let attribute = rule.keys().first().filter(|_| rule.partition_keys == Some(1))?.attribute.as_str();
    let sorts_by_it = |key: &KeySchemaElement| key.key_type == KeyType::Range && key.attribute_name == attribute;
    let (index, _) = indexes(table).find(|(_, schema)| schema.iter().any(sorts_by_it))?;
    Some(TableProblem {
        problem: format!(
            "partition_keys = 1 lets `{attribute}` be 2,048 bytes, but it is a sort key of {index}, which takes 1,024"
        ),
        remedy: "take partition_keys out of that rule".to_owned(),
    })
}

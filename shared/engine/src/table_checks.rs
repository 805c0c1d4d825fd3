//! Whether a table is one that these rules may write to. `backfill` refuses, and `doctor` fails, on these.

use std::collections::BTreeSet;

use aws_sdk_dynamodb::types::{IndexStatus, KeySchemaElement, KeyType, TableDescription};
use typestamp_core::item::Kind;
use typestamp_core::rules::{IndexKey, IndexRule, Rules, Stamp};

use crate::retry::Fault;
use crate::table_facts::{Replication, TableFacts, indexes, key_names, secondary_indexes};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}; {remedy}")]
pub struct TableProblem {
    pub problem: String,
    pub remedy: String,
}

/// A check that could not be made stops a write, as a check that failed does.
pub fn unanswered(question: &str, fault: &Fault) -> TableProblem {
    TableProblem { problem: format!("cannot tell {question} ({})", fault.detail), remedy: fault.summary.clone() }
}

/// A missing index does not count: filling its keys first, and creating it afterwards, is the cheaper order.
pub fn problem_for_writes(rules: &Rules, table: &TableDescription, facts: &TableFacts) -> Option<TableProblem> {
    key_problem(rules, table)
        .or_else(|| replica_problem(rules, facts))
        .or_else(|| time_to_live(facts).map_or_else(Some, |name| time_to_live_problem(rules, name?)))
        .or_else(|| written_key_problems(rules, table).into_iter().next())
        .or_else(|| shared_keys(rules, table).into_iter().find(|shared| shared.is_certain).map(|shared| shared.problem))
}

pub fn key_problem(rules: &Rules, table: &TableDescription) -> Option<TableProblem> {
    let found = key_names(table.key_schema());
    (found != Vec::from_iter(rules.table.keys())).then(|| TableProblem {
        problem: rules.table.key_mismatch(&found),
        remedy: "correct partition_key and sort_key in the rules".to_owned(),
    })
}

pub fn replica_problem(rules: &Rules, facts: &TableFacts) -> Option<TableProblem> {
    problem_of_other_regions(facts, rules.table.single_writer_region).filter(|_| rules.writes_anything())
}

/// For any write, an undo's too.
pub fn problem_of_other_regions(facts: &TableFacts, single_writer_region: bool) -> Option<TableProblem> {
    match &facts.replication {
        _ if single_writer_region => None,
        Ok(Replication::SingleRegion | Replication::Strong) => None,
        Ok(Replication::Eventual) => Some(TableProblem {
            problem: "this is an eventually consistent global table, where a repair can erase another region's write"
                .to_owned(),
            remedy: "if all writers are in this region, set single_writer_region = true under [table]".to_owned(),
        }),
        Err(fault) => Some(unanswered("whether this is a global table", fault)),
    }
}

/// The attribute by which items expire. Nothing may be written until that is known.
pub fn time_to_live(facts: &TableFacts) -> Result<Option<&str>, TableProblem> {
    let answer = facts.time_to_live.as_ref().map(Option::as_deref);
    answer.map_err(|fault| unanswered("which attribute is the table's time to live", fault))
}

pub fn index_problem(rule: &IndexRule, table: &TableDescription) -> Option<TableProblem> {
    let Some(index) = indexes(table).into_iter().find(|index| index.name == rule.name.as_str()) else {
        return Some(TableProblem {
            problem: format!("the table has no index `{}`", rule.name),
            remedy: "create it, or correct the rule's name".to_owned(),
        });
    };
    let names = index.keys;
    if let Some(key) = rule.keys().iter().find(|key| !names.contains(&key.attribute.text)) {
        return Some(TableProblem {
            problem: format!("`{}` is no key of the index `{}`, whose keys are {names:?}", key.attribute, rule.name),
            remedy: "name the index's key attributes in the rule's keys".to_owned(),
        });
    }
    let (_, schema) = secondary_indexes(table).find(|(name, _)| *name == index.name)?;
    let (claimed, others) = rule.keys().split_at(rule.partition_keys?);
    let is_partition_key = |key: &IndexKey| {
        schema.iter().any(|each| each.key_type == KeyType::Hash && each.attribute_name == key.attribute.as_str())
    };
    (!claimed.iter().all(is_partition_key) || others.iter().any(is_partition_key)).then(|| TableProblem {
        problem: format!("partition_keys = {} does not fit the partition key of `{}`", claimed.len(), rule.name),
        remedy: "correct partition_keys, and list the partition key's attributes first".to_owned(),
    })
}

/// Why DynamoDB answers no Query on this index yet, or no longer. A local index always does.
pub fn index_status_problem(name: &str, table: &TableDescription) -> Option<TableProblem> {
    let index = table.global_secondary_indexes().iter().find(|index| index.index_name() == Some(name))?;
    let state = match (index.backfilling(), index.index_status()) {
        (Some(true), _) | (_, Some(IndexStatus::Creating)) => "is still being built".to_owned(),
        (_, Some(IndexStatus::Active) | None) => return None,
        (_, Some(status)) => format!("is {status}"),
    };
    Some(TableProblem {
        problem: format!("the index `{name}` {state}"),
        remedy: "query it once `typestamp audit --index` passes, which --wait waits for".to_owned(),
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

/// An attribute that the rules write with another type than the table's indexes take.
pub struct MistypedKey<'k> {
    pub attribute: &'k str,
    wanted: &'k str,
    given: &'k str,
}

pub fn mistyped_keys<'k>(rules: &'k Rules, table: &'k TableDescription) -> impl Iterator<Item = MistypedKey<'k>> {
    written(rules).into_iter().filter_map(|(attribute, kind)| {
        let defined = table.attribute_definitions().iter().find(|each| each.attribute_name == attribute)?;
        let (wanted, given) = (defined.attribute_type.as_str(), kind.map_or("an empty string", Kind::tag));
        (wanted != given).then_some(MistypedKey { attribute, wanted, given })
    })
}

/// The attributes that the rules write and that some index, named in the rules or not, would refuse for their type or
/// their length.
pub fn written_key_problems(rules: &Rules, table: &TableDescription) -> Vec<TableProblem> {
    let mistyped = mistyped_keys(rules, table).map(|MistypedKey { attribute, wanted, given }| {
        let users = indexes(table).into_iter().filter(|index| index.keys.iter().any(|key| key == attribute));
        TableProblem {
            problem: format!(
                "`{attribute}` is a key of {} with the type {wanted} and the rules write {given}, so DynamoDB would refuse those repairs",
                Vec::from_iter(users.map(|index| index.name)).join(" and ")
            ),
            remedy: format!(
                "write it as {wanted}, or use another attribute; for an index key, {{ from = \"…\", type = \"{wanted}\" }} copies one"
            ),
        }
    });
    mistyped.chain(rules.indexes.iter().filter_map(|rule| long_key_problem(rule, table))).collect()
}

/// A key that one rule removes, and that another of the table's indexes needs without its rule saying so.
pub struct SharedKey {
    pub problem: TableProblem,
    /// False when the other index has no rule for these types, and so may hold none of their items.
    pub is_certain: bool,
}

pub fn shared_keys(rules: &Rules, table: &TableDescription) -> Vec<SharedKey> {
    let (indexes, mut found) = (indexes(table), Vec::new());
    for rule in rules.indexes.iter().filter(|rule| indexes.iter().any(|index| index.name == rule.name.as_str())) {
        for other in &indexes {
            let is_for_these_types = |each: &&IndexRule| each.types.iter().any(|name| rule.types.contains(name));
            let of_other = || rules.indexes.iter().filter(|each| each.name.as_str() == other.name);
            let its_rules = Vec::from_iter(of_other().filter(is_for_these_types));
            let has_keys_of_its_own = other.keys.iter().any(|key| !rule.lists(key) && !rules.table.is_key(key));
            let is_unlisted = |key: &&String| rule.lists(key) && !of_other().any(|each| each.lists(key));
            let Some(key) = other.keys.iter().find(is_unlisted).filter(|_| has_keys_of_its_own) else { continue };
            let (name, other) = (&rule.name, &other.name);
            let problem = TableProblem {
                problem: format!(
                    "`{key}` is also a key of {other}, so removing it for {name} takes an item out of both"
                ),
                remedy: format!("list `{key}` among the keys of a rule for {other} too"),
            };
            found.push(SharedKey { problem, is_certain: !its_rules.is_empty() });
        }
    }
    found
}

/// A sort key may be only half as long as a partition key.
fn long_key_problem(rule: &IndexRule, table: &TableDescription) -> Option<TableProblem> {
    let attribute = rule.keys().first().filter(|_| rule.partition_keys == Some(1))?.attribute.as_str();
    let sorts_by_it = |key: &KeySchemaElement| key.key_type == KeyType::Range && key.attribute_name == attribute;
    let (index, _) = secondary_indexes(table).find(|(_, schema)| schema.iter().any(sorts_by_it))?;
    Some(TableProblem {
        problem: format!(
            "partition_keys = 1 lets `{attribute}` be 2,048 bytes, but it is a sort key of {index}, which takes 1,024"
        ),
        remedy: "take partition_keys out of that rule".to_owned(),
    })
}

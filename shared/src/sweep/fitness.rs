//! Whether a table is one that these rules may write to. `backfill` refuses, and `doctor` fails, on these.

use aws_sdk_dynamodb::types::{KeySchemaElement, KeyType, MultiRegionConsistency, TableDescription};

use crate::rules::{IndexRule, Rules};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}; {remedy}")]
pub struct Unfit {
    pub problem: String,
    pub remedy: String,
}

/// The partition key's attributes first.
pub fn key_names(schema: &[KeySchemaElement]) -> Vec<&str> {
    let of = |wanted: KeyType| {
        schema.iter().filter(move |key| key.key_type == wanted).map(|key| key.attribute_name.as_str())
    };
    of(KeyType::Hash).chain(of(KeyType::Range)).collect()
}

/// A missing index does not count: filling its keys first, and creating it afterwards, is the cheaper order.
pub fn unfit_to_write(rules: &Rules, table: &TableDescription) -> Option<Unfit> {
    let mistyped = || rules.indexes.iter().find_map(|rule| unfit_key_types(rule, table));
    unfit_keys(rules, table).or_else(|| unfit_replicas(rules, table)).or_else(mistyped)
}

pub fn unfit_keys(rules: &Rules, table: &TableDescription) -> Option<Unfit> {
    let found = key_names(table.key_schema());
    (found != Vec::from_iter(rules.table.keys())).then(|| Unfit {
        problem: rules.table.key_mismatch(&found),
        remedy: "correct partition_key and sort_key in the rules".to_owned(),
    })
}

pub fn unfit_replicas(rules: &Rules, table: &TableDescription) -> Option<Unfit> {
    let is_eventual =
        !table.replicas().is_empty() && table.multi_region_consistency() != Some(&MultiRegionConsistency::Strong);
    (is_eventual && !rules.table.single_writer_region).then(|| Unfit {
        problem: "this is an eventually consistent global table, where a repair can erase another region's write"
            .to_owned(),
        remedy: "if all writers are in this region, set single_writer_region = true under [table]".to_owned(),
    })
}

pub fn unfit_indexes(rule: &IndexRule, table: &TableDescription) -> Option<Unfit> {
    let global = table.global_secondary_indexes().iter().map(|index| (index.index_name(), index.key_schema()));
    let local = table.local_secondary_indexes().iter().map(|index| (index.index_name(), index.key_schema()));
    let Some((_, schema)) = global.chain(local).find(|(name, _)| *name == Some(&rule.name)) else {
        return Some(Unfit {
            problem: format!("the table has no index `{}`", rule.name),
            remedy: "create it, or correct the rule's name".to_owned(),
        });
    };
    let names = key_names(schema);
    let stray = rule.keys.iter().find(|key| !names.contains(&key.attribute.as_str())).map(|key| Unfit {
        problem: format!("`{}` is no key of the index `{}`, whose keys are {names:?}", key.attribute, rule.name),
        remedy: "name the index's key attributes in the rule's keys".to_owned(),
    });
    stray.or_else(|| unfit_key_types(rule, table))
}

fn unfit_key_types(rule: &IndexRule, table: &TableDescription) -> Option<Unfit> {
    rule.keys.iter().find_map(|key| {
        let defined =
            table.attribute_definitions().iter().find(|defined| defined.attribute_name == key.attribute.as_str())?;
        let (found, built) = (defined.attribute_type.as_str(), key.kind().tag());
        (found != built).then(|| Unfit {
            problem: format!(
                "the table has `{}` as {found} and the rules write {built}, so every write would be refused",
                key.attribute
            ),
            remedy: format!("a template builds S; write {{ from = \"…\", type = \"{found}\" }} to copy an attribute"),
        })
    })
}

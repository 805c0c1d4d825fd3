//! From a query's options to its spans.

use std::collections::BTreeSet;

use super::cases::possible_cases;
use super::conditions::{InputTest, Reading};
use super::layout::{Layout, SHARD, Target};
use super::partitions::{partitions, too_many};
use super::projection::Projection;
use super::spans::{Narrowing, Span, merged};
use super::{MAX_PARTITIONS, QueryError};
use crate::ask::{Fact, Facts};
use crate::item::Item;
use crate::rules::{Rules, TypeRule};
use crate::schema::IndexSchema;

/// Without a name, it is the table.
pub(super) fn index_of(
    rules: &Rules,
    entity: &TypeRule,
    name: Option<&str>,
    facts: &Facts,
) -> Result<IndexSchema, QueryError> {
    let Some(name) = name else { return Ok(IndexSchema::whole("", rules.table.keys().map(str::to_owned).collect())) };
    let own = rules.indexes_of(entity).find(|rule| !rule.is_retired && rule.name.as_str() == name);
    let described = if let Fact::Known(indexes) = &facts.indexes {
        Some(indexes.iter().find(|index| index.name == name))
    } else {
        None
    };
    let is_of_others = rules.with_observed().indexes.iter().any(|rule| rule.name.as_str() == name);
    match (own, described) {
        (Some(_), Some(Some(index))) => Ok(index.clone()),
        (None, Some(Some(index))) if !is_of_others || Target::new(rules, entity, index).rule.is_some() => {
            Ok(index.clone())
        }
        (Some(_), Some(None)) => {
            Err(QueryError::new(format!("the table has no index `{name}`; `typestamp doctor` prints its definition")))
        }
        (Some(rule), None) if rule.partition_key_count() > 0 => Ok(IndexSchema {
            partition_key_count: rule.partition_key_count(),
            ..IndexSchema::whole(name, rule.attributes().map(str::to_owned).collect())
        }),
        (Some(_), None) => {
            Err(QueryError::new(format!("only the table can tell the keys of `{name}`; grant dynamodb:DescribeTable")))
        }
        (None, _) => {
            let live = rules.indexes_of(entity).filter(|rule| !rule.is_retired).map(|rule| rule.name.as_str());
            Err(QueryError::undecided(format!(
                "no live rule puts {} into the index `{name}`; its indexes are {:?}",
                entity.name,
                Vec::from_iter(live)
            )))
        }
    }
}

pub(super) fn plan(
    rules: &Rules,
    entity: &TypeRule,
    index: &IndexSchema,
    asked: &Item<'_>,
) -> Result<(Vec<InputTest>, Vec<Span>), QueryError> {
    let target = Target::new(rules, entity, index);
    let mut layouts = target.layouts(&|name| asked.stored(name).is_some());
    let tests_for = |layouts: &[Layout<'_>]| -> Result<Vec<_>, _> {
        let test_of = |name: &str, value| InputTest::new(name, value, Reading::of(name, entity, layouts));
        asked.attributes().iter().map(|each| test_of(&each.name, each.value)).collect()
    };
    // Each case reads `where` as its own keys do. One that is ruled out has no say in how the others read it.
    layouts.retain(|layout| {
        let (Some(rule), Some((position, _))) = (target.rule, layout.case) else { return true };
        !tests_for(std::slice::from_ref(layout)).is_ok_and(|tests| !possible_cases(rule, &tests)[position])
    });
    let tests = tests_for(&layouts)?;
    if let Some(test) = tests.iter().find(|test| test.name == SHARD || test.name == "$type") {
        return Err(QueryError::new(format!(
            "`where` cannot name `{}`; a query reads every shard of one type",
            test.name
        )));
    }
    Projection { rules, index }.require_inputs(entity, &tests)?;

    let mut spans = Vec::new();
    for layout in &layouts {
        let partitions = partitions(&target, layout, &tests)?;
        for (partition, chosen) in &partitions {
            spans.extend(
                Narrowing { entity, layout, tests: &tests, partition, chosen }.spans(MAX_PARTITIONS / partitions.len()),
            );
        }
        if BTreeSet::from_iter(spans.iter().map(|span| &span.partition)).len() > MAX_PARTITIONS {
            return Err(too_many());
        }
    }
    Ok((tests, merged(spans)))
}

//! From a query's options to its spans.

use std::collections::BTreeSet;

use super::cases::possible_cases;
use super::conditions::{InputTest, Reading};
use super::layout::{SHARD, Target};
use super::partitions::{partitions, too_many};
use super::spans::{Narrowing, Span, merged};
use super::{MAX_PARTITIONS, QueryError};
use crate::ask::{Fact, Facts};
use crate::item::{Item, Path};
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
    let layouts = target.layouts(&|name| asked.stored(name).is_some());
    let test_of = |name: &str, value| InputTest::new(name, value, Reading::of(name, entity, &layouts));
    let tests: Vec<_> =
        asked.attributes().iter().map(|each| test_of(&each.name, each.value)).collect::<Result<_, _>>()?;
    if let Some(test) = tests.iter().find(|test| test.name == SHARD || test.name == "$type") {
        return Err(QueryError::new(format!(
            "`where` cannot name `{}`; a query reads every shard of one type",
            test.name
        )));
    }
    require_projected(rules, entity, index, &tests)?;

    let is_possible = target.rule.map(|rule| possible_cases(rule, &tests)).unwrap_or_default();
    let mut spans = Vec::new();
    for layout in layouts.iter().filter(|layout| layout.case.is_none_or(|(position, _)| is_possible[position])) {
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

/// An attribute that the index lacks would look absent on every item, and the answer would be short.
fn require_projected(
    rules: &Rules,
    entity: &TypeRule,
    index: &IndexSchema,
    tests: &[InputTest],
) -> Result<(), QueryError> {
    let has = |name: &str| {
        rules.table.is_key(name)
            || index.projects(name)
            || Path::nested(name).is_some_and(|path| index.projects(path.root))
    };
    let lacks = |name: &str, needs_it: &str| {
        QueryError::new(format!(
            "the index `{}` does not project `{name}`, which {needs_it}; project it, or query another index",
            index.name
        ))
    };
    for test in tests {
        let mut needed = entity.sources_of(&test.name).chain((!test.reading.is_capture).then_some(test.name.as_str()));
        needed.find(|name| !has(name)).map_or(Ok(()), |name| Err(lacks(name, "`where` tests")))?;
    }
    let tells_by_match = entity.matcher.as_ref().is_some_and(|matcher| matcher.reads().all(|name| has(name)));
    let mut telling = rules.table.discriminators.iter().map(|name| name.as_str());
    if index.projects_all() || tells_by_match || telling.clone().any(has) {
        return Ok(());
    }
    let lacking = telling.next().or_else(|| rules.shape_reads().find(|name| !has(name)));
    lacking.map_or(Ok(()), |name| Err(lacks(name, "tells the type")))
}

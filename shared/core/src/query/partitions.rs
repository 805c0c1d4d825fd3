//! The partitions that can hold an item which meets `where`.

use std::collections::BTreeMap;

use super::choices::{Choice, buckets, instants, listed};
use super::comparable::Comparable;
use super::conditions::InputTest;
use super::filters::{date_of, finest_unit, shaping};
use super::layout::{KeyLayout, Layout, Piece, SHARD, Target, filters_of};
use super::{MAX_PARTITIONS, QueryError};
use crate::item::{Kind, Scalar};
use crate::rules::{Field, Filter};

const MAX_KEY_BYTES: usize = 2_048;

/// One choice for each input of the partition key.
pub(super) type Chosen<'r> = BTreeMap<&'r str, Choice>;

pub(super) fn too_many() -> QueryError {
    QueryError::new("this query would read more than 10,000 partitions; narrow its range or its one_of")
}

/// Each with the values of its partition key.
pub(super) fn partitions<'r>(
    target: &Target<'r>,
    layout: &Layout<'r>,
    tests: &[InputTest],
) -> Result<Vec<(Vec<Comparable>, Chosen<'r>)>, QueryError> {
    let mut fields = BTreeMap::<&str, Vec<Option<&Field>>>::new();
    for key in layout.partition() {
        for piece in &key.pieces {
            match piece {
                Piece::Text(_) => {}
                Piece::Input(name, field) => fields.entry(name).or_default().push(*field),
                Piece::Unknown => {
                    let attribute = key.attribute;
                    return Err(QueryError::new(format!(
                        "a part of `{attribute}` has no name for `where` to give; name it in the type's `match`"
                    )));
                }
            }
        }
    }
    let mut all = vec![Chosen::new()];
    for (name, fields) in fields {
        let choices = choices_of(target, layout, name, &fields, tests.iter().find(|test| test.name == name))?;
        if all.len() * choices.len() > MAX_PARTITIONS {
            return Err(too_many());
        }
        let extended = |chosen: &Chosen<'r>| {
            Vec::from_iter(
                choices.iter().map(|choice| chosen.clone().into_iter().chain([(name, choice.clone())]).collect()),
            )
        };
        all = all.iter().flat_map(extended).collect();
    }
    let with_key = |chosen: Chosen<'r>| {
        Some((layout.partition().iter().map(|key| value_of(key, &chosen)).collect::<Option<_>>()?, chosen))
    };
    Ok(all.into_iter().filter_map(with_key).collect())
}

fn choices_of(
    target: &Target<'_>,
    layout: &Layout<'_>,
    name: &str,
    fields: &[Option<&Field>],
    test: Option<&InputTest>,
) -> Result<Vec<Choice>, QueryError> {
    if name == SHARD {
        let shards = target.rule.and_then(|rule| rule.shards).unwrap_or(1);
        return Ok((0..shards).filter_map(|shard| Choice::of(Scalar::string(shard.to_string()))).collect());
    } else if let Some(listed) = listed(name, test, layout, target.entity.captures(name)) {
        return Ok(listed);
    }
    let units: Option<Vec<_>> = fields.iter().map(|field| Some(finest_unit(date_of(filters_of(*field))?.0))).collect();
    let unit = units.and_then(|units| units.into_iter().min());
    let absent = test.filter(|test| test.accepts_absent).map(|_| Choice::Absent);
    if let Some((unit, [Some(first), Some(last)])) = unit.zip(test.map(|test| instants(&test.range))) {
        let bucket_of =
            |time| Vec::from_iter(fields.iter().map(|field| Choice::During(time, time).text(*field, Kind::N)));
        return Ok(buckets(first, last, unit, MAX_PARTITIONS, bucket_of)
            .ok_or_else(too_many)?
            .into_iter()
            .chain(absent)
            .collect());
    }
    if let Some(Comparable::Text(start)) = test.and_then(|test| test.start.as_ref()) {
        let needs_no_more = |field: &Option<&Field>| matches!(shaping(filters_of(*field)), [Filter::First(letters), ..] if *letters <= start.chars().count());
        if fields.iter().all(needs_no_more) {
            return Ok(Choice::of(Scalar::string(start)).into_iter().chain(absent).collect());
        }
    }
    let ways = if unit.is_some() { "a value, one_of, or a range with both ends" } else { "a value or one_of" };
    Err(QueryError::undecided(format!(
        "the partition key needs `{name}`, and a query never scans; give it {ways} in `where`"
    )))
}

/// `None` if no item can have this key.
pub(super) fn value_of(key: &KeyLayout<'_>, chosen: &Chosen<'_>) -> Option<Comparable> {
    let value = match (key.built_as, &key.pieces[..]) {
        (None, [Piece::Input(name, _)]) => {
            let Choice::Value(wanted) = chosen.get(name)? else { return None };
            Comparable::of(wanted.given.kind, &wanted.given.text).filter(|_| wanted.given.kind.is_key_type())?
        }
        (kind, pieces) => {
            let text_of = |piece: &Piece<'_>| match piece {
                Piece::Text(text) => Some(text.clone()),
                Piece::Input(name, field) => chosen.get(name)?.text(*field, kind?),
                Piece::Unknown => None,
            };
            Comparable::of(kind?, &pieces.iter().map(text_of).collect::<Option<String>>()?)?
        }
    };
    (!value.is_empty() && value.cut_to(MAX_KEY_BYTES).is_none()).then_some(value)
}

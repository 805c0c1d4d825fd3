//! An item's table key, from what its type's `match` captures.

use std::collections::BTreeMap;

use super::QueryError;
use super::choices::Choice;
use super::layout::{KeyLayout, Piece};
use super::partitions::{Chosen, value_of};
use crate::item::{Item, Kind, Scalar};
use crate::rules::{Name, Rules, Test};

/// As DynamoDB JSON. `inputs` has the captures, and any key that has no pattern. Whatever else it has is passed over.
pub fn key(rules: &Rules, type_name: &str, inputs: &Item<'_>) -> Result<String, QueryError> {
    let entity = rules.declared(type_name).map_err(QueryError::new)?;
    let given = inputs.attributes().iter().filter_map(|each| Some((&*each.name, Choice::of(Scalar::of(each.value)?)?)));
    let chosen = Chosen::from_iter(given);
    let no_tests = [Vec::new()];
    let alternatives = entity.matcher.as_ref().map_or(&no_tests[..], |matcher| &matcher.alternatives);
    let mut first_mistake: Option<String> = None;
    for tests in alternatives {
        let values: Result<BTreeMap<_, _>, _> =
            rules.table.keys().map(|attribute| Ok((attribute, key_value(attribute, tests, &chosen)?))).collect();
        match values {
            Ok(values) => {
                let json = serde_json::to_string(&values).map_err(QueryError::new)?;
                let (key, is_key) =
                    (Item::parse(&json).map_err(QueryError::new)?, |name: &str| rules.table.is_key(name));
                if entity.matcher.as_ref().is_none_or(|matcher| matcher.given(&key, &is_key) != Some(false)) {
                    return Ok(json);
                }
                first_mistake = first_mistake.or(Some("it would not pass the type's `match`".to_owned()));
            }
            Err(mistake) => first_mistake = first_mistake.or(Some(mistake)),
        }
    }
    Err(QueryError::new(format!("cannot build the key of {}: {}", entity.name, first_mistake.unwrap_or_default())))
}

fn key_value(attribute: &str, tests: &[(Name, Test)], chosen: &Chosen<'_>) -> Result<Scalar, String> {
    let pattern =
        tests.iter().find(|(name, _)| name.as_str() == attribute).and_then(|(_, test)| match test.patterns()?[..] {
            [only] => Some(only),
            _ => None,
        });
    let from_pattern = pattern.map(|pattern| KeyLayout::of_pattern(attribute, pattern));
    let is_whole = |layout: &KeyLayout<'_>| !layout.pieces.iter().any(|piece| matches!(piece, Piece::Unknown));
    let layout = from_pattern.filter(is_whole).unwrap_or_else(|| KeyLayout::copy(attribute, attribute));
    if let Some((missing, _)) = layout.inputs().find(|(name, _)| !chosen.contains_key(name)) {
        return Err(format!("it needs `{missing}`, as a string or a number"));
    }
    let value = value_of(&layout, chosen).map(|value| value.scalar());
    // A value with a separator in it would give the key of another item.
    let reads_back = |value: &Scalar| {
        let (text, mut captures) = (value.text.as_str().into(), Default::default());
        let is_given = |name: &Name, captured: Option<&str>| {
            layout.built_as.is_none()
                || chosen.get(name.as_str()).and_then(|choice| choice.text(None, Kind::S)).as_deref() == captured
        };
        pattern.is_none_or(|pattern| {
            pattern.matches(&text, &mut captures) && pattern.names().all(|name| is_given(name, captures.get(name)))
        })
    };
    value.filter(reads_back).ok_or_else(|| {
        let inputs = Vec::from_iter(layout.inputs().map(|(name, _)| format!("`{name}`"))).join(" or ");
        format!("{inputs} does not fit `{attribute}`: it may be empty or too long, or hold a separator")
    })
}

//! A part of an item: only some paths, or all but those. Lists close up, as in DynamoDB's own projections.

use super::{Item, Kind, Path, Step, Value, write_string};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Only,
    AllBut,
}

/// What is left of each path that leads to a value.
type Rests<'r> = Vec<&'r [Step<'r>]>;

impl Item<'_> {
    /// As DynamoDB JSON.
    pub fn select(&self, keep: Keep, paths: &[Path<'_>]) -> String {
        let whole: Vec<Vec<_>> = paths.iter().map(|path| path.all_steps().collect()).collect();
        let members = select_members(self, keep, &whole.iter().map(Vec::as_slice).collect());
        format!("{{{}}}", members.join(","))
    }
}

fn after<'r>(rests: &Rests<'r>, step: Step<'_>) -> Rests<'r> {
    rests.iter().filter(|rest| rest.first() == Some(&step)).map(|rest| &rest[1..]).collect()
}

fn select_members(map: &Item<'_>, keep: Keep, rests: &Rests<'_>) -> Vec<String> {
    let mut members = Vec::new();
    for attribute in map.attributes() {
        if let Some(value) = select_value(attribute.value, keep, &after(rests, Step::Member(&attribute.name))) {
            let mut member = String::new();
            write_string(&mut member, &attribute.name);
            members.push(member + ":" + &value);
        }
    }
    members
}

/// `None` when nothing of it is kept.
fn select_value(value: Value<'_>, keep: Keep, rests: &Rests<'_>) -> Option<String> {
    let is_named = rests.iter().any(|rest| rest.is_empty());
    if is_named || rests.is_empty() || !matches!(value.kind(), Kind::M | Kind::L) {
        let mut whole = String::new();
        return (is_named == (keep == Keep::Only)).then(|| {
            value.write_json(&mut whole);
            whole
        });
    }
    let (parts, [open, close]) = match value.kind() {
        Kind::M => (select_members(&value.map()?, keep, rests), [r#"{"M":{"#, "}}"]),
        _ => {
            let element = |(position, element)| select_value(element, keep, &after(rests, Step::Position(position)));
            (value.members().into_iter().enumerate().filter_map(element).collect(), [r#"{"L":["#, "]}"])
        }
    };
    (keep == Keep::AllBut || !parts.is_empty()).then(|| [open, &parts.join(","), close].concat())
}

//! A part of an item: only some paths, or all but those. Lists close up, as in DynamoDB's own projections.

use super::{Item, Kind, Path, Step, Value, write_string};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Only,
    AllBut,
}

/// What is left of each path that leads to a value.
type Rests<'r> = Vec<&'r [Step<'r>]>;

impl<'a> Item<'a> {
    /// Every value that hiding this name takes out: the attribute of that name, and all that the path leads to.
    pub fn values_named(&self, name: &str) -> Vec<Value<'a>> {
        let mut found = Vec::from_iter(self.stored(name));
        if let Some(path) = Path::nested(name) {
            let start = Vec::from_iter(self.stored(path.root));
            let step_on = |values: Vec<_>, step| values.into_iter().flat_map(|value| follow(value, step)).collect();
            found.extend(path.steps.into_iter().fold(start, step_on));
        }
        found
    }

    /// As DynamoDB JSON.
    pub fn select(&self, keep: Keep, paths: &[Path<'_>]) -> String {
        let whole: Vec<Vec<_>> = paths.iter().map(|path| path.all_steps().collect()).collect();
        let members = select_members(self, keep, &whole.iter().map(Vec::as_slice).collect());
        format!("{{{}}}", members.join(","))
    }
}

/// The name of a member reaches into every element of a list.
fn follow<'a>(value: Value<'a>, step: Step<'_>) -> Vec<Value<'a>> {
    match (value.kind(), step) {
        (Kind::M, Step::Member(name)) => Vec::from_iter(value.map().and_then(|map| map.stored(name))),
        (Kind::L, Step::Member(_)) => value.members().into_iter().flat_map(|element| follow(element, step)).collect(),
        (Kind::L, Step::Position(position)) => Vec::from_iter(value.members().get(position).copied()),
        _ => Vec::new(),
    }
}

fn after<'r>(rests: &Rests<'r>, step: Step<'_>) -> Rests<'r> {
    rests.iter().filter(|rest| rest.first() == Some(&step)).map(|rest| &rest[1..]).collect()
}

/// To hide, `cards.number` means the `number` of every card.
fn in_element<'r>(rests: &Rests<'r>, keep: Keep, position: usize) -> Rests<'r> {
    let of_every_element = rests.iter().filter(|rest| keep == Keep::AllBut && matches!(rest[0], Step::Member(_)));
    after(rests, Step::Position(position)).into_iter().chain(of_every_element.copied()).collect()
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
    let whole = || {
        let mut json = String::new();
        value.write_json(&mut json);
        json
    };
    if rests.iter().any(|rest| rest.is_empty()) {
        return (keep == Keep::Only).then(whole);
    }
    let no_path_goes_on = rests.is_empty() || !matches!(value.kind(), Kind::M | Kind::L);
    if no_path_goes_on {
        return (keep == Keep::AllBut).then(whole);
    }
    let (parts, [open, close]) = match value.kind() {
        Kind::M => (select_members(&value.map()?, keep, rests), [r#"{"M":{"#, "}}"]),
        _ => {
            let element = |(position, element)| select_value(element, keep, &in_element(rests, keep, position));
            (value.members().into_iter().enumerate().filter_map(element).collect(), [r#"{"L":["#, "]}"])
        }
    };
    (keep == Keep::AllBut || !parts.is_empty()).then(|| [open, &parts.join(","), close].concat())
}

//! Runs the `[[examples]]` of the rules.

use anyhow::Result;
use typestamp_core::decide::{Finding, decide};
use typestamp_core::item::Item;
use typestamp_core::process::{NOTHING_EARLIER, Outcome, process};
use typestamp_core::rules::{Example, Name, Problem, Route, Rules, UNKNOWN};
use typestamp_core::stream::Op;

pub fn failures(rules: &Rules) -> Result<Vec<Problem>> {
    rules.examples.iter().filter_map(|example| failure_of(rules, example).transpose()).collect()
}

fn failure_of(rules: &Rules, example: &Example) -> Result<Option<Problem>> {
    let (rules, item) =
        (if example.with_observed { rules.with_observed() } else { rules }, Item::parse(&example.item)?);
    let old = example.old.as_deref().map(Item::parse).transpose()?;
    let is_a_delete = matches!(example.op, Op::Remove | Op::Expire);
    let images = if is_a_delete { [None, Some(&item)] } else { [Some(&item), old.as_ref()] };
    let mut outcome = process(rules, example.op, images, NOTHING_EARLIER);
    let of_routes = route_differences(rules, example, &outcome);
    let decision = outcome.decision.take().unwrap_or_else(|| decide(rules, &item));
    let mut differences = Vec::new();
    if decision.class.name() != example.entity.as_deref() {
        let [found, wanted] = [decision.class.name(), example.entity.as_deref()].map(|name| name.unwrap_or(UNKNOWN));
        differences.push(format!("its type is {found}, not {wanted}"));
    }
    let set = serde_json::to_string(&decision.repair.set_as_item())?;
    if let Some(wanted) = &example.set
        && !Item::parse(&set)?.changed_from(&Item::parse(wanted)?).is_empty()
    {
        differences.push(format!("the repair sets {set}, not {wanted}"));
    }
    // A removal loses a value, so an example that lists none expects none. A deleted item gets no repair.
    let removals = example.remove.as_deref().or((!is_a_delete).then_some(&[]));
    differences.extend(difference("the repair removes", decision.repair.remove, removals));
    let findings = decision.class.findings.iter().map(Finding::name).collect();
    differences.extend(difference("the findings are", findings, example.findings.as_deref()));
    differences.extend(of_routes);
    let message = format!("this example fails: {}", differences.join("; "));
    Ok((!differences.is_empty()).then(|| rules.problem(example.at, message, "correct the rules or the example")))
}

fn route_differences(rules: &Rules, example: &Example, outcome: &Outcome<'_, '_>) -> Vec<String> {
    let Some(wanted) = &example.routes else { return Vec::new() };
    let unknown = wanted.iter().filter(|name| rules.routes.iter().all(|route| route.name != **name));
    let mut differences: Vec<_> = unknown.map(|name| format!("no live route is named `{name}`")).collect();
    for (position, Route { name, .. }) in rules.routes.iter().enumerate() {
        match (wanted.contains(name), outcome.skip(position)) {
            (true, Some(skip)) => differences.push(format!("the route `{name}` does not take it: {}", skip.meaning())),
            (false, None) => differences.push(format!("the route `{name}` takes it too")),
            _ => {}
        }
    }
    differences
}

fn difference(what: &str, mut found: Vec<&str>, wanted: Option<&[Name]>) -> Option<String> {
    let mut wanted: Vec<_> = wanted?.iter().map(Name::as_str).collect();
    found.sort_unstable();
    wanted.sort_unstable();
    (found != wanted).then(|| format!("{what} {found:?}, not {wanted:?}"))
}

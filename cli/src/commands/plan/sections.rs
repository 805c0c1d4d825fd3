//! The plan as a report: what is destructive first, then what explains it.

use typestamp_core::item::{Canonical, Item, item_json};
use typestamp_core::undo::Key;
use typestamp_core::words::{brief, count, counted, key_text};

use super::summary::Plan;
use crate::census::Effect;
use crate::output::dollars;
use crate::report::{Cell, Report, Section};

pub fn report(plan: &Plan) -> Report {
    let all_of = |plan| [changes(plan), Vec::from_iter(shapes(plan)), consequences(plan)].into_iter().flatten();
    let mut sections = Vec::from_iter(all_of(plan));
    sections.extend(plan.verdict.section());
    if !plan.has_old_rules {
        let hint = "Give --from or --function to also see orphaned attributes, and routes that gain or lose items.";
        sections.push(Section::default().noting(Some(hint)));
    }
    if let Some(observed) = &plan.observed {
        sections.push(Section::major("If the observed rules were live too").noting(Some(verdict(observed))));
        sections.extend(all_of(observed));
    }
    Report { title: "typestamp plan", lead: headline(plan), figures: Vec::new(), sections }
}

/// A count of the items that were read, as an estimate for the table where that can be made.
fn figure(plan: &Plan, items: u64) -> Cell {
    let scaling = plan.sample.filter(|_| plan.estimate.is_some());
    Cell::Words(scaling.map_or_else(|| count(items), |sample| sample.estimate(items)))
}

fn verdict(plan: &Plan) -> String {
    let repairs = match &plan.estimate {
        Some(estimate) => format!("about {}", counted(estimate.repairs, "item")),
        None => counted(plan.counts.repairs, "item"),
    };
    let harm = match (plan.counts.is_harmless(), plan.sampled) {
        (false, _) if plan.has_old_rules && plan.verdict.fails.is_empty() && plan.verdict.accepted.is_empty() => {
            "The change of rules loses no value. What is listed below is due under the old rules too."
        }
        (false, _) => "Values would be lost, left stale or stay wrong: read on.",
        (true, false) => "No value is replaced or removed.",
        (true, true) => "No value of the sample is replaced or removed.",
    };
    let leak = match (plan.has_a_misspelt_omit(), plan.shown.is_empty()) {
        (true, _) => " A route would send what it is meant to omit.",
        (false, false) => " A route would send what it has hidden until now.",
        (false, true) => "",
    };
    format!("The rules would write to {repairs}. {harm}{leak}")
}

fn headline(plan: &Plan) -> Vec<Cell> {
    let read = counted(plan.counts.items, "item");
    let extent = match (&plan.estimate, plan.sampled) {
        (Some(all), _) => format!(": a sample of {read}. Counts are estimates for all {}.", count(all.items)),
        (None, true) => {
            format!(": a sample of {read}. The source does not tell its size, so counts are of the sample alone.")
        }
        (None, false) => format!(": {read}."),
    };
    vec![Cell::Data(plan.source.clone()), Cell::Words(format!("{extent} {}", verdict(plan)))]
}

fn section(title: &'static str, headings: &[&'static str], rows: Vec<Vec<Cell>>, note: &str) -> Option<Section> {
    Some(Section::table(title, headings, rows)?.noting((!note.is_empty()).then_some(note)))
}

fn key(plan: &Plan, key: &Key) -> Cell {
    let json = item_json(key);
    let names = plan.key_names.iter().map(String::as_str);
    Cell::Data(Item::parse(&json).map(|item| key_text(&item, names)).unwrap_or_default())
}

fn value(value: Option<&Canonical>) -> Cell {
    let shown = value.and_then(|value| value.value().ok()).map(brief);
    shown.map_or_else(|| Cell::Words("(none)".to_owned()), Cell::Data)
}

fn changes(plan: &Plan) -> Vec<Section> {
    let effects = [
        (Effect::Replaced, "Replaced", "These values are overwritten."),
        (
            Effect::Removed,
            "Removed",
            "The processor removes these at an item's next change, and a backfill with --allow-removals.",
        ),
        (
            Effect::Orphaned,
            "Orphaned",
            "These stay, and nothing keeps them right any more. To remove an index's keys, keep its rule with retire = true.",
        ),
    ];
    let shown = plan
        .shown
        .iter()
        .flat_map(|(route, names)| names.iter().map(|name| vec![Cell::Data(route.clone()), Cell::Data(name.clone())]));
    let mut sections =
        Vec::from_iter(section("Shown, and hidden until now", &["route", "attribute"], shown.collect(), ""));
    sections.extend(unmatched_omits(plan));
    sections.extend(effects.into_iter().flat_map(|(effect, title, note)| effect_section(plan, effect, title, note)));
    sections.extend(wrong_types(plan));
    sections.extend(effect_section(plan, Effect::Set, "Set where there was no value", ""));
    sections
}

fn unmatched_omits(plan: &Plan) -> Option<Section> {
    let rows = plan.unmatched_omits.iter().map(|each| {
        let near = match &each.items_have[..] {
            [] => Cell::Words("nothing like it".to_owned()),
            spellings => Cell::Data(spellings.join(", ")),
        };
        vec![Cell::Data(each.route.clone()), Cell::Data(each.omit.clone()), near]
    });
    let note = "A route sends whatever `omit` does not spell exactly. Correct the name, or list both.";
    section(
        "Names under omit that the items spell otherwise, or lack",
        &["route", "omit", "items have"],
        rows.collect(),
        note,
    )
}

fn effect_section(plan: &Plan, effect: Effect, title: &'static str, note: &str) -> Option<Section> {
    let due_anyway = plan.due_anyway.get(&effect).and_then(|counts| counts.values().max());
    let excuse = due_anyway
        .map(|&items| format!(" The old rules do the same on {}, which fails nothing.", counted(items, "item")));
    let note = &format!("{note}{}", excuse.unwrap_or_default());
    if plan.examples.is_empty() {
        let counts = plan.counts.of(effect).iter();
        let rows = counts.map(|(attribute, &items)| vec![Cell::Data(attribute.clone()), figure(plan, items)]);
        return section(title, &["attribute", "items"], rows.collect(), note);
    }
    let mut rows = Vec::new();
    for (attribute, &items) in plan.counts.of(effect) {
        let examples = plan.examples.iter().filter(|each| each.effect == effect && each.attribute == *attribute);
        for (position, each) in examples.take(if effect == Effect::Set { 1 } else { usize::MAX }).enumerate() {
            let lead =
                if position == 0 { [Cell::Data(attribute.clone()), figure(plan, items)] } else { Default::default() };
            let example =
                [key(plan, &each.example.key), value(each.example.before.as_ref()), value(each.example.after.as_ref())];
            rows.push(lead.into_iter().chain(example).collect());
        }
    }
    section(title, &["attribute", "items", "for example", "before", "after"], rows, note)
}

fn wrong_types(plan: &Plan) -> Option<Section> {
    let mut rows = Vec::new();
    for wrong in &plan.wrong_types {
        let why = Cell::Words(if wrong.declared { "its match fails" } else { "undeclared" }.to_owned());
        let mut lead =
            vec![Cell::Data(wrong.stored.clone()), why, Cell::Data(wrong.matches.clone()), figure(plan, wrong.items)];
        for example in wrong.keys.iter().map(|each| key(plan, each)).chain(wrong.keys.is_empty().then(Cell::default)) {
            let lead = std::mem::replace(&mut lead, vec![Cell::default(); 4]);
            rows.push(lead.into_iter().chain([example]).collect());
        }
    }
    let note = "A stored type stays until `typestamp backfill --restamp` is given its name.";
    section("Mistyped", &["stored type", "why", "keys match", "items", "for example"], rows, note)
}

fn shapes(plan: &Plan) -> Option<Section> {
    let mut rows = Vec::new();
    for (name, of_type) in &plan.types {
        for (position, each) in of_type.shapes.iter().enumerate() {
            let name = if position == 0 { Cell::Data(name.clone()) } else { Cell::default() };
            rows.push(vec![
                name,
                Cell::Data(each.shape.clone()),
                figure(plan, each.items),
                figure(plan, each.to_stamp),
            ]);
        }
        if let others @ 1.. = of_type.items - of_type.shapes.iter().map(|each| each.items).sum::<u64>() {
            rows.push(vec![
                Cell::default(),
                Cell::Words("other shapes".to_owned()),
                figure(plan, others),
                Cell::default(),
            ]);
        }
    }
    let takes_several = plan.types.iter().any(|(name, of_type)| !name.starts_with('$') && of_type.shapes.len() > 1);
    let note = if takes_several {
        "A type with several shapes may have too wide a match. Check that each is its own."
    } else {
        ""
    };
    section("The key shapes that each type takes", &["type", "shape", "items", "to stamp"], rows, note)
}

fn consequences(plan: &Plan) -> Vec<Section> {
    let routes = plan.counts.routes.iter().filter(|(_, change)| change.gains + change.loses > 0);
    let rows = routes
        .map(|(name, change)| vec![Cell::Data(name.clone()), figure(plan, change.gains), figure(plan, change.loses)]);
    let note = "Subscribers hear nothing of this until an item next changes.";
    let mut sections = Vec::from_iter(section("Routes", &["route", "gains", "loses"], rows.collect(), note));

    let cost = &plan.estimate.as_ref().unwrap_or(&plan.counts).cost;
    let (reads, writes, price) =
        (count(cost.read_units.ceil() as u64), count(cost.write_units), dollars(cost.backfill_usd));
    let cost = format!("A backfill takes about {reads} read and {writes} write units, for {price}.");
    let unknown = "This source does not list its indexes. With --table, the plan also finds those that are missing.";
    sections.push(Section::new("Cost").noting(Some(cost)).noting((!plan.knows_indexes).then_some(unknown)));

    let advice = "Add these to the table's definition. Creating an index after the backfill costs less.";
    let lacking = |definition| Section::new("Indexes that the table lacks").noting(Some(advice)).with_json(definition);
    sections.extend(plan.missing_indexes.as_ref().map(lacking));
    sections
}

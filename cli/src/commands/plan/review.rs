//! The plan as a review: what is destructive first, then what explains it.

use typestamp_core::item::{Canonical, Item, item_json};
use typestamp_core::undo::Key;

use super::census::Effect;
use super::render::{Block, Cell};
use super::report::Report;
use crate::output::{brief, count, counted, dollars, key_text};

pub fn of(report: &Report) -> Vec<Block> {
    let mut blocks = vec![Block::Title("typestamp plan".to_owned()), headline(report)];
    blocks.extend(changes(report));
    blocks.extend(shapes(report));
    blocks.extend(consequences(report));
    if !report.has_old_rules {
        blocks.push(words(
            "Give --from or --function to also see orphaned attributes, and routes that gain or lose items.",
        ));
    }
    if let Some(observed) = &report.observed {
        blocks.push(Block::Title("If the observed rules were live too".to_owned()));
        blocks.push(words(verdict(observed)));
        blocks.extend(changes(observed));
        blocks.extend(shapes(observed));
        blocks.extend(consequences(observed));
    }
    blocks
}

fn words(text: impl Into<String>) -> Block {
    Block::Paragraph(vec![Cell::Words(text.into())])
}

/// A count of the items that were read, as an estimate for the table where that can be made.
fn figure(report: &Report, items: u64) -> Cell {
    let scaling = report.sample.filter(|_| report.estimate.is_some());
    Cell::Words(scaling.map_or_else(|| count(items), |sample| sample.estimate(items)))
}

fn verdict(report: &Report) -> String {
    let repairs = match &report.estimate {
        Some(estimate) => format!("about {}", counted(estimate.repairs, "item")),
        None => counted(report.counts.repairs, "item"),
    };
    let harm = match (report.counts.is_harmless(), report.sampled) {
        (false, _) => "Values would be lost, left stale or stay wrong: read on.",
        (true, false) => "No value is replaced or removed.",
        (true, true) => "No value of the sample is replaced or removed.",
    };
    let leak = if report.has_a_misspelt_omit() { " A route would send what it is meant to omit." } else { "" };
    format!("The rules would write to {repairs}. {harm}{leak}")
}

fn headline(report: &Report) -> Block {
    let read = counted(report.counts.items, "item");
    let extent = match (&report.estimate, report.sampled) {
        (Some(all), _) => format!(": a sample of {read}. Counts are estimates for all {}.", count(all.items)),
        (None, true) => {
            format!(": a sample of {read}. The source does not tell its size, so counts are of the sample alone.")
        }
        (None, false) => format!(": {read}."),
    };
    Block::Paragraph(vec![Cell::Data(report.source.clone()), Cell::Words(format!("{extent} {}", verdict(report)))])
}

fn section(title: &str, headings: &[&'static str], rows: Vec<Vec<Cell>>, note: &str) -> Vec<Block> {
    if rows.is_empty() {
        return Vec::new();
    }
    let table = Block::Table { headings: headings.to_vec(), rows };
    [Block::Heading(title.to_owned()), table].into_iter().chain((!note.is_empty()).then(|| words(note))).collect()
}

fn key(report: &Report, key: &Key) -> Cell {
    let json = item_json(key);
    let names = report.key_names.iter().map(String::as_str);
    Cell::Data(Item::parse(&json).map(|item| key_text(&item, names)).unwrap_or_default())
}

fn value(value: Option<&Canonical>) -> Cell {
    let shown = value.and_then(|value| value.value().ok()).map(brief);
    shown.map_or_else(|| Cell::Words("(none)".to_owned()), Cell::Data)
}

fn changes(report: &Report) -> Vec<Block> {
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
    let mut blocks = unmatched_omits(report);
    blocks.extend(effects.into_iter().flat_map(|(effect, title, note)| effect_section(report, effect, title, note)));
    blocks.extend(wrong_types(report));
    blocks.extend(effect_section(report, Effect::Set, "Set where there was no value", ""));
    blocks
}

fn unmatched_omits(report: &Report) -> Vec<Block> {
    let rows = report.unmatched_omits.iter().map(|each| {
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

fn effect_section(report: &Report, effect: Effect, title: &str, note: &str) -> Vec<Block> {
    if report.examples.is_empty() {
        let counts = report.counts.of(effect).iter();
        let rows = counts.map(|(attribute, &items)| vec![Cell::Data(attribute.clone()), figure(report, items)]);
        return section(title, &["attribute", "items"], rows.collect(), note);
    }
    let mut rows = Vec::new();
    for (attribute, &items) in report.counts.of(effect) {
        let examples = report.examples.iter().filter(|each| each.effect == effect && each.attribute == *attribute);
        for (position, each) in examples.take(if effect == Effect::Set { 1 } else { usize::MAX }).enumerate() {
            let lead =
                if position == 0 { [Cell::Data(attribute.clone()), figure(report, items)] } else { Default::default() };
            let example = [
                key(report, &each.example.key),
                value(each.example.before.as_ref()),
                value(each.example.after.as_ref()),
            ];
            rows.push(lead.into_iter().chain(example).collect());
        }
    }
    section(title, &["attribute", "items", "for example", "before", "after"], rows, note)
}

fn wrong_types(report: &Report) -> Vec<Block> {
    let mut rows = Vec::new();
    for wrong in &report.wrong_types {
        let why = Cell::Words(if wrong.declared { "its match fails" } else { "undeclared" }.to_owned());
        let mut lead =
            vec![Cell::Data(wrong.stored.clone()), why, Cell::Data(wrong.matches.clone()), figure(report, wrong.items)];
        for example in wrong.keys.iter().map(|each| key(report, each)).chain(wrong.keys.is_empty().then(Cell::default))
        {
            let lead = std::mem::replace(&mut lead, vec![Cell::default(); 4]);
            rows.push(lead.into_iter().chain([example]).collect());
        }
    }
    let note = "A stored type stays until `typestamp backfill --restamp` is given its name.";
    section("Mistyped", &["stored type", "why", "keys match", "items", "for example"], rows, note)
}

fn shapes(report: &Report) -> Vec<Block> {
    let mut rows = Vec::new();
    for (name, of_type) in &report.types {
        for (position, each) in of_type.shapes.iter().enumerate() {
            let name = if position == 0 { Cell::Data(name.clone()) } else { Cell::default() };
            rows.push(vec![
                name,
                Cell::Data(each.shape.clone()),
                figure(report, each.items),
                figure(report, each.to_stamp),
            ]);
        }
        if let others @ 1.. = of_type.items - of_type.shapes.iter().map(|each| each.items).sum::<u64>() {
            rows.push(vec![
                Cell::default(),
                Cell::Words("other shapes".to_owned()),
                figure(report, others),
                Cell::default(),
            ]);
        }
    }
    let takes_several = report.types.iter().any(|(name, of_type)| !name.starts_with('$') && of_type.shapes.len() > 1);
    let note = if takes_several {
        "A type with several shapes may have too wide a match. Check that each is its own."
    } else {
        ""
    };
    section("The key shapes that each type takes", &["type", "shape", "items", "to stamp"], rows, note)
}

fn consequences(report: &Report) -> Vec<Block> {
    let routes = report.counts.routes.iter().filter(|(_, change)| change.gains + change.loses > 0);
    let rows = routes.map(|(name, change)| {
        vec![Cell::Data(name.clone()), figure(report, change.gains), figure(report, change.loses)]
    });
    let note = "Subscribers hear nothing of this until an item next changes.";
    let mut blocks = section("Routes", &["route", "gains", "loses"], rows.collect(), note);

    let cost = &report.estimate.as_ref().unwrap_or(&report.counts).cost;
    let (reads, writes) = (count(cost.read_units.ceil() as u64), count(cost.write_units));
    blocks.push(Block::Heading("Cost".to_owned()));
    blocks.push(words(format!(
        "A backfill takes about {reads} read and {writes} write units, for {}.",
        dollars(cost.backfill_usd)
    )));

    if let Some(definition) = &report.missing_indexes {
        blocks.push(Block::Heading("Indexes that the table lacks".to_owned()));
        blocks.push(words("Add these to the table's definition. Creating an index after the backfill costs less."));
        blocks.push(Block::Json(format!("{definition:#}")));
    } else if !report.knows_indexes {
        blocks.push(words(
            "This source does not list its indexes. With --table, the plan also finds those that are missing.",
        ));
    }
    blocks
}

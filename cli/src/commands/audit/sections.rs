//! The audit as a report.

use std::cmp::Reverse;

use typestamp_core::decide::Finding;
use typestamp_core::item::{Item, item_json};
use typestamp_core::words::{count, key_text};

use super::summary::Audit;
use crate::output::dollars;
use crate::report::{Report, Section};

fn bar(whole: u64, marked: u64) -> [f64; 2] {
    [whole as f64, marked as f64]
}

fn units(amount: f64) -> String {
    if amount < 100.0 { ((amount * 10.0).round() / 10.0).to_string() } else { count(amount.round() as u64) }
}

fn figures(audit: &Audit) -> [(String, &'static str); 4] {
    let (all, about) = (audit.estimate.as_ref(), if audit.estimate.is_some() { "≈ " } else { "" });
    [
        (count(all.map_or(audit.items, |all| all.items)), "items"),
        (count(audit.types.len() as u64), "types"),
        (format!("{about}{}", count(all.map_or(audit.repairs, |all| all.repairs.value))), "to repair"),
        (format!("{about}{}", dollars(audit.cost.backfill_usd * audit.factor())), "to backfill"),
    ]
}

pub fn report(audit: &Audit) -> Report {
    let all =
        [types, contents, findings, bad_inputs, shapes, repairs, indexes, leftovers, reads, cost, |audit: &Audit| {
            audit.verdict.section()
        }];
    let sections = all.into_iter().filter_map(|section| section(audit)).collect();
    Report { title: "typestamp audit", lead: vec![audit.headline().into()], figures: figures(audit).into(), sections }
}

fn types(audit: &Audit) -> Option<Section> {
    let mut types: Vec<_> = audit.types.iter().map(|(name, &items)| (name.as_str(), items)).collect();
    types.sort_by_key(|&(_, items)| Reverse(items));
    let untyped = audit.items - audit.types.values().sum::<u64>();
    types.insert(types.partition_point(|&(_, items)| items >= untyped), ("(no type)", untyped));
    let rows = types.into_iter().filter(|&(_, items)| items > 0).map(|(name, items)| {
        let repairs = audit.repairs_by_type.get(name).copied().unwrap_or(0);
        let share = format!("{:.1}%", items as f64 * 100.0 / audit.items as f64);
        (vec![name.to_owned(), audit.figure(items), share, audit.figure(repairs)], bar(items, repairs))
    });
    Some(Section::chart("Types", &["type", "items", "share", "to repair"], rows)?.with_legend(["items", "to repair"]))
}

fn contents(audit: &Audit) -> Option<Section> {
    const MAX_ATTRIBUTES: usize = 24;
    let mut types: Vec<_> = audit.contents.iter().map(|(name, contents)| (name, contents, audit.types[name])).collect();
    types.sort_by_key(|&(.., items)| Reverse(items));
    let rows = types.into_iter().map(|(name, contents, all)| {
        let share = |items: u64| if items == all { String::new() } else { format!(" {}%", (items * 100 / all).max(1)) };
        let others = all - contents.shapes.iter().map(|each| each.items).sum::<u64>();
        let shapes = contents.shapes.iter().map(|each| format!("{}{}", each.shape, share(each.items)));
        let shapes = shapes.chain((others > 0).then(|| format!("others{}", share(others))));
        let own = contents.attributes.iter().filter(|each| !audit.key_names.contains(&each.name));
        let mut attributes: Vec<_> =
            own.map(|each| format!("{} ({}{})", each.name, each.kinds.join("/"), share(each.items))).collect();
        if attributes.len() > MAX_ATTRIBUTES {
            let more = attributes.drain(MAX_ATTRIBUTES..).count();
            attributes.push(format!("and {}{more} more", if contents.more_attributes { "over " } else { "" }));
        }
        (vec![name.clone(), Vec::from_iter(shapes).join(", "), attributes.join(", ")], [0.0; 2])
    });
    Section::chart("What each type holds", &["type", "key shapes", "attributes"], rows)
        .map(|section| section.noting(Some("A percentage says that only some of the type's items have it.".to_owned())))
}

fn findings(audit: &Audit) -> Option<Section> {
    let rows = Finding::ALL.iter().filter_map(|finding| {
        let items = *audit.findings.get(finding.name())?;
        let json = item_json(audit.examples.get(finding.name())?.first()?);
        let example = key_text(&Item::parse(&json).ok()?, audit.key_names.iter().map(String::as_str));
        Some((
            vec![finding.name().to_owned(), audit.figure(items), finding.meaning().to_owned(), example],
            bar(items, 0),
        ))
    });
    Section::chart("Findings", &["finding", "items", "meaning", "example"], rows)
}

fn shapes(audit: &Audit) -> Option<Section> {
    let rows = audit
        .unknown_shapes
        .iter()
        .map(|each| (vec![each.shape.clone(), audit.figure(each.items)], bar(each.items, 0)));
    let others =
        audit.findings.get(Finding::Unknown.name())? - audit.unknown_shapes.iter().map(|each| each.items).sum::<u64>();
    let rest = (others > 0).then(|| (vec!["other shapes".to_owned(), audit.figure(others)], bar(others, 0)));
    Section::chart("Key shapes that no type matches", &["shape", "items"], rows.chain(rest))
}

fn repairs(audit: &Audit) -> Option<Section> {
    let names: std::collections::BTreeSet<_> = audit.set.keys().chain(audit.remove.keys()).collect();
    let rows = names.into_iter().map(|name| {
        let [set, removed] = [&audit.set, &audit.remove].map(|counts| counts.get(name).copied().unwrap_or(0));
        (vec![name.clone(), audit.figure(set), audit.figure(removed)], bar(set + removed, removed))
    });
    let losing = (audit.repairs_with_removals > 0).then(|| audit.counted_items(audit.repairs_with_removals));
    let section = Section::chart("What a backfill would write", &["attribute", "set", "removed"], rows)?;
    let note = losing.map(|items| format!("{items} would lose attributes, which takes --allow-removals."));
    Some(section.with_legend(["set", "removed"]).noting(note))
}

fn indexes(audit: &Audit) -> Option<Section> {
    let rows = audit.indexes.iter().map(|index| {
        let (key, items) = index.hottest_partition.as_ref().map_or_else(Default::default, |hottest| {
            (hottest.key.clone(), format!("{}{}", if hottest.exact { "" } else { "≥ " }, audit.figure(hottest.items)))
        });
        (
            vec![index.name.clone(), audit.figure(index.members), audit.figure(index.members_after), key, items],
            bar(index.members_after, 0),
        )
    });
    let hot = audit.indexes.iter().filter(|index| index.hottest_partition.as_ref().is_some_and(|hottest| hottest.hot));
    let hot = hot.map(|index| index.name.as_str()).collect::<Vec<_>>().join(", ");
    let warning = (!hot.is_empty()).then(|| {
        format!("Warning: one partition holds most of {hot}. Past 1,000 writes a second it throttles the table's writers. Add #{{$shard}} to its partition key and set shards.")
    });
    Section::chart("Indexes", &["index", "members", "after backfill", "hottest partition", "its items"], rows)
        .map(|section| section.noting(warning))
}

fn bad_inputs(audit: &Audit) -> Option<Section> {
    let rows = audit.bad_inputs.iter().map(|each| {
        (
            vec![each.key.clone(), each.input.clone(), each.finding.to_owned(), audit.figure(each.items)],
            bar(each.items, 0),
        )
    });
    Section::chart("Keys that cannot be built", &["key", "input", "finding", "items"], rows)
}

fn leftovers(audit: &Audit) -> Option<Section> {
    let all = || audit.indexes.iter().flat_map(|index| index.leftovers.iter().map(move |each| (index, each)));
    let rows = all().map(|(index, each)| {
        (
            vec![
                index.name.clone(),
                each.r#type.clone(),
                audit.figure(each.items),
                audit.figure(each.removed_by_backfill),
            ],
            bar(each.items, 0),
        )
    });
    let some_stay = all().any(|(_, each)| each.removed_by_backfill < each.items);
    Section::chart(
        "Index keys on types that no rule gives them to",
        &["index", "type", "items", "backfill removes"],
        rows,
    )
    .map(|section| {
        section
            .noting(some_stay.then(|| "If no writer sets these on purpose, exclusive = true removes them.".to_owned()))
    })
}

fn reads(audit: &Audit) -> Option<Section> {
    let rows = audit.reads.iter().map(|each| {
        let (filtered, sparse) =
            (each.filtered_query_read_units * audit.factor(), each.sparse_index_read_units * audit.factor());
        (
            vec![format!("{} {}", each.of, each.name), audit.figure(each.items), units(filtered), units(sparse)],
            [filtered, sparse],
        )
    });
    let estimated = if audit.estimate.is_none() && audit.reads.iter().all(|each| each.exact) {
        ""
    } else {
        " Estimated from a sample of partitions."
    };
    let section = Section::chart(
        "Read units to fetch them all once",
        &["items of", "items", "filtered Query", "sparse index"],
        rows,
    );
    let note = format!("Eventually consistent. A filtered Query pays for every item of each partition.{estimated}");
    Some(section?.with_legend(["filtered Query", "sparse index"]).noting(Some(note)))
}

fn cost(audit: &Audit) -> Option<Section> {
    let (cost, prices) = (&audit.cost, audit.cost.prices);
    let about = if audit.estimate.is_some() { "≈ " } else { "" };
    let total = audit.estimate.as_ref().map_or_else(
        || dollars(cost.backfill_usd),
        |all| format!("≈ {} ± {}", dollars(all.backfill_usd.value), dollars(all.backfill_usd.margin)),
    );
    let row = |what: String, amount: f64, price: f64| {
        let amount = amount * audit.factor();
        vec![what, format!("{about}{}", units(amount)), format!("{about}{}", dollars(amount * price / 1e6))]
    };
    let rows = [
        row("backfill: scan".to_owned(), cost.scan_read_units, prices.units.read_price),
        row("backfill: table writes".to_owned(), cost.table_write_units as f64, prices.units.write_price),
        row("backfill: index writes".to_owned(), cost.index_write_units as f64, prices.units.write_price),
        vec!["backfill: all".to_owned(), String::new(), total],
        vec![
            format!("a month of {} wiped stamps a second", prices.wipes_per_second),
            String::new(),
            dollars(cost.wipes_usd_per_month),
        ],
    ];
    let note = format!(
        "At ${} and ${} per million write and read units. A wiped stamp costs {:.1} write units.",
        prices.units.write_price, prices.units.read_price, cost.write_units_per_wipe
    );
    Section::chart("Cost", &["for", "units", "price"], rows.into_iter().map(|row| (row, [0.0; 2])))
        .map(|section| section.noting(Some(note)))
}

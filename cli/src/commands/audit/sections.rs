//! The report as tables, which the terminal and the page both show.

use std::cmp::Reverse;

use typestamp_core::decide::Finding;
use typestamp_core::item::Item;
use typestamp_core::text::printable;

use super::report::Report;
use crate::output::{count, dollars, holds_figures, key_text};

const MAX_ROWS: usize = 40;

pub struct Section {
    pub title: &'static str,
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// Per row, for the page: a bar's whole length and its marked part, in percent.
    pub bars: Vec<[f64; 2]>,
    /// What the two parts of a bar mean.
    pub legend: Option<[&'static str; 2]>,
    pub note: Option<String>,
}

impl Section {
    fn new(
        title: &'static str,
        headings: &[&'static str],
        rows: impl Iterator<Item = (Vec<String>, [f64; 2])>,
    ) -> Self {
        let (mut rows, mut bars): (Vec<_>, Vec<_>) = rows.unzip();
        let note = (rows.len() > MAX_ROWS).then(|| format!("--json has {} more.", rows.len() - MAX_ROWS));
        rows.truncate(MAX_ROWS);
        let longest = bars.iter().map(|[whole, _]| *whole).fold(0.0, f64::max);
        bars = bars
            .iter()
            .filter(|_| longest > 0.0)
            .map(|bar| bar.map(|length| (length / longest * 1000.0).round() / 10.0))
            .collect();
        Self { title, headings: headings.to_vec(), rows, bars, legend: None, note }
    }

    fn noting(self, note: Option<String>) -> Self {
        Self {
            note: [note, self.note].into_iter().flatten().reduce(|first, second| format!("{first} {second}")),
            ..self
        }
    }

    pub fn is_figure(&self, column: &usize) -> bool {
        holds_figures(&self.rows, *column)
    }
}

fn bar(whole: u64, marked: u64) -> [f64; 2] {
    [whole as f64, marked as f64]
}

fn units(amount: f64) -> String {
    if amount < 100.0 { ((amount * 10.0).round() / 10.0).to_string() } else { count(amount.round() as u64) }
}

pub fn figures(report: &Report) -> [(String, &'static str); 4] {
    let (all, about) = (report.estimate.as_ref(), if report.estimate.is_some() { "≈ " } else { "" });
    [
        (count(all.map_or(report.items, |all| all.items)), "items"),
        (count(report.types.len() as u64), "types"),
        (format!("{about}{}", count(all.map_or(report.repairs, |all| all.repairs.value))), "to repair"),
        (format!("{about}{}", dollars(report.cost.backfill_usd * report.factor())), "to backfill"),
    ]
}

pub fn of(report: &Report) -> Vec<Section> {
    let all = [types, contents, findings, bad_inputs, shapes, repairs, indexes, leftovers, reads, cost];
    all.into_iter().map(|section| section(report)).filter(|section| !section.rows.is_empty()).collect()
}

fn types(report: &Report) -> Section {
    let mut types: Vec<_> = report.types.iter().map(|(name, &items)| (name.as_str(), items)).collect();
    types.sort_by_key(|&(_, items)| Reverse(items));
    let untyped = report.items - report.types.values().sum::<u64>();
    types.insert(types.len().min(MAX_ROWS - 1), ("(no type)", untyped));
    let rows = types.into_iter().filter(|&(_, items)| items > 0).map(|(name, items)| {
        let repairs = report.repairs_by_type.get(name).copied().unwrap_or(0);
        let share = format!("{:.1}%", items as f64 * 100.0 / report.items as f64);
        (vec![name.to_owned(), report.figure(items), share, report.figure(repairs)], bar(items, repairs))
    });
    Section {
        legend: Some(["items", "to repair"]),
        ..Section::new("Types", &["type", "items", "share", "to repair"], rows)
    }
}

fn contents(report: &Report) -> Section {
    const MAX_ATTRIBUTES: usize = 24;
    let mut types: Vec<_> =
        report.contents.iter().map(|(name, contents)| (name, contents, report.types[name])).collect();
    types.sort_by_key(|&(.., items)| Reverse(items));
    let rows = types.into_iter().map(|(name, contents, all)| {
        let share = |items: u64| if items == all { String::new() } else { format!(" {}%", (items * 100 / all).max(1)) };
        let shapes = contents.shapes.iter().map(|each| format!("{}{}", each.shape, share(each.items)));
        let own = contents.attributes.iter().filter(|each| !report.key_names.contains(&each.name));
        let mut attributes: Vec<_> =
            own.map(|each| format!("{} ({}{})", each.name, each.kinds.join("/"), share(each.items))).collect();
        if attributes.len() > MAX_ATTRIBUTES {
            let more = attributes.drain(MAX_ATTRIBUTES..).count();
            attributes.push(format!("and {more} more"));
        }
        (vec![name.clone(), Vec::from_iter(shapes).join(", "), attributes.join(", ")], [0.0; 2])
    });
    Section::new("What each type holds", &["type", "key shapes", "attributes"], rows)
        .noting(Some("A percentage says that only some of the type's items have it.".to_owned()))
}

fn findings(report: &Report) -> Section {
    let rows = Finding::ALL.iter().filter_map(|finding| {
        let items = *report.findings.get(finding.name())?;
        let json = report.examples.get(finding.name())?.first()?.to_string();
        let example = key_text(&Item::parse(&json).ok()?, report.key_names.iter().map(String::as_str));
        Some((
            vec![finding.name().to_owned(), report.figure(items), finding.meaning().to_owned(), example],
            bar(items, 0),
        ))
    });
    Section::new("Findings", &["finding", "items", "meaning", "example"], rows)
}

fn shapes(report: &Report) -> Section {
    let rows = report
        .unknown_shapes
        .iter()
        .map(|each| (vec![each.shape.clone(), report.figure(each.items)], bar(each.items, 0)));
    Section::new("Key shapes that no type matches", &["shape", "items"], rows)
}

fn repairs(report: &Report) -> Section {
    let names: std::collections::BTreeSet<_> = report.set.keys().chain(report.remove.keys()).collect();
    let rows = names.into_iter().map(|name| {
        let [set, removed] = [&report.set, &report.remove].map(|counts| counts.get(name).copied().unwrap_or(0));
        (vec![name.clone(), report.figure(set), report.figure(removed)], bar(set + removed, removed))
    });
    let losing = (report.repairs_with_removals > 0).then(|| report.counted_items(report.repairs_with_removals));
    Section {
        legend: Some(["set", "removed"]),
        ..Section::new("What a backfill would write", &["attribute", "set", "removed"], rows)
    }
    .noting(losing.map(|items| format!("{items} would lose attributes, which takes --allow-removals.")))
}

fn indexes(report: &Report) -> Section {
    let rows = report.indexes.iter().map(|index| {
        let (key, items) = index.hottest_partition.as_ref().map_or_else(Default::default, |hottest| {
            (hottest.key.clone(), format!("{}{}", if hottest.exact { "" } else { "≥ " }, report.figure(hottest.items)))
        });
        (
            vec![index.name.clone(), report.figure(index.members), report.figure(index.members_after), key, items],
            bar(index.members_after, 0),
        )
    });
    let hot = report.indexes.iter().filter(|index| index.hottest_partition.as_ref().is_some_and(|hottest| hottest.hot));
    let hot = hot.map(|index| printable(&index.name).to_string()).collect::<Vec<_>>().join(", ");
    let warning = (!hot.is_empty()).then(|| {
        format!("Warning: one partition holds most of {hot}. Past 1,000 writes a second it throttles the table's writers. Add #{{$shard}} to its partition key and set shards.")
    });
    Section::new("Indexes", &["index", "members", "after backfill", "hottest partition", "its items"], rows)
        .noting(warning)
}

fn bad_inputs(report: &Report) -> Section {
    let rows = report.bad_inputs.iter().map(|each| {
        (
            vec![each.key.clone(), each.input.clone(), each.finding.to_owned(), report.figure(each.items)],
            bar(each.items, 0),
        )
    });
    Section::new("Keys that cannot be built", &["key", "input", "finding", "items"], rows)
}

fn leftovers(report: &Report) -> Section {
    let all = || report.indexes.iter().flat_map(|index| index.leftovers.iter().map(move |each| (index, each)));
    let rows = all().map(|(index, each)| {
        (
            vec![
                index.name.clone(),
                each.r#type.clone(),
                report.figure(each.items),
                report.figure(each.removed_by_backfill),
            ],
            bar(each.items, 0),
        )
    });
    let some_stay = all().any(|(_, each)| each.removed_by_backfill < each.items);
    Section::new(
        "Index keys on types that no rule gives them to",
        &["index", "type", "items", "backfill removes"],
        rows,
    )
    .noting(some_stay.then(|| "If no writer sets these on purpose, exclusive = true removes them.".to_owned()))
}

fn reads(report: &Report) -> Section {
    let rows = report.reads.iter().map(|each| {
        let (filtered, sparse) =
            (each.filtered_query_read_units * report.factor(), each.sparse_index_read_units * report.factor());
        (
            vec![format!("{} {}", each.of, each.name), report.figure(each.items), units(filtered), units(sparse)],
            [filtered, sparse],
        )
    });
    let estimated = if report.estimate.is_none() && report.reads.iter().all(|each| each.exact) {
        ""
    } else {
        " Estimated from a sample of partitions."
    };
    let section = Section::new(
        "Read units to fetch them all once",
        &["items of", "items", "filtered Query", "sparse index"],
        rows,
    );
    Section { legend: Some(["filtered Query", "sparse index"]), ..section }.noting(Some(format!(
        "Eventually consistent. A filtered Query pays for every item of each partition.{estimated}"
    )))
}

fn cost(report: &Report) -> Section {
    let (cost, prices) = (&report.cost, report.cost.prices);
    let about = if report.estimate.is_some() { "≈ " } else { "" };
    let total = report.estimate.as_ref().map_or_else(
        || dollars(cost.backfill_usd),
        |all| format!("≈ {} ± {}", dollars(all.backfill_usd.value), dollars(all.backfill_usd.margin)),
    );
    let row = |what: String, amount: f64, price: f64| {
        let amount = amount * report.factor();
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
    Section::new("Cost", &["for", "units", "price"], rows.into_iter().map(|row| (row, [0.0; 2]))).noting(Some(note))
}

//! The audit's result. Serialised, it is the `--json` output.

use std::collections::BTreeMap;

use serde::Serialize;
use typestamp_core::decide::{Finding, Unbuilt};
use typestamp_core::undo::Key;
use typestamp_core::words::{count, counted};

use super::Prices;
use super::inventory::{Inventory, group_of_index};
use crate::accepted::{Accepted, Complaint, Verdict};
use crate::census::{AttributeUse, Census, Effect, Shape, Sums, read_units};
use crate::source::Sample;

const SECONDS_A_MONTH: f64 = 30.0 * 86_400.0;
/// From here, a backfill alone keeps one partition at its limit for ten seconds.
const LARGE_INDEX: u64 = 10_000;
/// Holds the items of the undeclared types that were too rare to keep by name.
const OTHER_TYPES: &str = "$other";

#[derive(Serialize)]
pub struct Audit {
    pub source: String,
    /// Whether `--sample` may have ended the reading early.
    pub sampled: bool,
    #[serde(rename = "clean")]
    pub is_clean: bool,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub items: u64,
    pub bytes: u64,
    pub items_without_keys: u64,
    pub types: BTreeMap<String, u64>,
    /// By declared type.
    pub contents: BTreeMap<String, Contents>,
    pub findings: BTreeMap<&'static str, u64>,
    /// By finding, the keys of a few items.
    pub examples: BTreeMap<&'static str, Vec<Key>>,
    pub bad_inputs: Vec<BadInput>,
    pub unknown_shapes: Vec<Shape>,
    /// Items that a backfill would write.
    pub repairs: u64,
    pub repairs_with_removals: u64,
    pub repairs_by_type: BTreeMap<String, u64>,
    /// Items that would get another repair if the observed rules were live. Only with such rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_repairs: Option<u64>,
    pub set: BTreeMap<String, u64>,
    pub remove: BTreeMap<String, u64>,
    pub indexes: Vec<IndexReport>,
    pub reads: Vec<Reading>,
    pub cost: Cost,
    /// For the whole source, if this is a sample of one that tells its size. All other figures are the sample's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    #[serde(skip)]
    pub key_names: Vec<String>,
}

#[derive(Serialize)]
pub struct Contents {
    pub shapes: Vec<Shape>,
    pub attributes: Vec<AttributeUse>,
    /// Whether its items have more names than are counted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub more_attributes: bool,
}

#[derive(Serialize)]
pub struct Estimate {
    pub items: u64,
    pub types: BTreeMap<String, Estimated<u64>>,
    pub findings: BTreeMap<&'static str, Estimated<u64>>,
    pub repairs: Estimated<u64>,
    pub backfill_usd: Estimated<f64>,
    #[serde(skip)]
    pub sample: Sample,
}

#[derive(Serialize)]
pub struct Estimated<T> {
    pub value: T,
    pub margin: T,
}

impl Estimate {
    fn new(sample: Sample, audit: &Audit) -> Option<Self> {
        let scaled = |items: u64| Estimated { value: sample.scale(items), margin: sample.margin(items) };
        let cost = &audit.cost;
        // The writes are as uncertain as the number of repairs. Without any in the sample, one is taken to cost a unit.
        let units_a_repair =
            ((cost.table_write_units + cost.index_write_units) as f64 / audit.repairs.max(1) as f64).max(1.0);
        let margin = cost.prices.units.dollars(0.0, units_a_repair * sample.margin(audit.repairs) as f64);
        Some(Self {
            items: sample.of?,
            types: audit.types.iter().map(|(name, &items)| (name.clone(), scaled(items))).collect(),
            findings: audit.findings.iter().map(|(&name, &items)| (name, scaled(items))).collect(),
            repairs: scaled(audit.repairs),
            backfill_usd: Estimated { value: cost.backfill_usd * sample.factor(), margin },
            sample,
        })
    }
}

/// The items on which one input keeps one key from being built.
#[derive(Serialize)]
pub struct BadInput {
    pub finding: &'static str,
    pub input: String,
    pub key: String,
    pub items: u64,
}

#[derive(Serialize)]
pub struct IndexReport {
    pub name: String,
    pub members: u64,
    pub members_after: u64,
    /// After a backfill.
    pub hottest_partition: Option<Hottest>,
    pub leftovers: Vec<Leftover>,
}

#[derive(Serialize)]
pub struct Hottest {
    pub key: String,
    pub items: u64,
    /// If not, `items` is a floor.
    pub exact: bool,
    /// Whether it holds most of a large index.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hot: bool,
}

#[derive(Serialize)]
pub struct Leftover {
    pub r#type: String,
    pub items: u64,
    pub removed_by_backfill: u64,
}

/// Reading every item of a type, or every member of an index, once.
#[derive(Serialize)]
pub struct Reading {
    pub of: &'static str,
    pub name: String,
    pub items: u64,
    pub filtered_query_read_units: f64,
    pub sparse_index_read_units: f64,
    pub exact: bool,
}

#[derive(Serialize)]
pub struct Cost {
    #[serde(flatten)]
    pub prices: Prices,
    pub scan_read_units: f64,
    pub table_write_units: u64,
    pub index_write_units: u64,
    pub backfill_usd: f64,
    pub write_units_per_wipe: f64,
    pub wipes_usd_per_month: f64,
}

impl Cost {
    fn new(prices: Prices, all: Sums, declared: Sums) -> Self {
        let scan_read_units = read_units(all.bytes);
        let write_units_per_wipe = declared.restamp_units as f64 / declared.items.max(1) as f64;
        Self {
            prices,
            scan_read_units,
            table_write_units: all.table_units,
            index_write_units: all.index_units,
            backfill_usd: prices.units.dollars(scan_read_units, (all.table_units + all.index_units) as f64),
            write_units_per_wipe,
            wipes_usd_per_month: prices
                .units
                .dollars(0.0, write_units_per_wipe * prices.wipes_per_second * SECONDS_A_MONTH),
        }
    }
}

fn bad_input((unbuilt, &items): (&Unbuilt<'_>, &u64)) -> BadInput {
    BadInput { finding: unbuilt.finding.name(), input: unbuilt.input.to_owned(), key: unbuilt.key.to_owned(), items }
}

fn above_zero<'n>(counts: impl Iterator<Item = (&'n str, u64)>) -> BTreeMap<String, u64> {
    counts.filter(|&(_, count)| count > 0).map(|(name, count)| (name.to_owned(), count)).collect()
}

impl Audit {
    pub fn new(
        source: String,
        sample: Option<Sample>,
        inventory: &Inventory<'_>,
        prices: Prices,
        accepted: &Accepted,
    ) -> Self {
        let (census, rules) = (&inventory.census, inventory.census.layout.rules);
        let (all, declared) = (Sums::of(&census.sums), &census.sums[..rules.types.len()]);
        let by_type = || rules.slot_names().zip(declared);
        let undeclared =
            inventory.undeclared.ranked().into_iter().chain([(OTHER_TYPES, inventory.undeclared.forgotten)]);
        let found = || Finding::ALL.iter().zip(&census.findings).filter(|(_, found)| found.items > 0);
        let present =
            rules.types.iter().zip(&inventory.attributes).filter(|(rule, _)| census.sums[rule.position].items > 0);
        let contents = present.map(|(rule, attributes)| {
            let shapes = &census.shapes[rule.position];
            (
                rule.name.to_string(),
                Contents {
                    shapes: shapes.most_frequent(8),
                    attributes: attributes.ranked(),
                    more_attributes: attributes.is_cut,
                },
            )
        });
        let audit = Self {
            contents: contents.collect(),
            estimate: None,
            source,
            sampled: sample.is_some(),
            is_clean: all.repairs == 0 && !found().any(|(finding, _)| finding.is_problem()),
            verdict: accepted.judge(complaints(census)),
            items: all.items,
            bytes: all.bytes,
            items_without_keys: all.keyless,
            types: above_zero(by_type().map(|(name, sums)| (name, sums.items)).chain(undeclared)),
            findings: found().map(|(finding, found)| (finding.name(), found.items)).collect(),
            examples: found().map(|(finding, found)| (finding.name(), found.keys())).collect(),
            bad_inputs: census.unbuilt.iter().map(bad_input).collect(),
            unknown_shapes: inventory.unknown_shapes.most_frequent(20),
            repairs: all.repairs,
            repairs_with_removals: all.removals,
            repairs_by_type: above_zero(rules.slot_names().zip(&census.sums).map(|(name, sums)| (name, sums.repairs))),
            observed_repairs: rules.observed.as_ref().map(|_| inventory.observed_repairs),
            set: census.items_with(&[Effect::Set, Effect::Replaced]),
            remove: census.items_with(&[Effect::Removed]),
            indexes: index_reports(census),
            reads: readings(inventory),
            cost: Cost::new(prices, all, Sums::of(declared)),
            key_names: rules.table.keys().map(str::to_owned).collect(),
        };
        Self { estimate: sample.and_then(|sample| Estimate::new(sample, &audit)), ..audit }
    }

    /// A count of the items that were read, as an estimate for the table where that can be made.
    pub fn figure(&self, items: u64) -> String {
        self.estimate.as_ref().map_or_else(|| count(items), |estimate| estimate.sample.estimate(items))
    }

    /// The same with its noun.
    pub fn counted_items(&self, items: u64) -> String {
        if self.estimate.is_some() { format!("{} items", self.figure(items)) } else { counted(items, "item") }
    }

    /// How many items of the table one that was read stands for.
    pub fn factor(&self) -> f64 {
        self.estimate.as_ref().map_or(1.0, |estimate| estimate.sample.factor())
    }

    pub fn headline(&self) -> String {
        let state = match (self.is_clean, self.repairs) {
            (true, _) => "All are as the rules want.".to_owned(),
            (false, 0) => "None needs a repair, but see the findings.".to_owned(),
            (false, repairs) => format!("A backfill would repair {}.", self.counted_items(repairs)),
        };
        let sample = match &self.estimate {
            Some(all) => format!(
                " This is a sample: figures with ≈ are estimates for all {}, with a 95% margin.",
                count(all.items)
            ),
            None if self.sampled => " This is a sample: every figure is of the sample alone.".to_owned(),
            None => String::new(),
        };
        let keyless = match self.items_without_keys {
            0 => String::new(),
            items => format!(
                " Check [table] in the rules: {} without {}.",
                counted(items, "item"),
                self.key_names.join(" or ")
            ),
        };
        let observed = self.observed_repairs.map_or(String::new(), |items| {
            format!(" The observed rules would write to {}: `typestamp plan` shows what.", self.counted_items(items))
        });
        format!("{} in {}. {state}{observed}{sample}{keyless}", counted(self.items, "item"), self.source)
    }
}

fn complaints(census: &Census<'_>) -> Vec<Complaint> {
    let by_input = census.unbuilt.keys().map(|unbuilt| Complaint::about(unbuilt.finding.name(), unbuilt.input));
    let found =
        Finding::ALL.iter().zip(&census.findings).filter(|(finding, found)| found.items > 0 && finding.is_problem());
    let others = found.filter(|(finding, _)| census.unbuilt.keys().all(|unbuilt| unbuilt.finding != **finding));
    let effects = census.effects().into_keys().map(|(effect, name)| Complaint::about(effect.into(), name));
    by_input.chain(others.map(|(finding, _)| Complaint::of(finding.name()))).chain(effects).collect()
}

fn index_reports(census: &Census<'_>) -> Vec<IndexReport> {
    let layout = census.layout;
    let reports = layout.indexes.iter().zip(&census.indexes).map(|(index, counted)| {
        let exact = counted.partitions.forgotten == 0;
        let leftovers = counted.leftovers.iter().map(|(&slot, &(items, removed_by_backfill))| Leftover {
            r#type: layout.rules.types[slot].name.to_string(),
            items,
            removed_by_backfill,
        });
        IndexReport {
            name: index.schema.name.clone(),
            members: counted.members,
            members_after: counted.members_after,
            hottest_partition: counted.partitions.ranked().first().map(|&(key, items)| Hottest {
                key: key.to_owned(),
                items,
                exact,
                hot: counted.members_after >= LARGE_INDEX && items * 2 > counted.members_after,
            }),
            leftovers: leftovers.collect(),
        }
    });
    reports.collect()
}

fn readings(inventory: &Inventory<'_>) -> Vec<Reading> {
    let (census, layout) = (&inventory.census, inventory.census.layout);
    let indexes = layout.indexes.iter().zip(&census.indexes).enumerate().map(|(position, (index, counted))| {
        (
            "index",
            index.schema.name.as_str(),
            counted.members_after,
            counted.bytes_after,
            group_of_index(layout, position),
        )
    });
    let types = layout
        .rules
        .types
        .iter()
        .zip(&census.sums)
        .map(|(rule, sums)| ("type", rule.name.as_str(), sums.items, sums.bytes, rule.position));
    let filtered = inventory.partitions.filtered_read_units(group_of_index(layout, layout.indexes.len()));
    let readings =
        indexes.chain(types).filter(|(_, _, items, ..)| *items > 0).map(|(of, name, items, bytes, group)| Reading {
            of,
            name: name.to_owned(),
            items,
            // An estimate can miss a rare group's partitions, and reading them costs at least the group itself.
            filtered_query_read_units: filtered[group].max(read_units(bytes)),
            sparse_index_read_units: read_units(bytes),
            exact: inventory.partitions.is_exact(),
        });
    readings.collect()
}

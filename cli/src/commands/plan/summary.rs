//! The plan. Serialised, it is the `--json` output.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value as Json, json};
use typestamp_core::rules::Rules;
use typestamp_core::schema::Schema;
use typestamp_core::undo::Key;

use super::changes::{Changes, OTHER_NAMES};
use super::omits::{OmitCensus, UnmatchedOmit};
use crate::accepted::{Accepted, Complaint, MISTYPED, Verdict};
use crate::census::{Effect, Example, Prices, Sums, read_units};
use crate::index_definition::{KeyTypes, attribute_definitions, global_index};
use crate::source::Sample;

const SHAPES_SHOWN: usize = 8;

#[derive(Serialize)]
pub struct Plan {
    pub source: String,
    /// Of the items that were read.
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// By kind of change and attribute, how many of those items the old rules change in the same way.
    pub due_anyway: BTreeMap<Effect, BTreeMap<String, u64>>,
    /// By route, the attributes that it would show and hid before.
    pub shown: BTreeMap<String, BTreeSet<String>>,
    pub sampled: bool,
    /// The same counts for the whole source, if this is a sample of a source that tells its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Counts>,
    pub examples: Vec<EffectExample>,
    pub wrong_types: Vec<WrongType>,
    pub unmatched_omits: Vec<UnmatchedOmit>,
    pub types: BTreeMap<String, TypeReport>,
    /// What to add to the table, if the rules name indexes that it lacks.
    pub missing_indexes: Option<Json>,
    /// The step from the live rules to the whole file, if that has observed rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Box<Plan>>,
    #[serde(skip)]
    pub sample: Option<Sample>,
    #[serde(skip)]
    pub has_old_rules: bool,
    #[serde(skip)]
    pub knows_indexes: bool,
    #[serde(skip)]
    pub key_names: Vec<String>,
}

#[derive(Serialize)]
pub struct Counts {
    pub items: u64,
    pub repairs: u64,
    pub set: BTreeMap<String, u64>,
    pub replaced: BTreeMap<String, u64>,
    pub removed: BTreeMap<String, u64>,
    pub orphaned: BTreeMap<String, u64>,
    pub mistyped: u64,
    pub routes: BTreeMap<String, RouteChange>,
    pub cost: Cost,
}

#[derive(Serialize)]
pub struct RouteChange {
    pub gains: u64,
    pub loses: u64,
}

/// What a backfill would cost.
#[derive(Serialize)]
pub struct Cost {
    pub read_units: f64,
    pub write_units: u64,
    pub backfill_usd: f64,
}

#[derive(Serialize)]
pub struct EffectExample {
    pub effect: Effect,
    pub attribute: String,
    #[serde(flatten)]
    pub example: Example,
}

#[derive(Serialize)]
pub struct WrongType {
    pub stored: String,
    /// An undeclared one does not count as `mistyped`.
    pub declared: bool,
    pub matches: String,
    pub items: u64,
    pub keys: Vec<Key>,
}

#[derive(Serialize)]
pub struct TypeReport {
    pub items: u64,
    pub shapes: Vec<TypeShape>,
}

#[derive(Serialize)]
pub struct TypeShape {
    pub shape: String,
    pub items: u64,
    pub to_stamp: u64,
}

impl Counts {
    fn new(changes: &Changes<'_>, prices: Prices, scale: impl Fn(u64) -> u64) -> Self {
        let of = |effect| {
            changes.census.items_with(&[effect]).into_iter().map(|(name, items)| (name, scale(items))).collect()
        };
        let (all, routes) = (Sums::of(&changes.census.sums), changes.routes.iter());
        let (read_units, write_units) = (read_units(scale(all.bytes)), scale(all.table_units + all.index_units));
        Self {
            items: scale(all.items),
            repairs: scale(all.repairs),
            set: of(Effect::Set),
            replaced: of(Effect::Replaced),
            removed: of(Effect::Removed),
            orphaned: of(Effect::Orphaned),
            mistyped: scale(changes.mistyped.values().map(|examples| examples.items).sum()),
            routes: routes
                .map(|(name, [gains, loses])| {
                    ((*name).to_owned(), RouteChange { gains: scale(*gains), loses: scale(*loses) })
                })
                .collect(),
            cost: Cost { read_units, write_units, backfill_usd: prices.dollars(read_units, write_units as f64) },
        }
    }

    pub fn is_harmless(&self) -> bool {
        self.mistyped == 0 && [&self.replaced, &self.removed, &self.orphaned].iter().all(|counts| counts.is_empty())
    }

    pub fn of(&self, effect: Effect) -> &BTreeMap<String, u64> {
        match effect {
            Effect::Replaced => &self.replaced,
            Effect::Removed => &self.removed,
            Effect::Orphaned => &self.orphaned,
            Effect::Set => &self.set,
        }
    }
}

impl Plan {
    pub fn has_a_misspelt_omit(&self) -> bool {
        self.unmatched_omits.iter().any(|omit| !omit.items_have.is_empty())
    }

    pub fn new(
        source: &str,
        changes: &Changes<'_>,
        sample: Option<Sample>,
        schema: Option<&Schema>,
        prices: Prices,
        accepted: &Accepted,
    ) -> Self {
        let (rules, mut due_anyway) = (changes.rules(), BTreeMap::<_, BTreeMap<_, _>>::new());
        for (what @ (effect, name), all) in
            changes.census.effects().into_iter().filter(|((effect, _), _)| *effect != Effect::Set)
        {
            if let items @ 1.. = all.items - changes.harms.get(&what).map_or(0, |harm| harm.items) {
                due_anyway.entry(effect).or_default().insert(name.to_owned(), items);
            }
        }
        let unmatched_omits = Vec::from_iter(changes.omits.iter().filter_map(OmitCensus::unmatched));
        let shown = changes.newly_shown.iter().filter(|(_, names)| !names.is_empty());
        let examples = changes.census.effects().into_iter().flat_map(|((effect, name), all)| {
            // Those that the run fails for say more.
            changes.harms.get(&(effect, name)).unwrap_or(all).iter().map(move |example| EffectExample {
                effect,
                attribute: name.to_owned(),
                example: example.clone(),
            })
        });
        Self {
            source: source.to_owned(),
            counts: Counts::new(changes, prices, |count| count),
            verdict: accepted.judge(complaints(changes, &unmatched_omits)),
            due_anyway,
            shown: shown.map(|(route, names)| ((*route).to_owned(), names.clone())).collect(),
            sampled: sample.is_some(),
            estimate: sample
                .filter(|sample| sample.of.is_some())
                .map(|sample| Counts::new(changes, prices, |count| sample.scale(count))),
            examples: examples.collect(),
            wrong_types: wrong_types(changes),
            unmatched_omits,
            types: type_reports(changes),
            missing_indexes: schema.and_then(|schema| missing_indexes(rules, schema)),
            observed: None,
            sample,
            has_old_rules: changes.old.is_some(),
            knows_indexes: schema.is_some() || rules.indexes.is_empty(),
            key_names: rules.table.keys().map(str::to_owned).collect(),
        }
    }
}

fn complaints(changes: &Changes<'_>, omits: &[UnmatchedOmit]) -> Vec<Complaint> {
    let harms = changes.harms.keys().map(|&(effect, name)| Complaint::about(effect.into(), name));
    let mistyped = changes.harmful_types.iter().map(|stored| Complaint::about(MISTYPED, stored));
    let shown = changes.newly_shown.values().flatten().map(|name| Complaint::about("shown", name));
    let misspelt =
        omits.iter().filter(|omit| !omit.items_have.is_empty()).map(|omit| Complaint::about("omit", &omit.omit));
    harms.chain(mistyped).chain(shown).chain(misspelt).collect()
}

fn wrong_types(changes: &Changes<'_>) -> Vec<WrongType> {
    let declared = changes.mistyped.iter().map(|(&(stored, matches), examples)| WrongType {
        stored: stored.to_owned(),
        declared: true,
        matches: matches.to_owned(),
        items: examples.items,
        keys: examples.keys(),
    });
    let undeclared = changes.rules().slot_names().zip(&changes.undeclared).flat_map(|(matches, names)| {
        let wrong = move |(stored, items): (&str, u64)| WrongType {
            stored: stored.to_owned(),
            declared: false,
            matches: matches.to_owned(),
            items,
            keys: Vec::new(),
        };
        let mut ranked = names.ranked();
        let others =
            ranked.drain(ranked.len().min(SHAPES_SHOWN)..).map(|(_, items)| items).sum::<u64>() + names.forgotten;
        ranked.into_iter().chain((others > 0).then_some((OTHER_NAMES, others))).map(wrong)
    });
    declared.chain(undeclared).collect()
}

fn type_reports(changes: &Changes<'_>) -> BTreeMap<String, TypeReport> {
    let census = &changes.census;
    let present = changes.rules().slot_names().enumerate().filter(|(slot, _)| census.sums[*slot].items > 0);
    let reports = present.map(|(slot, name)| {
        let stamped = changes.newly_stamped[slot].most_frequent(usize::MAX);
        let shapes = census.shapes[slot].most_frequent(SHAPES_SHOWN).into_iter().map(|each| TypeShape {
            to_stamp: stamped
                .iter()
                .find(|other| other.shape == each.shape)
                .map_or(0, |found| found.items.min(each.items)),
            shape: each.shape,
            items: each.items,
        });
        (name.to_owned(), TypeReport { items: census.sums[slot].items, shapes: shapes.collect() })
    });
    reports.collect()
}

fn missing_indexes(rules: &Rules, schema: &Schema) -> Option<Json> {
    let (mut types, mut indexes) = (KeyTypes::new(), BTreeMap::new());
    for rule in rules.indexes.iter().filter(|rule| !rule.is_retired) {
        if schema.indexes.iter().all(|index| index.name != rule.name.as_str()) {
            indexes
                .entry(rule.name.as_str())
                .or_insert_with(|| global_index(rule, "THE_PARTITION_KEY_THAT_YOUR_WRITERS_SET", &mut types));
        }
    }
    let definitions = Vec::from_iter(indexes.into_values());
    (!definitions.is_empty()).then(
        || json!({ "AttributeDefinitions": attribute_definitions(&types), "GlobalSecondaryIndexes": definitions }),
    )
}

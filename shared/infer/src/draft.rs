//! The draft: shapes with their types' names.

use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::item::{Item, Kind, Value};
use typestamp_core::rules::is_legal_name;
use typestamp_core::schema::{IndexSchema, Schema};

use super::keys::captures::name_captures;
use super::keys::electro::Labels;
use super::keys::families::Families;
use super::keys::inner_words::{split_by_inner_words, split_by_repeats};
use super::keys::pattern::Shape;
use super::keys::separate::{exclude_narrower, is_odd_variant, labels, split_by_label};
use super::keys::shapes::Learner;
use super::keys::tokens::{Row, group, join_ragged_tails, likeness};
use super::library::{self, Library};
use super::naming::name_for;
use super::type_field::{self, TypeAttributes};
use super::{Options, spellings, table_indexes};
use crate::names::{is_named_like_a_type, plain};

const MAX_SHAPES: usize = 300;
/// Items that share less of their attribute names than this are probably of different types.
const UNLIKE: f64 = 0.25;
/// With fewer typed items than this, they cannot speak for many untyped ones.
const FEW_TYPED: usize = 3;

#[derive(Default)]
pub struct DraftType {
    pub aliases: Vec<String>,
    /// The name is in the data, and not our proposal.
    pub is_stored: bool,
    pub shapes: Vec<Shape>,
    /// Why its `match` is only a comment.
    pub doubt: Option<String>,
    pub notes: Vec<String>,
}

/// For one type in one index.
pub struct Proposal {
    pub entity: String,
    pub index: String,
    /// The attributes that it manages.
    pub keys: Vec<String>,
    /// Lines of TOML. Empty when nothing explains the keys.
    pub rule: Vec<String>,
    pub notes: Vec<String>,
    /// Why it is only observed, or has no rule.
    pub doubt: Option<String>,
}

impl Proposal {
    pub fn withdraw(&mut self, reason: &str) {
        (self.rule, self.notes, self.doubt) = (Vec::new(), Vec::new(), Some(reason.to_owned()));
    }
}

pub struct Draft<'a> {
    pub keys: Vec<String>,
    pub separator: char,
    pub libraries: Vec<Library>,
    pub type_attributes: TypeAttributes,
    /// `None` where each type has an attribute or a spelling of its own, or where a stamp would put items into an index.
    pub type_field: Option<String>,
    pub rows: Vec<Row<'a>>,
    /// The items that libraries keep for themselves.
    pub ignored: f64,
    /// The rows whose keys are odd variants of a shape, and get no pattern.
    pub odd_rows: Vec<usize>,
    pub types: BTreeMap<String, DraftType>,
    pub depth: Option<(Vec<String>, Vec<String>)>,
    pub uses_depth: bool,
    pub indexes: Vec<IndexSchema>,
    /// Whether the source describes the table. Otherwise the indexes are guessed from the names of attributes.
    pub knows_the_indexes: bool,
    pub proposals: Vec<Proposal>,
    pub has_live_indexes: bool,
    pub shows_items: bool,
}

fn rows_and_shapes<'a>(
    items: Vec<(Item<'a>, f64)>,
    keys: &[String],
    families: &Families,
) -> (Vec<Row<'a>>, Vec<Shape>) {
    let mut rows: Vec<_> = items.into_iter().map(|(item, weight)| Row::new(item, weight, keys, families)).collect();
    let kind_of = |row: &Row<'_>| {
        let types = row.texts().filter(|(name, _)| is_named_like_a_type(name)).map(|(_, text)| text.into_owned());
        Vec::from_iter(row.names().into_iter().map(str::to_owned).chain(types))
    };
    join_ragged_tails(&mut rows, kind_of);
    rows.sort_by(|one, other| one.tokens.cmp(&other.tokens));
    let shapes = Learner { rows: &rows, keys, labels: Labels::learn(&rows) }.shapes();
    let mut shapes = Vec::from_iter(shapes.into_iter().flat_map(|shape| split_by_inner_words(&rows, keys, shape)));
    shapes = shapes.into_iter().flat_map(|shape| split_by_repeats(&rows, keys, shape)).collect();
    shapes.sort_by_key(|shape| std::cmp::Reverse(shape.rows.len()));
    shapes.truncate(MAX_SHAPES);
    (rows, shapes)
}

impl<'a> Draft<'a> {
    pub fn new(keys: &[String], items: Vec<(Item<'a>, f64)>, schema: Option<&Schema>, options: &Options) -> Self {
        let libraries = library::detect(&items, &keys[0]);
        let is_bookkeeping =
            |(item, _): &(Item<'_>, f64)| libraries.iter().any(|library| library.keeps(item, &keys[0]));
        let (bookkeeping, items): (Vec<_>, Vec<_>) = items.into_iter().partition(is_bookkeeping);
        let families =
            Families::learn(&items, keys, options.separator.or(libraries.iter().find_map(|library| library.separator)));
        let (mut rows, shapes) = rows_and_shapes(items, keys, &families);

        let type_attributes = match &options.type_field {
            Some(given) => TypeAttributes { deciding: vec![given.clone()], ..TypeAttributes::default() },
            None => type_field::find(
                &rows,
                &shapes,
                keys,
                libraries.iter().filter_map(|each| each.type_attribute.clone()).collect(),
            ),
        };
        let stored = spellings::label(&mut rows, &shapes, &type_attributes.deciding);
        let stored_type = |(name, aliases)| (name, DraftType { aliases, is_stored: true, ..DraftType::default() });
        let depth = libraries.iter().find_map(|library| library.depth.clone());
        let mut draft = Self {
            keys: keys.to_vec(),
            separator: families.main_separator,
            types: stored.into_iter().map(stored_type).collect(),
            indexes: table_indexes::indexes(schema, &rows, keys),
            knows_the_indexes: schema.is_some(),
            ignored: bookkeeping.iter().map(|(_, weight)| weight).sum(),
            uses_depth: depth.is_some(),
            has_live_indexes: options.indexes,
            shows_items: options.show_items,
            type_field: None,
            odd_rows: Vec::new(),
            proposals: Vec::new(),
            depth,
            libraries,
            type_attributes,
            rows,
        };
        draft.type_field = options.type_field.clone().or_else(|| draft.choose_type_field());
        draft.place_all(shapes);
        draft
    }

    pub fn is_index_key(&self, attribute: &str) -> bool {
        self.indexes.iter().flat_map(|index| &index.keys).any(|key| key == attribute)
    }

    fn choose_type_field(&self) -> Option<String> {
        let is_free = |name: &String| !self.is_index_key(name) && self.rows.iter().all(|row| row.get(name).is_none());
        // `type_field` would get the type's name, which its readers do not know.
        let stores_classes = self.types.values().flat_map(|each| &each.aliases).any(|alias| alias.contains(','));
        match &self.type_attributes.deciding[..] {
            [] => std::iter::successors(Some("EntityType".to_owned()), |name| Some(format!("_{name}"))).find(is_free),
            [only] if !self.is_index_key(only) && !stores_classes => Some(only.clone()),
            _ => None,
        }
    }

    /// The items of a type: those that store it, and those of its shapes.
    pub fn rows_of(&self, name: &str) -> Vec<&Row<'a>> {
        let shaped: BTreeSet<_> = self.types[name].shapes.iter().flat_map(|shape| &shape.rows).collect();
        let rows = self.rows.iter().enumerate();
        rows.filter(|(position, row)| shaped.contains(position) || row.label.as_deref() == Some(name))
            .map(|(_, row)| row)
            .collect()
    }

    fn place_all(&mut self, shapes: Vec<Shape>) {
        let shapes: Vec<_> = shapes.into_iter().flat_map(|shape| split_by_label(&self.rows, shape)).collect();
        let is_odd = |rare: &Shape| shapes.iter().any(|common| is_odd_variant(&self.rows, rare, common));
        let (odd, mut shapes): (Vec<_>, Vec<_>) = shapes.iter().cloned().partition(is_odd);
        self.odd_rows = odd.into_iter().flat_map(|shape| shape.rows).collect();
        exclude_narrower(&self.rows, &mut shapes);
        let attributes = self.rows.iter().flat_map(Row::names).chain(self.type_field.as_deref()).map(plain).collect();
        shapes.iter_mut().for_each(|shape| name_captures(shape, &self.rows, &self.keys, &attributes));
        let is_the_only_shape = shapes.len() == 1;
        shapes.sort_by_key(|shape| shape.parts.len());
        shapes.into_iter().for_each(|shape| self.place(shape, is_the_only_shape));
    }

    fn place(&mut self, shape: Shape, is_the_only_shape: bool) {
        let counts = labels(&self.rows, &shape.rows);
        let names: Vec<_> = counts.keys().map(ToString::to_string).collect();
        match &names[..] {
            [] => {
                let doubt = self.doubt_about_unnamed(&shape, is_the_only_shape);
                let is_taken = |name: &str| {
                    self.types
                        .iter()
                        .any(|(taken, each)| taken == name || each.aliases.iter().any(|alias| alias == name))
                };
                self.types.insert(
                    name_for(&shape, is_taken),
                    DraftType { shapes: vec![shape], doubt, ..DraftType::default() },
                );
            }
            [name] => {
                let doubt = self.doubt_about_stored(name, &shape).map(str::to_owned);
                let entry = self.types.entry(name.clone()).or_default();
                entry.doubt = entry.doubt.take().or(doubt);
                entry.shapes.push(shape);
            }
            several => {
                let shares =
                    counts.iter().map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ");
                let pattern = shape.to_match(&self.keys, self.separator);
                let note = format!("No pattern for {pattern}: keys cannot tell its types apart ({shares}).");
                several.iter().for_each(|name| self.types.entry(name.clone()).or_default().notes.push(note.clone()));
            }
        }
    }

    fn doubt_about_stored(&self, name: &str, shape: &Shape) -> Option<&'static str> {
        let (typed, untyped): (Vec<usize>, Vec<_>) =
            shape.rows.iter().partition(|&&row| self.rows[row].label.is_some());
        let stored = |&row: &usize| self.rows[row].get(self.rows[row].type_attribute.as_ref()?);
        let known: BTreeSet<_> = typed.iter().map(|&row| self.own_names(row)).collect();
        let is_unlike = |names: BTreeSet<&str>| {
            names.len() >= 2 && known.iter().take(MAX_SHAPES).all(|known| likeness(known, &names) < UNLIKE)
        };
        if !is_legal_name(name) || typed.iter().filter_map(stored).any(|value| Value::string(value).is_none()) {
            Some("A stamp would not be spelled as your writers spell this type.")
        } else if untyped.iter().any(|&row| is_unlike(self.own_names(row))) {
            Some("Some untyped items of this shape have unlike attributes, and may be of another type.")
        } else if typed.len() < FEW_TYPED && untyped.len() > FEW_TYPED * typed.len() {
            Some("Too few items of this shape store their type to speak for the others.")
        } else if self.has_values_of_other_types(&typed, &untyped) {
            Some(
                "Some untyped items of this shape hold an attribute with another data type, which a reader may refuse.",
            )
        } else {
            None
        }
    }

    fn has_values_of_other_types(&self, typed: &[usize], untyped: &[usize]) -> bool {
        let kinds_of = |rows: &[usize]| {
            let attributes = rows.iter().flat_map(|&row| self.rows[row].item.attributes());
            // The sample keeps a long value as an empty list, so lists say nothing.
            let telling = attributes.filter(|each| each.value.kind() < Kind::Null);
            BTreeSet::from_iter(telling.map(|each| (each.name.to_string(), each.value.kind())))
        };
        let (known, found) = (kinds_of(typed), kinds_of(untyped));
        let names: BTreeSet<_> = known.iter().map(|(name, _)| name).collect();
        found.difference(&known).any(|(name, _)| names.contains(name))
    }

    pub fn own_names(&self, row: usize) -> BTreeSet<&str> {
        let is_shared = |name: &str| self.keys.iter().chain(&self.type_attributes.deciding).any(|each| each == name);
        self.rows[row].names().into_iter().filter(|name| !is_shared(name)).collect()
    }

    fn doubt_about_unnamed(&self, shape: &Shape, is_the_only_shape: bool) -> Option<String> {
        let kinds = group(shape.rows.iter().copied(), |row| self.own_names(row));
        let common: Vec<_> = kinds
            .iter()
            .filter(|(names, rows)| names.len() >= 2 && rows.len() * 10 >= shape.rows.len())
            .map(|(names, _)| names)
            .collect();
        let reason = if self.types.values().any(|each| each.is_stored) || self.uses_depth {
            "No item of this shape has a type. Give it the name that your code expects."
        } else if common.iter().any(|one| common.iter().any(|other| likeness(one, other) < UNLIKE)) {
            "Items of this shape have unlike attributes. They may be several types, which keys cannot tell apart."
        } else if !shape.is_telling() && !is_the_only_shape {
            "Nothing is fixed in these keys, so the pattern could take items of any type."
        } else {
            return None;
        };
        Some(reason.to_owned())
    }
}

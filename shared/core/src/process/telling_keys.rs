//! The keys through which a value under `omit` could still reach the subscriber.
//!
//! The rules know what their own keys are built from. A writer's key, or one from an earlier rule, can hold anything.

use crate::decide::{Keys, built_keys, classify};
use crate::item::{Attribute, Item, Kind, Value};
use crate::rules::{Route, Rules};

/// No index key is longer.
const MAX_KEY_BYTES: usize = 2048;
/// Shorter texts are alike by chance.
const MIN_TELLING_LETTERS: usize = 4;

/// The key attributes of the table's indexes.
#[derive(Debug, Clone, Copy)]
pub enum TableKeys<'k> {
    These(&'k [String]),
    /// The table would not tell, so any attribute may be one.
    Unknown,
}

impl TableKeys<'_> {
    /// For a caller that has no table.
    pub const NOT_ASKED: TableKeys<'static> = TableKeys::These(&[]);

    fn may_have(self, name: &str) -> bool {
        match self {
            Self::These(keys) => keys.iter().any(|key| key == name),
            Self::Unknown => true,
        }
    }
}

/// Each is hidden in both images, or its absence from one would look like a change.
pub(super) fn telling_keys(
    rules: &Rules,
    route: &Route,
    images: [Option<&Item<'_>>; 2],
    table_keys: TableKeys<'_>,
) -> Vec<String> {
    if route.omitted().next().is_none() {
        return Vec::new();
    }
    let (images, rules) = (|| images.into_iter().flatten(), rules.with_observed());
    let mut hidden = Vec::new();
    for image in images() {
        route.omitted().flat_map(|name| image.values_named(name)).for_each(|value| add_texts(value, &mut hidden));
    }
    let built = images().flat_map(|image| built_keys(rules, image, &classify(rules, image))).collect();
    let suspicion = Suspicion { rules, table_keys, hidden, built };
    let attributes = images().flat_map(Item::attributes);
    attributes.filter(|attribute| suspicion.falls_on(attribute)).map(|attribute| attribute.name.to_string()).collect()
}

struct Suspicion<'s> {
    rules: &'s Rules,
    table_keys: TableKeys<'s>,
    /// Every string and number that `omit` takes out, in lower case.
    hidden: Vec<String>,
    built: Keys<'s>,
}

impl Suspicion<'_> {
    fn falls_on(&self, Attribute { name, value, .. }: &Attribute<'_>) -> bool {
        let table = &self.rules.table;
        let is_the_type = table.is_discriminator(name) || table.type_field.as_deref() == Some(name);
        let Some(text) = value.text().filter(|text| text.len() <= MAX_KEY_BYTES) else { return false };
        if table.is_key(name) || is_the_type {
            return false;
        }
        let is_managed = self.rules.indexes.iter().any(|index| index.lists(name));
        let is_composed = text.split_once(table.separator).is_some_and(|(label, _)| is_a_label(label));
        if !is_managed && !self.table_keys.may_have(name) {
            // It may be the key of an index that is gone.
            return is_composed && self.holds_a_hidden_value(&text);
        }
        let is_built = self.built.iter().any(|(key, built)| key == name && built.is(*value));
        // An older or a reformatted value cannot be recognised, so a key that somebody else put together never goes.
        (!is_built && (is_managed || text.contains([table.separator, '|']) || is_named_like_a_key(name)))
            || self.holds_a_hidden_value(&text)
    }

    /// As a whole, so that a hidden `20` is not found in `2026`.
    fn holds_a_hidden_value(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let stands_alone = |(at, found): (usize, &str)| {
            !text[..at].ends_with(char::is_alphanumeric) && !text[at + found.len()..].starts_with(char::is_alphanumeric)
        };
        // A key may also have lost the value's punctuation, or gained zeros in front.
        let bare =
            |text: &str| text.replace(|letter: char| !letter.is_alphanumeric(), "").trim_start_matches('0').to_owned();
        let is_reformatted = |value: &str| bare(value).len() >= MIN_TELLING_LETTERS && bare(value) == bare(&text);
        self.hidden.iter().any(|value| text.match_indices(value.as_str()).any(stands_alone) || is_reformatted(value))
    }
}

/// As `GSI1PK`, `by_owner_sk` and `G1` are. An attribute that is a key and has a meaning too, such as `createdAt`, is not.
fn is_named_like_a_key(name: &str) -> bool {
    let lower = name.to_lowercase();
    let stem = lower.trim_end_matches(|letter: char| letter.is_ascii_digit());
    ["gs", "lsi", "idx", "index"].iter().any(|start| lower.starts_with(start))
        || ["PK", "SK", "Pk", "Sk", "_pk", "_sk"].iter().any(|end| name.ends_with(end))
        || stem.len() <= 2 && stem.len() < name.len()
}

/// What a key starts with, unlike prose or a colour such as `#fff`.
fn is_a_label(start: &str) -> bool {
    !start.is_empty() && !start.contains(char::is_whitespace)
}

fn add_texts(value: Value<'_>, texts: &mut Vec<String>) {
    match value.kind() {
        Kind::M => value.map().iter().flat_map(Item::attributes).for_each(|member| add_texts(member.value, texts)),
        Kind::L | Kind::Ss | Kind::Ns | Kind::Bs => value.members().into_iter().for_each(|each| add_texts(each, texts)),
        _ => texts.extend(value.text().map(|text| text.trim().to_lowercase()).filter(|text| !text.is_empty())),
    }
}

//! Proposes index rules that reproduce the derived keys in the sample, or most of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use typestamp::internal::{Kind, Value};

use super::pattern::{Part, Shape, literal, toml_key, toml_string};
use super::tokens::{Row, cut, is_word};
use crate::source::{IndexSchema, Schema};

/// Enough rows to rule out a coincidence.
const MAX_ROWS: usize = 200;
/// Few enough rows that many such groups hold no stale key.
const GROUP_ROWS: usize = 5;

static DERIVED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?i:((?:gs|ls|ix|idx|index)i?[-_]?\d*)[-_]?(pk|sk|hash|range|partitionkey|sortkey))|(.+?)[-_]?(PK|SK)|(.+)[-_](pk|sk))$").expect("a valid regex")
});

/// Other index keys are the application's own data, which a rule would remove.
pub fn is_named_like_an_index_key(name: &str) -> bool {
    DERIVED.is_match(name)
}

/// The indexes with their derived keys: from the schema, else from the names alone.
pub fn indexes(schema: Option<&Schema>, rows: &[Row<'_>], keys: &[String]) -> Vec<IndexSchema> {
    let is_derived = |name: &str| is_named_like_an_index_key(name) && !keys.iter().any(|key| key == name);
    let mut all = schema.map(|schema| schema.indexes.clone()).unwrap_or_else(|| {
        let mut by_stem = BTreeMap::<String, Vec<String>>::new();
        for name in rows.iter().flat_map(Row::names).collect::<BTreeSet<_>>() {
            let stem = DERIVED.captures(name).and_then(|found| found.iter().skip(1).flatten().next());
            stem.into_iter()
                .for_each(|stem| by_stem.entry(stem.as_str().to_owned()).or_default().push(name.to_owned()));
        }
        by_stem.into_iter().map(|(stem, keys)| IndexSchema::whole(&stem, keys)).collect()
    });
    all.iter_mut().for_each(|index| index.keys.retain(|key| is_derived(key)));
    all.retain(|index| !index.keys.is_empty());
    all
}

/// Something that a template can name, with its text in each row.
struct Input {
    name: String,
    /// The word that precedes a capture in the key.
    tag: Option<String>,
    texts: Vec<String>,
}

pub struct Proposer<'p> {
    pub rows: Vec<&'p Row<'p>>,
    pub type_name: &'p str,
    /// The type's shape, if it has just one.
    pub shape: Option<&'p Shape>,
    pub type_field: &'p str,
    pub separator: char,
}

impl Proposer<'_> {
    /// Lines to put in a comment.
    pub fn propose(&self, index: &IndexSchema) -> Vec<String> {
        let (members, others): (Vec<&Row<'_>>, Vec<_>) =
            self.rows.iter().partition(|row| index.keys.iter().all(|key| row.item.get(key).is_some()));
        if members.is_empty() {
            return Vec::new();
        }
        let step = members.len().div_ceil(MAX_ROWS);
        let shown: Vec<_> = members.iter().copied().step_by(step).collect();
        let (inputs, mut stale) = (self.inputs(&shown), Vec::new());
        let keys = index.keys.iter().map(|key| {
            let of_most = || self.source_of_most(key, &shown).inspect(|_| stale.push(key));
            Ok(format!("{} = {}", toml_key(key), self.source(key, &shown, &inputs).or_else(of_most).ok_or(key)?))
        });
        let keys = match keys.collect::<Result<Vec<_>, &String>>() {
            Ok(keys) => keys.join(", "),
            Err(key) => {
                return vec![format!(
                    "{} in {}: {key} follows from nothing else in the item, so its writer must set it.",
                    self.type_name, index.name
                )];
            }
        };
        let mut lines = vec![
            "[[indexes]]".to_owned(),
            format!("name = {}", toml_string(&index.name)),
            format!("types = [{}]", toml_string(self.type_name)),
        ];
        if !others.is_empty() {
            let gap = || {
                format!(
                    "# {} of {} sampled items lack these keys and would get them. If that is meant, add a `when`.",
                    others.len(),
                    self.rows.len()
                )
            };
            lines.extend(condition(&members, &others).unwrap_or_else(|| vec![gap()]));
        }
        lines.extend(
            stale.iter().map(|key| format!("# Some sampled items have another {key}, which this would replace.")),
        );
        lines.push(format!("keys = {{ {keys} }}"));
        lines
    }

    fn inputs(&self, rows: &[&Row<'_>]) -> Vec<Input> {
        let mut inputs = Vec::new();
        if let Some(shape) = self.shape.filter(|shape| rows.iter().all(|row| shape.takes(row))) {
            for (position, name) in shape.capture_names().into_iter().enumerate() {
                let (Some(name), Part::Id { prefix, .. }) = (name, &shape.parts[position]) else { continue };
                let texts = rows.iter().map(|row| row.tokens[position][prefix.len()..].to_owned()).collect();
                inputs.push(Input { name, tag: shape.tag(position).map(str::to_owned), texts });
            }
        }
        let is_usable = |name: &&str| {
            *name != self.type_field
                && !name.starts_with("__")
                && !is_named_like_an_index_key(name)
                && name.chars().all(|letter| letter.is_alphanumeric() || "_-.#".contains(letter))
        };
        for name in rows[0].names().into_iter().filter(is_usable) {
            let texts = rows
                .iter()
                .map(|row| row.item.get(name).filter(|value| value.kind() != Kind::B)?.text().map(Into::into));
            if let Some(texts) =
                texts.collect::<Option<_>>().filter(|_| inputs.iter().all(|input: &Input| input.name != name))
            {
                inputs.push(Input { name: name.to_owned(), tag: None, texts });
            }
        }
        inputs.push(Input { name: "$type".to_owned(), tag: None, texts: vec![self.type_name.to_owned(); rows.len()] });
        inputs
    }

    /// For a table with stale keys: the source that a third of all small groups of rows agree on.
    fn source_of_most(&self, key: &str, rows: &[&Row<'_>]) -> Option<String> {
        // Neighbours share ids, so a group takes rows from all over.
        let groups = rows.len() / GROUP_ROWS;
        let sources = (0..groups).filter_map(|first| {
            let group: Vec<_> = rows[first..].iter().copied().step_by(groups).collect();
            self.source(key, &group, &self.inputs(&group))
        });
        let mut votes = BTreeMap::<_, usize>::new();
        sources.for_each(|source| *votes.entry(source).or_default() += 1);
        let (source, votes) = votes.into_iter().max_by_key(|(_, votes)| *votes)?;
        (votes >= 3 && votes * 3 >= groups).then_some(source)
    }

    fn source(&self, key: &str, rows: &[&Row<'_>], inputs: &[Input]) -> Option<String> {
        let Some(values) = rows
            .iter()
            .map(|row| row.item.get(key).and_then(Value::string).map(Into::into))
            .collect::<Option<Vec<String>>>()
        else {
            let is_copied = |input: &&Input| {
                rows.iter().all(|row| {
                    row.item.get(&input.name).zip(row.item.get(key)).is_some_and(|(from, to)| from.same_as(to))
                })
            };
            let kind = rows[0].item.get(key)?.kind().tag();
            return Some(format!(
                "{{ from = {}, type = \"{kind}\" }}",
                toml_string(&inputs.iter().find(is_copied)?.name)
            ));
        };
        let whole = inputs.iter().find(|input| input.texts == values).map(|input| format!("{{{}}}", input.name));
        whole.or_else(|| self.template(&values, inputs)).map(|template| toml_string(&template))
    }

    fn template(&self, values: &[String], inputs: &[Input]) -> Option<String> {
        let tokens: Vec<_> = values.iter().map(|value| cut(value, self.separator)).collect();
        let mut pieces = Vec::new();
        for position in 0..tokens.iter().map(Vec::len).max()? {
            let column = tokens.iter().map(|row| row.get(position).map(String::as_str)).collect::<Option<Vec<_>>>()?;
            let is_constant = column.iter().all(|token| *token == column[0]);
            let tag = position.checked_sub(1).map(|before| tokens[0][before].as_str());
            // With one value to go by, only an id after the same word is the same id.
            let is_believable = |input: &&Input| !is_constant || input.tag.is_none() || input.tag.as_deref() == tag;
            let is_fixed = is_constant && (column[0].is_empty() || column[0].starts_with('$') || is_word(column[0]));
            let built = inputs
                .iter()
                .filter(is_believable)
                .filter(|_| !(is_fixed && position == 0))
                .find_map(|input| placeholder(input, &column));
            pieces.push(built.or_else(|| is_fixed.then(|| literal(column[0])))?);
        }
        Some(pieces.join(&literal(&self.separator.to_string())))
    }
}

/// `label_{input|filter}`, if that gives every token of the column.
fn placeholder(input: &Input, column: &[&str]) -> Option<String> {
    let width = column[0].len();
    type Filter<'f> = &'f dyn Fn(&str) -> String;
    let filters: [(String, Filter<'_>); 4] = [
        (String::new(), &str::to_owned),
        ("|lower".to_owned(), &str::to_lowercase),
        ("|upper".to_owned(), &str::to_uppercase),
        (format!("|pad:{width}"), &|text| format!("{text:0>width$}")),
    ];
    filters.into_iter().find_map(|(filter, apply)| {
        let label = column[0]
            .strip_suffix(&apply(&input.texts[0]))
            .filter(|label| label.is_empty() || (is_word(label) && !input.texts[0].is_empty()))?;
        let fits = column.iter().zip(&input.texts).all(|(token, text)| token.strip_prefix(label) == Some(&apply(text)));
        fits.then(|| format!("{}{{{}{filter}}}", literal(label), input.name))
    })
}

/// A `when` on a value that the members have and the others lack, but for a tenth of each that may be stale.
fn condition(members: &[&Row<'_>], others: &[&Row<'_>]) -> Option<Vec<String>> {
    let candidates = members.iter().take(GROUP_ROWS).flat_map(|row| row.item.attributes());
    let fitting = candidates.filter(|each| members.len() > 2 && !is_named_like_an_index_key(&each.name)).filter_map(
        |attribute| {
            let has_it =
                |row: &&&Row<'_>| row.item.get(&attribute.name).is_some_and(|value| value.same_as(attribute.value));
            let test = match attribute.value.boolean() {
                Some(truth) => truth.to_string(),
                None => toml_string(&literal(&attribute.value.string()?)),
            };
            let (leaving, entering) =
                (members.len() - members.iter().filter(has_it).count(), others.iter().filter(has_it).count());
            let when = format!("when = {{ {} = {test} }}", toml_key(&attribute.name));
            (leaving * 10 <= members.len() && entering * 10 <= others.len()).then_some((when, leaving, entering))
        },
    );
    let (when, leaving, entering) = fitting.min_by_key(|(_, leaving, entering)| leaving + entering)?;
    let drift = format!(
        "# Under this `when`, {entering} of the sampled items would get these keys and {leaving} would lose them."
    );
    Some((leaving + entering > 0).then_some(drift).into_iter().chain([when]).collect())
}

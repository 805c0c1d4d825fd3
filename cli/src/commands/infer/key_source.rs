//! Guesses how an index key is built from the rest of its item.

use std::collections::BTreeMap;

use typestamp_core::item::{Kind, Value};
use typestamp_core::rules::{Filter, Operand};

use super::index_names::is_named_like_an_index_key;
use super::pattern::{Part, Shape, literal, toml_string};
use super::tokens::{Row, cut, is_word};

/// Enough rows to rule out a coincidence.
const MAX_ROWS: usize = 200;
/// Few enough rows that many such groups hold no stale key.
const GROUP_ROWS: usize = 5;

/// Something that a template can name, with its text in each row.
struct Input {
    name: String,
    /// The word that precedes a capture in the key.
    tag: Option<String>,
    texts: Vec<String>,
}

pub struct Guesser<'g> {
    pub type_name: &'g str,
    /// The type's shape, if it has just one.
    pub shape: Option<&'g Shape>,
    pub type_field: &'g str,
    pub separator: char,
}

impl Guesser<'_> {
    /// A key's setting, as TOML. It fits all of some rows, or else the most of their small groups.
    pub fn guess(&self, key: &str, rows: &[&Row<'_>]) -> Option<String> {
        // In the order of their keys, rows repeat in patterns.
        let mut rows = rows.to_vec();
        fastrand::Rng::with_seed(0).shuffle(&mut rows);
        rows.truncate(MAX_ROWS);
        let of = |rows: &[&Row<'_>]| self.source(key, rows, &self.inputs(rows));
        of(&rows).or_else(|| {
            let mut votes = BTreeMap::<_, usize>::new();
            rows.chunks_exact(GROUP_ROWS).filter_map(of).for_each(|source| *votes.entry(source).or_default() += 1);
            votes.into_iter().filter(|(_, votes)| *votes >= 3).max_by_key(|(_, votes)| *votes).map(|(source, _)| source)
        })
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
        let captures = inputs.len();
        for name in rows[0].names().into_iter().filter(is_usable) {
            let texts =
                rows.iter().map(|row| row.get(name).filter(|value| value.kind() != Kind::B)?.text().map(Into::into));
            if let Some(texts) = texts
                .collect::<Option<_>>()
                .filter(|_| inputs[..captures].iter().all(|input: &Input| input.name != name))
            {
                inputs.push(Input { name: name.to_owned(), tag: None, texts });
            }
        }
        inputs.push(Input { name: "$type".to_owned(), tag: None, texts: vec![self.type_name.to_owned(); rows.len()] });
        inputs
    }

    fn source(&self, key: &str, rows: &[&Row<'_>], inputs: &[Input]) -> Option<String> {
        let Some(values) = rows
            .iter()
            .map(|row| row.item.get(key).and_then(Value::string).map(Into::into))
            .collect::<Option<Vec<String>>>()
        else {
            let is_copied = |input: &&Input| {
                rows.iter().all(|row| row.get(&input.name).zip(row.get(key)).is_some_and(|(from, to)| from.same_as(to)))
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
    let filters = [None, Some(Filter::Lower), Some(Filter::Upper), Some(Filter::Pad(column[0].len()))];
    filters.iter().find_map(|filter| {
        let label = label_before(input, filter.as_ref(), column)?;
        let suffix = filter.as_ref().map(|filter| format!("|{filter}")).unwrap_or_default();
        Some(format!("{}{{{}{suffix}}}", literal(label), input.name))
    })
}

/// The fixed word, possibly empty, that every token has before the filtered input.
fn label_before<'c>(input: &Input, filter: Option<&Filter>, column: &[&'c str]) -> Option<&'c str> {
    let mut labels = column.iter().zip(&input.texts).map(|(token, text)| match filter {
        Some(filter) => token.strip_suffix(&*filter.apply(Operand::untyped(text))?.text),
        None => token.strip_suffix(text.as_str()),
    });
    let label = labels.next()??;
    let is_believable = label.is_empty() || (is_word(label) && !input.texts[0].is_empty());
    (is_believable && labels.all(|other| other == Some(label))).then_some(label)
}

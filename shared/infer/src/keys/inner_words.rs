//! Words inside what looked like one id, behind any mark: `17_PROFILE` and `17_SETTINGS`, or `7:line:2` and `7:note:1`.

use std::collections::{BTreeMap, BTreeSet};

use super::pattern::{KeyPart, Shape};
use super::pieces::{Class, cut_at_marks, is_capitals};
use super::tokens::{Row, group};
use crate::names::{is_named_like_a_type, is_named_like_an_index_key};

const FEWEST_ROWS: usize = 3;
/// More outlines than this are data, such as the words of slugs.
const MAX_OUTLINES: usize = 16;
/// These hardly ever stand inside an id.
const CLEAR_MARKS: [char; 5] = [':', '|', '~', '!', '#'];

type Groups = BTreeMap<KeyPart, Vec<usize>>;

/// Splits a shape for as long as such words set its items apart.
pub fn split_by_inner_words(rows: &[Row<'_>], keys: &[String], shape: Shape) -> Vec<Shape> {
    let is_open = |&position: &usize| {
        let is_repeated = shape.parts.contains(&KeyPart::Same(position));
        matches!(shape.parts[position], KeyPart::Id { class: Class::Any, .. })
            && !shape.style_at(position).is_electro
            && !is_repeated
    };
    let mut by_position =
        (0..shape.parts.len()).filter(is_open).map(|position| (position, by_outline(rows, &shape, position)));
    let Some((position, groups)) =
        by_position.find(|(position, groups)| tell_types_apart(rows, keys, groups, *position))
    else {
        return vec![shape];
    };
    let narrowed = groups.into_iter().map(|(part, group)| {
        let mut narrowed = Shape { rows: group, ..shape.clone() };
        narrowed.parts[position] = part;
        narrowed
    });
    narrowed.flat_map(|narrowed| split_by_inner_words(rows, keys, narrowed)).collect()
}

/// In an adjacency list, a node has its own id as both keys, and an edge has another's.
pub fn split_by_repeats(rows: &[Row<'_>], keys: &[String], shape: Shape) -> Vec<Shape> {
    let [first, last] = [shape.lengths[0].saturating_sub(1), shape.parts.len() - 1];
    if first == last || !matches!(shape.parts[last], KeyPart::Id { .. }) || shape.parts[first] != shape.parts[last] {
        return vec![shape];
    }
    let (nodes, edges): (Vec<_>, Vec<_>) =
        shape.rows.iter().partition(|&&row| rows[row].tokens[first] == rows[row].tokens[last]);
    let [of_nodes, of_edges] = [&nodes, &edges].map(|group| shares_of_traits(rows, keys, group));
    if nodes.len().min(edges.len()) < FEWEST_ROWS || !differ(&of_nodes, &of_edges) {
        return vec![shape];
    }
    let mut node = Shape { rows: nodes, ..shape.clone() };
    node.parts[last] = KeyPart::Same(first);
    vec![node, Shape { rows: edges, ..shape }]
}

/// A row with no such word, or with a rare outline, keeps the shape's part.
fn by_outline(rows: &[Row<'_>], shape: &Shape, position: usize) -> Groups {
    let token = |row: usize| rows[row].tokens[position].as_str();
    let mut tokens_by_word = BTreeMap::<&str, BTreeSet<&str>>::new();
    // An address has words, and none of them is the application's. Nor is the `ad` of `0b:ad:17`.
    let is_hex = |token: &str| token.chars().filter(|letter| letter.is_alphanumeric()).all(|it| it.is_ascii_hexdigit());
    for token in shape.rows.iter().map(|&row| token(row)).filter(|token| !token.contains(['@', ' ']) && !is_hex(token))
    {
        let words =
            cut_at_marks(token).into_iter().filter(|piece| piece.len() > 1 && piece.chars().all(char::is_alphabetic));
        words.for_each(|word| _ = tokens_by_word.entry(word).or_default().insert(token));
    }
    let is_fixed = |word: &str| {
        tokens_by_word.get(word).is_some_and(|tokens| tokens.len() >= FEWEST_ROWS.max(shape.rows.len() / 200))
    };
    let own = &shape.parts[position];
    let adds_a_word = |part: &KeyPart| !part.fixed_texts().eq(own.fixed_texts());
    let mut groups = group(shape.rows.iter().copied(), |row| {
        outline(token(row), &is_fixed).filter(adds_a_word).unwrap_or_else(|| own.clone())
    });
    let rare = Vec::from_iter(groups.extract_if(.., |_, rows| rows.len() < FEWEST_ROWS).flat_map(|(_, rows)| rows));
    if !rare.is_empty() {
        groups.entry(own.clone()).or_default().extend(rare);
    }
    groups
}

/// A mark is fixed where it touches a fixed word.
fn outline(token: &str, is_fixed: &dyn Fn(&str) -> bool) -> Option<KeyPart> {
    let pieces = cut_at_marks(token);
    let is_a_word = |at: Option<usize>| at.and_then(|at| pieces.get(at)).is_some_and(|piece| is_fixed(piece));
    let (mut texts, mut is_in_an_id) = (vec![String::new()], false);
    for (at, piece) in pieces.iter().enumerate() {
        let is_a_mark = !piece.starts_with(char::is_alphanumeric);
        let is_kept = is_a_word(Some(at)) || (is_a_mark && (is_a_word(at.checked_sub(1)) || is_a_word(Some(at + 1))));
        if is_kept {
            texts.last_mut()?.push_str(piece);
        } else if !is_in_an_id {
            texts.push(String::new());
        }
        is_in_an_id = !is_kept;
    }
    match &texts[..] {
        [_] => None,
        [prefix, last] if last.is_empty() => Some(KeyPart::id(prefix, Class::Any)).filter(|_| !prefix.is_empty()),
        _ => Some(KeyPart::Outline(texts)),
    }
}

fn tell_types_apart(rows: &[Row<'_>], keys: &[String], groups: &Groups, position: usize) -> bool {
    let groups = Vec::from_iter(groups.iter().filter(|(_, group)| group.len() >= FEWEST_ROWS));
    if !(2..=MAX_OUTLINES).contains(&groups.len()) {
        return false;
    }
    let traits = Vec::from_iter(groups.iter().map(|(_, group)| shares_of_traits(rows, keys, group)));
    let mut pairs = traits.iter().enumerate().flat_map(|(at, one)| traits[..at].iter().map(move |other| (one, other)));
    if pairs.all(|(one, other)| differ(one, other)) {
        return true;
    }
    // Items that are alike leave only the look of the words.
    let is_in_an_attribute = |word: &str, group: &[usize]| {
        let holds_it = |(name, text): (&str, std::borrow::Cow<'_, str>)| {
            is_own_data(keys, name) && text.eq_ignore_ascii_case(word)
        };
        group.iter().take(FEWEST_ROWS).all(|&row| rows[row].texts().any(holds_it))
    };
    let is_a_tag = |text: &str, group: &[usize]| {
        let word = text.trim_matches(|letter: char| !letter.is_alphabetic());
        ((is_capitals(word) && word.len() > 3)
            || text.contains(CLEAR_MARKS)
            || share_their_ids(rows, &groups, position))
            && !is_in_an_attribute(word, group)
    };
    groups.iter().all(|(part, group)| part.fixed_texts().all(|text| is_a_tag(text, group)))
}

/// An attribute's name, with its value if that is named like a type.
type Traits<'r> = BTreeMap<(&'r str, Option<String>), f64>;

fn differ(one: &Traits<'_>, other: &Traits<'_>) -> bool {
    let has_its_own = |one: &Traits<'_>, other: &Traits<'_>| {
        one.iter().any(|(own, share)| *share >= 0.9 && other.get(own).is_none_or(|share| *share <= 0.1))
    };
    has_its_own(one, other) || has_its_own(other, one)
}

fn shares_of_traits<'r>(rows: &'r [Row<'_>], keys: &[String], group: &[usize]) -> Traits<'r> {
    let mut shares = Traits::new();
    for row in group.iter().map(|&row| &rows[row]) {
        for name in row
            .names()
            .into_iter()
            .filter(|name| !keys.iter().any(|key| key == name) && !is_named_like_an_index_key(name))
        {
            let value = row.get(name).and_then(|value| value.text()).filter(|_| is_named_like_a_type(name));
            *shares.entry((name, value.map(Into::into))).or_default() += 1.0 / group.len() as f64;
        }
    }
    shares
}

fn is_own_data(keys: &[String], name: &str) -> bool {
    !keys.iter().any(|key| key == name) && !is_named_like_a_type(name) && !is_named_like_an_index_key(name)
}

/// Whether the same ids come with each word, as `17.profile` and `17.settings` do. A file has only one ending.
fn share_their_ids(rows: &[Row<'_>], groups: &[(&KeyPart, &Vec<usize>)], position: usize) -> bool {
    let ids_of = |(part, group): &(&KeyPart, &Vec<usize>)| {
        let id_of =
            |row: &Row<'_>| part.fixed_texts().fold(row.tokens[position].clone(), |id, text| id.replacen(text, "", 1));
        BTreeSet::from_iter(group.iter().map(|&row| (rows[row].tokens[..position].to_vec(), id_of(&rows[row]))))
    };
    let (first, mut others) = (ids_of(&groups[0]), groups[1..].iter().map(ids_of));
    others.all(|ids| 2 * ids.intersection(&first).count() > ids.len().min(first.len()))
}

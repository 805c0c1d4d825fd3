//! Finds the template that builds an index key, by reading the keys of many rows from the left, side by side.
//!
//! At each place it tries every input, and else takes one letter as fixed text. It needs no separator.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use typestamp_core::rules::Filter;

use super::inputs::Input;
use super::rivals::hidden_filter;
use crate::keys::pattern::literal;
use crate::keys::pieces::{is_capitals, is_word};
use crate::names::plain;

/// With fewer rows than this, only a label in the key is evidence for an input.
const FEW_ROWS: usize = 5;
/// Two inputs are told apart once they differ on this many rows.
const TELLING_ROWS: usize = 3;
const MAX_STEPS: usize = 400;
const TRIES_A_PLACE: usize = 3;

pub struct Search<'s> {
    /// The key in each row.
    pub keys: &'s [String],
    pub inputs: &'s [Input<'s>],
    pub casing: Option<Filter>,
    /// Whether an attribute has other values on items of this type outside these rows.
    pub varies_elsewhere: &'s dyn Fn(&str) -> bool,
    pub type_name: &'s str,
    /// Whether the key is a string by which the index sorts.
    pub sorts_as_text: bool,
}

#[derive(Clone)]
enum Piece {
    Text(String),
    Field(String),
}

#[derive(Clone)]
pub struct Guess {
    pieces: Vec<Piece>,
    /// The names that it reads.
    pub inputs: Vec<String>,
    /// Why the rows are too little evidence for it.
    pub doubt: Option<String>,
}

/// Each row that still fits, with the bytes of its key that are explained.
type Places = Vec<(usize, usize)>;

struct Candidate<'c> {
    input: &'c Input<'c>,
    filters: Vec<Filter>,
    after: Places,
    is_constant: bool,
    is_labelled: bool,
}

impl Guess {
    pub fn template(&self) -> String {
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => literal(text),
            Piece::Field(field) => format!("{{{field}}}"),
        };
        self.pieces.iter().map(spell).collect()
    }

    /// The attribute that the key is a plain copy of, if it is one.
    pub fn copied(&self) -> Option<&str> {
        matches!(&self.pieces[..], [Piece::Field(field)] if !field.contains('|')).then(|| self.inputs[0].as_str())
    }

    /// Whether it has what only a key has, and no name, slug or address that people may edit.
    pub fn looks_like_a_key(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Text(text) if text.contains(['#', '|'])))
    }

    pub fn is_composed(&self) -> bool {
        self.pieces.len() > 1
    }

    /// Whether a key has the template's fixed text, as a stale one does.
    pub fn has_the_form_of(&self, mut key: &str) -> bool {
        for (position, piece) in self.pieces.iter().enumerate() {
            let Piece::Text(text) = piece else { continue };
            let Some(at) = key.find(text.as_str()).filter(|&at| at == 0 || position > 0) else { return false };
            key = &key[at + text.len()..];
        }
        key.is_empty() || matches!(self.pieces.last(), Some(Piece::Field(_)))
    }

    fn last_text(&self) -> &str {
        if let Some(Piece::Text(text)) = self.pieces.last() { text } else { "" }
    }

    fn with_letter(mut self, letter: char) -> Self {
        match self.pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(letter),
            _ => self.pieces.push(Piece::Text(letter.to_string())),
        }
        self
    }

    /// Fixed text is words and punctuation. Anything else is a value that happens to be the same in the sample.
    fn has_only_fixed_words(&self) -> bool {
        self.pieces.iter().enumerate().all(|(position, piece)| {
            let Piece::Text(text) = piece else { return true };
            let words: Vec<_> = text
                .split(|letter: char| !letter.is_alphanumeric() && !"_-$".contains(letter))
                .filter(|word| word.contains(char::is_alphanumeric))
                .collect();
            let without_version =
                |word: &'_ str| word.trim_end_matches(|letter: char| letter.is_ascii_digit()).len() + 2 >= word.len();
            let is_fixed = |word: &&str| {
                is_word(word.trim_end_matches(|letter: char| letter.is_ascii_digit())) && without_version(word)
            };
            // `TENANT#acme`.
            let has_a_value =
                words.windows(2).any(|pair| is_capitals(pair[0]) && pair[1].starts_with(char::is_lowercase));
            let continues_a_value = position > 0 && text.starts_with(char::is_alphanumeric);
            words.iter().all(is_fixed) && !has_a_value && !continues_a_value && !text.contains('@')
        })
    }
}

impl Search<'_> {
    pub fn run(&self) -> Option<Guess> {
        let start = Guess { pieces: Vec::new(), inputs: Vec::new(), doubt: None };
        self.extend(start, (0..self.keys.len()).map(|row| (row, 0)).collect(), &mut 0)
    }

    /// Up to a fifth of the keys may be stale.
    fn is_enough(&self, rows: usize) -> bool {
        rows * 5 >= self.keys.len() * 4
    }

    fn rest(&self, (row, offset): (usize, usize)) -> &str {
        &self.keys[row][offset..]
    }

    fn extend(&self, guess: Guess, places: Places, steps: &mut usize) -> Option<Guess> {
        *steps += 1;
        if self.is_enough(places.iter().filter(|&&place| self.rest(place).is_empty()).count()) {
            return Some(guess).filter(|guess| !guess.pieces.is_empty() && guess.has_only_fixed_words());
        }
        if *steps > MAX_STEPS {
            return None;
        }
        let candidates = self.candidates(&guess, &places);
        let (believed, unbelieved): (Vec<_>, Vec<_>) =
            candidates.iter().partition(|each| self.is_believable(each, &guess));
        for candidate in believed.iter().take(TRIES_A_PLACE) {
            let mut next = guess.clone();
            next.doubt = next.doubt.or_else(|| self.doubt_about(candidate, &believed));
            next.doubt = next.doubt.or_else(|| hidden_filter(candidate.input, &candidate.filters, self.sorts_as_text));
            next.inputs.push(candidate.input.name.clone());
            next.pieces.push(Piece::Field(
                candidate
                    .filters
                    .iter()
                    .fold(candidate.input.name.clone(), |field, filter| format!("{field}|{filter}")),
            ));
            if let Some(whole) = self.extend(next, candidate.after.clone(), steps) {
                return Some(whole);
            }
        }
        let (letter, after) = self.common_letter(&places)?;
        let mut next = guess;
        next.doubt = next
            .doubt
            .clone()
            .or_else(|| unbelieved.iter().find_map(|each| self.doubt_about_text(each, &next, &places)));
        self.extend(next.with_letter(letter), after, steps)
    }

    fn common_letter(&self, places: &Places) -> Option<(char, Places)> {
        let letters: BTreeSet<_> =
            places.iter().take(FEW_ROWS).filter_map(|&place| self.rest(place).chars().next()).collect();
        letters.into_iter().find_map(|letter| {
            let fitting = places.iter().filter(|&&place| self.rest(place).starts_with(letter));
            let after: Places = fitting.map(|&(row, offset)| (row, offset + letter.len_utf8())).collect();
            self.is_enough(after.len()).then_some((letter, after))
        })
    }

    /// The best first: by label, then by how much of a key it explains, then by the rows that it fits.
    fn candidates(&self, guess: &Guess, places: &Places) -> Vec<Candidate<'_>> {
        let text = guess.last_text();
        // A value starts after punctuation, or after a whole word as in `Order17`.
        if text.ends_with(char::is_alphanumeric)
            && places.iter().any(|&place| self.rest(place).starts_with(char::is_alphabetic))
        {
            return Vec::new();
        }
        let label = plain(
            text.trim_end_matches(|letter: char| !letter.is_alphanumeric())
                .rsplit(['#', '|', ':', '/'])
                .next()
                .unwrap_or_default(),
        );
        let run =
            |&place: &(usize, usize)| self.rest(place).chars().take_while(|letter| letter.is_alphanumeric()).count();
        let widths = places.iter().take(TELLING_ROWS).map(run).filter(|&width| width > 0).collect();
        let mut found = Vec::new();
        for input in self.inputs {
            let is_the_label = |name: &String| {
                [label.clone(), format!("{label}id"), format!("{label}key")]
                    .contains(&plain(name.rsplit('.').next().unwrap_or_default()))
            };
            let is_labelled = !label.is_empty() && input.copies.iter().chain([&input.name]).any(is_the_label);
            let fitting = input
                .filters_to_try(&widths, self.casing.as_ref())
                .into_iter()
                .filter_map(|filters| self.fit(input, filters, places));
            // `min_by_key` takes the first of equals, which is the simplest.
            found.extend(fitting.min_by_key(rank).map(|candidate| Candidate { is_labelled, ..candidate }));
        }
        found.sort_by_key(|candidate| (!candidate.is_labelled, rank(candidate), !candidate.input.is_of_the_key));
        found
    }

    fn fit<'c>(&self, input: &'c Input<'c>, mut filters: Vec<Filter>, places: &Places) -> Option<Candidate<'c>> {
        let (mut after, mut texts, mut misfits) = (Places::new(), BTreeSet::new(), 0);
        let (held, lacking): (Places, Places) = places.iter().partition(|(row, _)| input.values[*row].is_some());
        for &(row, offset) in &held {
            match input.filtered(row, &filters).filter(|text| self.rest((row, offset)).starts_with(text.as_str())) {
                Some(text) => {
                    after.push((row, offset + text.len()));
                    texts.insert(text);
                }
                None if !self.is_enough(places.len() - misfits - 1) => return None,
                None => misfits += 1,
            }
        }
        if let Some(default) = self.default_of(&lacking).filter(|_| after.len() >= TELLING_ROWS) {
            after.extend(lacking.iter().map(|&(row, offset)| (row, offset + default.len())));
            filters.push(Filter::Default(default.to_owned()));
        }
        let is_cut_short =
            filters.iter().any(|filter| matches!(filter, Filter::First(_))) && texts.len() < TELLING_ROWS;
        let explains_something = texts.iter().any(|text| !text.is_empty()) && !is_cut_short;
        (self.is_enough(after.len()) && explains_something).then_some(Candidate {
            input,
            filters,
            after,
            is_constant: texts.len() == 1,
            is_labelled: false,
        })
    }

    /// The one word that the key has where the input is absent.
    fn default_of(&self, lacking: &Places) -> Option<&str> {
        let word = |&place: &(usize, usize)| self.rest(place).split(['#', '|', ':', '/']).next().unwrap_or_default();
        let mut words: BTreeSet<_> = lacking.iter().map(word).collect();
        words.pop_first().filter(|word| words.is_empty() && lacking.len() > 1 && (word.is_empty() || is_word(word)))
    }

    /// A value that is the same in every row could as well be fixed text.
    fn is_believable(&self, candidate: &Candidate<'_>, guess: &Guess) -> bool {
        let ends_at_a_boundary =
            candidate.after.iter().all(|&place| !self.rest(place).starts_with(char::is_alphanumeric));
        let is_a_tagged_capture = candidate.input.is_of_the_key && !guess.pieces.is_empty();
        !candidate.is_constant
            || (ends_at_a_boundary
                && (candidate.is_labelled || is_a_tagged_capture || (self.varies_elsewhere)(&candidate.input.name)))
    }

    fn doubt_about(&self, chosen: &Candidate<'_>, all: &[&Candidate<'_>]) -> Option<String> {
        let name = &chosen.input.name;
        let is_a_twin = |other: &&&Candidate<'_>| {
            let differing = chosen.after.iter().filter(|place| !other.after.contains(place)).count();
            let is_the_same_thing = chosen.input.is_of_the_key && other.input.is_of_the_key;
            other.input.name != *name && differing < TELLING_ROWS.min(chosen.after.len()) && !is_the_same_thing
        };
        match all.iter().find(is_a_twin) {
            _ if chosen.is_labelled => None,
            Some(twin) => Some(format!("the sample does not tell `{name}` from `{}`", twin.input.name)),
            None if self.keys.len() < FEW_ROWS => Some("too few sampled items are in this index".to_owned()),
            None => None,
        }
    }

    /// For taking as fixed text what an attribute always holds. A first word, or the type's name, is fixed for sure.
    fn doubt_about_text(&self, constant: &Candidate<'_>, guess: &Guess, places: &Places) -> Option<String> {
        let (row, end) = constant.after[0];
        let text = &self.keys[row][places.iter().find(|place| place.0 == row)?.1..end];
        let rest = self.rest((row, end));
        let is_fixed =
            (guess.pieces.is_empty() && !rest.is_empty()) || plain(text) == plain(self.type_name) || !is_word(text);
        let is_whole = !rest.starts_with(char::is_alphanumeric) && !constant.input.is_of_the_key;
        (is_whole && !is_fixed).then(|| {
            format!("the sample does not tell whether `{text}` is fixed, or the value of `{}`", constant.input.name)
        })
    }
}

/// By the sum over all rows, so that a filter gains nothing by dropping the short keys that it does not fit.
fn rank(candidate: &Candidate<'_>) -> (Reverse<usize>, Reverse<usize>) {
    (Reverse(candidate.after.iter().map(|(_, offset)| offset).sum()), Reverse(candidate.after.len()))
}

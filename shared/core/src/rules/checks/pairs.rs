//! Picks the pairs of types whose `match` could overlap, without looking at every pair.
//!
//! Two patterns that fix the same segment of the same attribute to different text cannot overlap.

use foldhash::HashMap;

use crate::rules::model::Test;
use crate::rules::name::Name;

/// An attribute, and the number of a segment of its value.
type Place<'r> = (&'r str, usize);

/// Alternatives of `match` conditions, filed by the text that they fix.
pub(super) struct Pairs<'r> {
    /// By alternative, what it fixes.
    fixed: Vec<Vec<(Place<'r>, &'r str)>>,
    /// Ascending positions of the alternatives that fix a place to a text.
    by_text: HashMap<(Place<'r>, &'r str), Vec<usize>>,
    /// The same for those that fix a place to any text.
    by_place: HashMap<Place<'r>, Vec<usize>>,
    /// The same for those that leave a place open. Filled on demand.
    open_at: HashMap<Place<'r>, Vec<usize>>,
}

impl<'r> Pairs<'r> {
    pub fn new(alternatives: impl Iterator<Item = &'r [(Name, Test)]>) -> Self {
        let fixed: Vec<_> = alternatives.map(fixed_by).collect();
        let (mut by_text, mut by_place) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for (position, facts) in fixed.iter().enumerate() {
            for &(place, text) in facts {
                by_text.entry((place, text)).or_default().push(position);
                by_place.entry(place).or_default().push(position);
            }
        }
        Self { fixed, by_text, by_place, open_at: HashMap::default() }
    }

    /// The earlier alternatives that could overlap with this one.
    pub fn candidates(&mut self, position: usize) -> Vec<usize> {
        let count = self.fixed.len();
        let left_over = |fact: &&(Place<'r>, &'r str)| self.by_text[*fact].len() + count - self.by_place[&fact.0].len();
        let Some(&(place, text)) = self.fixed[position].iter().min_by_key(left_over) else {
            return (0..position).collect();
        };
        let fixing = &self.by_place[&place];
        let open = self
            .open_at
            .entry(place)
            .or_insert_with(|| (0..count).filter(|other| fixing.binary_search(other).is_err()).collect());
        let earlier = |positions: &[usize]| positions[..positions.partition_point(|&other| other < position)].to_vec();
        [earlier(&self.by_text[&(place, text)]), earlier(open)].concat()
    }
}

fn fixed_by(tests: &[(Name, Test)]) -> Vec<(Place<'_>, &str)> {
    let mut fixed = Vec::new();
    for (attribute, test) in tests {
        if let Test::Pattern(pattern) = test {
            fixed.extend(
                pattern.fixed_segments().into_iter().map(|(number, text)| ((attribute.as_str(), number), text)),
            );
        }
    }
    fixed
}

//! Names such as `buyer.id` and `lines[0].sku`, which reach inside maps and lists.

use super::{Item, Kind, Value};

/// DynamoDB nests values 32 levels deep, so a longer path could find nothing, and it would refuse the condition.
const MAX_STEPS: usize = 31;
/// No list of 400 KB is longer.
const MAX_POSITION: usize = 999_999;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step<'p> {
    Member(&'p str),
    Position(usize),
}

/// A top-level attribute, and the way from there to a value inside it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path<'p> {
    pub root: &'p str,
    pub steps: Vec<Step<'p>>,
}

impl<'p> Path<'p> {
    /// The attribute of exactly this name.
    pub fn top_level(name: &'p str) -> Self {
        Self { root: name, steps: Vec::new() }
    }

    /// `None` for a name that can only be a top-level attribute, such as `status` or `a..b`.
    pub fn nested(name: &'p str) -> Option<Self> {
        let (root, mut rest) = split_name(name)?;
        let mut steps = Vec::new();
        while !rest.is_empty() && steps.len() < MAX_STEPS {
            let (step, after) = split_step(rest)?;
            steps.push(step);
            rest = after;
        }
        (rest.is_empty() && !steps.is_empty()).then_some(Self { root, steps })
    }

    /// From the item on, so with the top-level attribute first.
    pub fn all_steps(&self) -> impl Iterator<Item = Step<'p>> {
        std::iter::once(Step::Member(self.root)).chain(self.steps.iter().copied())
    }

    /// Whether a write to one of the two can change the other. Removing a list's element moves those behind it.
    pub fn overlaps(&self, other: &Path<'_>) -> bool {
        let mut members = self.steps.iter().zip(&other.steps).map_while(|pair| match pair {
            (Step::Member(one), Step::Member(other)) => Some(one == other),
            _ => None,
        });
        self.root == other.root && members.all(|is_same| is_same)
    }

    /// The value as stored, NULL included.
    pub fn find<'a>(&self, item: &Item<'a>) -> Option<Value<'a>> {
        self.steps.iter().try_fold(item.stored(self.root)?, |value, step| match *step {
            Step::Member(name) => value.map()?.stored(name),
            Step::Position(position) if value.kind() == Kind::L => value.members().get(position).copied(),
            Step::Position(_) => None,
        })
    }
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    let end = text.bytes().position(|byte| matches!(byte, b'.' | b'[' | b']')).unwrap_or(text.len());
    (end > 0).then(|| text.split_at(end))
}

fn split_step(text: &str) -> Option<(Step<'_>, &str)> {
    if let Some(member) = text.strip_prefix('.') {
        return split_name(member).map(|(name, rest)| (Step::Member(name), rest));
    }
    let (digits, rest) = text.strip_prefix('[')?.split_once(']')?;
    let position = digits.parse().ok().filter(|&position| position <= MAX_POSITION && !digits.starts_with('+'))?;
    Some((Step::Position(position), rest))
}

impl<'a> Item<'a> {
    /// What a name in the rules reads: the top-level attribute of that name, or else that path. NULL counts as absent.
    pub fn read(&self, name: &str) -> Option<Value<'a>> {
        self.get(name).or_else(|| Path::nested(name)?.find(self).filter(|value| value.kind() != Kind::Null))
    }
}

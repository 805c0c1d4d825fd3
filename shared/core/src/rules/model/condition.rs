//! `match`, `when`, `was`, `now`, `stamp_when` and `ignore`: tests on attributes and paths.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::pattern::{Captures, Pattern};
use crate::item::{Decimal, Item, Kind, Scalar, Value};
use crate::rules::name::Name;

#[derive(Debug)]
pub(crate) enum Test {
    Pattern(Pattern),
    Boolean(bool),
    /// Holds when the number stands in one of these relations to the bound.
    Number(&'static [Ordering], Decimal),
    /// The same for a string, by its UTF-8 bytes.
    Text(&'static [Ordering], String),
    /// A set or list with this member.
    Contains(Scalar),
    Exists(bool),
    OneOf(Vec<Test>),
    Not(Box<Test>),
    All(Vec<Test>),
}

/// Holds when every test of one of its alternatives holds.
#[derive(Debug, Default)]
pub struct Condition {
    pub(crate) alternatives: Vec<Vec<(Name, Test)>>,
}

impl Condition {
    pub fn holds(&self, item: &Item<'_>) -> bool {
        self.captures(item).is_some()
    }

    /// What the first alternative that holds has captured.
    pub fn captures<'r, 'a>(&'r self, item: &Item<'a>) -> Option<Captures<'r, 'a>> {
        let mut captures = Captures::default();
        self.alternatives.iter().any(|tests| all_hold(tests, item, &mut captures)).then_some(captures)
    }

    /// Whether it holds, where the item has only the names that are known. `None` if the others decide, or could
    /// change what is captured.
    pub(crate) fn given(&self, item: &Item<'_>, is_known: &dyn Fn(&str) -> bool) -> Option<bool> {
        let mut is_open = false;
        for tests in &self.alternatives {
            let fails = |(name, test): &(Name, Test)| {
                is_known(name)
                    && !test.negates_a_capture()
                    && !test.holds(item.read(name), &mut Captures::default(), &mut |_| true)
            };
            if !tests.iter().all(|(name, _)| is_known(name)) {
                is_open |= !tests.iter().any(fails);
            } else if all_hold(tests, item, &mut Captures::default()) {
                return (!is_open || self.capture_names().is_empty()).then_some(true);
            }
        }
        (!is_open).then_some(false)
    }

    /// The only values of this name on which it can hold, if it lists them.
    pub(crate) fn values_of(&self, name: &str) -> Option<Vec<Scalar>> {
        let of_alternative =
            |tests: &Vec<(Name, Test)>| tests.iter().find(|(tested, _)| tested.as_str() == name)?.1.values();
        Some(self.alternatives.iter().map(of_alternative).collect::<Option<Vec<_>>>()?.concat())
    }

    /// The attributes that it reads, once per mention.
    pub fn reads(&self) -> impl Iterator<Item = &Name> {
        self.alternatives.iter().flatten().map(|(attribute, _)| attribute)
    }

    pub fn has_one_alternative(&self) -> bool {
        self.alternatives.len() == 1
    }

    pub fn may_capture(&self, name: &str) -> bool {
        self.alternatives.iter().flatten().any(|(_, test)| test.captures(name, false))
    }

    /// Every name that it may capture, sorted.
    pub fn capture_names(&self) -> BTreeSet<&str> {
        self.alternatives.iter().flatten().flat_map(|(_, test)| test.capture_names()).collect()
    }

    /// Each capture with each attribute that it may be cut from, where no table key is sure to give it too.
    pub(crate) fn sources_beside_keys(&self, is_key: impl Fn(&Name) -> bool) -> Vec<(String, Name)> {
        let mut sources = Vec::new();
        for tests in &self.alternatives {
            let is_of_a_key =
                |name: &str| tests.iter().any(|(attribute, test)| is_key(attribute) && test.captures(name, true));
            for (attribute, test) in tests.iter().filter(|(attribute, _)| !is_key(attribute)) {
                let names = test.capture_names().into_iter().filter(|name| !is_of_a_key(name));
                sources.extend(names.map(|name| (name.to_owned(), attribute.clone())));
            }
        }
        sources
    }

    pub(crate) fn always_captures(&self, name: &str) -> bool {
        self.alternatives.iter().all(|tests| tests.iter().any(|(_, test)| test.captures(name, true)))
    }
}

fn all_hold<'r, 'a>(tests: &'r [(Name, Test)], item: &Item<'a>, captures: &mut Captures<'r, 'a>) -> bool {
    let Some(((attribute, test), rest)) = tests.split_first() else { return true };
    test.holds(item.read(attribute), captures, &mut |captures| all_hold(rest, item, captures))
}

type Then<'f, 'r, 'a> = &'f mut dyn FnMut(&mut Captures<'r, 'a>) -> bool;

impl Test {
    /// Whether this test holds and `then` does too. A later test can reject what an option of `one_of`
    /// captured, and the next option gets its turn. On failure the captures are as they were.
    pub fn holds<'r, 'a>(
        &'r self,
        value: Option<Value<'a>>,
        captures: &mut Captures<'r, 'a>,
        then: Then<'_, 'r, 'a>,
    ) -> bool {
        let before = captures.0.len();
        let holds = match self {
            Self::Pattern(pattern) => {
                value.and_then(Value::string).is_some_and(|text| pattern.matches(&text, captures)) && then(captures)
            }
            Self::Boolean(wanted) => value.and_then(Value::boolean) == Some(*wanted) && then(captures),
            Self::Number(relations, bound) => {
                value.and_then(Value::number).is_some_and(|number| relations.contains(&number.cmp(bound)))
                    && then(captures)
            }
            Self::Text(relations, bound) => {
                value.and_then(Value::string).is_some_and(|text| relations.contains(&(*text).cmp(bound)))
                    && then(captures)
            }
            Self::Contains(wanted) => {
                value.is_some_and(|value| value.members().into_iter().any(|member| wanted.is(member))) && then(captures)
            }
            Self::Exists(wanted) => value.is_some() == *wanted && then(captures),
            Self::OneOf(options) if self.has_captures() => {
                options.iter().any(|option| option.holds(value, captures, then))
            }
            Self::OneOf(options) => {
                options.iter().any(|option| option.holds(value, captures, &mut |_| true)) && then(captures)
            }
            Self::Not(inner) => !inner.holds(value, captures, &mut |_| true) && then(captures),
            Self::All(tests) => Self::each_holds(tests, value, captures, then),
        };
        if !holds {
            captures.0.truncate(before);
        }
        holds
    }

    fn each_holds<'r, 'a>(
        tests: &'r [Self],
        value: Option<Value<'a>>,
        captures: &mut Captures<'r, 'a>,
        then: Then<'_, 'r, 'a>,
    ) -> bool {
        let Some((test, rest)) = tests.split_first() else { return then(captures) };
        test.holds(value, captures, &mut |captures| Self::each_holds(rest, value, captures, then))
    }

    fn values(&self) -> Option<Vec<Scalar>> {
        match self {
            Self::Pattern(pattern) if pattern.literals().count() == pattern.parts.len() => {
                Some(vec![Scalar::string(String::from_iter(pattern.literals()))])
            }
            Self::Boolean(truth) => Some(vec![Scalar { kind: Kind::Bool, text: truth.to_string() }]),
            Self::Number([Ordering::Equal], number) => Some(vec![Scalar { kind: Kind::N, text: number.to_string() }]),
            Self::OneOf(options) => Some(options.iter().map(Self::values).collect::<Option<Vec<_>>>()?.concat()),
            _ => None,
        }
    }

    /// Patterns of which a value must match one, if that is what it asks.
    pub fn patterns(&self) -> Option<Vec<&Pattern>> {
        match self {
            Self::Pattern(pattern) => Some(vec![pattern]),
            Self::OneOf(options) => Some(options.iter().map(Self::patterns).collect::<Option<Vec<_>>>()?.concat()),
            Self::All(tests) => tests.iter().find_map(Self::patterns),
            _ => None,
        }
    }

    /// Such a test can fail alone and hold beside the others.
    fn negates_a_capture(&self) -> bool {
        match self {
            Self::Not(inner) => inner.has_captures() || inner.negates_a_capture(),
            Self::OneOf(tests) | Self::All(tests) => tests.iter().any(Self::negates_a_capture),
            _ => false,
        }
    }

    fn has_captures(&self) -> bool {
        match self {
            Self::Pattern(pattern) => pattern.names().next().is_some(),
            Self::OneOf(tests) | Self::All(tests) => tests.iter().any(Self::has_captures),
            _ => false,
        }
    }

    fn capture_names(&self) -> Vec<&str> {
        match self {
            Self::Pattern(pattern) => pattern.names().map(Name::as_str).collect(),
            Self::OneOf(tests) | Self::All(tests) => tests.iter().flat_map(Self::capture_names).collect(),
            _ => Vec::new(),
        }
    }

    fn captures(&self, name: &str, always: bool) -> bool {
        match self {
            Self::Pattern(pattern) => pattern.names().any(|captured| captured.as_str() == name),
            Self::OneOf(options) if always => options.iter().all(|option| option.captures(name, always)),
            Self::OneOf(tests) | Self::All(tests) => tests.iter().any(|test| test.captures(name, always)),
            _ => false,
        }
    }
}

//! Patterns such as `DOC#{doc}#CMT#{comment}`, which match a whole string and capture its parts.

#![expect(clippy::ptr_arg, reason = "a capture borrows from the payload only where the value does")]

use std::borrow::Cow;
use std::ops::Range;

use regex_syntax::hir::Hir;
use smallvec::SmallVec;

use super::compact_regex::CompactRegex;
use super::placeholder::{self, Piece};
use crate::rules::name::Name;
use crate::rules::problem::Mistake;

/// What the patterns of one condition captured.
#[derive(Debug, Default, Clone)]
pub struct Captures<'r, 'a>(pub(crate) SmallVec<[(&'r str, Cow<'a, str>); 4]>);

impl<'r, 'a> Captures<'r, 'a> {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(captured, _)| *captured == name).map(|(_, text)| &**text)
    }

    pub fn into_vec(self) -> Vec<(&'r str, Cow<'a, str>)> {
        self.0.into_vec()
    }

    /// False when the name has already captured other text.
    fn keep(&mut self, name: &'r str, value: &Cow<'a, str>, range: Range<usize>) -> bool {
        if let Some(earlier) = self.get(name) {
            return *earlier == value[range];
        }
        self.0.push(match value {
            Cow::Borrowed(text) => (name, text[range].into()),
            Cow::Owned(text) => (name, text[range].to_owned().into()),
        });
        true
    }
}

#[derive(Debug)]
pub(crate) enum PatternPart {
    Literal(String),
    Hole { name: Option<Name>, regex: Option<String> },
}

#[derive(Debug)]
pub(crate) struct Pattern {
    pub parts: Vec<PatternPart>,
    separator: char,
    /// Absent when every hole ends at a separator or at the end: one walk from the left then decides.
    regex: Option<CompactRegex>,
}

impl Pattern {
    pub fn parse(text: &str, separator: char, locate: &dyn Fn(usize) -> usize) -> Result<Self, Vec<Mistake>> {
        let (mut parts, mut mistakes) = (Vec::new(), Vec::new());
        for piece in placeholder::split(text).map_err(|mistake| vec![mistake])? {
            match piece {
                Piece::Literal(literal) => parts.push(PatternPart::Literal(literal)),
                Piece::Placeholder(inside, offset) => match parse_hole(inside, offset, locate(offset)) {
                    Ok(hole) => parts.push(hole),
                    Err(mistake) => mistakes.push(mistake),
                },
            }
        }
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let mut pattern = Self { parts, separator, regex: None };
        if !pattern.is_walkable() {
            pattern.regex = Some(pattern.compile().map_err(|mistake| vec![mistake])?);
        }
        Ok(pattern)
    }

    /// May leave captures behind when it fails.
    pub fn matches<'r, 'a>(&'r self, value: &Cow<'a, str>, captures: &mut Captures<'r, 'a>) -> bool {
        let Some(regex) = &self.regex else { return self.walk(value, captures) };
        let Some(found) = regex.groups(value) else { return false };
        self.names().enumerate().all(|(position, name)| {
            found.named(&group_name(position)).is_some_and(|range| captures.keep(name, value, range))
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.parts.iter().filter_map(|part| match part {
            PatternPart::Hole { name, .. } => name.as_ref(),
            PatternPart::Literal(_) => None,
        })
    }

    /// Text that every matching value contains.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            PatternPart::Literal(literal) => Some(literal.as_str()),
            PatternPart::Hole { .. } => None,
        })
    }

    /// Text that every matching value starts with, and text that it ends with.
    pub fn ends(&self) -> (&str, &str) {
        fn literal(part: Option<&PatternPart>) -> &str {
            if let Some(PatternPart::Literal(literal)) = part { literal } else { "" }
        }
        (literal(self.parts.first()), literal(self.parts.last()))
    }

    /// The parts between separators that every matching value has, each with its number.
    pub fn fixed_segments(&self) -> Vec<(usize, &str)> {
        let (mut fixed, mut number) = (Vec::new(), 0);
        for (position, part) in self.parts.iter().enumerate() {
            let literal = match part {
                PatternPart::Literal(literal) => literal,
                PatternPart::Hole { regex: None, .. } => continue,
                // It may take separators, so the numbers after it are not known.
                PatternPart::Hole { regex: Some(_), .. } => break,
            };
            let pieces: Vec<_> = literal.split(self.separator).collect();
            for (offset, piece) in pieces.iter().enumerate() {
                let follows_a_hole = offset == 0 && position > 0;
                let precedes_a_hole = offset + 1 == pieces.len() && position + 1 < self.parts.len();
                if !follows_a_hole && !precedes_a_hole {
                    fixed.push((number + offset, *piece));
                }
            }
            number += pieces.len() - 1;
        }
        fixed
    }

    pub fn syntax(&self) -> Result<Hir, Mistake> {
        parse_regex(&self.regex_source(), 0)
    }

    fn compile(&self) -> Result<CompactRegex, Mistake> {
        CompactRegex::new(&self.syntax()?).map_err(|cause| invalid_regex(0, &cause))
    }

    fn regex_source(&self) -> String {
        let segment = format!(r"[^\x{{{:x}}}]+", u32::from(self.separator));
        let (mut source, mut kept) = (String::from(r"(?s)\A"), 0);
        for part in &self.parts {
            source += &match part {
                PatternPart::Literal(literal) => regex_syntax::escape(literal),
                PatternPart::Hole { name: None, regex } => format!("(?:{})", regex.as_ref().unwrap_or(&segment)),
                PatternPart::Hole { name: Some(_), regex } => {
                    kept += 1;
                    format!("(?P<{}>{})", group_name(kept - 1), regex.as_ref().unwrap_or(&segment))
                }
            };
        }
        source + r"\z"
    }

    fn is_walkable(&self) -> bool {
        self.parts.iter().enumerate().all(|(position, part)| match (part, self.parts.get(position + 1)) {
            (PatternPart::Literal(_), _) | (PatternPart::Hole { regex: None, .. }, None) => true,
            (PatternPart::Hole { regex: None, .. }, Some(PatternPart::Literal(next))) => {
                next.starts_with(self.separator)
            }
            (PatternPart::Hole { regex: Some(regex), .. }, None) => regex == ".+",
            _ => false,
        })
    }

    fn walk<'r, 'a>(&'r self, value: &Cow<'a, str>, captures: &mut Captures<'r, 'a>) -> bool {
        let mut at = 0;
        for part in &self.parts {
            let rest = &value[at..];
            match part {
                PatternPart::Literal(literal) if rest.starts_with(literal) => at += literal.len(),
                PatternPart::Literal(_) => return false,
                PatternPart::Hole { name, regex } => {
                    let length = if regex.is_none() { self.length_of_segment(rest) } else { rest.len() };
                    if length == 0 || !name.as_ref().is_none_or(|name| captures.keep(name, value, at..at + length)) {
                        return false;
                    }
                    at += length;
                }
            }
        }
        at == value.len()
    }

    /// `find` takes longer to start than this takes for a usual key.
    fn length_of_segment(&self, text: &str) -> usize {
        text.char_indices().find(|(_, letter)| *letter == self.separator).map_or(text.len(), |(at, _)| at)
    }
}

fn group_name(position: usize) -> String {
    format!("typestamp{position}")
}

fn parse_hole(inside: &str, offset: usize, at: usize) -> Result<PatternPart, Mistake> {
    let (name, regex) = inside.split_once(':').map_or((inside, None), |(name, regex)| (name, Some(regex)));
    if !placeholder::is_name(name) || regex == Some("") {
        let remedy = "a pattern takes {name}, {name:REGEX} and {_}; write {{ and }} for braces";
        return Err(Mistake::new(offset, format!("unknown placeholder `{{{inside}}}`"), remedy));
    }
    if let Some(regex) = regex.filter(|&regex| regex != ".+") {
        // Alone, so that a stray `)` cannot close the group that it is put in.
        parse_regex(regex, offset)?;
    }
    Ok(PatternPart::Hole {
        name: (name != "_").then(|| Name { text: name.to_owned(), at }),
        regex: regex.map(str::to_owned),
    })
}

fn parse_regex(source: &str, offset: usize) -> Result<Hir, Mistake> {
    regex_syntax::parse(source).map_err(|error| {
        let error = error.to_string();
        invalid_regex(offset, error.lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

fn invalid_regex(offset: usize, cause: &str) -> Mistake {
    Mistake::new(
        offset,
        format!("invalid regex: {cause}"),
        "use Rust `regex` syntax, without look-around or backreferences",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(pattern: &Pattern, value: &str) -> Option<Vec<String>> {
        let mut captures = Captures::default();
        let matched = pattern.matches(&value.into(), &mut captures);
        matched.then(|| captures.0.iter().map(|(name, text)| format!("{name}={text}")).collect())
    }

    fn pattern(text: &str) -> Pattern {
        Pattern::parse(text, '#', &|offset| offset).unwrap()
    }

    #[test]
    fn patterns_match_whole_values_greedily() {
        let cases: [(&str, &str, Option<&[&str]>); 13] = [
            ("DOC#{doc}", "DOC#1", Some(&["doc=1"])),
            ("DOC#{doc}", "DOC#1#CMT#9", None),
            ("DOC#{doc}", "DOC#", None),
            ("DOC#{doc}", "doc#1", None),
            ("{a}-{b}", "x-y-z", Some(&["a=x-y", "b=z"])),
            ("x#{rest:.+}", "x#a#\nb", Some(&["rest=a#\nb"])),
            (r"{day:\d{4}-\d\d}#{_}", "2026-01#z", Some(&["day=2026-01"])),
            (r"{day:\d{4}}", "2026\n", None),
            ("{kind:a|b}c", "a", None),
            ("{one:(a)(b)}{two}", "abc", Some(&["one=ab", "two=c"])),
            ("{{{id}}}", "{7}", Some(&["id=7"])),
            ("{id}#{id}", "a#b", None),
            ("a.c", "abc", None),
        ];
        for (text, value, expected) in cases {
            let expected = expected.map(|all| all.iter().map(ToString::to_string).collect());
            assert_eq!(captured(&pattern(text), value), expected, "{text} on {value}");
        }
    }

    #[test]
    fn the_walk_agrees_with_the_regex() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut random =
            |words: &[&str]| (0..rng.usize(..6)).map(|_| words[rng.usize(..words.len())]).collect::<String>();
        let mut matches = 0;
        for _ in 0..300 {
            let text = random(&["a", "#", "#", "{x}", "{y}", "{_}", "{z:.+}", "é"]);
            let (walked, mut compiled) = (pattern(&text), pattern(&text));
            compiled.regex = Some(compiled.compile().unwrap());
            for _ in 0..100 {
                let value = random(&["a", "#", "é", "\n"]);
                assert_eq!(captured(&walked, &value), captured(&compiled, &value), "{text} on {value:?}");
                matches += usize::from(captured(&walked, &value).is_some());
            }
        }
        assert!(matches > 1_000, "{matches}");
    }
}

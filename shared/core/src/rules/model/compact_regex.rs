//! Regexes that stay small however often they use `\w`, `\d` or another Unicode class.
//!
//! Compiled as it stands, one `\w` takes tens of kilobytes, and `\w{26}` takes that 26 times. But a regex tells only
//! a few kinds of character apart. So each character beyond ASCII is replaced by the first of its kind, and the
//! classes are cut down to those stand-ins. A stand-in has the same length in UTF-8, so positions stay right.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_syntax::hir::{Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

const MAX_COMPILED_BYTES: usize = 4 << 20;

/// Sorted ranges of characters.
type Ranges = Vec<(char, char)>;

#[derive(Debug)]
pub(crate) struct CompactRegex {
    regex: Regex,
    stand_ins: Arc<StandIns>,
}

/// Where a match's groups are.
pub(crate) struct Groups(Captures);

impl CompactRegex {
    pub fn new(syntax: &Hir) -> Result<Self, String> {
        let stand_ins = StandIns::for_classes(classes_beyond_ascii(syntax));
        let narrowed = narrowed(syntax, stand_ins.runs.iter().map(|&(_, stand_in)| stand_in));
        // The lazy DFA gives no groups, and would keep a cache of its own for each pattern.
        let config = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES)).hybrid(false).dfa(false);
        let regex = Regex::builder().configure(config).build_from_hir(&narrowed);
        Ok(Self { regex: regex.map_err(|_| "it is too large; repeat less".to_owned())?, stand_ins })
    }

    pub fn groups(&self, text: &str) -> Option<Groups> {
        let mut captures = self.regex.create_captures();
        self.regex.captures(&*self.stand_ins.replace(text), &mut captures);
        captures.is_match().then_some(Groups(captures))
    }
}

impl Groups {
    pub fn named(&self, name: &str) -> Option<Range<usize>> {
        self.0.get_group_by_name(name).map(|span| span.range())
    }
}

#[derive(Debug)]
struct StandIns {
    /// Each run's first character and its stand-in, from U+0080 up. A run ends where the next starts.
    runs: Vec<(char, char)>,
}

impl StandIns {
    /// Hundreds of patterns use the same few classes, so they share one table.
    fn for_classes(classes: Vec<Ranges>) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<Vec<Ranges>, Arc<StandIns>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(classes).or_insert_with_key(|classes| Arc::new(Self::new(classes))))
    }

    fn new(classes: &[Ranges]) -> Self {
        // Here UTF-8 takes one more byte, or the gap of the surrogates ends.
        let mut starts = vec!['\u{80}', '\u{800}', '\u{e000}', '\u{10000}'];
        for &(first, last) in classes.iter().flatten() {
            starts.push(first);
            starts.extend(char::from_u32(u32::from(last) + 1));
        }
        starts.sort_unstable();
        starts.dedup();
        let mut first_of_kind = BTreeMap::new();
        let mut runs = Vec::new();
        for start in starts {
            let memberships: Vec<bool> = classes.iter().map(|class| contains(class, start)).collect();
            runs.push((start, *first_of_kind.entry((start.len_utf8(), memberships)).or_insert(start)));
        }
        Self { runs }
    }

    fn replace<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if text.is_ascii() {
            return text.into();
        }
        let stand_in = |letter: char| match self.runs.partition_point(|&(start, _)| start <= letter) {
            0 => letter,
            after => self.runs[after - 1].1,
        };
        text.chars().map(stand_in).collect()
    }
}

fn contains(class: &Ranges, letter: char) -> bool {
    class.get(class.partition_point(|&(_, last)| last < letter)).is_some_and(|&(first, _)| first <= letter)
}

/// Every set of characters that the regex tests for, a literal's characters included, without their ASCII part.
fn classes_beyond_ascii(syntax: &Hir) -> Vec<Ranges> {
    let word = syntax.properties().look_set().contains_word_unicode().then(|| regex_syntax::parse(r"\w").ok());
    let mut open: Vec<&Hir> = word.iter().flatten().chain([syntax]).collect();
    let mut classes = Vec::new();
    while let Some(node) = open.pop() {
        match node.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                let beyond_ascii = class.iter().filter(|range| !range.end().is_ascii());
                classes.push(beyond_ascii.map(|range| (range.start().max('\u{80}'), range.end())).collect());
            }
            HirKind::Literal(literal) => {
                let text = String::from_utf8_lossy(&literal.0);
                classes.extend(text.chars().filter(|letter| !letter.is_ascii()).map(|letter| vec![(letter, letter)]));
            }
            other => open.extend(other.subs()),
        }
    }
    classes.sort_unstable();
    classes.dedup();
    classes
}

/// The same regex, for texts that hold only ASCII and these characters.
pub(crate) fn narrowed(syntax: &Hir, letters: impl Iterator<Item = char>) -> Hir {
    let ranges = letters.map(|letter| ClassUnicodeRange::new(letter, letter));
    narrow(syntax, &ClassUnicode::new(ranges.chain([ClassUnicodeRange::new('\0', '\x7f')])))
}

fn narrow(node: &Hir, alphabet: &ClassUnicode) -> Hir {
    let each = |nodes: &[Hir]| nodes.iter().map(|node| narrow(node, alphabet)).collect();
    match node.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            let mut class = class.clone();
            class.intersect(alphabet);
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(repetition) => {
            Hir::repetition(Repetition { sub: Box::new(narrow(&repetition.sub, alphabet)), ..*repetition })
        }
        HirKind::Capture(Capture { index, name, sub }) => {
            Hir::capture(Capture { index: *index, name: name.clone(), sub: Box::new(narrow(sub, alphabet)) })
        }
        HirKind::Concat(nodes) => Hir::concat(each(nodes)),
        HirKind::Alternation(nodes) => Hir::alternation(each(nodes)),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(Class::Bytes(_)) | HirKind::Look(_) => node.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compact(source: &str) -> CompactRegex {
        CompactRegex::new(&regex_syntax::parse(source).unwrap()).unwrap()
    }

    #[test]
    fn it_captures_what_the_regex_crate_does() {
        let atoms = [r"\w", r"\d", r"\s", r"\W", ".", "[^#]", "[é-ü]", r"\p{Greek}", "é", "(?i:ß|k)", "a", r"\b", "語"];
        let letters =
            ['a', '1', '#', ' ', 'é', 'ö', 'ÿ', 'ß', 'ẞ', 'K', 'λ', '٣', '語', '本', '\u{a0}', '\u{e000}', '𝟘', '🦀'];
        let (mut rng, mut matches) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..60 {
            let mut part =
                || format!("(?:{}){}", rng.choice(atoms).unwrap(), rng.choice(["", "+", "*", "*?"]).unwrap());
            let source = format!(r"\A{}(?P<part>{}{})", part(), part(), part());
            let (ours, theirs) = (compact(&source), regex::Regex::new(&source).unwrap());
            for _ in 0..300 {
                let text: String = (0..rng.usize(..6)).map(|_| rng.choice(letters).unwrap()).collect();
                let expected = theirs.captures(&text).and_then(|found| Some(found.name("part")?.range()));
                assert_eq!(ours.groups(&text).and_then(|groups| groups.named("part")), expected, "{source} on {text}");
                matches += usize::from(expected.is_some_and(|range| !text[range].is_ascii()));
            }
        }
        assert!(matches > 500, "{matches}");
    }

    #[test]
    fn a_repeated_unicode_class_stays_small() {
        let bytes = compact(r"\AT1#(?P<id>\w{26})\z").regex.memory_usage();
        assert!(bytes < 100_000, "{bytes}");
    }
}

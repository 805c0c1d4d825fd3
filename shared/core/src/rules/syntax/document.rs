//! Typed reads from the TOML tree that note each mistake and carry on, so one run reports them all.
//! serde would stop at the first.

use foldhash::HashSet;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::item::{Decimal, Kind, Scalar};
use crate::rules::name::{Name, did_you_mean};
use crate::rules::problem::{MAX_PROBLEMS, Mistake, Problem};

pub(crate) type Node<'s> = Spanned<DeValue<'s>>;

/// A TOML table whose keys have been checked against the known settings.
pub(crate) struct Section<'n, 's> {
    /// `None` when the node was no table, which has been reported.
    entries: Option<&'n DeTable<'s>>,
    pub at: usize,
}

impl<'n, 's> Section<'n, 's> {
    pub fn get(&self, setting: &str) -> Option<&'n Node<'s>> {
        self.entries?.get(setting)
    }
}

pub(crate) struct Reader<'s> {
    pub source: &'s str,
    pub origin: &'s str,
    problems: Vec<Problem>,
    /// The place and message of each problem. Several types can lead to the same one.
    reported: HashSet<(usize, String)>,
}

impl<'s> Reader<'s> {
    pub fn new(source: &'s str, origin: &'s str) -> Self {
        Self { source, origin, problems: Vec::new(), reported: HashSet::default() }
    }

    pub fn into_problems(mut self) -> Vec<Problem> {
        self.problems.sort_by_key(|problem| (problem.line, problem.column));
        self.problems
    }

    pub fn problem_count(&self) -> usize {
        self.problems.len()
    }

    /// Whether further mistakes go unreported.
    pub fn is_full(&self) -> bool {
        self.problems.len() >= MAX_PROBLEMS
    }

    pub fn refuse(&mut self, at: usize, message: impl Into<String>, remedy: impl Into<String>) {
        let message = message.into();
        if !self.is_full() && self.reported.insert((at, message.clone())) {
            self.problems.push(Problem::new(self.source, self.origin, at, message, remedy.into()));
        }
    }

    pub fn document(&mut self) -> Option<Node<'s>> {
        let (table, errors) = DeTable::parse_recoverable(self.source);
        let mut lines_seen = Vec::new();
        for error in errors.iter().take(MAX_PROBLEMS) {
            let at = self.source.floor_char_boundary(error.span().map_or(0, |span| span.start));
            // The later errors on a line are echoes of its first.
            let line = self.source[..at].rfind('\n');
            if !lines_seen.contains(&line) {
                lines_seen.push(line);
                let text = self.source[line.map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
                self.refuse(at, format!("not valid TOML: {}", error.message()), syntax_remedy(error.message(), text));
            }
        }
        errors.is_empty().then(|| Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    pub fn section<'n, 't>(&mut self, node: &'n Node<'t>, settings: &[&str]) -> Section<'n, 't> {
        for (name, _) in self.entries(node).into_iter().filter(|(name, _)| !settings.contains(&name.as_str())) {
            let remedy = did_you_mean(&name, settings.iter().copied())
                .unwrap_or_else(|| format!("the settings here are {}", settings.join(", ")));
            self.refuse(name.at, format!("unknown setting `{name}`"), remedy);
        }
        Section { entries: node.get_ref().as_table(), at: node.span().start }
    }

    /// A setting that must be there. `example` shows how to write it.
    pub fn required<'n, 't>(
        &mut self,
        section: &Section<'n, 't>,
        setting: &str,
        example: &str,
    ) -> Option<&'n Node<'t>> {
        let found = section.entries?.get(setting);
        if found.is_none() {
            self.refuse(section.at, format!("`{setting}` is missing"), format!("add {example}"));
        }
        found
    }

    /// The entries of a table, in the order of the file.
    pub fn entries<'n, 't>(&mut self, node: &'n Node<'t>) -> Vec<(Name, &'n Node<'t>)> {
        let table = self.expect(node, DeValue::as_table, "a table", "write a [section] or { name = value }");
        let named = |(key, value): (&Spanned<toml::de::DeString<'_>>, &'n Node<'t>)| {
            (Name { text: key.get_ref().to_string(), at: key.span().start }, value)
        };
        let mut entries: Vec<_> = table.into_iter().flatten().map(named).collect();
        entries.sort_by_key(|(name, _)| name.at);
        entries
    }

    pub fn list<'n, 't>(&mut self, node: &'n Node<'t>) -> &'n [Node<'t>] {
        let remedy = "write it in [brackets]; a repeated section takes [[double brackets]]";
        self.expect(node, DeValue::as_array, "a list", remedy).map_or(&[], |array| array)
    }

    /// Reads each element of a list that may be absent.
    pub fn each<'t, T>(
        &mut self,
        list: Option<&Node<'t>>,
        mut read: impl FnMut(&mut Self, &Node<'t>) -> Option<T>,
    ) -> Vec<T> {
        let nodes = list.map_or(&[][..], |list| self.list(list));
        nodes.iter().filter_map(|node| read(self, node)).collect()
    }

    pub fn text<'n>(&mut self, node: &'n Node<'_>) -> Option<&'n str> {
        self.expect(node, DeValue::as_str, "a string", "put it in quotes")
    }

    /// A string that is not empty.
    pub fn name(&mut self, node: &Node<'_>) -> Option<Name> {
        let name = Name { text: self.text(node)?.to_owned(), at: node.span().start };
        self.is_filled(&name).then_some(name)
    }

    pub fn is_filled(&mut self, name: &Name) -> bool {
        if name.is_empty() {
            self.refuse(name.at, "a name cannot be empty", "write the name, or take the setting out");
        }
        !name.is_empty()
    }

    /// A list of at least one name, none of them twice.
    pub fn names(&mut self, node: &Node<'_>) -> Vec<Name> {
        self.refuse_empty(node);
        let (mut names, mut seen) = (Vec::new(), HashSet::default());
        for name in self.each(Some(node), Self::name) {
            if !seen.insert(name.text.clone()) {
                self.refuse(name.at, format!("`{name}` is listed twice"), "list it once");
            } else {
                names.push(name);
            }
        }
        names
    }

    pub fn refuse_empty(&mut self, node: &Node<'_>) {
        let value = node.get_ref();
        if value.as_array().is_some_and(|list| list.is_empty()) || value.as_table().is_some_and(DeTable::is_empty) {
            self.refuse(node.span().start, "this is empty", "fill it in, or take the setting out");
        }
    }

    pub fn flag(&mut self, node: Option<&Node<'_>>) -> bool {
        let read = |node| self.expect(node, DeValue::as_bool, "true or false", "write true or false, without quotes");
        node.and_then(read).unwrap_or(false)
    }

    pub fn number(&mut self, node: &Node<'_>) -> Option<Decimal> {
        let parse = |value: &DeValue<'_>| match value {
            DeValue::Integer(whole) if whole.radix() == 10 => Decimal::parse(whole.as_str()),
            DeValue::Integer(whole) => {
                Decimal::parse(&i128::from_str_radix(whole.as_str(), whole.radix()).ok()?.to_string())
            }
            DeValue::Float(fraction) => Decimal::parse(fraction.as_str()),
            _ => None,
        };
        self.expect(node, parse, "a number that DynamoDB can hold", "write up to 38 digits, without quotes")
    }

    pub fn count(&mut self, node: &Node<'_>, range: std::ops::RangeInclusive<usize>) -> Option<usize> {
        let count = self.number(node)?.to_string().parse().ok().filter(|count| range.contains(count));
        if count.is_none() {
            let remedy = format!("write a whole number from {} to {}", range.start(), range.end());
            self.refuse(node.span().start, "this number is out of range", remedy);
        }
        count
    }

    pub fn scalar(&mut self, node: &Node<'_>) -> Option<Scalar> {
        match node.get_ref() {
            DeValue::Boolean(truth) => Some(Scalar { kind: Kind::Bool, text: truth.to_string() }),
            DeValue::Integer(_) | DeValue::Float(_) => {
                Some(Scalar { kind: Kind::N, text: self.number(node)?.to_string() })
            }
            _ => self.text(node).map(Scalar::string),
        }
    }

    /// One of a fixed set of words.
    pub fn choice<T: Copy>(&mut self, node: &Node<'_>, options: &[(&str, T)]) -> Option<T> {
        let word = self.text(node)?;
        let found = options.iter().find(|(option, _)| *option == word);
        if found.is_none() {
            let words: Vec<_> = options.iter().map(|(option, _)| format!("\"{option}\"")).collect();
            self.refuse(
                node.span().start,
                format!("unknown value `{word}`"),
                format!("write one of {}", words.join(", ")),
            );
        }
        found.map(|&(_, value)| value)
    }

    /// Parses a string. `parse` also gets a function from offsets in the string to bytes in the file.
    pub fn parsed<T>(
        &mut self,
        node: &Node<'_>,
        parse: impl FnOnce(&str, &dyn Fn(usize) -> usize) -> Result<T, Vec<Mistake>>,
    ) -> Option<T> {
        let (text, span) = (self.text(node)?, node.span());
        // With escapes, offsets in the value are not offsets in the file: point at the string instead.
        let verbatim = span.len() == text.len() + 2;
        let locate = |offset| if verbatim { span.start + 1 + offset } else { span.start };
        let report = |mistakes: Vec<Mistake>| {
            for mistake in mistakes {
                self.refuse(locate(mistake.offset), mistake.message, mistake.remedy);
            }
        };
        parse(text, &locate).map_err(report).ok()
    }

    fn expect<'n, 't, T>(
        &mut self,
        node: &'n Node<'t>,
        read: impl FnOnce(&'n DeValue<'t>) -> Option<T>,
        wanted: &str,
        remedy: &str,
    ) -> Option<T> {
        let found = read(node.get_ref());
        if found.is_none() {
            let message = format!("expected {wanted}, found this {}", node.get_ref().type_str());
            self.refuse(node.span().start, message, remedy);
        }
        found
    }
}

/// `line` is the line of the mistake, which may hold what an editor does not show.
fn syntax_remedy(message: &str, line: &str) -> &'static str {
    if line.trim_end().contains('\r') {
        "the lines end in a bare carriage return: save the file with LF or CRLF line ends"
    } else if line.contains(|letter: char| letter.is_whitespace() && !letter.is_ascii()) {
        "this line has a non-breaking or other special space: type a plain space in its place"
    } else if line.starts_with("```") {
        "take out this Markdown fence"
    } else if message.contains("escape") {
        r"a backslash needs single quotes, as in '{day:\d+}', or must be doubled"
    } else if message.contains("duplicate") {
        "give each name once"
    } else {
        "check the brackets and commas here, and use straight quotes around text and unusual names"
    }
}

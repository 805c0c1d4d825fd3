//! The answer of `audit --index`. Serialised, it is the `--json` output.

use serde::Serialize;
use typestamp_core::decide::Finding;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::words::{count, counted, key_text};

use super::comparison::Comparison;
use crate::accepted::Accepted;
use crate::report::{Cell, Report, Section};

#[derive(Serialize)]
pub struct Readiness {
    index: String,
    #[serde(rename = "ready")]
    pub is_ready: bool,
    /// What is wrong beside the entries, each with its remedy.
    problems: Vec<String>,
    /// `None` while the index cannot be read.
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
}

impl Readiness {
    pub fn new(index: &str, mut problems: Vec<String>, comparison: Option<Comparison>, accepted: &Accepted) -> Self {
        if let Some(it) = &comparison {
            // An absent input is how an index is made sparse, unless no item has it, as after a typo.
            // An item with an unusable one was meant to be there.
            let absent = (it.wanted == 0).then_some((Finding::MissingInput.name(), "is absent"));
            for (finding, what) in absent.into_iter().chain([(Finding::IllegalKey.name(), "gives no legal key")]) {
                let inputs = it.unbuildable.get(finding).into_iter().flatten();
                for (input, &items) in inputs.filter(|(input, _)| !accepted.has(finding, Some(input))) {
                    let items = counted(items, "item");
                    problems.push(format!(
                        "`{input}` {what} on {items}; correct those or the rule, or give --accept {finding}:{input}"
                    ));
                }
            }
        }
        let is_exact = comparison.as_ref().is_some_and(|it| it.missing + it.extra + it.misplaced == 0);
        Self { index: index.to_owned(), is_ready: is_exact && problems.is_empty(), problems, comparison }
    }

    pub fn reasons(&self) -> Vec<String> {
        let counts = self
            .comparison
            .iter()
            .flat_map(|it| [(it.missing, "missing"), (it.extra, "extra"), (it.misplaced, "misplaced")]);
        let wrong = counts.filter(|(items, _)| *items > 0).map(|(items, what)| format!("{} {what}", count(items)));
        self.problems.iter().cloned().chain(wrong).collect()
    }

    pub fn report(&self, rules: &Rules) -> Report {
        let answer = match &self.comparison {
            Some(it) if self.is_ready => {
                let behind = match it.changing {
                    0 => String::new(),
                    items => format!(", but for {} that writers kept changing", count(items)),
                };
                format!(" may be queried. It holds the {} that the rules want{behind}.", counted(it.wanted, "item"))
            }
            _ => " may not be queried yet.".to_owned(),
        };
        let problems =
            self.problems.iter().fold(Section::new("Problems"), |section, problem| section.noting(Some(problem)));
        let mut sections = Vec::from_iter((!self.problems.is_empty()).then_some(problems));
        sections.extend(self.comparison.iter().flat_map(|it| self.sections(it, rules)).flatten());
        Report {
            title: "typestamp audit",
            lead: vec![Cell::Data(self.index.clone()), Cell::Words(answer)],
            figures: Vec::new(),
            sections,
        }
    }

    fn sections(&self, it: &Comparison, rules: &Rules) -> [Option<Section>; 3] {
        let example = |what: &str| {
            let first = it.examples.get(what).and_then(|keys| Item::parse(keys.first()?.get()).ok());
            first.map(|key| key_text(&key, rules.table.keys())).unwrap_or_default()
        };
        let kinds = [
            ("missing", it.missing, "the rules want it there, and it is not"),
            ("extra", it.extra, "it is there, and no rule wants it"),
            ("misplaced", it.misplaced, "it is there under other keys"),
        ];
        let wrong =
            kinds.map(|(what, items, meaning)| vec![what.to_owned(), count(items), meaning.to_owned(), example(what)]);
        let remedy = "`typestamp backfill --allow-removals` repairs the items, and `typestamp explain --table --key` explains one.";
        let wrong = Section::table("Entries", &["kind", "items", "meaning", "example"], wrong)
            .filter(|_| it.missing + it.extra + it.misplaced > 0);

        let unbuildable = it.unbuildable.iter().flat_map(|(finding, inputs)| {
            inputs
                .iter()
                .map(|(input, &items)| vec![(*finding).to_owned(), input.clone(), count(items), example(finding)])
        });
        let others = it.other_types.iter().map(|(name, &items)| vec![name.clone(), count(items)]);
        let hint = "They count as extra. If their writers put them there on purpose, give --accept extra:TYPE.";
        [
            wrong.map(|section| section.noting(Some(remedy))),
            Section::table(
                "Left out, because their keys cannot be built",
                &["finding", "input", "items", "example"],
                unbuildable,
            ),
            Section::table("Types that no rule puts into this index", &["type", "items"], others)
                .map(|section| section.noting((it.extra > 0).then_some(hint))),
        ]
    }
}

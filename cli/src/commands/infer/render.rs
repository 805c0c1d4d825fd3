//! The draft as a commented rules file.

use std::collections::BTreeSet;

use typestamp_core::item::Value;
use typestamp_core::rules::is_legal_name;
use typestamp_core::text::printable;

use super::draft::{Coverage, Draft, DraftType};
use super::index_rules::Proposer;
use super::key_source::Guesser;
use super::pattern::{key_settings, literal, toml_key, toml_string};
use super::tokens::Row;
use crate::output::{count, counted, key_text};

fn comment(text: impl AsRef<str>) -> String {
    format!("# {}", printable(text.as_ref()))
}

fn commented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(comment)
}

fn list(names: &[String]) -> String {
    format!("[{}]", names.iter().map(|name| toml_string(name)).collect::<Vec<_>>().join(", "))
}

pub fn heading(draft: &Draft<'_>, source: &str, coverage: &Coverage) -> String {
    let share = (coverage.covered as f64 * 1000.0 / coverage.items.max(1) as f64).floor() / 10.0;
    let mut lines = vec![
        format!("Drafted by `typestamp infer` from {source}. Read it before you deploy it: a stamp is for good."),
        format!(
            "By their keys alone, it covers {} of {} ({share}%).",
            count(coverage.covered),
            counted(coverage.items, "item")
        ),
    ];
    if coverage.with_stored_type > 0 {
        let (agreeing, stored) = (count(coverage.agreeing), count(coverage.with_stored_type));
        lines.push(format!("Of the {stored} that store a type, {agreeing} get that same type and none gets another."));
    }
    if (coverage.sampled as u64) < coverage.items {
        lines.push(format!(
            "These figures are scaled from {}. `typestamp audit` counts them all.",
            counted(coverage.sampled as u64, "sampled item")
        ));
    }
    if !draft.library.name.is_empty() {
        lines.push(
            format!("The items look like those of {}. {}", draft.library.name, draft.library.note.unwrap_or_default())
                .trim_end()
                .to_owned(),
        );
    }
    commented(lines).collect::<Vec<_>>().join("\n") + "\n\n"
}

pub fn body(draft: &Draft<'_>) -> String {
    let mut sections = vec![table(draft)];
    sections.extend(draft.library.depth.as_ref().map(|(fields, labels)| {
        let mut lines = vec!["[depth]".to_owned(), format!("key_fields = {}", list(fields))];
        lines.extend((!labels.is_empty()).then(|| format!("labels = {}", list(labels))));
        let doubt = "Depth would give some items another type than the one that they store.".to_owned();
        if draft.uses_depth { lines } else { commented([vec![doubt], lines].concat()).collect() }
    }));
    sections.extend(draft.types.iter().map(|(name, each)| type_section(draft, name, each)));
    let proposals = index_proposals(draft);
    if !proposals.is_empty() {
        sections.push(vec![comment(
            "Index rules that the keys in the items follow. Under a rule, typestamp sets and removes those keys.",
        )]);
        sections.extend(proposals);
    }
    sections.iter().map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

fn table(draft: &Draft<'_>) -> Vec<String> {
    let mut lines = vec!["[table]".to_owned()];
    lines.extend(key_settings(&draft.keys));
    if draft.types.values().all(|each| !each.is_stored) {
        lines.push(comment("No item stores a type. The names below come from the keys: rename them as you like."));
    }
    lines.extend(
        draft
            .decoys
            .iter()
            .map(|decoy| comment(format!("`{decoy}` is not the item's type: it does not follow the key shapes."))),
    );
    lines.push(format!("type_field = {}", toml_string(&draft.type_field)));
    lines
        .extend((draft.separator != '#').then(|| format!("separator = {}", toml_string(&draft.separator.to_string()))));
    if let Some(start) = &draft.library.bookkeeping {
        lines.push(comment(format!("The rows that {} keeps for itself.", draft.library.name)));
        lines.push(format!(
            "ignore = [{{ {} = {} }}]",
            toml_key(&draft.keys[0]),
            toml_string(&format!("{}{{_:.*}}", literal(start)))
        ));
    }
    lines
}

fn rows_of<'d>(draft: &'d Draft<'d>, name: &str, each: &DraftType) -> Vec<&'d Row<'d>> {
    let shaped: BTreeSet<_> = each.shapes.iter().flat_map(|shape| &shape.rows).collect();
    let rows = draft
        .rows
        .iter()
        .enumerate()
        .filter(|(position, row)| shaped.contains(position) || row.label.as_deref() == Some(name));
    rows.map(|(_, row)| row).collect()
}

fn type_section(draft: &Draft<'_>, name: &str, each: &DraftType) -> Vec<String> {
    let rows = rows_of(draft, name, each);
    let items = counted(rows.iter().map(|row| row.weight).sum::<f64>().round() as u64, "item");
    let example =
        rows.first().map(|row| key_text(&row.item, draft.keys.iter().map(String::as_str))).unwrap_or_default();
    let mut lines = vec![comment(format!("{items}, such as {example}"))];
    lines.extend(each.notes.iter().chain(&each.doubt).map(comment));

    let matches: Vec<_> = each.shapes.iter().map(|shape| shape.to_match(&draft.keys, draft.separator)).collect();
    let matcher = match &matches[..] {
        [] => Vec::new(),
        [one] => vec![format!("match = {one}")],
        several => ["match = [".to_owned()]
            .into_iter()
            .chain(several.iter().map(|each| format!("  {each},")))
            .chain(["]".to_owned()])
            .collect(),
    };
    let header = format!("[types.{}]", toml_key(name));
    if !is_legal_name(name) {
        lines.push(comment(format!(
            "{} is no legal type name. Declare a type with it as an alias, or leave it undeclared.",
            toml_string(name)
        )));
        lines.extend(commented(matcher));
    } else if each.doubt.is_some() && !each.is_stored {
        lines.extend(commented([vec![header], matcher].concat()));
    } else {
        lines.push(header);
        lines.extend(if each.doubt.is_some() { commented(matcher).collect() } else { matcher });
        lines.extend((!each.aliases.is_empty()).then(|| format!("aliases = {}", list(&each.aliases))));
        lines.extend(draft.library.companion.and_then(|companion| companion_stamp(companion, &rows)));
    }
    lines
}

fn companion_stamp(companion: &str, rows: &[&Row<'_>]) -> Option<String> {
    let values: BTreeSet<_> = rows.iter().filter_map(|row| row.item.get(companion).and_then(Value::string)).collect();
    let line = format!("also_stamp = {{ {companion} = {} }}", toml_string(values.last()?));
    Some(if values.len() == 1 {
        line
    } else {
        comment(format!("{line}  # The items have {} values here; choose one.", values.len()))
    })
}

fn index_proposals(draft: &Draft<'_>) -> Vec<Vec<String>> {
    let mut proposals = Vec::new();
    for (name, each) in draft.types.iter().filter(|(name, _)| is_legal_name(name) && !draft.indexes.is_empty()) {
        let shape = each.shapes.first().filter(|_| each.shapes.len() == 1 && each.doubt.is_none());
        let guesser = Guesser { type_name: name, shape, type_field: &draft.type_field, separator: draft.separator };
        let proposer = Proposer { rows: rows_of(draft, name, each), table_keys: &draft.keys, guesser };
        proposals.extend(draft.indexes.iter().map(|index| commented(proposer.propose(index)).collect::<Vec<_>>()));
    }
    proposals.retain(|lines| !lines.is_empty());
    proposals
}

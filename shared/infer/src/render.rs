//! The draft as a commented rules file.

use typestamp_core::rules::is_legal_name;
use typestamp_core::text::printable;
use typestamp_core::words::{count, counted, key_text};

use super::draft::{Draft, DraftType};
use super::keys::pattern::literal;
use super::keys::tokens::Row;
use super::library::PYNAMO_CLASS;
use super::stamps;
use crate::draft::Proposal;
use crate::score::{Coverage, Score};
use crate::syntax::{key_settings, toml_key, toml_string};

fn comment(text: impl AsRef<str>) -> String {
    format!("# {}", printable(text.as_ref()))
}

fn commented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(comment)
}

fn list(names: &[String]) -> String {
    format!("[{}]", names.iter().map(|name| toml_string(name)).collect::<Vec<_>>().join(", "))
}

fn covers(score: &Score) -> String {
    let share = (score.covered as f64 * 1000.0 / score.items.max(1) as f64).floor() / 10.0;
    format!("{} of {} ({share}%)", count(score.covered), counted(score.items, "item"))
}

pub fn heading(draft: &Draft<'_>, source: &str, Coverage { all, sampled, held_out, .. }: &Coverage) -> String {
    let mut lines = vec![
        format!("Drafted by `typestamp infer` from {source}. Read it, and `typestamp plan`, before you deploy it."),
        format!("By their keys alone, it covers {}.", covers(all)),
    ];
    if all.with_stored_type > 0 {
        let (agreeing, stored) = (count(all.agreeing), count(all.with_stored_type));
        lines.push(format!("Of the {stored} that store a type, {agreeing} get that same type and none gets another."));
    }
    lines.push(match held_out {
        Some(score) => format!(
            "Score on held-out items: fitted on the other four fifths, it covers {}, mistypes {}, and would alter {} against their writers.",
            covers(score),
            count(score.mistyped),
            count(score.changed)
        ),
        None => "There are too few items to hold some out for a score, so the evidence for every rule is thin.".to_owned(),
    });
    if (*sampled as u64) < all.items {
        let sample = counted(*sampled as u64, "sampled item");
        lines.push(format!("These figures are scaled from {sample}. `typestamp audit` counts them all."));
    }
    let is_pynamo = draft.type_attributes.deciding.iter().any(|name| name == PYNAMO_CLASS);
    let libraries: Vec<_> =
        draft.libraries.iter().map(|library| library.name).chain(is_pynamo.then_some("PynamoDB")).collect();
    lines.extend((!libraries.is_empty()).then(|| format!("The items look like those of {}.", libraries.join(" and "))));
    if let Some(&row) = draft.odd_rows.first() {
        let odd = counted(draft.odd_rows.len() as u64, "sampled item");
        lines.push(format!("No pattern takes the odd keys of {odd}{}.", such_as(draft, &draft.rows[row])));
    }
    commented(lines).collect::<Vec<_>>().join("\n") + "\n\n"
}

pub fn body(draft: &Draft<'_>) -> String {
    let mut sections = vec![table(draft)];
    sections.extend(draft.depth.as_ref().map(|(fields, labels)| {
        let mut lines = vec!["[depth]".to_owned(), format!("key_fields = {}", list(fields))];
        lines.extend((!labels.is_empty()).then(|| format!("labels = {}", list(labels))));
        let doubt = "Depth would give some items another type than the one that they store.".to_owned();
        if draft.uses_depth { lines } else { commented([vec![doubt], lines].concat()).collect() }
    }));
    sections.extend(draft.types.iter().map(|(name, each)| type_section(draft, name, each)));
    if !draft.proposals.is_empty() {
        let how = if draft.has_live_indexes { "" } else { " `infer --indexes` prints them as rules." };
        sections.push(vec![comment(format!(
            "Index rules that the items follow. Under a rule, typestamp keeps those keys right.{how}"
        ))]);
        sections.extend(draft.proposals.iter().map(|proposal| index_section(draft, proposal)));
    }
    sections.iter().map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

fn table(draft: &Draft<'_>) -> Vec<String> {
    let mut lines = vec!["[table]".to_owned()];
    lines.extend(key_settings(&draft.keys));
    lines.extend(type_settings(draft));
    lines
        .extend((draft.separator != '#').then(|| format!("separator = {}", toml_string(&draft.separator.to_string()))));
    let with_own_rows: Vec<_> =
        draft.libraries.iter().filter_map(|library| Some((library.name, library.bookkeeping.as_ref()?))).collect();
    if !with_own_rows.is_empty() {
        let test = |start: &str| {
            format!("{{ {} = {} }}", toml_key(&draft.keys[0]), toml_string(&format!("{}{{_:.*}}", literal(start))))
        };
        let (names, tests): (Vec<_>, Vec<_>) = with_own_rows.iter().map(|(name, start)| (*name, test(start))).unzip();
        lines.push(comment(format!("The bookkeeping rows of {}.", names.join(" and "))));
        lines.push(format!("ignore = [{}]", tests.join(", ")));
    }
    lines
}

fn type_settings(draft: &Draft<'_>) -> Vec<String> {
    let (attributes, mut notes) = (&draft.type_attributes, Vec::new());
    if draft.types.values().all(|each| !each.is_stored) {
        notes.push("No item stores a type. The names below come from the keys: rename them as you like.".to_owned());
    }
    let holders = |name: &str| {
        counted(
            draft.rows.iter().filter(|row| row.get(name).is_some()).map(|row| row.weight).sum::<f64>().round() as u64,
            "item",
        )
    };
    let in_use = attributes
        .deciding
        .iter()
        .chain(&attributes.redundant)
        .filter(|name| draft.rows.iter().any(|row| row.get(name).is_some()));
    notes.extend(in_use.map(|name| format!("`{name}` holds the type of {}.", holders(name))));
    notes.extend(attributes.decoys.iter().map(|name| {
        format!("`{name}` is not the item's type, as far as the keys show. If it is, give it as --type-field.")
    }));
    let indexed =
        attributes.deciding.iter().filter(|name| draft.is_index_key(name) && draft.type_field.as_ref() != Some(name));
    notes.extend(
        indexed.map(|name| {
            format!("`{name}` is only read: it is an index key, so a stamp would put items into that index.")
        }),
    );
    let setting = match &draft.type_field {
        Some(name) => format!("type_field = {}", toml_string(name)),
        None => format!("discriminator = {}", list(&attributes.deciding)),
    };
    commented(notes).chain([setting]).collect()
}

/// Empty by default, since a draft ends up in git and a key can be an address or a token.
pub fn such_as(draft: &Draft<'_>, row: &Row<'_>) -> String {
    let keys = || key_text(&row.item, draft.keys.iter().map(String::as_str));
    if draft.shows_items { format!(", such as {}", keys()) } else { String::new() }
}

/// The value of a type's `match`.
pub fn matcher(draft: &Draft<'_>, each: &DraftType) -> Vec<String> {
    match &each.shapes.iter().map(|shape| shape.to_match(&draft.keys, draft.separator)).collect::<Vec<_>>()[..] {
        [] => Vec::new(),
        [one] => vec![format!("match = {one}")],
        several => ["match = [".to_owned()]
            .into_iter()
            .chain(several.iter().map(|each| format!("  {each},")))
            .chain(["]".to_owned()])
            .collect(),
    }
}

fn type_section(draft: &Draft<'_>, name: &str, each: &DraftType) -> Vec<String> {
    let rows = draft.rows_of(name);
    let items = counted(rows.iter().map(|row| row.weight).sum::<f64>().round() as u64, "item");
    let mut lines = vec![comment(items + &rows.first().map(|row| such_as(draft, row)).unwrap_or_default())];
    lines.extend(each.notes.iter().chain(&each.doubt).map(comment));

    let (header, matcher) = (format!("[types.{}]", toml_key(name)), matcher(draft, each));
    if !is_legal_name(name) {
        let name = toml_string(name);
        lines.push(comment(format!(
            "{name} is no legal type name. Declare a type with it as an alias, or leave it undeclared."
        )));
        lines.extend(commented(matcher));
    } else if each.doubt.is_some() && !each.is_stored {
        lines.extend(commented([vec![header], matcher].concat()));
    } else {
        lines.push(header);
        lines.extend((!each.aliases.is_empty()).then(|| format!("aliases = {}", list(&each.aliases))));
        let stamping = if matcher.is_empty() { Vec::new() } else { [matcher, stamps::settings(draft, name)].concat() };
        lines.extend(if each.doubt.is_some() { commented(stamping).collect() } else { stamping });
    }
    lines
}

fn index_section(draft: &Draft<'_>, proposal: &Proposal) -> Vec<String> {
    let state = if proposal.rule.is_empty() { "has no rule" } else { "is only observed" };
    let doubt =
        proposal.doubt.as_ref().map(|doubt| format!("{} in {} {state}: {doubt}.", proposal.entity, proposal.index));
    let mut lines: Vec<_> = doubt.iter().chain(&proposal.notes).map(comment).collect();
    let mut rule = proposal.rule.clone();
    rule.extend((doubt.is_some() && !rule.is_empty()).then(|| "observe = true".to_owned()));
    lines.extend(if draft.has_live_indexes { rule } else { commented(rule).collect() });
    lines
}

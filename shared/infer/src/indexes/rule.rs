//! From the keys of one type's items in one index to a rule, or to the reason why there is none.

use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::decide::decide;
use typestamp_core::item::Kind;
use typestamp_core::rules::{Filter, Rules};
use typestamp_core::schema::IndexSchema;
use typestamp_core::words::counted;

use super::condition::{Content, Division, MAX_VALUES, division, holds_none_of, holds_one_of};
use super::inputs;
use super::rivals::{hidden_condition, hidden_value};
use super::template::{Guess, Search};
use crate::draft::{Draft, Proposal};
use crate::keys::tokens::Row;
use crate::library::ELECTRO_ENTITY;
use crate::names::{is_named_like_an_index_key, is_surely_an_index_key};
use crate::render::{matcher, such_as};
use crate::syntax::{key_settings, toml_key, toml_string};

/// Enough rows to rule out a coincidence.
const MAX_ROWS: usize = 200;
const FEWEST_ROWS_A_CASE: usize = 5;

type Rows<'r> = Vec<&'r Row<'r>>;

pub struct Proposer<'p> {
    draft: &'p Draft<'p>,
    name: &'p str,
    rows: Rows<'p>,
    /// The start of a rules file that has this type alone.
    type_text: String,
    type_rules: Rules,
    /// Those that every alternative of its `match` has.
    captures: Vec<String>,
}

/// One way to build the keys: for all members, or for those that hold one value.
struct Case<'c> {
    content: Option<Content>,
    rows: Rows<'c>,
    guesses: Vec<Guess>,
    /// The inside of `keys = { … }`.
    keys: String,
}

impl<'p> Proposer<'p> {
    pub fn new(draft: &'p Draft<'p>, name: &'p str) -> Option<Self> {
        let each = &draft.types[name];
        let shapes = if each.doubt.is_none() { &each.shapes[..] } else { &[] };
        let mut lines =
            vec!["[table]".to_owned(), format!("separator = {}", toml_string(&draft.separator.to_string()))];
        lines.extend(key_settings(&draft.keys).chain([format!("[types.{}]", toml_key(name))]));
        let any_item = format!("match = {{ {} = {{ exists = true }} }}", toml_key(&draft.keys[0]));
        lines.extend(if shapes.is_empty() { vec![any_item] } else { matcher(draft, each) });
        let text = lines.join("\n");
        let names = shapes.iter().map(|shape| BTreeSet::from_iter(shape.names.iter().flatten().cloned()));
        let captures = Vec::from_iter(names.reduce(|all, more| &all & &more).unwrap_or_default());

        // Without a `match`, only the items that store the type get it.
        let mut rows = draft.rows_of(name);
        rows.retain(|row| !shapes.is_empty() || row.label.is_some());
        // In the order of their keys, rows repeat in patterns.
        fastrand::Rng::with_seed(0).shuffle(&mut rows);
        Some(Self { draft, name, rows, captures, type_rules: Rules::parse(&text, "the draft").ok()?, type_text: text })
    }

    /// Whether a rule may read this attribute.
    fn is_usable(&self, name: &str, managed: &[String]) -> bool {
        let is_a_type =
            self.draft.type_attributes.deciding.iter().chain(&self.draft.type_field).any(|each| each == name);
        let is_derived = is_named_like_an_index_key(name) && !self.draft.keys.iter().any(|key| key == name);
        !is_a_type && !is_derived && !name.starts_with("__") && !managed.iter().any(|key| key == name)
    }

    /// An index's other keys are the application's own data, which a rule must not touch.
    fn derived_keys(&self, index: &IndexSchema) -> Vec<String> {
        let is_composed = |key: &String| {
            let holders: Rows<'_> = self.rows.iter().copied().filter(|row| row.get(key).is_some()).collect();
            !holders.is_empty()
                && self
                    .guess(key, &holders, std::slice::from_ref(key))
                    .is_some_and(|guess| guess.is_composed() && !guess.inputs.is_empty())
        };
        let own = index
            .keys
            .iter()
            .filter(|key| !self.draft.keys.contains(key) && !self.draft.type_attributes.deciding.contains(key));
        own.filter(|key| is_named_like_an_index_key(key) || is_composed(key)).cloned().collect()
    }

    pub fn propose(&self, index: &IndexSchema) -> Option<Proposal> {
        let keys = self.derived_keys(index);
        let (members, others): (Rows<'_>, Rows<'_>) =
            self.rows.iter().partition(|row| keys.iter().all(|key| row.get(key).is_some()));
        if keys.is_empty() || members.is_empty() {
            return None;
        }
        let mut proposal = Proposal {
            entity: self.name.to_owned(),
            index: index.name.clone(),
            keys,
            rule: Vec::new(),
            notes: Vec::new(),
            doubt: None,
        };
        let (by, cases) = match self.case(&proposal.keys, None, members.clone()) {
            Ok(only) => (None, vec![only]),
            Err(key) => match self.cases_by_value(&proposal.keys, &members) {
                Some((name, cases)) => (Some(name), cases),
                None => {
                    proposal.doubt =
                        Some(format!("{key} follows from nothing else in the item, so its writer must set it"));
                    return Some(proposal);
                }
            },
        };
        let head = self.head(index, &proposal.keys);
        let body = match by {
            Some(name) => body_by_value(&name, &cases, &others),
            None => self.body(&head, &cases[0], &others, &mut proposal),
        };
        proposal.rule = [head, body].concat();
        let thin = cases.iter().flat_map(|case| &case.guesses).find_map(|guess| guess.doubt.clone());
        let is_editable =
            |(key, guess): &(&String, &Guess)| !is_named_like_an_index_key(key) && !guess.looks_like_a_key();
        let editable = proposal.keys.iter().zip(&cases[0].guesses).find(is_editable);
        let editable = editable
            .map(|(key, _)| format!("`{key}` may be the application's own, with a default that people can edit"));
        let unproven = proposal.keys.iter().find(|key| !self.draft.knows_the_indexes && !is_surely_an_index_key(key));
        let unproven =
            unproven.map(|key| format!("only its name suggests that `{key}` is an index key; give --table to be sure"));
        let Some(rules) = self.with_rule(&proposal.rule) else {
            proposal.withdraw("`typestamp check` would refuse it");
            return Some(proposal);
        };
        proposal.doubt = proposal.doubt.take().or_else(|| self.try_out(&rules)).or(editable).or(thin).or(unproven);
        Some(proposal)
    }

    fn guess(&self, key: &str, rows: &[&Row<'_>], managed: &[String]) -> Option<Guess> {
        let rows = &rows[..rows.len().min(MAX_ROWS)];
        let keys = rows.iter().map(|row| row.get(key).filter(|value| value.kind() != Kind::B)?.text().map(Into::into));
        let keys: Vec<String> = keys.collect::<Option<_>>()?;
        let inputs = inputs::of_rows(rows, &self.type_rules, &self.captures, |name| self.is_usable(name, managed));
        let varies_elsewhere = |name: &str| {
            self.rows
                .iter()
                .any(|row| row.item.read(name).is_some() && Content::of(row, name) != Content::of(rows[0], name))
        };
        Search {
            casing: electro_casing(rows[0], &keys),
            keys: &keys,
            inputs: &inputs,
            varies_elsewhere: &varies_elsewhere,
            type_name: self.name,
            sorts_as_text: rows[0].get(key).is_some_and(|value| value.kind() == Kind::S)
                && self.draft.indexes.iter().any(|index| index.sort_keys().iter().any(|sort_key| sort_key == key)),
        }
        .run()
    }

    /// Fails with the key that nothing explains.
    fn case(&self, keys: &[String], content: Option<Content>, rows: Rows<'p>) -> Result<Case<'p>, String> {
        let (mut guesses, mut settings) = (Vec::new(), Vec::new());
        for key in keys {
            let guess = self.guess(key, &rows, keys).ok_or(key)?;
            let fits_all =
                rows.iter().filter_map(|row| row.get(key)?.text()).all(|stored| guess.has_the_form_of(&stored));
            let source = match (rows[0].get(key).map(|value| value.kind()), guess.copied()) {
                _ if !fits_all => return Err(key.clone()),
                (Some(Kind::N), Some(name)) if rows[0].item.read(name).is_some_and(|value| value.kind() == Kind::N) => {
                    format!("{{ from = {}, type = \"N\" }}", toml_string(name))
                }
                (Some(Kind::N), _) => format!("{{ template = {}, type = \"N\" }}", toml_string(&guess.template())),
                _ => toml_string(&guess.template()),
            };
            settings.push(format!("{} = {source}", toml_key(key)));
            guesses.push(guess);
        }
        Ok(Case { content, rows, guesses, keys: settings.join(", ") })
    }

    /// Keys that are built in another way for each value of some attribute.
    fn cases_by_value(&self, keys: &[String], members: &Rows<'p>) -> Option<(String, Vec<Case<'p>>)> {
        let names = inputs::readable_names(members).into_iter().filter(|name| self.is_usable(name, keys));
        names.into_iter().find_map(|name| {
            let mut groups = BTreeMap::<_, Rows<'_>>::new();
            members.iter().for_each(|row| groups.entry(Content::of(row, &name)).or_default().push(row));
            let is_a_choice = (2..=MAX_VALUES).contains(&groups.len()) && !groups.contains_key(&Content::Anything);
            let groups = Some(groups)
                .filter(|groups| is_a_choice && groups.values().all(|rows| rows.len() >= FEWEST_ROWS_A_CASE))?;
            let cases = groups.into_iter().map(|(content, rows)| self.case(keys, Some(content), rows).ok());
            Some((name, cases.collect::<Option<_>>()?))
        })
    }

    fn head(&self, index: &IndexSchema, keys: &[String]) -> Vec<String> {
        let [name, entity] = [&index.name, self.name].map(toml_string);
        let mut lines = vec![
            "[[indexes]]".to_owned(),
            format!("name = {name}"),
            format!("types = [{entity}]"),
            "on_bad_input = \"keep\"".to_owned(),
        ];
        let partition_keys = index.partition_keys().iter().filter(|key| keys.contains(key)).count();
        lines.extend((partition_keys != 1).then(|| format!("partition_keys = {partition_keys}")));
        lines
    }

    /// The rule's `when` and `keys`, or its `cases`.
    fn body(&self, head: &[String], case: &Case<'_>, others: &Rows<'p>, proposal: &mut Proposal) -> Vec<String> {
        let always = vec![format!("keys = {{ {} }}", case.keys)];
        let Some(rules) = self.with_rule(&[head, &always].concat()) else { return always };
        let entering: Rows<'_> =
            others.iter().copied().filter(|row| !decide(&rules, &row.item).repair.is_empty()).collect();
        let kept_out: Rows<'_> = entering.iter().copied().filter(|row| self.is_as_meant(row)).collect();
        let is_usable = |name: &str| self.is_usable(name, &proposal.keys);
        let by_value = |found: &Division| {
            found.outside.iter().all(|content| matches!(content, Content::Value(_))) && !found.outside.is_empty()
        };
        let found = match kept_out.is_empty() {
            true => division(&case.rows, &entering, is_usable)
                .filter(by_value)
                .map(|found| Division { outside: Vec::new(), ..found }),
            false => division(&case.rows, &kept_out, is_usable),
        };
        let Some(found) = found else {
            let stray =
                format!("{} sampled items are outside the index, and no one attribute tells why", kept_out.len());
            let mut constants = case.guesses.iter().filter(|guess| guess.inputs.is_empty());
            let constant = || constants.find_map(|guess| hidden_value(&guess.template(), self.name, case.rows[0]));
            proposal.doubt =
                if kept_out.is_empty() { hidden_condition(&case.rows).or_else(constant) } else { Some(stray) };
            return always;
        };
        if let stray @ 1.. = found.missed {
            proposal.notes.push(format!(
                "{stray} sampled items are in the index against their `{}`. They may be stale, and are left in it.",
                found.name
            ));
        }
        let (name, rival) = (&found.name, found.rival.as_ref());
        proposal.doubt = rival
            .map(|rival| format!("the sample does not tell whether `{name}` or `{rival}` keeps an item in the index"));
        let when = holds_one_of(&found.name, &found.inside);
        match found.is_complete() {
            true => [vec![format!("when = {when}")], always].concat(),
            false => cases_setting([(when, &case.keys)], &found.name, &found.outside),
        }
    }

    fn with_rule(&self, rule: &[String]) -> Option<Rules> {
        Rules::parse(&format!("{}\n{}", self.type_text, rule.join("\n")), "the draft").ok()
    }

    /// A writer that stores the type and leaves index keys out means it. One that stores neither may just be older.
    fn is_as_meant(&self, row: &Row<'_>) -> bool {
        row.label.is_some() || !self.draft.types[self.name].is_stored
    }

    /// Runs the rule on the sample. Any write to an index's keys changes what a Query answers, so it is a doubt.
    ///
    /// A key that differs may be stale, or be built in a way that no rule here can say, such as from a local day or a
    /// name without its accents. The items cannot tell which, so only their owner may switch such a rule on.
    fn try_out(&self, rules: &Rules) -> Option<String> {
        let (mut changed, mut added) = (Rows::new(), Rows::new());
        for &row in &self.rows {
            let repair = decide(rules, &row.item).repair;
            if !repair.remove.is_empty() || repair.set.iter().any(|(key, _)| row.get(key).is_some()) {
                changed.push(row);
            } else if !repair.is_empty() {
                added.push(row);
            }
        }
        let sampled = counted(self.rows.len() as u64, "sampled item");
        let (rows, what, remedy) = match changed.is_empty() {
            false => (changed, "change the keys of", "If those keys are stale"),
            true => (added, "add to the index", "If they belong there"),
        };
        let first = such_as(self.draft, rows.first()?);
        Some(format!("it would {what} {} of {sampled}{first}. {remedy}, take `observe` out", rows.len()))
    }
}

/// ElectroDB changes the case of every key, unless it is told not to.
fn electro_casing(row: &Row<'_>, keys: &[String]) -> Option<Filter> {
    let is_electro = row.get(ELECTRO_ENTITY).is_some() || keys[0].starts_with('$');
    let has = |test: fn(char) -> bool| keys.iter().any(|key| key.contains(test));
    match (has(char::is_lowercase), has(char::is_uppercase)) {
        _ if !is_electro => None,
        (_, false) => Some(Filter::Lower),
        (false, true) => Some(Filter::Upper),
        (true, true) => None,
    }
}

fn body_by_value(name: &str, cases: &[Case<'_>], others: &Rows<'_>) -> Vec<String> {
    let inside: Vec<_> = cases.iter().filter_map(|case| case.content.clone()).collect();
    let outside = others.iter().filter(|row| row.label.is_some()).map(|row| Content::of(row, name));
    let outside: BTreeSet<_> =
        outside.filter(|content| !inside.contains(content) && *content != Content::Anything).collect();
    let whens = inside.iter().map(|content| holds_one_of(name, std::slice::from_ref(content)));
    cases_setting(
        whens.zip(cases.iter().map(|case| &case.keys)),
        name,
        &Vec::from_iter(outside.into_iter().take(MAX_VALUES)),
    )
}

/// A value that the sample does not show on one side alone neither gives an item keys nor takes them away.
fn cases_setting<'k>(
    cases: impl IntoIterator<Item = (String, &'k String)>,
    name: &str,
    outside: &[Content],
) -> Vec<String> {
    let mut lines = vec!["cases = [".to_owned()];
    lines.extend(cases.into_iter().map(|(when, keys)| format!("  {{ when = {when}, keys = {{ {keys} }} }},")));
    let when = if outside.is_empty() { String::new() } else { format!("when = {}, ", holds_none_of(name, outside)) };
    lines.push("  # The sample does not decide other items, so these keep their keys as they are.".to_owned());
    lines.push(format!("  {{ {when}keep = true }},"));
    lines.extend((!outside.is_empty()).then(|| "  # An item that fits no case leaves the index.".to_owned()));
    lines.push("]".to_owned());
    lines
}

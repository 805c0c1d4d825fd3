//! Refuses rules under which one write would not settle an item.

use foldhash::HashMap;

use crate::item::{Item, Scalar};
use crate::rules::model::{Captures, Case, Condition, Rules, SIGNATURES, Stamp, TypeRule, shape_reads};
use crate::rules::name::Name;
use crate::rules::syntax::Reader;

/// A repair's condition names every attribute that it depends on, and DynamoDB takes 4 KB of condition.
const MAX_GUARDED: usize = 120;

pub(super) fn check(reader: &mut Reader<'_>, rules: &Rules) {
    let reserved = reserved(rules);
    if let Some(type_field) = &rules.table.type_field {
        check_type_field(reader, rules, type_field);
    }
    for rule in &rules.types {
        if reader.is_full() {
            return;
        }
        check_managed(reader, rules, rule, &reserved);
        rules.indexes_of(rule).flat_map(|index| &index.cases).for_each(|case| check_captures(reader, rule, case));
        let guarded = rule.touches.iter().chain(&rules.shape_reads).map(String::as_str);
        let mut guarded: foldhash::HashSet<_> = guarded.chain(rules.table.ignore.reads().map(Name::as_str)).collect();
        guarded.extend(rules.table.discriminators.iter().skip(1).map(Name::as_str));
        if guarded.iter().map(|name| guard_weight(rules, name)).sum::<usize>() > MAX_GUARDED {
            let message = format!("a repair of `{}` would depend on more than {MAX_GUARDED} attributes", rule.name);
            reader.refuse(rule.name.at, message, "read fewer attributes in match, ignore and its index rules");
        }
    }
}

/// A path is guarded beside the attribute of its name, and four of its steps are as long as one attribute's clause.
fn guard_weight(rules: &Rules, name: &str) -> usize {
    1 + rules.path(name).map_or(0, |path| 1 + path.steps.len().div_ceil(4))
}

/// The attributes that no type may manage, each with the reason.
fn reserved(rules: &Rules) -> HashMap<&str, &'static str> {
    let table = &rules.table;
    let classifying = table.ignore.reads().map(Name::as_str).chain(rules.shape_reads());
    let mut reserved: HashMap<_, _> = classifying.map(|name| (name, "classification reads it")).collect();
    reserved.extend(SIGNATURES.map(|name| (name, "it holds a client-side signature")));
    reserved.extend(table.keys().map(|name| (name, "it is a key of the table")));
    reserved
}

fn check_type_field(reader: &mut Reader<'_>, rules: &Rules, type_field: &Name) {
    if rules.table.is_key(type_field) || SIGNATURES.contains(&type_field.as_str()) {
        let message = format!("`{type_field}` cannot be stamped: it is a key or signature of the item");
        reader.refuse(
            type_field.at,
            message,
            "stamp another attribute; to only read this one, name it as discriminator",
        );
    }
    let is_harmless = !rules.table.stamps_undeclared_names() && stamps_leave_ignore_alone(rules, type_field);
    let ignore_reads = rules.table.ignore.reads().filter(|_| !is_harmless);
    for read in shape_reads(rules).chain(ignore_reads).filter(|read| *read == type_field) {
        let message = format!("`{type_field}` is stamped, so classification cannot test it");
        reader.refuse(read.at, message, "test the keys instead; a stored type name is read without any test");
    }
}

/// `ignore = { _type = "_Unique" }` is safe as long as nothing that we stamp or replace changes its answer.
fn stamps_leave_ignore_alone(rules: &Rules, type_field: &Name) -> bool {
    let aliases = rules.types.iter().flat_map(|rule| &rule.aliases).map(|alias| Scalar::string(alias.as_str()));
    let stamps: Vec<_> = rules.types.iter().map(|rule| rule.stamp.clone()).chain(aliases).collect();
    let mut tests = rules.table.ignore.alternatives.iter().flatten().filter(|(attribute, _)| attribute == type_field);
    tests.all(|(_, test)| {
        let when_absent = test.holds(None, &mut Captures::default(), &mut |_| true);
        stamps.iter().all(|stamp| {
            let json = serde_json::json!({ "stamp": stamp }).to_string();
            let value = Item::parse(&json).ok().and_then(|item| item.get("stamp"));
            test.holds(value, &mut Captures::default(), &mut |_| true) == when_absent
        })
    })
}

fn check_managed(reader: &mut Reader<'_>, rules: &Rules, rule: &TypeRule, reserved: &HashMap<&str, &str>) {
    let mut managed: Vec<&Name> = rules.table.type_field.iter().collect();
    for name in rule.managed() {
        if managed.contains(&name) {
            let remedy = "set it in one place; for several cases, give one rule `cases`";
            reader.refuse(name.at, format!("two rules manage `{name}` for the type `{}`", rule.name), remedy);
        } else if let Some(reason) = reserved.get(name.as_str()) {
            let remedy = "list derived attributes only: they are written and removed";
            reader.refuse(name.at, format!("`{name}` cannot be managed: {reason}"), remedy);
        }
        managed.push(name);
    }
    check_managed_discriminators(reader, rules, rule);
    check_paths_into_keys(reader, rules, rule);
    for read in rule.stamp_when.iter().flat_map(Condition::reads).filter(|read| managed.contains(read)) {
        let remedy = "a repair would change its answer, and stop all later ones: test what only the writers set";
        reader.refuse(
            read.at,
            format!("`{read}` is managed for the type `{}`, so stamp_when cannot read it", rule.name),
            remedy,
        );
    }
    for read in rules.indexes_of(rule).flat_map(|index| index.reads(rule)).filter(|read| managed.contains(read)) {
        let is_the_stamp = rules.table.type_field.as_ref() == Some(read);
        let remedy =
            if is_the_stamp { "use {$type} or `types` instead" } else { "read the attributes that it is built from" };
        let message = format!("`{read}` is managed for the type `{}`, so its index rules cannot read it", rule.name);
        reader.refuse(read.at, message, remedy);
    }
}

/// What is written to a discriminator must leave the item its type.
fn check_managed_discriminators(reader: &mut Reader<'_>, rules: &Rules, rule: &TypeRule) {
    let is_spare = |name: &Name| rules.table.is_discriminator(name) && rules.table.type_field.as_ref() != Some(name);
    for name in rule.index_keys.iter().filter(|name| is_spare(name)) {
        let remedy = "list derived attributes only: they are written and removed";
        reader.refuse(name.at, format!("`{name}` cannot be managed: classification reads it"), remedy);
    }
    for (name, stamp) in rule.also_stamp.iter().filter(|(name, _)| is_spare(name)) {
        let named = if let Stamp::Fixed(value) = stamp { rules.type_named(&value.text) } else { None };
        if named.is_none_or(|named| named.position != rule.position) {
            let message = format!("`{name}` is a discriminator, and this value does not name `{}`", rule.name);
            reader.refuse(name.at, message, "give it the type's name, or one of its aliases");
        }
    }
}

/// Writing an index key replaces whatever map or list had its name. A stamp only fills an absent attribute.
fn check_paths_into_keys(reader: &mut Reader<'_>, rules: &Rules, rule: &TypeRule) {
    if rules.paths.is_empty() {
        return;
    }
    let classifying = rules.table.ignore.reads().map(Name::as_str).chain(rules.shape_reads());
    for name in classifying.chain(rule.touches.iter().map(String::as_str)) {
        let Some(path) = rules.path(name) else { continue };
        if let Some(key) = rule.index_keys.iter().find(|key| key.as_str() == path.root) {
            let remedy = "list derived attributes only: they are written and removed";
            reader.refuse(key.at, format!("`{key}` cannot be managed: the path `{name}` reads inside it"), remedy);
        }
    }
}

fn check_captures(reader: &mut Reader<'_>, rule: &TypeRule, case: &Case) {
    for name in case.named_inputs() {
        if rule.captures(name) {
            if !rule.matcher.as_ref().is_some_and(|matcher| matcher.always_captures(name)) {
                let message = format!("not every alternative of the `match` of `{}` captures `{name}`", rule.name);
                reader.refuse(name.at, message, "capture it in each alternative");
            }
        } else if case.when.as_ref().is_some_and(|when| when.may_capture(name)) {
            let remedy =
                format!("capture it in the `match` of `{}`, or write {{_}} in `when` to use the attribute", rule.name);
            reader.refuse(name.at, format!("only `when` captures `{name}`"), remedy);
        }
    }
}

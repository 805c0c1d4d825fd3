//! `observe = true`. The live rules are read from the file with those rules cut out, so they cannot differ from a
//! file that never had them.

use toml::de::{DeArray, DeTable, DeValue};

use super::document::Node;

/// Cuts out every observed type, index rule and route. Returns whether there was one.
pub(crate) fn cut_observed(top: &mut DeTable<'_>) -> bool {
    let (mut has_cut, mut cut_types) = (false, Vec::<String>::new());
    if let Some(DeValue::Table(types)) = top.get_mut("types").map(Node::get_mut) {
        for (name, rule) in types.iter_mut() {
            cut_types.extend(take_flag(rule).then(|| name.get_ref().to_string()));
        }
        cut_types.iter().for_each(|name| _ = types.remove(name.as_str()));
        has_cut = !cut_types.is_empty();
        if has_cut && types.is_empty() {
            top.remove("types");
        }
    }
    cut_types.retain(|name| !is_a_level(top, name));
    for section in ["indexes", "routes"] {
        let Some(DeValue::Array(rules)) = top.get_mut(section).map(Node::get_mut) else { continue };
        let listed = rules.len();
        let live = |mut rule| (!take_flag(&mut rule) && keeps_a_type(&mut rule, &cut_types)).then_some(rule);
        *rules = std::mem::replace(rules, DeArray::new()).into_iter().filter_map(live).collect();
        has_cut |= rules.len() < listed;
        if listed > 0 && rules.is_empty() {
            top.remove(section);
        }
    }
    has_cut
}

/// Takes the setting out, and says whether it was on.
fn take_flag(rule: &mut Node<'_>) -> bool {
    let DeValue::Table(settings) = rule.get_mut() else { return false };
    settings.remove("observe").is_some_and(|flag| flag.get_ref().as_bool() == Some(true))
}

/// Takes these types off a rule's list. A rule that listed no other goes with them.
fn keeps_a_type(rule: &mut Node<'_>, cut_types: &[String]) -> bool {
    let DeValue::Table(settings) = rule.get_mut() else { return true };
    let Some(DeValue::Array(types)) = settings.get_mut("types").map(Node::get_mut) else { return true };
    let is_live = |name: &Node<'_>| !cut_types.iter().any(|cut| name.get_ref().as_str() == Some(cut));
    *types = std::mem::replace(types, DeArray::new()).into_iter().filter(is_live).collect();
    !types.is_empty()
}

/// `[depth]` declares such a type too, so it outlives its own section.
fn is_a_level(top: &DeTable<'_>, name: &str) -> bool {
    let list = |setting| top.get("depth")?.get_ref().get(setting)?.get_ref().as_array();
    match list("labels") {
        Some(labels) => labels.iter().any(|label| label.get_ref().as_str() == Some(name)),
        None => (1..=list("key_fields").map_or(0, |fields| fields.len())).any(|level| level.to_string() == name),
    }
}

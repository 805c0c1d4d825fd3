//! The rules file: `syntax` reads it, `model` is what runs, and `checks` refuses and warns.

mod checks;
mod model;
mod name;
mod problem;
mod syntax;

use toml::de::DeValue;

use syntax::{Node, Reader};

pub use model::*;
pub use name::{Name, did_you_mean, is_nearly};
pub use problem::{Problem, RulesError};
#[cfg(feature = "schema")]
pub use syntax::json_schema;

pub const MAX_FILE_BYTES: usize = 1 << 20;

impl Rules {
    /// `origin` names the text in messages.
    pub fn parse(source: &str, origin: &str) -> Result<Self, RulesError> {
        let source = source.trim_start_matches('\u{feff}');
        if source.len() > MAX_FILE_BYTES {
            return Err(RulesError::TooLarge { origin: origin.to_owned() });
        }
        let mut reader = Reader::new(source, origin);
        let rules = reader.document().map(|document| read_live(&mut reader, document));
        let problems = reader.into_problems();
        rules.filter(|_| problems.is_empty()).ok_or(RulesError::Refused(problems))
    }
}

/// DynamoDB JSON for one TOML table as a user types it, with or without its outer braces.
pub fn item_of_inline_table(text: &str, origin: &str) -> Result<String, RulesError> {
    let source =
        if text.trim_start().starts_with('{') { format!("where = {text}") } else { format!("where = {{ {text} }}") };
    let mut reader = Reader::new(&source, origin);
    let json =
        reader.document().and_then(|document| Some(syntax::item_json(&mut reader, document.get_ref().get("where")?)));
    let problems = reader.into_problems();
    json.filter(|_| problems.is_empty()).ok_or(RulesError::Refused(problems))
}

fn read_checked(reader: &mut Reader<'_>, document: &Node<'_>) -> Rules {
    let rules = syntax::read_rules(reader, document);
    checks::refuse_conflicts(reader, &rules);
    rules
}

fn read_live(reader: &mut Reader<'_>, mut document: Node<'_>) -> Rules {
    let whole = read_checked(reader, &document);
    let DeValue::Table(top) = document.get_mut() else { return whole };
    if reader.problem_count() > 0 || !syntax::cut_observed(top) {
        return whole;
    }
    let mut live = read_checked(reader, &document);
    for view in live.routes.iter_mut().filter_map(|route| route.view.as_mut()) {
        view.also_hide_what_is_built_by(&whole);
    }
    Rules { observed: Some(Box::new(whole)), ..live }
}

#[cfg(test)]
mod tests;

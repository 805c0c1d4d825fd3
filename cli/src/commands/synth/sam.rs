//! The stack as a SAM template.

use anyhow::Result;
use serde_norway::{Mapping, Value};

use super::MARK;
use super::template::Template;

const SECTIONS: [&str; 7] =
    ["AWSTemplateFormatVersion", "Transform", "Description", "Parameters", "Conditions", "Resources", "Outputs"];

pub fn render(template: &Template) -> Result<String> {
    let mut text = format!("# {MARK}. Do not edit it: change the rules, and run that again.\n");
    for section in SECTIONS {
        let mut content = serde_norway::to_value(&template.0[section])?;
        if section == "Parameters" {
            content = in_the_order_to_ask(template)?;
        }
        // CloudFormation reads YAML 1.1, in which `on` is a boolean. This writer quotes such words.
        text += &serde_saphyr::to_string(&Mapping::from_iter([(section.into(), content)]))?;
    }
    Ok(text)
}

/// `sam deploy --guided` asks in the template's order. Those without a default come first.
fn in_the_order_to_ask(template: &Template) -> Result<Value> {
    let mut parameters = Vec::from_iter(template.section("Parameters"));
    parameters.sort_by_key(|(_, parameter)| parameter.get("Default").is_some());
    let entries = parameters.into_iter().map(|(name, parameter)| Ok((name.into(), serde_norway::to_value(parameter)?)));
    Ok(Value::Mapping(entries.collect::<Result<_>>()?))
}

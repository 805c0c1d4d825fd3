//! The stack as a SAM template.

use anyhow::Result;
use serde_json::json;

use super::MARK;
use super::template::Template;

const SECTIONS: [&str; 7] =
    ["AWSTemplateFormatVersion", "Transform", "Description", "Parameters", "Conditions", "Resources", "Outputs"];

pub fn render(template: &Template) -> Result<String> {
    let mut text = format!("# {MARK}. Do not edit it: change the rules, and run that again.\n");
    for section in SECTIONS {
        text += &serde_norway::to_string(&json!({ section: template.0[section] }))?;
    }
    // CloudFormation reads YAML 1.1, in which these are booleans and dates. The library writes 1.2.
    let misread = regex::Regex::new(r"(?m)(: |- )(on|off|\d{4}-\d\d-\d\d)$")?;
    Ok(misread.replace_all(&text, "$1'$2'").into_owned())
}

//! The stack as a module in Terraform's JSON syntax: parameters become variables, and conditions locals.

mod expression;
mod kinds;
mod resources;

use anyhow::Result;
use heck::ToSnakeCase as _;
use serde_json::{Value, json};

use super::MARK;
use super::template::Template;
use expression::{Translator, interpolated, quoted};

/// Names that a module's variable cannot have, and the one that this module adds.
pub const RESERVED: [&str; 9] =
    ["source", "version", "providers", "count", "for_each", "lifecycle", "depends_on", "locals", "tags"];

pub fn render(template: &Template) -> Result<String> {
    let translator = Translator { template };
    let mut module = json!({
        "//": format!("{MARK}. Do not edit it: change the rules, and run that again."),
        "terraform": {
            "required_version": ">= 1.5",
            // Some earlier providers plan a change to a new bucket's encryption on every run.
            "required_providers": { "aws": { "source": "hashicorp/aws", "version": ">= 6.40" } },
        },
        "data": { "aws_caller_identity": { "current": {} }, "aws_partition": { "current": {} }, "aws_region": { "current": {} } },
        "variable": { "tags": { "description": "Tags for every resource that takes them.", "type": "map(string)", "default": {} } },
    });
    for (name, parameter) in template.section("Parameters") {
        module["variable"][name.to_snake_case()] = variable(&name.to_snake_case(), parameter);
    }
    for (name, condition) in template.section("Conditions") {
        module["locals"][name.to_snake_case()] = interpolated(&translator.expression(condition)?);
    }
    for (name, resource) in template.section("Resources") {
        resources::translate(&translator, name, resource, &mut module["resource"])?;
    }
    for (name, output) in template.section("Outputs") {
        let value = interpolated(&translator.expression(&output["Value"])?);
        let description = output["Description"].as_str().unwrap_or_default();
        module["output"][name.to_snake_case()] = json!({ "description": description, "value": value });
    }
    Ok(format!("{module:#}\n"))
}

fn variable(name: &str, parameter: &Value) -> Value {
    let (condition, rule) = match (parameter["AllowedPattern"].as_str(), parameter.get("AllowedValues")) {
        (Some(pattern), _) => (format!("can(regex({}, var.{name}))", quoted(pattern)), format!("match {pattern}")),
        (_, Some(values)) => (format!("contains({values}, var.{name})"), format!("be one of {values}")),
        _ => {
            let (least, most) = (&parameter["MinValue"], &parameter["MaxValue"]);
            (format!("var.{name} >= {least} && var.{name} <= {most}"), format!("be from {least} to {most}"))
        }
    };
    let mut variable = json!({
        "description": parameter["Description"].as_str().unwrap_or_default(),
        "type": if parameter["Type"] == "Number" { "number" } else { "string" },
        "nullable": false,
        "validation": { "condition": interpolated(&condition), "error_message": format!("It must {rule}.") },
    });
    if let Some(default) = parameter.get("Default") {
        variable["default"] = default.clone();
    }
    variable
}

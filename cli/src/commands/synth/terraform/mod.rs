//! The stack as a Terraform module: parameters become variables, and conditions locals.

mod block;
mod expression;
mod resources;

use anyhow::Result;
use serde_json::Value;

use super::MARK;
use super::template::Template;
use block::Block;
use expression::{Translator, quoted};

/// Names that a module's variable cannot have, and the one that this module adds.
pub const RESERVED: [&str; 9] =
    ["source", "version", "providers", "count", "for_each", "lifecycle", "depends_on", "locals", "tags"];

// Some earlier providers plan a change to a new bucket's encryption on every run.
const PREAMBLE: &str = r#"terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.40"
    }
  }
}

data "aws_caller_identity" "current" {}

data "aws_partition" "current" {}

data "aws_region" "current" {}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
}
"#;

/// `BillingQueueUrl` becomes `billing_queue_url`.
pub fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

pub fn render(template: &Template) -> Result<String> {
    let translator = Translator { template };
    let mut blocks = Vec::from_iter(template.section("Parameters").map(|(name, parameter)| variable(name, parameter)));
    let mut locals = Block::new("locals");
    for (name, condition) in template.section("Conditions") {
        locals.set(&snake_case(name), translator.expression(condition)?);
    }
    blocks.push(locals);
    for (name, resource) in template.section("Resources") {
        blocks.extend(resources::translate(&translator, name, resource)?);
    }
    for (name, output) in template.section("Outputs") {
        let mut block = Block::new(&format!("output \"{}\"", snake_case(name)));
        output["Description"].as_str().into_iter().for_each(|text| block.set("description", quoted(text)));
        block.set("value", translator.expression(&output["Value"])?);
        blocks.push(block);
    }
    let blocks: String = blocks.iter().map(|block| format!("\n{block}\n")).collect();
    Ok(format!("# {MARK}. Do not edit it: change the rules, and run that again.\n\n{PREAMBLE}{blocks}"))
}

fn variable(name: &str, parameter: &Value) -> Block {
    let name = snake_case(name);
    let mut block = Block::new(&format!("variable \"{name}\""));
    block.set("description", quoted(parameter["Description"].as_str().unwrap_or_default()));
    block.set("type", if parameter["Type"] == "Number" { "number" } else { "string" }.to_owned());
    block.set("nullable", "false".to_owned());
    if let Some(default) = parameter.get("Default") {
        block.set("default", default.to_string());
    }
    let (condition, rule) = match (parameter["AllowedPattern"].as_str(), parameter.get("AllowedValues")) {
        (Some(pattern), _) => (format!("can(regex({}, var.{name}))", quoted(pattern)), format!("match {pattern}")),
        (_, Some(values)) => {
            let values = values.to_string().replace(',', ", ");
            (format!("contains({values}, var.{name})"), format!("be one of {values}"))
        }
        _ => {
            let (least, most) = (&parameter["MinValue"], &parameter["MaxValue"]);
            (format!("var.{name} >= {least} && var.{name} <= {most}"), format!("be from {least} to {most}"))
        }
    };
    block.set("validation.condition", condition);
    block.set("validation.error_message", quoted(&format!("It must {rule}.")));
    block
}

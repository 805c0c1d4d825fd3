//! What the routes add to the stack: a parameter for each `${VAR}`, and the least permission for each target.

use anyhow::{Context as _, Result, bail, ensure};
use heck::{ToSnakeCase as _, ToUpperCamelCase as _};
use serde::Serialize;
use serde_json::{Value, json};
use strum::EnumMessage as _;
use typestamp_core::rules::{Route, Rules, Service};
use typestamp_engine::targets::in_template::{ADDRESS_LETTERS, STACK};
use typestamp_engine::targets::{Tooling, tooling};

use super::cloudformation::NAME;
use super::template::Template;
use super::terraform;

/// Lambda sets these itself, to the stack's region.
const OF_THE_REGION: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const RESERVED_PREFIXES: [&str; 3] = ["AWS_", "LAMBDA_", "TYPESTAMP_"];

#[derive(Serialize)]
pub struct Variable {
    pub name: String,
    pub parameter: String,
    /// The kind of target, where the variable is a route's whole address.
    service: Option<&'static str>,
    #[serde(skip)]
    pub description: String,
}

/// With `takes_arns`, a variable that is a whole address also gets an optional parameter for its target's ARN. A CDK
/// construct knows its ARN, which reads better in `cdk diff` than one worked out from its address.
pub fn add(template: &mut Template, rules: &Rules, takes_arns: bool) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    for route in &rules.routes {
        declare_variables(template, route, &mut variables).with_context(|| format!("route `{}`", route.name))?;
    }
    for &service in Service::ALL {
        let Some(tooling) = tooling(service) else { continue };
        let mut arns = Vec::new();
        let mut addresses = Vec::new();
        for route in rules.routes.iter().filter(|route| route.to.service == service) {
            if addresses.contains(&route.to.address.as_str()) {
                continue;
            }
            addresses.push(route.to.address.as_str());
            let address = address_of(route).with_context(|| format!("route `{}`", route.name))?;
            let arn = tooling.arn_in_template(&address);
            arns.push(match whole_variable(route).filter(|_| takes_arns) {
                Some(name) => given_arn_or(template, name, arn),
                None => arn,
            });
        }
        if !arns.is_empty() {
            let permission = tooling.permission();
            let statement =
                json!({ "Sid": permission.name, "Effect": "Allow", "Action": permission.actions, "Resource": arns });
            let policy = &mut template.0["Resources"]["ProcessorRole"]["Properties"]["Policies"][0]["PolicyDocument"];
            policy["Statement"].as_array_mut().context("the processor's role has no statements")?.push(statement);
        }
    }
    Ok(variables)
}

/// The address as its parts: each text, with the name of the variable that follows it.
fn parts(route: &Route) -> Vec<(&str, Option<&str>)> {
    let (mut parts, mut rest) = (Vec::new(), route.to.address.as_str());
    while let Some((text, (name, after))) =
        rest.split_once("${").and_then(|(text, after)| Some((text, after.split_once('}')?)))
    {
        parts.push((text, Some(name)));
        rest = after;
    }
    parts.push((rest, None));
    parts
}

fn whole_variable(route: &Route) -> Option<&str> {
    match parts(route)[..] {
        [("", name), ("", None)] => name.filter(|name| !OF_THE_REGION.contains(name)),
        _ => None,
    }
}

/// `BILLING_QUEUE_URL` becomes `BillingQueueUrl`.
fn parameter_of(variable: &str) -> String {
    variable.to_lowercase().to_upper_camel_case()
}

fn declare_variables(template: &mut Template, route: &Route, variables: &mut Vec<Variable>) -> Result<()> {
    let service = whole_variable(route).map(|_| route.to.service.name());
    for name in parts(route).into_iter().filter_map(|(_, name)| name).filter(|name| !OF_THE_REGION.contains(name)) {
        if let Some(known) = variables.iter().find(|known| known.name == name) {
            let is_of_another_kind = known.service.zip(service).is_some_and(|(earlier, this)| earlier != this);
            ensure!(
                !is_of_another_kind,
                "the variable {name} is the address of two kinds of target; give each its own"
            );
            continue;
        }
        let parameter = parameter_of(name);
        check_name(template, name, &parameter)?;
        let description = match route.to.service.get_documentation().filter(|_| service.is_some()) {
            Some(form) => format!("For the route {}. {}", route.name, form.replace(", or ${VAR}", "")),
            None => format!("A part of the address of the route {}.", route.name),
        };
        let of_target = service.and(tooling(route.to.service)).map(Tooling::address_pattern);
        let pattern = of_target.unwrap_or_else(|| format!("^[${ADDRESS_LETTERS}]+$"));
        template.0["Parameters"][&parameter] =
            json!({ "Type": "String", "AllowedPattern": pattern, "Description": description });
        template.0["Resources"]["Processor"]["Properties"]["Environment"]["Variables"][name] =
            json!({ "Ref": parameter });
        variables.push(Variable { name: name.to_owned(), parameter, service, description });
    }
    Ok(())
}

fn check_name(template: &Template, variable: &str, parameter: &str) -> Result<()> {
    let is_legal = variable.len() > 1 && variable.starts_with(|first: char| first.is_ascii_alphabetic());
    ensure!(
        is_legal,
        "Lambda takes no variable named {variable}; start it with a letter, and give it two characters or more"
    );
    if let Some(prefix) = RESERVED_PREFIXES.iter().find(|prefix| variable.starts_with(*prefix)) {
        bail!("the variable {variable} starts with {prefix}, like those that Lambda or the stack sets; rename it");
    }
    let mut taken =
        template.section("Parameters").chain(template.section("Resources")).map(|(name, _)| name).chain([NAME]);
    let in_terraform = parameter.to_snake_case();
    let is_taken =
        taken.any(|name| name.eq_ignore_ascii_case(parameter)) || terraform::RESERVED.contains(&in_terraform.as_str());
    ensure!(!is_taken, "the variable {variable} would be the parameter {parameter}, and that name is taken; rename it");
    Ok(())
}

/// The address for `Fn::Sub`, with parameters in place of variables.
fn address_of(route: &Route) -> Result<String> {
    let plain = regex::Regex::new(&format!(r"^([{ADDRESS_LETTERS}]|\$LATEST)*$"))?;
    let mut address = String::new();
    for (text, variable) in parts(route) {
        ensure!(plain.is_match(text), "its address can have only letters, digits and _ . : / -");
        address += text;
        address.extend(variable.map(|name| match OF_THE_REGION.contains(&name) {
            true => STACK.region.to_owned(),
            false => format!("${{{}}}", parameter_of(name)),
        }));
    }
    Ok(address)
}

fn given_arn_or(template: &mut Template, variable: &str, otherwise: Value) -> Value {
    // With an underscore, which no other parameter has. The construct replaces it before CloudFormation sees it.
    let parameter = format!("{}_Arn", parameter_of(variable));
    let condition = format!("Has{parameter}");
    template.0["Parameters"][&parameter] = json!({ "Type": "String", "Default": "" });
    template.0["Conditions"][&condition] = json!({ "Fn::Not": [{ "Fn::Equals": [{ "Ref": parameter }, ""] }] });
    json!({ "Fn::If": [condition, { "Ref": parameter }, otherwise] })
}

//! What the routes add to the stack: a parameter for each `${VAR}`, and the least permission for each target.

use anyhow::{Context as _, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use strum::EnumMessage as _;
use typestamp_core::rules::{Route, Rules, Service};
use typestamp_engine::aws::Account;
use typestamp_engine::targets::{Tooling, tooling};

use super::cloudformation::NAME;
use super::template::Template;
use super::terraform;

/// Lambda sets these itself, to the stack's region.
const OF_THE_REGION: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const RESERVED_PREFIXES: [&str; 3] = ["AWS_", "LAMBDA_", "TYPESTAMP_"];
const STACK: Account<'static> = Account { region: "${AWS::Region}", id: "${AWS::AccountId}" };
/// What an address may hold. It leaves out IAM's wildcards, and all that a template would read as its own syntax.
const ADDRESS_LETTERS: &str = "A-Za-z0-9_.:/-";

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
            let arn = target_arn(route, tooling).with_context(|| format!("route `{}`", route.name))?;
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
    let words = variable.split('_').filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_uppercase() + &word[1..].to_lowercase()).collect()
}

fn declare_variables(template: &mut Template, route: &Route, variables: &mut Vec<Variable>) -> Result<()> {
    let position = Service::ALL.iter().position(|&service| service == route.to.service);
    let service = whole_variable(route).and(position).map(|position| Service::NAMES[position]);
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
        let pattern = pattern_of(service.map(|_| route.to.service));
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
    let in_terraform = terraform::snake_case(parameter);
    let is_taken =
        taken.any(|name| name.eq_ignore_ascii_case(parameter)) || terraform::RESERVED.contains(&in_terraform.as_str());
    ensure!(!is_taken, "the variable {variable} would be the parameter {parameter}, and that name is taken; rename it");
    Ok(())
}

/// So that a wrong value fails the deployment, and not the running function.
fn pattern_of(whole_address_of: Option<Service>) -> String {
    match whole_address_of {
        // The old form, `REGION.queue.amazonaws.com`, would get its permission in the wrong region. HTTP is for emulators.
        Some(Service::Sqs) => "^(https://sqs[.]|http://)[A-Za-z0-9.:-]+/[0-9]+/[A-Za-z0-9_.-]+$".to_owned(),
        Some(Service::Sns) => format!("^arn:[{ADDRESS_LETTERS}]+$"),
        _ => format!("^[${ADDRESS_LETTERS}]+$"),
    }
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

fn substituted(text: &str) -> Value {
    match text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).filter(|name| !name.contains('}')) {
        Some(name) => json!({ "Ref": name }),
        None if text.contains("${") => json!({ "Fn::Sub": text }),
        None => json!(text),
    }
}

fn select(position: usize, separator: &str, text: &Value) -> Value {
    json!({ "Fn::Select": [position, { "Fn::Split": [separator, text] }] })
}

/// What follows `start` in the address or, if it does not start so, in `otherwise`.
///
/// Both are put in one list, and the first that starts so is taken. No address has a comma. A condition would be
/// plainer, but CloudFormation allows no other resource's value in one.
fn after(start: &str, address: &str, otherwise: &str) -> Value {
    select(1, &format!(",{start}"), &substituted(&format!(",{address},{otherwise}")))
}

/// Where the address has a variable, only the deployment knows its form. The template then takes it apart.
fn target_arn(route: &Route, tooling: &dyn Tooling) -> Result<Value> {
    let address = address_of(route)?;
    let given = substituted(&address);
    if route.to.service == Service::Sqs && address.contains("${") {
        let region = select(0, ".", &after("https://sqs.", &address, "https://sqs.${AWS::Region}"));
        let parts = json!({ "Region": region, "Account": select(3, "/", &given), "Queue": select(4, "/", &given) });
        return Ok(json!({ "Fn::Sub": ["arn:${AWS::Partition}:sqs:${Region}:${Account}:${Queue}", parts] }));
    }
    if address.starts_with("arn:") || route.to.service == Service::Sns {
        return Ok(given);
    }
    let by_name = tooling.arn(&address, STACK).replacen("arn:aws:", "arn:${AWS::Partition}:", 1);
    if !address.starts_with("${") {
        return Ok(substituted(&by_name));
    }
    Ok(json!({ "Fn::Sub": ["arn:${Rest}", { "Rest": after("arn:", &address, &by_name) }] }))
}

fn given_arn_or(template: &mut Template, variable: &str, otherwise: Value) -> Value {
    // With an underscore, which no other parameter has. The construct replaces it before CloudFormation sees it.
    let parameter = format!("{}_Arn", parameter_of(variable));
    let condition = format!("Has{parameter}");
    template.0["Parameters"][&parameter] = json!({ "Type": "String", "Default": "" });
    template.0["Conditions"][&condition] = json!({ "Fn::Not": [{ "Fn::Equals": [{ "Ref": parameter }, ""] }] });
    json!({ "Fn::If": [condition, { "Ref": parameter }, otherwise] })
}

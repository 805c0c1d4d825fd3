//! The limits of CloudFormation, Lambda and IAM that many routes can take a stack past.
//!
//! The targets' addresses are known only at the deployment. So a stack is refused if even the shortest would not fit,
//! and gets a warning if ordinary ones would not.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use typestamp_core::rules::{Route, Rules, Service};
use typestamp_core::words::count;
use typestamp_engine::aws::Account;
use typestamp_engine::targets::tooling;

use super::routes::Variable;
use super::template::Template;
use crate::output::note;

const MAX_PARAMETERS: usize = 200;
const MAX_VARIABLE_BYTES: usize = 4_096;
const MAX_POLICY_LETTERS: usize = 10_240;
/// What the stack has without any route: its own four variables, and the processor's own statements.
const OWN_VARIABLE_BYTES: usize = 150;
const OWN_POLICY_LETTERS: usize = 1_200;
const ORDINARY_NAME_LETTERS: usize = 40;
const ACCOUNT: Account<'static> = Account { region: "us-east-1", id: "123456789012" };

pub fn check_parameters(template: &Template) -> Result<()> {
    let parameters = template.section("Parameters").count();
    ensure!(
        parameters <= MAX_PARAMETERS,
        "the template would have {parameters} parameters, and CloudFormation takes {MAX_PARAMETERS}; {FEWER_VARIABLES}"
    );
    Ok(())
}

const FEWER_VARIABLES: &str = "let routes share a variable, as in \"${QUEUES}/orders\", or write their addresses out";
const FEWER_TARGETS: &str = "send to one topic or bus, and let the subscribers filter by type";

pub fn check_processor(rules: &Rules, variables: &[Variable]) -> Result<()> {
    let [shortest, ordinary] =
        [1, ORDINARY_NAME_LETTERS].map(|letters| Sizes::with_names_of(letters, rules, variables));
    let limits = [
        (
            [shortest.variables, ordinary.variables],
            MAX_VARIABLE_BYTES,
            "bytes of variables, and Lambda takes 4 KB",
            FEWER_VARIABLES,
        ),
        (
            [shortest.policy, ordinary.policy],
            MAX_POLICY_LETTERS,
            "characters in its role's policy, and IAM takes 10,240",
            FEWER_TARGETS,
        ),
    ];
    for ([least, likely], limit, what, remedy) in limits {
        ensure!(least <= limit, "the processor would have at least {} {what}; {remedy}", count(least as u64));
        if likely > limit {
            note!(
                "warning: with targets' names of {ORDINARY_NAME_LETTERS} letters, the processor would have {} {what}; {remedy}",
                count(likely as u64)
            );
        }
    }
    Ok(())
}

struct Sizes {
    variables: usize,
    policy: usize,
}

impl Sizes {
    fn with_names_of(letters: usize, rules: &Rules, variables: &[Variable]) -> Self {
        let name = "x".repeat(letters);
        let value_for = |route: &Route| match tooling(route.to.service) {
            Some(service) if route.to.address.starts_with("${") => match route.to.service {
                Service::Sqs => format!("https://sqs.{}.amazonaws.com/{}/{name}", ACCOUNT.region, ACCOUNT.id),
                _ => service.stand_in_address(&name),
            },
            _ => name.clone(),
        };
        let bytes_of = |variable: &Variable| {
            let user = rules.routes.iter().find(|route| route.to.address.contains(&format!("${{{}}}", variable.name)));
            // Lambda measures them as a JSON object.
            variable.name.len() + user.map_or(0, |route| value_for(route).len()) + r#""":"","#.len()
        };
        let letters_of = |route: &Route| {
            let (service, value) = (tooling(route.to.service)?, value_for(route));
            let address = route.address(&|_| Some(value.clone())).unwrap_or(value);
            Some(
                if address.starts_with("arn:") { address } else { service.arn(&address, ACCOUNT) }.len()
                    + r#""","#.len(),
            )
        };
        let mut addresses = BTreeSet::new();
        let targets = rules.routes.iter().filter(|route| addresses.insert(route.to.address.as_str()));
        Self {
            variables: OWN_VARIABLE_BYTES + variables.iter().map(bytes_of).sum::<usize>(),
            policy: OWN_POLICY_LETTERS + targets.filter_map(letters_of).sum::<usize>(),
        }
    }
}

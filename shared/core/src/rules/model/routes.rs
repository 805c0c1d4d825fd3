//! A route: which changes go to a target.

use super::condition::Condition;
use super::service::Service;
use super::view::View;
use crate::op::Op;
use crate::rules::name::Name;
use crate::rules::problem::Mistake;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Images {
    Dynamodb,
    Json,
    None,
}

#[derive(Debug)]
pub struct Destination {
    pub service: Service,
    /// As written, `${VAR}` included.
    pub address: Name,
}

#[derive(Debug)]
pub struct Route {
    pub name: Name,
    /// By slot: see `Rules::slot_names`.
    pub takes: Vec<bool>,
    pub when: Option<Condition>,
    /// On the old image.
    pub was: Option<Condition>,
    /// On the new image.
    pub now: Option<Condition>,
    pub on: Vec<Op>,
    pub changed: Vec<Name>,
    pub view: Option<View>,
    pub to: Destination,
    pub images: Images,
    pub parks: bool,
    pub max_bytes: usize,
}

impl Route {
    /// The attributes and paths that its conditions read.
    pub fn tested(&self) -> impl Iterator<Item = &Name> {
        [&self.when, &self.was, &self.now].into_iter().flatten().flat_map(Condition::reads)
    }

    pub fn omitted(&self) -> impl Iterator<Item = &str> {
        self.view.iter().flat_map(View::omitted)
    }

    /// Whether it sends steps of a workflow, which `was` and `now` describe.
    pub fn is_a_transition(&self) -> bool {
        self.was.is_some() || self.now.is_some()
    }

    /// The target's address with its variables filled in, or why there is none.
    pub fn address(&self, variable: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
        let filled = expand(&self.to.address, |name| variable(name).filter(|value| !value.is_empty()));
        let address =
            filled.map_err(|mistake| format!("route `{}`: {}; {}", self.name, mistake.message, mistake.remedy))?;
        match self.to.service.remedy_for(&address) {
            Some(remedy) => Err(format!("route `{}`: `{address}` is not an address for it; {remedy}", self.name)),
            None => Ok(address),
        }
    }
}

pub(crate) fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, Mistake> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let offset = text.len() - after.len() - 2;
        let is_variable =
            |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let (name, tail) = after.split_once('}').filter(|(name, _)| is_variable(name)).ok_or_else(|| {
            Mistake::new(offset, "unknown variable syntax", "write ${NAME}, with letters, digits and underscores")
        })?;
        let unset = || Mistake::new(offset, format!("the variable {name} is not set"), "set it in the environment");
        expanded.extend([before, &variable(name).ok_or_else(unset)?]);
        rest = tail;
    }
    Ok(expanded + rest)
}

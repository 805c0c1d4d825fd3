//! The `[[routes]]` sections.

use foldhash::HashSet;

use super::condition::Condition;
use super::document::{Name, Node, Reader};
use super::problem::Mistake;
use super::types::{NAME_REMEDY, is_legal_name};
use super::view::View;
use super::{Rules, UNKNOWN};
use crate::stream::Op;

const SETTINGS: [&str; 14] = [
    "name",
    "types",
    "when",
    "was",
    "now",
    "on",
    "changed",
    "attributes",
    "omit",
    "to",
    "images",
    "on_failure",
    "max_bytes",
    "observe",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Images {
    Dynamodb,
    Json,
    None,
}

/// A kind of target, by its name in `to`. All else about it is in the engine's `targets`. A variant's doc comment
/// is what editors show for its address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumMessage, strum::VariantArray, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    /// A queue's URL, or ${VAR}.
    Sqs,
    /// A topic's ARN, or ${VAR}.
    Sns,
    /// A bus's name or ARN, or ${VAR}.
    EventBridge,
    /// A function's name or ARN, or ${VAR}.
    Lambda,
    /// A Kinesis data stream's name or ARN, or ${VAR}.
    Kinesis,
    /// A Firehose stream's name or ARN, or ${VAR}.
    Firehose,
    /// A Rust handler in your own function.
    Handler,
}

impl Service {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
    /// In the order of `ALL`.
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;
}

/// What the rules must know of a kind of target, to refuse a route that cannot work.
#[derive(Debug, Clone, Copy)]
pub struct TargetLimits {
    /// What one request takes, unless the target is set up otherwise.
    pub default_bytes: usize,
    /// What it can be set up to take.
    pub max_bytes: usize,
    /// For an address of the wrong form, says what to give.
    pub address_remedy: fn(&str) -> Option<&'static str>,
}

pub type LimitsOf = fn(Service) -> TargetLimits;

impl TargetLimits {
    /// For a program that sends no events.
    pub fn none(_: Service) -> Self {
        Self { default_bytes: usize::MAX, max_bytes: usize::MAX, address_remedy: |_| None }
    }

    fn remedy_for(&self, address: &str) -> Option<&'static str> {
        (self.address_remedy)(address).or(address.is_empty().then_some("give the target's name"))
    }
}

#[derive(Debug)]
pub struct Destination {
    pub service: Service,
    /// As written, `${VAR}` included.
    pub address: Name,
    limits: TargetLimits,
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
        match self.to.limits.remedy_for(&address) {
            Some(remedy) => Err(format!("route `{}`: `{address}` is not an address for it; {remedy}", self.name)),
            None => Ok(address),
        }
    }
}

fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, Mistake> {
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

pub(super) fn read_all(
    reader: &mut Reader<'_>,
    list: Option<&Node<'_>>,
    rules: &Rules,
    limits: LimitsOf,
) -> Vec<Route> {
    let routes = reader.each(list, |reader, node| read(reader, node, rules, limits));
    let mut names = HashSet::default();
    for route in &routes {
        if !names.insert(route.name.as_str()) {
            reader.refuse(route.name.at, format!("two routes are named `{}`", route.name), "give each its own name");
        }
    }
    routes
}

fn read(reader: &mut Reader<'_>, node: &Node<'_>, rules: &Rules, limits: LimitsOf) -> Option<Route> {
    let section = reader.section(node, &SETTINGS);
    reader.flag(section.get("observe"));
    let name = reader.required(&section, "name", "name = \"search\"").and_then(|node| reader.name(node));
    if let Some(name) = name.as_ref().filter(|name| !is_legal_name(name) && name.as_str() != "unknown") {
        reader.refuse(name.at, format!("`{name}` is not a legal route name"), NAME_REMEDY);
    }
    let types = section.get("types").map(|node| rules.read_type_list(reader, node, Some(UNKNOWN)));
    let types: Option<HashSet<&str>> = types.as_ref().map(|types| types.iter().map(Name::as_str).collect());
    let lists = |wanted: &str| types.as_ref().map(|types| types.contains(wanted));
    let [when, was, now] = ["when", "was", "now"]
        .map(|setting| section.get(setting).map(|node| Condition::read(reader, node, rules.table.separator)));
    let view = View::read(reader, &section, rules);
    let on = section.get("on").map_or(Op::ALL.to_vec(), |list| {
        reader.refuse_empty(list);
        reader.each(Some(list), |reader, node| reader.choice(node, &Op::ALL.map(|op| (op.as_str(), op))))
    });
    let changed = section.get("changed").map(|node| reader.names(node)).unwrap_or_default();
    let forms = [("dynamodb", Images::Dynamodb), ("json", Images::Json), ("none", Images::None)];
    let images = section.get("images").and_then(|node| reader.choice(node, &forms));
    let parks = section.get("on_failure").and_then(|node| reader.choice(node, &[("report", false), ("park", true)]));
    let to = reader
        .required(&section, "to", "to = { sqs = \"${QUEUE_URL}\" }")
        .and_then(|node| read_target(reader, node, limits))?;
    let TargetLimits { default_bytes, max_bytes: most_bytes, .. } = to.limits;
    let max_bytes = section.get("max_bytes").and_then(|node| reader.count(node, 1024..=most_bytes));
    Some(Route {
        name: name?,
        takes: rules.slot_names().map(|slot| lists(slot).unwrap_or(slot != UNKNOWN)).collect(),
        when,
        was,
        now,
        on,
        changed,
        view,
        to,
        images: images.unwrap_or(Images::Dynamodb),
        parks: parks.unwrap_or(false),
        max_bytes: max_bytes.unwrap_or(default_bytes),
    })
}

fn read_target(reader: &mut Reader<'_>, node: &Node<'_>, limits: LimitsOf) -> Option<Destination> {
    let section = reader.section(node, Service::NAMES);
    if node.get_ref().as_table()?.len() != 1 {
        reader.refuse(
            section.at,
            "a route has exactly one target",
            "write one route per target, as in to = { sqs = \"…\" }",
        );
    }
    let (service, node) =
        Service::ALL.iter().zip(Service::NAMES).find_map(|(&service, name)| Some((service, section.get(name)?)))?;
    let limits = limits(service);
    let text = reader.parsed(node, |text, _| {
        expand(text, |_| Some(String::new())).map_err(|mistake| vec![mistake])?;
        match limits.remedy_for(text).filter(|_| !text.contains("${")) {
            Some(remedy) => {
                Err(vec![Mistake::new(0, "this is not an address for the target", format!("{remedy}, or ${{VAR}}"))])
            }
            None => Ok(text.to_owned()),
        }
    })?;
    Some(Destination { service, address: Name { text, at: node.span().start }, limits })
}

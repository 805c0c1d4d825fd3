//! One module per command, none of which imports another. Here is what they share: their common flags, and how
//! they end.

pub mod audit;
pub mod backfill;
pub mod check;
pub mod doctor;
pub mod explain;
pub mod infer;
pub mod list;
pub mod local;
pub mod plan;
pub mod policy;
pub mod replay;
pub mod seed;
pub mod split;
pub mod synth;
pub mod types;
pub mod undo;

use std::path::{Path, PathBuf};

use typestamp_core::rules::{Route, Rules};
use typestamp_engine::rules_file::{LoadError, load_rules};

#[derive(clap::Args)]
pub struct Common {
    /// The rules file [default: typestamp.toml]
    #[arg(long = "rules", global = true, value_name = "FILE", display_order = 100)]
    pub named_rules: Option<PathBuf>,
    /// Report as JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

impl Common {
    pub const USUAL_RULES: &str = "typestamp.toml";

    pub fn rules_path(&self) -> &Path {
        self.named_rules.as_deref().unwrap_or(Path::new(Self::USUAL_RULES))
    }

    pub fn rules(&self) -> Result<Rules, LoadError> {
        load_rules(self.rules_path())
    }
}

/// How a command that could run has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Fine,
    Problems,
}

impl Status {
    pub fn fine_if(is_fine: bool) -> Self {
        if is_fine { Self::Fine } else { Self::Problems }
    }
}

/// The route that a user asked for, observed or live.
pub fn route_named<'r>(rules: &'r Rules, name: &str) -> anyhow::Result<&'r Route> {
    let routes = &rules.with_observed().routes;
    let names = || Vec::from_iter(routes.iter().map(|route| route.name.as_str())).join(", ");
    let found = routes.iter().find(|route| route.name.as_str() == name);
    found.ok_or_else(|| anyhow::anyhow!("the rules have no route `{name}`; their routes are: {}", names()))
}

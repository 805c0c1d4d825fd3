//! What all commands share: their common flags, and how they end.

use std::path::PathBuf;

use typestamp::internal::{Rules, RulesError};

#[derive(clap::Args)]
pub struct Common {
    /// The rules file
    #[arg(long, global = true, value_name = "FILE", default_value = "typestamp.toml", display_order = 100)]
    rules: PathBuf,
    /// Report as JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

impl Common {
    pub fn rules(&self) -> Result<Rules, RulesError> {
        Rules::load(&self.rules)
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

/// For clap: a rate or a price.
pub fn at_least<const MIN: u8>(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= MIN.into())
        .ok_or(format!("give a number of at least {MIN}"))
}

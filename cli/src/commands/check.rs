//! `typestamp check`.

use std::io::stdout;

use anyhow::Result;
use serde_json::json;
use typestamp_core::rules::{Rules, RulesError};
use typestamp_core::words::counted;
use typestamp_engine::rules_file::LoadError;

use crate::commands::{Common, Status};
use crate::examples;
use crate::output::{print_json, say, write_lines};

pub fn run(common: &Common) -> Result<Status> {
    let (rules, errors) = match common.rules() {
        Ok(rules) => {
            let failures = examples::failures(&rules)?;
            (Some(rules), failures)
        }
        Err(LoadError::Invalid(RulesError::Refused(problems))) => (None, problems),
        Err(other) => return Err(other.into()),
    };
    let warnings = rules.as_ref().map(|rules| rules.with_observed().warnings()).unwrap_or_default();
    if common.json {
        let examples = rules.as_ref().map_or(0, |rules| rules.examples.len());
        print_json(&json!({ "ok": errors.is_empty(), "errors": errors, "warnings": warnings, "examples": examples }))?;
        return Ok(Status::fine_if(errors.is_empty()));
    }
    warnings.iter().try_for_each(|warning| write_lines(&mut stdout(), &format!("warning: {warning}")))?;
    errors.iter().try_for_each(|error| write_lines(&mut stdout(), &format!("error: {error}")))?;
    if let Some(rules) = rules.filter(|_| errors.is_empty()) {
        let sizes = [
            (rules.types.len(), "type"),
            (rules.indexes.len(), "index rule"),
            (rules.routes.len(), "route"),
            (rules.examples.len(), if rules.examples.is_empty() { "example" } else { "passing example" }),
        ];
        let size = |rules: &Rules| rules.types.len() + rules.indexes.len() + rules.routes.len();
        let observed =
            rules.observed.as_deref().map(|whole| format!("; {} more only observed", size(whole) - size(&rules)));
        say!(
            "ok: {}{}",
            sizes.map(|(number, noun)| counted(number as u64, noun)).join(", "),
            observed.unwrap_or_default()
        )?;
    }
    Ok(Status::fine_if(errors.is_empty()))
}

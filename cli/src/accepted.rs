//! `--accept`: what the owner knows of, and does not want a gate to fail for.

use std::fmt;

use serde::{Serialize, Serializer};
use typestamp_core::decide::Finding;
use typestamp_core::rules::did_you_mean;

use crate::report::{Cell, Section};

pub const MISTYPED: &str = "mistyped";
/// The kinds that need a name after them, so that nobody waves all of a kind through.
const NAMED_KINDS: [&str; 7] = ["set", "replaced", "removed", "orphaned", "shown", "omit", "extra"];

/// A reason for a run to fail, as in `unknown` or `replaced:GSI2PK`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Complaint {
    kind: &'static str,
    name: Option<String>,
}

#[derive(clap::Args)]
pub struct Accepted {
    /// Do not fail for this finding, such as unknown, or this change, such as replaced:GSI2PK; may be repeated
    #[arg(long = "accept", value_name = "WHAT", value_parser = Complaint::parse)]
    complaints: Vec<Complaint>,
}

/// The complaints of a run.
#[derive(Default, Serialize)]
pub struct Verdict {
    pub fails: Vec<Complaint>,
    pub accepted: Vec<Complaint>,
}

impl Complaint {
    pub fn of(kind: &'static str) -> Self {
        Self { kind, name: None }
    }

    pub fn about(kind: &'static str, name: &str) -> Self {
        Self { kind, name: Some(name.to_owned()) }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let (word, name) = text.split_once(':').map_or((text, None), |(word, name)| (word, Some(name)));
        let kinds = || Finding::ALL.iter().map(|finding| finding.name()).chain([MISTYPED]).chain(NAMED_KINDS);
        let Some(kind) = kinds().find(|kind| *kind == word) else {
            return Err(
                did_you_mean(word, kinds()).unwrap_or(format!("give one of {}", Vec::from_iter(kinds()).join(", ")))
            );
        };
        let may_be_named = [MISTYPED, Finding::MissingInput.name(), Finding::IllegalKey.name()].contains(&kind);
        match name.filter(|name| !name.is_empty()) {
            None if NAMED_KINDS.contains(&kind) => {
                Err(format!("add the name that the report gives, as in {kind}:NAME"))
            }
            Some(_) if !NAMED_KINDS.contains(&kind) && !may_be_named => Err(format!("give {kind} alone")),
            name => Ok(Self { kind, name: name.map(str::to_owned) }),
        }
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)?;
        self.name.iter().try_for_each(|name| write!(f, ":{name}"))
    }
}

impl Serialize for Complaint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Accepted {
    pub fn has(&self, kind: &str, name: Option<&str>) -> bool {
        // What `plan` calls mistyped is an item with this finding.
        let is_its_kind = |own: &str| own == kind || (kind == MISTYPED && own == Finding::KeyMismatch.name());
        self.complaints.iter().any(|own| is_its_kind(own.kind) && (own.name.is_none() || own.name.as_deref() == name))
    }

    pub fn judge(&self, complaints: impl IntoIterator<Item = Complaint>) -> Verdict {
        let complaints = std::collections::BTreeSet::from_iter(complaints).into_iter();
        let (accepted, fails) = complaints.partition(|complaint| self.has(complaint.kind, complaint.name.as_deref()));
        Verdict { fails, accepted }
    }
}

impl Verdict {
    pub fn section(&self) -> Option<Section> {
        let rows =
            [(&self.fails, "fails the run"), (&self.accepted, "accepted")].into_iter().flat_map(|(all, result)| {
                all.iter().map(move |complaint| vec![Cell::Data(complaint.to_string()), Cell::Words(result.to_owned())])
            });
        let hint = (!self.fails.is_empty()).then_some("If one of these is known and harmless, name it with --accept.");
        Some(Section::table("Verdict", &["what", "result"], rows)?.noting(hint))
    }
}

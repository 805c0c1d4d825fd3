//! `typestamp types`: the events of these rules, as types for a subscriber's language.

mod jsonschema;
mod model;
mod python;
mod seen;
mod typescript;

use anyhow::{Result, ensure};

use crate::commands::{Common, Status, route_named};
use crate::output::print_file;
use crate::source::{Source, SourceArgs};
use model::Model;

/// Print the types of the events, for a subscriber. With a source, each type has its attributes
#[derive(clap::Args)]
#[command(
    mut_group("origin", |group| group.required(false)),
    after_help = "Examples:\n  typestamp types --lang typescript > events.ts\n  typestamp types --lang python --route billing --table app > events.py"
)]
pub struct Args {
    #[arg(long, value_enum)]
    lang: Language,
    /// Describe what this route sends: its types, its form of images, and nothing that it hides
    #[arg(long, value_name = "NAME")]
    route: Option<String>,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    Typescript,
    /// 3.11 or later
    Python,
    Jsonschema,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    ensure!(!common.json || args.lang == Language::Jsonschema, "for JSON, give --lang jsonschema");
    let rules = common.rules()?;
    let route = args.route.as_deref().map(|name| route_named(&rules, name)).transpose()?;
    // A subscriber is written before its route goes live.
    let rules = rules.with_observed();
    let mut seen = Vec::new();
    if args.source.is_given() {
        seen = seen::read(rules, route, Source::open(&args.source).await?)?;
    }
    let model = Model::new(rules, route, &seen)?;
    let text = match args.lang {
        Language::Typescript => typescript::render(&model)?,
        Language::Python => python::render(&model)?,
        Language::Jsonschema => format!("{:#}", jsonschema::render(&model)),
    };
    print_file(&text)?;
    Ok(Status::Fine)
}

//! `typestamp types`: the events of these rules, as types for a subscriber's language.

mod client;
mod jsonschema;
mod model;
mod python;
mod seen;
mod typescript;

use anyhow::{Result, ensure};

use crate::commands::{Common, Status, route_named};
use crate::output::print_file;
use crate::source::{Source, SourceArgs};
use client::Client;
use model::Model;

/// Print the types of the events, for a subscriber. With a source, each type has its attributes
#[derive(clap::Args)]
#[command(
    mut_group("origin", |group| group.required(false)),
    after_help = "Examples:\n  typestamp types --lang typescript > events.ts\n  typestamp types --lang python --route billing --table app > events.py\n  typestamp types --lang typescript --client > rules.ts"
)]
pub struct Args {
    #[arg(long, value_enum)]
    lang: Language,
    /// Describe what this route sends: its types, its form of images, and nothing that it hides
    #[arg(long, value_name = "NAME")]
    route: Option<String>,
    /// Print a module for the application instead: it holds the rules, and types their `query` and `key`
    #[arg(long, conflicts_with = "route")]
    client: bool,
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
    ensure!(!args.client || args.lang != Language::Jsonschema, "--client is for typescript and python");
    let live = common.rules()?;
    let route = args.route.as_deref().map(|name| route_named(&live, name)).transpose()?;
    // A subscriber is written before its route goes live.
    let rules = live.with_observed();
    let mut seen = Vec::new();
    if args.source.is_given() {
        seen = seen::read(rules, route, Source::open(&args.source, Some(rules)).await?)?;
    }
    let model = if args.client { Model::of_items(rules, &seen) } else { Model::new(rules, route, &seen)? };
    let text = match args.lang {
        Language::Typescript if args.client => Client::new(&live, &model).as_typescript()?,
        Language::Python if args.client => Client::new(&live, &model).as_python()?,
        Language::Typescript => typescript::render(&model)?,
        Language::Python => python::render(&model)?,
        Language::Jsonschema => format!("{:#}", jsonschema::render(&model)),
    };
    print_file(&text)?;
    Ok(Status::Fine)
}

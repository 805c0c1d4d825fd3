//! The `typestamp` command.

#![recursion_limit = "256"]

mod accepted;
mod aws;
mod census;
mod commands;
mod examples;
mod flags;
mod git;
mod help;
mod index_definition;
mod item_keys;
mod jobs;
mod output;
mod report;
mod second_look;
mod source;
mod workers;

use std::io::{ErrorKind, Write as _};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory as _, FromArgMatches as _, Parser, Subcommand};

use commands::{
    Common, Status, audit, backfill, check, doctor, explain, infer, list, local, plan, policy, replay, seed, split,
    synth, types, undo,
};

/// Types, sparse index keys and events for a DynamoDB single table, from one rules file
#[derive(Parser)]
#[command(name = "typestamp", version)]
struct Cli {
    #[command(flatten)]
    common: Common,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Validate the rules and run their examples
    #[command(after_help = "Example:\n  typestamp check --rules examples/depth.toml")]
    Check,
    Explain(explain::Args),
    /// Show the whole system on an embedded table
    Demo,
    Local(local::Args),
    Infer(infer::Args),
    Audit(audit::Args),
    Plan(plan::Args),
    Backfill(backfill::Args),
    Undo(undo::Args),
    Split(split::Args),
    List(list::Args),
    Replay(replay::Args),
    Seed(seed::Args),
    Doctor(doctor::Args),
    Policy(policy::Args),
    Synth(synth::Args),
    Types(types::Args),
    /// Print the JSON Schema of the rules file, for editors
    #[command(after_help = "Example:\n  typestamp schema > typestamp.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(typestamp completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Its status carries no verdict, so a reader that stops early, as `head` does, hides nothing.
    fn only_prints(&self) -> bool {
        use Command::{Completions, Explain, Infer, List, Policy, Schema, Types};
        matches!(self, Explain(_) | Infer(_) | List(_) | Policy(_) | Types(_) | Schema | Completions { .. })
    }
}

async fn run(Cli { common, command }: Cli) -> Result<Status> {
    match command {
        Command::Demo | Command::Completions { .. } if common.json => {
            bail!("this command has no JSON form; leave out --json")
        }
        Command::Check => check::run(&common),
        Command::Explain(args) => explain::run(&common, &args).await,
        Command::Demo => local::demo().await,
        Command::Local(args) => local::run(&common, args).await,
        Command::Infer(args) => infer::run(&common, args).await,
        Command::Audit(args) => audit::run(&common, args).await,
        Command::Backfill(args) => backfill::run(&common, args).await,
        Command::Plan(args) => plan::run(&common, args).await,
        Command::Undo(args) => undo::run(&common, args).await,
        Command::Split(args) => split::run(&common, args).await,
        Command::List(args) => list::run(&common, args).await,
        Command::Replay(args) => replay::run(&common, args).await,
        Command::Seed(args) => seed::run(&common, args).await,
        Command::Doctor(args) => doctor::run(&common, args).await,
        Command::Policy(args) => policy::run(&common, &args),
        Command::Synth(args) => synth::run(&common, &args),
        Command::Types(args) => types::run(&common, args).await,
        Command::Schema => print_whole(format!("{:#}\n", typestamp_core::rules::json_schema()).as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "typestamp", &mut script);
            print_whole(&script)
        }
    }
}

fn print_whole(text: &[u8]) -> Result<Status> {
    std::io::stdout().write_all(text)?;
    Ok(Status::Fine)
}

#[tokio::main]
async fn main() -> ExitCode {
    let matches = help::grouped(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let only_prints = cli.command.only_prints();
    match Box::pin(run(cli)).await {
        Ok(Status::Fine) => ExitCode::SUCCESS,
        Ok(Status::Problems) => ExitCode::FAILURE,

        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::from(if only_prints { 0 } else { 2 })
        }
        Err(error) => {
            let _ = output::write_lines(&mut std::io::stderr(), &format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

//! `typestamp local` and `typestamp demo`: the whole system on this machine.

mod demo;
mod embedded;
mod mistake;
mod options;
mod rules_file;
mod show;
mod sinks;
mod stack;

use std::io::stdout;
use std::time::Duration;

use anyhow::Result;

use crate::commands::{Common, Status};
use crate::output::{say, write_lines};
use crate::source::{FileArgs, Source};
use options::Options;
use rules_file::RulesFile;
use stack::Stack;

pub use demo::demo;

/// Serve a table on this machine, with the processor on its stream. It follows each change of the rules file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp local --load items.json\n  typestamp local --watch    # beside `make watch WRITES=on ROUTES=on`"
)]
pub struct Args {
    /// The table's name
    #[arg(long, value_name = "NAME", default_value = "local")]
    table: String,
    /// The table's port; stand-ins for the targets listen on the next one. 0 picks free ports
    #[arg(long, default_value_t = 8000, value_parser = clap::value_parser!(u16).range(..65535))]
    port: u16,
    /// The DynamoDB types of the partition key and the sort key
    #[arg(long, value_name = "TYPES", value_delimiter = ',', default_value = "S,S", value_parser = ["S", "N", "B"])]
    key_types: Vec<String>,
    /// Write the items of this file first. A Workbench model also gives the table its indexes
    #[arg(long, value_name = "FILE")]
    load: Option<String>,
    #[command(flatten)]
    reading: FileArgs,
    /// Send batches to `cargo lambda watch` on this port, in place of the built-in processor
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "9000")]
    watch: Option<u16>,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let source = args.load.as_ref().map(|path| Source::file(path, &args.reading)).transpose()?;
    let indexes = source.as_ref().and_then(|source| source.schema.as_ref()).map_or(&[][..], |schema| &schema.indexes);
    let options =
        Options { table: &args.table, port: args.port, key_types: &args.key_types, indexes, watch: args.watch };
    let mut stack = Stack::start(common.rules()?, &options).await?;
    say!("The table `{}` is at {}", args.table, stack.table.url)?;
    say!("Write to it with any SDK, any region and any credentials. It lives in memory until Ctrl-C.")?;
    if let Some(source) = source {
        source.each_in_order(|item| stack.table.put(item.json()))?;
    }
    let mut rules_file = RulesFile::new(common);
    loop {
        stack.table.expire()?;
        if let Some(rules) = rules_file.changed() {
            match rules.map_err(anyhow::Error::from).and_then(|rules| stack.follow(rules)) {
                Ok(()) => say!("  rules   the file has changed, and the processor now follows it")?,
                Err(error) => {
                    write_lines(&mut stdout(), &format!("  rules   the processor keeps the old ones: {error:#}"))?;
                }
            }
        }
        let pause = match stack.pump().await? {
            stack::Pumped::Batch => continue,
            stack::Pumped::Nothing => Duration::from_millis(50),
            stack::Pumped::Stuck(reason) => {
                say!("  stuck   {reason}; trying again")?;
                Duration::from_secs(2)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

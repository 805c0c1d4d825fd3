//! `typestamp local` and `typestamp demo`: the whole system on this machine.

mod demo;
mod embedded;
mod mistake;
mod sinks;
mod stack;

use std::time::Duration;

use anyhow::Result;

use crate::commands::{Common, Status};
use crate::output::say;
use crate::source::{FileArgs, Source};
use stack::{Options, Stack};

pub use demo::demo;

/// Serve an embedded table on loopback, and pump its stream through the processor
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp local --load items.json\n  typestamp local --watch    # beside `cargo lambda watch --env-file scripts/local.env`"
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
    /// Write the items of this file first
    #[arg(long, value_name = "FILE")]
    load: Option<String>,
    #[command(flatten)]
    reading: FileArgs,
    /// Send batches to `cargo lambda watch` on this port, in place of the built-in processor
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "9000")]
    watch: Option<u16>,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let options = Options { table: &args.table, port: args.port, key_types: &args.key_types, watch: args.watch };
    let mut stack = Stack::start(common.rules()?, &options).await?;
    say!("The table `{}` is at {}", args.table, stack.table.url)?;
    say!("Write to it with any SDK, any region and any credentials. It lives in memory until Ctrl-C.")?;
    if let Some(path) = &args.load {
        Source::file(path, &args.reading)?.each_in_order(|item| stack.table.put(item.json()))?;
    }
    loop {
        stack.table.expire()?;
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

//! `typestamp local` and `typestamp demo`: the whole system on this machine.

mod as_lambda;
mod definition;
mod demo;
mod embedded;
mod front;
mod happening;
mod mistake;
mod options;
mod printer;
mod rules_file;
mod show;
mod sinks;
mod stack;

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, timeout};
use typestamp_core::rules::Rules;
use typestamp_engine::rules_file::LoadError;

use crate::commands::{Common, Status};
use crate::source::{FileArgs, Source};
use front::Front;
use happening::Happening;
use options::{LOOPBACK, Options, listen};
use printer::Printer;
use rules_file::RulesFile;
use stack::{Pumped, Stack};

pub use demo::demo;

/// Serve a table on this machine, with the processor on its stream. It follows each change of the rules file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp local --load items.json\n  typestamp local --port 0 --json    # as a test fixture\n  typestamp local --watch    # beside `make watch WRITES=on ROUTES=on`"
)]
pub struct Args {
    /// The table's name
    #[arg(long, value_name = "NAME", default_value = "local")]
    table: String,
    /// The address to listen on. Whoever reaches it can read and write the table
    #[arg(long, value_name = "ADDRESS", default_value = LOOPBACK)]
    host: String,
    /// The table's port; it and the next one also stand in for the targets. 0 picks free ports
    #[arg(long, default_value_t = 8000, value_parser = clap::value_parser!(u16).range(..65535))]
    port: u16,
    /// The DynamoDB types of the partition key and the sort key [default: the model's, or S,S]
    #[arg(long, value_name = "TYPES", value_delimiter = ',', value_parser = ["S", "N", "B"])]
    key_types: Vec<String>,
    /// Write the items of this file first. A model or a table's description also gives the table its indexes
    #[arg(long, value_name = "FILE")]
    load: Option<String>,
    #[command(flatten)]
    reading: FileArgs,
    /// Send batches to `cargo lambda watch` on this port, in place of the built-in processor
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "9000")]
    watch: Option<u16>,
}

const IDLE_PAUSE: Duration = Duration::from_millis(50);
const STUCK_PAUSE: Duration = Duration::from_secs(2);
/// Looking for expired items reads the whole table.
const EXPIRY_PAUSE: Duration = Duration::from_secs(1);

async fn start(common: &Common, args: &Args) -> Result<Stack> {
    let rules = common.rules()?;
    let source = args.load.as_ref().map(|path| Source::file(path, &args.reading, Some(&rules))).transpose()?;
    let model = source.as_ref().and_then(|source| source.definition.as_ref());
    let options = Options { table: &args.table, key_types: &args.key_types, model, watch: args.watch };
    let stack = Stack::start(rules, &options).await?;
    source.map_or(Ok(()), |source| source.each_in_order(|item| stack.table.put(item.json())))?;
    Ok(stack)
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let (listener, url) = listen(&args.host, args.port).await?;
    let beside = if args.port == 0 { None } else { Some(listen(LOOPBACK, args.port + 1).await?.0) };
    let (mut rules_file, mut stack) = (RulesFile::new(common), start(common, &args).await?);
    let ((front, mut calls), mut printer) = (Front::new(&stack), Printer::start(common.json));
    beside.into_iter().chain([listener]).for_each(|listener| front.serve(listener));
    printer.print(stack.rules(), &Happening::Address { url, table: args.table });
    let mut last_expiry = Instant::now();
    loop {
        if last_expiry.elapsed() >= EXPIRY_PAUSE {
            stack.table.expire()?;
            last_expiry = Instant::now();
        }
        follow(&mut stack, rules_file.changed());
        let pause = match stack.pump().await? {
            Pumped::Batch => Duration::ZERO,
            Pumped::Nothing => IDLE_PAUSE,
            Pumped::Stuck(message) => {
                stack.happenings.push(Happening::Stuck { message });
                STUCK_PAUSE
            }
        };
        print_happenings(&mut stack, &printer);
        if let Ok(Some((call, answer))) = timeout(pause, calls.recv()).await {
            follow(&mut stack, rules_file.changed_by_now());
            let response = front.answer(&mut stack, call).await;
            print_happenings(&mut stack, &printer);
            printer.flush().await;
            let _ = answer.send(response);
        }
    }
}

fn follow(stack: &mut Stack, changed: Option<Result<Rules, LoadError>>) {
    let Some(rules) = changed else { return };
    let message = match rules.map_err(anyhow::Error::from).and_then(|rules| stack.follow(rules)) {
        Ok(()) => "the file has changed, and the processor now follows it".to_owned(),
        Err(error) => format!("the processor keeps the old ones: {error:#}"),
    };
    stack.happenings.push(Happening::Rules { message });
}

fn print_happenings(stack: &mut Stack, printer: &Printer) {
    std::mem::take(&mut stack.happenings).iter().for_each(|happening| printer.print(stack.rules(), happening));
}

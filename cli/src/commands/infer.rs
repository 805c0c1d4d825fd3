//! `typestamp infer`.

use anyhow::Result;
use typestamp_infer::{Options, Sample, infer};

use crate::commands::{Common, Status};
use crate::output::{print_file, print_json};
use crate::source::{Source, SourceArgs};

/// Print draft rules for the items of a table
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  typestamp infer --table app --sample 100000 > typestamp.toml\n  typestamp infer --table app --indexes\n  typestamp infer ./export --partition-key id --sort-key range"
)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Needed where the source does not tell, and the name is not PK
    #[arg(long, value_name = "NAME")]
    partition_key: Option<String>,
    #[arg(long, value_name = "NAME")]
    sort_key: Option<String>,
    /// The attribute that holds, or is to hold, the type
    #[arg(long, value_name = "NAME")]
    type_field: Option<String>,
    /// What separates the parts of a key
    #[arg(long, value_name = "CHARACTER")]
    separator: Option<char>,
    /// Print the index rules live, and not as comments
    #[arg(long)]
    indexes: bool,
    /// Put the keys of a few real items into the comments. Do not commit such a draft
    #[arg(long)]
    show_items: bool,
}

pub async fn run(common: &Common, args: Args) -> Result<Status> {
    let Args { source, partition_key, sort_key, type_field, separator, indexes, show_items } = args;
    let keys = partition_key.iter().flat_map(|partition_key| [partition_key].into_iter().chain(&sort_key));
    let source = Source::open_with_keys(&source, keys.cloned().collect()).await?;
    let (name, schema, sample) = (source.name.clone(), source.schema.clone(), Sample::default());
    let (_, part) = source.fold_sample(
        || (),
        |(), item| {
            sample.add(item);
            Ok(())
        },
    )?;
    let name = if part.is_some() { format!("a part of {name}") } else { name };
    let options = Options { partition_key, sort_key, type_field, separator, indexes, show_items };
    let inferred = infer(&name, sample, schema.as_ref(), &options)?;
    if common.json {
        print_json(&inferred)?;
    } else {
        print_file(&inferred.rules)?;
    }
    Ok(Status::Fine)
}

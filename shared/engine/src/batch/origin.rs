//! Whether a record is of our own table.
//!
//! Lambda maps any stream to a function, another account's too. A call by a bare name always goes to our own account.

use std::cell::OnceCell;

use typestamp_core::stream::Envelope;

use crate::aws::{Location, table_name};
use crate::retry::{Cause, Fault};

pub struct Origin {
    /// A name or an ARN. Without it, a record names its table.
    table: Option<String>,
    /// The ARN of something in our own account and region.
    home: OnceCell<String>,
}

impl Origin {
    pub fn new(table: Option<String>) -> Self {
        Self { table, home: OnceCell::new() }
    }

    pub fn set_home(&self, arn: &str) {
        self.home.get_or_init(|| arn.to_owned());
    }

    /// What DynamoDB is called with.
    pub fn address<'s>(&'s self, envelope: &'s Envelope<'_>) -> &'s str {
        self.table.as_deref().or(envelope.table()).unwrap_or_default()
    }

    pub fn name<'s>(&'s self, envelope: &'s Envelope<'_>) -> &'s str {
        table_name(self.address(envelope))
    }

    pub fn check(&self, envelope: &Envelope<'_>) -> Result<(), Fault> {
        let refuse = |summary: String| Err(Fault::new(Cause::Configuration, summary));
        let Some(theirs) = envelope.table() else {
            let summary = "the record's eventSourceARN names no table: set TYPESTAMP_TABLE";
            return if self.table.is_some() { Ok(()) } else { refuse(summary.to_owned()) };
        };
        let (stream, ours) = (&envelope.source, self.name(envelope));
        if theirs != ours {
            return refuse(format!(
                "{stream} is not the stream of the table {ours}: map the function to that table's own stream"
            ));
        }
        let arn = self.table.as_ref().filter(|table| table.starts_with("arn:")).or(self.home.get());
        let [ours, theirs] = [arn.map_or("", String::as_str), stream].map(Location::of_arn);
        let is_known = |place: Location<'_>| place.account.is_some() && !place.is_emulated();
        if is_known(ours) && is_known(theirs) && ours != theirs {
            return refuse(format!(
                "{stream} is in another account or region: deploy typestamp beside that table, \
                 or set TYPESTAMP_TABLE to the table's ARN if you mean to read it from here"
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_stream_of_our_own_table_passes() {
        let function = "arn:aws:lambda:eu-west-1:111:function:processor";
        let cases = [
            (None, "eu-west-1:111:table/app", true),
            (Some("app"), "eu-west-1:111:table/app", true),
            (Some("staging"), "eu-west-1:111:table/app", false),
            (None, "eu-west-1:222:table/app", false),
            (Some("app"), "eu-west-1:222:table/app", false),
            (Some("app"), "us-east-1:111:table/app", false),
            (Some("arn:aws:dynamodb:eu-west-1:222:table/app"), "eu-west-1:222:table/app", true),
            (Some("arn:aws:dynamodb:eu-west-1:222:table/app"), "eu-west-1:111:table/app", false),
        ];
        for (table, stream, passes) in cases {
            let origin = Origin::new(table.map(str::to_owned));
            origin.set_home(function);
            let source = format!("arn:aws:dynamodb:{stream}/stream/2026-01-01T00:00:00.000").into();
            assert_eq!(origin.check(&Envelope { source, ..Envelope::default() }).is_ok(), passes, "{table:?} {stream}");
        }
    }
}

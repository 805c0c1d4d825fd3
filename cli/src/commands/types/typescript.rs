//! The types as a TypeScript module.

use askama::Template;
use typestamp_core::item::Kind;

use super::model::{Field, Model};

#[derive(Template)]
#[template(path = "events.ts.txt")]
struct Module<'m> {
    model: &'m Model,
}

pub fn render(model: &Model) -> askama::Result<String> {
    Module { model }.render()
}

/// A string literal in ASCII. Rust's escapes are TypeScript's too.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.escape_default())
}

impl Module<'_> {
    fn member(&self, field: &Field) -> String {
        let value = field.union(if self.model.is_plain { plain } else { tagged });
        format!("{}{}: {value};", quoted(&field.name), if field.is_required { "" } else { "?" })
    }
}

fn tagged(kind: Kind) -> &'static str {
    match kind {
        Kind::S => "{ S: string }",
        Kind::N => "{ N: string }",
        Kind::B => "{ B: string }",
        Kind::Bool => "{ BOOL: boolean }",
        Kind::Null => "{ NULL: true }",
        Kind::M => "{ M: Item }",
        Kind::L => "{ L: Value[] }",
        Kind::Ss => "{ SS: string[] }",
        Kind::Ns => "{ NS: string[] }",
        Kind::Bs => "{ BS: string[] }",
    }
}

fn plain(kind: Kind) -> &'static str {
    match kind {
        Kind::S | Kind::B => "string",
        Kind::N => "number",
        Kind::Bool => "boolean",
        Kind::Null => "null",
        Kind::M => "Item",
        Kind::L => "Value[]",
        Kind::Ss | Kind::Bs => "string[]",
        Kind::Ns => "number[]",
    }
}

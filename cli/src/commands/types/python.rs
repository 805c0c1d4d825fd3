//! The types as a Python module of `TypedDict`s.

use askama::Template;
use typestamp_core::item::Kind;

use super::model::{Field, Model};

#[derive(Template)]
#[template(path = "events.py.txt")]
struct Module<'m> {
    model: &'m Model,
}

pub fn render(model: &Model) -> askama::Result<String> {
    Module { model }.render()
}

/// A string literal in ASCII.
pub fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.to_string(),
        _ => format!("\\U{:08x}", u32::from(letter)),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

impl Module<'_> {
    fn member(&self, field: &Field) -> String {
        let value = field.union(if self.model.is_plain { plain } else { tagged });
        let value = if field.is_required { value } else { format!("NotRequired[{value}]") };
        format!("{}: {value},", quoted(&field.name))
    }
}

fn tagged(kind: Kind) -> &'static str {
    match kind {
        Kind::S => "String",
        Kind::N => "Number",
        Kind::B => "Binary",
        Kind::Bool => "Boolean",
        Kind::Null => "Null",
        Kind::M => "Map",
        Kind::L => "List",
        Kind::Ss => "StringSet",
        Kind::Ns => "NumberSet",
        Kind::Bs => "BinarySet",
    }
}

fn plain(kind: Kind) -> &'static str {
    match kind {
        Kind::S | Kind::B => "str",
        Kind::N => "float",
        Kind::Bool => "bool",
        Kind::Null => "None",
        Kind::M => "Item",
        Kind::L => "list[Any]",
        Kind::Ss | Kind::Bs => "list[str]",
        Kind::Ns => "list[float]",
    }
}

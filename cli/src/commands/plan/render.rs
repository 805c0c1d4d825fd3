//! A review's blocks as text for a terminal, or as GitHub's Markdown.

use typestamp_core::text::printable;

use crate::output::{holds_figures, table};

const MAX_ROWS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Terminal,
    Markdown,
}

#[derive(Clone)]
pub enum Cell {
    /// Ours.
    Words(String),
    /// From the table or the rules, so it must not be read as markup.
    Data(String),
}

impl Default for Cell {
    fn default() -> Self {
        Self::Words(String::new())
    }
}

pub enum Block {
    Title(String),
    Heading(String),
    Paragraph(Vec<Cell>),
    Table { headings: Vec<&'static str>, rows: Vec<Vec<Cell>> },
    Json(String),
}

pub fn text(blocks: &[Block], format: Format) -> String {
    let mut text = String::new();
    for block in blocks {
        let starts_a_part = matches!(block, Block::Title(_) | Block::Heading(_));
        text.push_str(if starts_a_part || format == Format::Markdown { "\n\n" } else { "\n" });
        text.push_str(&block.text(format));
    }
    text.trim_start().to_owned()
}

impl Block {
    fn text(&self, format: Format) -> String {
        match (self, format) {
            (Self::Title(title), Format::Markdown) => format!("## {title}"),
            (Self::Title(title), Format::Terminal) => format!("== {title} =="),
            (Self::Heading(heading), Format::Markdown) => format!("### {heading}"),
            (Self::Heading(heading), Format::Terminal) => heading.clone(),
            (Self::Paragraph(cells), _) => cells.iter().map(|cell| cell.text(format)).collect(),
            (Self::Table { headings, rows }, _) => table_text(headings, rows, format),
            (Self::Json(json), _) => {
                let json = json.lines().map(printable).collect::<Vec<_>>().join("\n");
                // Each of its lines starts with a bracket or a quote, so none can close the fence.
                if format == Format::Markdown { format!("```json\n{json}\n```") } else { json }
            }
        }
    }
}

impl Cell {
    fn text(&self, format: Format) -> String {
        match (self, format) {
            (Self::Words(words), _) => words.clone(),
            (Self::Data(data), Format::Terminal) => printable(data).into_owned(),
            (Self::Data(data), Format::Markdown) => code_span(&printable(data)),
        }
    }
}

/// In a code span nothing is a link, a mention or a tag. Its fence must be longer than any run of backticks inside.
fn code_span(text: &str) -> String {
    let fence = "`".repeat(1 + text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0));
    let padding = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn table_text(headings: &[&str], rows: &[Vec<Cell>], format: Format) -> String {
    let shown: Vec<Vec<_>> =
        rows.iter().take(MAX_ROWS).map(|row| row.iter().map(|cell| cell.text(format)).collect()).collect();
    let text = if format == Format::Terminal { table(headings, &shown) } else { markdown_table(headings, &shown) };
    match rows.len() - shown.len() {
        0 => text,
        more => format!("{text}\n\n--json has {more} more rows."),
    }
}

fn markdown_table(headings: &[&str], rows: &[Vec<String>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let alignments =
        (0..headings.len()).map(|column| if holds_figures(rows, column) { "--:" } else { "---" }.to_owned());
    let head = [headings.iter().map(|&heading| heading.to_owned()).collect(), alignments.collect()];
    let body = rows.iter().map(|row| row.iter().map(|cell| cell.replace('|', "\\|")).collect());
    head.into_iter().chain(body).map(line).collect::<Vec<_>>().join("\n")
}

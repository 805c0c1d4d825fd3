//! A report as GitHub's Markdown.

use std::io::{self, stdout};

use super::{Cell, Report, Section};
use crate::output::{say, write_lines};

impl Report {
    pub fn print_markdown(&self) -> io::Result<()> {
        say!("## {}", self.title)?;
        paragraph(&String::from_iter(self.lead.iter().map(markup)))?;
        self.sections.iter().try_for_each(print_section)
    }
}

fn paragraph(text: &str) -> io::Result<()> {
    say!("")?;
    say!("{text}")
}

fn print_section(section: &Section) -> io::Result<()> {
    if !section.title.is_empty() {
        paragraph(&format!("{} {}", if section.is_major { "##" } else { "###" }, section.title))?;
    }
    if !section.rows.is_empty() {
        paragraph(&format!("| {} |", section.headings.join(" | ")))?;
        let alignment = |column| if section.holds_figures(&column) { "--:" } else { "---" };
        say!("| {} |", Vec::from_iter((0..section.headings.len()).map(alignment)).join(" | "))?;
    }
    for row in &section.rows {
        say!("| {} |", Vec::from_iter(row.iter().map(|cell| markup(cell).replace('|', "\\|"))).join(" | "))?;
    }
    section.notes.iter().try_for_each(|note| paragraph(note))?;
    // Each of its lines starts with a bracket or a quote, so none can close the fence.
    section.json.iter().try_for_each(|json| write_lines(&mut stdout(), &format!("\n```json\n{json}\n```")))
}

fn markup(cell: &Cell) -> String {
    match cell {
        Cell::Words(words) => words.clone(),
        Cell::Data(data) => code_span(data),
    }
}

/// In a code span nothing is a link, a mention or a tag. Its fence must be longer than any run of backticks inside.
fn code_span(text: &str) -> String {
    let fence = "`".repeat(1 + text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0));
    let padding = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

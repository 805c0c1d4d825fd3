//! A report as text.

use std::io::{self, stdout};

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use typestamp_core::text::printable;

use super::{Cell, Report, Section};
use crate::output::{say, write_lines};

const MAX_WIDTH: u16 = 160;

impl Report {
    pub fn print(&self) -> io::Result<()> {
        say!("{}", String::from_iter(self.lead.iter().map(Cell::text)))?;
        self.sections.iter().try_for_each(Section::print)
    }
}

impl Section {
    pub fn print(&self) -> io::Result<()> {
        if !self.title.is_empty() {
            say!("")?;
            if self.is_major { say!("== {} ==", self.title) } else { say!("{}", self.title) }?;
        }
        if !self.rows.is_empty() {
            self.print_rows()?;
        }
        self.notes.iter().try_for_each(|note| say!("{note}"))?;
        self.json.iter().try_for_each(|json| write_lines(&mut stdout(), json))
    }

    /// Indented columns. One that holds only figures is set to the right.
    fn print_rows(&self) -> io::Result<()> {
        let mut table = Table::new();
        // A long cell wraps, so that it does not push the other rows' figures out of sight.
        table
            .load_style(presets::NOTHING)
            .set_header(&self.headings)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(MAX_WIDTH);
        // The columns' widths are those of the text as it is printed.
        table.add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell.text()).into_owned())));
        for (_, column) in table.column_iter_mut().enumerate().filter(|(position, _)| self.holds_figures(position)) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table.lines().try_for_each(|line| say!(" {}", line.trim_end()))
    }
}

/// A table outside any report, with all its rows.
pub fn print_table(headings: &[&'static str], rows: Vec<Vec<String>>) -> io::Result<()> {
    let rows = rows.into_iter().map(|row| row.into_iter().map(Cell::Data).collect()).collect();
    Section { headings: headings.to_vec(), rows, ..Section::default() }.print_rows()
}

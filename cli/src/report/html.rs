//! The report as one HTML page.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use askama::Template;
use typestamp_core::text::printable;

use super::{Cell, Report, Section};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'p> {
    report: &'p Report,
    lead: String,
}

impl Report {
    pub fn html(&self) -> Result<String> {
        let page = Page { report: self, lead: self.lead.iter().map(Cell::text).collect() }.render()?;
        // The template escapes markup, but the page can also end up on a terminal.
        Ok(page.lines().map(printable).collect::<Vec<_>>().join("\n"))
    }
}

impl Section {
    /// In percent of the longest.
    fn bar(&self, row: &usize) -> Option<[f64; 2]> {
        let longest = self.bars.iter().map(|[whole, _]| *whole).fold(0.0, f64::max);
        Some(self.bars.get(*row).filter(|_| longest > 0.0)?.map(|length| (length / longest * 1000.0).round() / 10.0))
    }
}

/// A page replaces only another page. No source and no rules file is one, whatever name or link leads to it.
pub fn check_destination(path: &Path) -> Result<()> {
    if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        ensure!(folder.is_dir(), "cannot write {}; create the folder {} first", path.display(), folder.display());
    }
    if !path.is_file() {
        return Ok(());
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
    read.with_context(|| format!("cannot tell what {} holds", path.display()))?;
    ensure!(
        start.is_empty() || start.trim_ascii_start().starts_with(b"<"),
        "--html would overwrite {}, which is not an HTML page; give another name, such as audit.html",
        path.display()
    );
    Ok(())
}

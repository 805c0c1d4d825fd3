//! The report as one HTML page.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use askama::Template;
use typestamp_core::text::printable;

use super::report::Report;
use super::sections::{self, Section};

#[derive(Template)]
#[template(path = "audit.html")]
struct Page<'p> {
    report: &'p Report,
    figures: [(String, &'static str); 4],
    sections: &'p [Section],
}

pub fn render(report: &Report, sections: &[Section]) -> Result<String> {
    let page = Page { report, figures: sections::figures(report), sections }.render()?;
    // The template escapes markup, but the page can also end up on a terminal.
    Ok(page.lines().map(printable).collect::<Vec<_>>().join("\n"))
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

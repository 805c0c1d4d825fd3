//! What `audit` and `plan` show, in no format yet. Each format makes the users' text in it safe.

mod html;
mod markdown;
mod terminal;

pub use html::check_destination;
pub use terminal::print_table;

const MAX_ROWS: usize = 100;

pub struct Report {
    pub title: &'static str,
    pub lead: Vec<Cell>,
    /// A page shows these large, each with its label.
    pub figures: Vec<(String, &'static str)>,
    pub sections: Vec<Section>,
}

#[derive(Clone)]
pub enum Cell {
    /// Our own words or figures.
    Words(String),
    /// From the table or the rules, so it must not be read as markup.
    Data(String),
}

#[derive(Default)]
pub struct Section {
    /// Empty for notes that stand alone.
    pub title: &'static str,
    /// Whether the sections after it belong to it.
    pub is_major: bool,
    headings: Vec<&'static str>,
    rows: Vec<Vec<Cell>>,
    /// Per row, for a page: a bar's whole length and its marked part.
    bars: Vec<[f64; 2]>,
    /// What the two parts of a bar mean.
    legend: Option<[&'static str; 2]>,
    notes: Vec<String>,
    json: Option<String>,
}

impl Default for Cell {
    fn default() -> Self {
        Self::Words(String::new())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Data(text)
    }
}

impl Cell {
    fn text(&self) -> &str {
        let (Self::Words(text) | Self::Data(text)) = self;
        text
    }
}

impl Section {
    pub fn new(title: &'static str) -> Self {
        Self { title, ..Self::default() }
    }

    pub fn major(title: &'static str) -> Self {
        Self { is_major: true, ..Self::new(title) }
    }

    /// `None` without rows.
    pub fn table<C: Into<Cell>>(
        title: &'static str,
        headings: &[&'static str],
        rows: impl IntoIterator<Item = Vec<C>>,
    ) -> Option<Self> {
        let mut rows = Vec::from_iter(rows.into_iter().map(|row| Vec::from_iter(row.into_iter().map(Into::into))));
        let notes =
            Vec::from_iter((rows.len() > MAX_ROWS).then(|| format!("--json has {} more.", rows.len() - MAX_ROWS)));
        rows.truncate(MAX_ROWS);
        (!rows.is_empty()).then(|| Self { headings: headings.to_vec(), rows, notes, ..Self::new(title) })
    }

    /// A table whose rows each have a bar.
    pub fn chart(
        title: &'static str,
        headings: &[&'static str],
        rows: impl Iterator<Item = (Vec<String>, [f64; 2])>,
    ) -> Option<Self> {
        let (rows, bars): (Vec<_>, _) = rows.unzip();
        Some(Self { bars, ..Self::table(title, headings, rows)? })
    }

    pub fn with_legend(self, legend: [&'static str; 2]) -> Self {
        Self { legend: Some(legend), ..self }
    }

    pub fn with_json(self, json: &serde_json::Value) -> Self {
        Self { json: Some(format!("{json:#}")), ..self }
    }

    pub fn noting(mut self, note: Option<impl Into<String>>) -> Self {
        self.notes.extend(note.map(Into::into));
        self
    }

    fn holds_figures(&self, column: &usize) -> bool {
        let is_figure = |cell: &str| cell.chars().all(|letter| letter.is_ascii_digit() || ",.%$<≥≈± ".contains(letter));
        *column > 0 && self.rows.iter().all(|row| is_figure(row[*column].text()))
    }
}

//! Prints from a thread of its own. A test suite that stops reading, or closes the pipe, must not stop the table.

use std::io::{Write as _, stdout};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use tokio::sync::oneshot;
use typestamp_core::rules::Rules;
use typestamp_core::text::printable;
use typestamp_engine::versioned::json_line;

use super::happening::Happening;

enum Task {
    Print(String),
    Confirm(oneshot::Sender<()>),
}

pub struct Printer {
    tasks: Sender<Task>,
    is_json: bool,
    /// An earlier wait that has not ended, because nobody reads.
    unconfirmed: Option<oneshot::Receiver<()>>,
}

impl Printer {
    pub fn start(is_json: bool) -> Self {
        let (tasks, waiting) = mpsc::channel();
        std::thread::spawn(move || {
            for task in waiting {
                match task {
                    Task::Print(text) => drop(stdout().write_all(text.as_bytes())),
                    Task::Confirm(done) => drop(done.send(())),
                }
            }
        });
        Self { tasks, is_json, unconfirmed: None }
    }

    pub fn print(&self, rules: &Rules, happening: &Happening) {
        let in_words = || happening.in_words(rules).iter().map(|line| format!("{}\n", printable(line))).collect();
        let _ = self.tasks.send(Task::Print(if self.is_json { json_line(happening) } else { in_words() }));
    }

    /// Waits briefly for all lines so far to be out.
    pub async fn flush(&mut self) {
        if self.unconfirmed.as_mut().is_some_and(|earlier| earlier.try_recv().is_err()) {
            return;
        }
        let (done, mut confirmed) = oneshot::channel();
        let _ = self.tasks.send(Task::Confirm(done));
        let is_late = tokio::time::timeout(Duration::from_millis(500), &mut confirmed).await.is_err();
        self.unconfirmed = is_late.then_some(confirmed);
    }
}

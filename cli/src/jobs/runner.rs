//! Runs a job's segments in this process, and shows its progress.

use std::cell::RefCell;

use anyhow::{Context as _, Result, anyhow};
use futures_util::{FutureExt as _, StreamExt as _, TryStreamExt as _, stream};
use indicatif::ProgressBar;
use typestamp_core::words::count;
use typestamp_engine::job::{Counts, Job, Progress, Skipped, run_segment};
use typestamp_engine::retry::Fault;
use typestamp_engine::services::Segment;

use super::state::{JobState, StateFile};
use crate::output::progress;

const SEGMENTS_AT_ONCE: usize = 16;

pub struct Runner {
    bar: ProgressBar,
    /// For the items that were looked at, and for those that were acted on.
    verbs: [&'static str; 2],
}

impl Runner {
    pub fn new(items: Option<u64>, verbs: [&'static str; 2]) -> Self {
        Self { bar: progress(items), verbs }
    }

    /// Goes on from the state's segments, until all have ended, one has failed, or the user presses Ctrl-C.
    pub async fn run<T: JobState>(
        &self,
        job: &impl Job,
        file: &mut StateFile<T>,
        on_skipped: impl Fn(&[Skipped]) -> Result<()>,
    ) -> Result<()> {
        let (resumed, can_resume) = (file.state.segments().clone(), file.path().is_some());
        let (of, file) = (u32::try_from(resumed.len())?, RefCell::new(file));
        let interrupted = interruption()?.shared();
        let run = async |(number, mut progress): (u32, Progress)| {
            let save = async |progress: &Progress, skipped: &[Skipped]| {
                on_skipped(skipped)?;
                let mut file = file.borrow_mut();
                file.state.segments()[number as usize] = progress.clone();
                self.show(file.state.segments());
                file.save()
            };
            run_segment(job, Segment { number, of }, &mut progress, interrupted.clone(), save).await
        };
        let ended = stream::iter((0..).zip(resumed)).map(run).buffer_unordered(SEGMENTS_AT_ONCE).try_collect().await;
        // On the owner's terminal DynamoDB's words are welcome, whatever they quote.
        ended
            .map_err(|error| error.downcast::<Fault>().map_or_else(|other| other, |fault| anyhow!(fault.in_full())))
            .context(if can_resume {
                "it stopped; once the cause is gone, the same command resumes it"
            } else {
                "it stopped"
            })
    }

    pub(super) fn show(&self, segments: &[Progress]) {
        let (Self { bar, verbs: [seen, done] }, counts) = (self, Counts::sum(segments));
        // A resumed run starts in the middle, which is not a burst of speed.
        let is_first = bar.position() == 0;
        bar.set_position(counts.scanned);
        if is_first {
            bar.reset_eta();
        }
        bar.set_message(format!("{} {seen}, {} {done}", count(counts.scanned), count(counts.repaired)));
    }
}

/// Ctrl-C, or the SIGTERM with which a container is stopped.
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut termination = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    Ok(async move {
        #[cfg(unix)]
        let terminated = termination.recv();
        #[cfg(not(unix))]
        let terminated = std::future::pending::<()>();
        tokio::select! {
            _ = tokio::signal::ctrl_c() => {}
            _ = terminated => {}
        }
    })
}

//! Which batches share a commit.
//!
//! Memory keeps a batch small. But a commit to files costs a sync and a report to the repository, and until it is made
//! no lock is held, so quick batches that go only to files share one.

use std::time::{Duration, Instant};

use crate::{api::ChunkStep, connectors::custom};

const MOST_BATCHES: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct Commits {
    resumes: bool,
    most_batches: usize,
    batches: usize,
    last: Instant,
}

impl Commits {
    pub fn new(step: &ChunkStep) -> Self {
        let only_files = step.files().count() == step.writers.len() && step.calls().next().is_none();
        let shares = only_files && step.size.is_none() && !custom::has_listeners();
        let most_batches = if shares { MOST_BATCHES } else { 1 };
        Self { resumes: step.resume, most_batches, batches: 0, last: Instant::now() }
    }

    /// Whether a batch that has just been written is to be committed now.
    pub fn is_due(&mut self, is_last: bool) -> bool {
        self.batches += 1;
        let is_full = self.batches >= self.most_batches || self.last.elapsed() >= LONGEST_WAIT;
        let is_due = is_last || (self.resumes && is_full);
        if is_due {
            (self.batches, self.last) = (0, Instant::now());
        }
        is_due
    }
}

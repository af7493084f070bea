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
    pub fn is_due(&mut self, is_last: bool, now: Instant) -> bool {
        self.batches += 1;
        let is_full = self.batches >= self.most_batches || now - self.last >= LONGEST_WAIT;
        let is_due = is_last || (self.resumes && is_full);
        if is_due {
            (self.batches, self.last) = (0, now);
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of eight batches are committed, the last of which ends the input.
    fn committed(settings: &str, pause: Duration) -> Vec<u32> {
        let step = serde_saphyr::from_str(&format!("{{reader: {{file: {{path: in.csv}}}}, {settings}}}")).unwrap();
        let mut commits = Commits::new(&step);
        let start = commits.last;
        (1..=8).filter(|batch| commits.is_due(*batch == 8, start + pause * *batch)).collect()
    }

    #[test]
    fn only_quick_batches_of_no_given_size_that_go_to_files_share_a_commit() {
        let (file, every) = ("writers: [file: {path: out.csv}]", Vec::from_iter(1..=8));
        assert_eq!(committed(file, Duration::ZERO), [4, 8]);
        assert_eq!(committed(file, LONGEST_WAIT / 2), [2, 4, 6, 8]);
        assert_eq!(committed(&format!("{file}, size: 5"), Duration::ZERO), every);
        assert_eq!(committed("writers: [table: {connection: db, name: t}]", Duration::ZERO), every);
        assert_eq!(committed(&format!("{file}, resume: false"), LONGEST_WAIT), [8]);
    }
}

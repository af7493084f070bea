//! Lending dead letters to a step that replays them.
//!
//! The step's count of records read, which commits with its rows, says how many of its letters are resolved. The
//! others go back as soon as it is certain that no worker can still commit them.

use std::ops::Range;

use super::{Attempt, Change, LetterPlace, Planner, Serial, job_name};
use crate::{
    api::{DeadLetterReader, Reader},
    protocol::Borrow,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Loan {
    pub replay: LetterPlace,
    /// Whose letters. It is always in the replay's own namespace.
    pub job_name: String,
    pub step: Option<String>,
    pub request: Borrow,
}

impl Planner<'_> {
    /// What a live attempt's request stands for, if its step is a replay.
    pub fn loan(&self, serial: Serial, request: &Borrow) -> Option<Loan> {
        let attempt = self.run.attempt(serial)?;
        let reader = self.replay_reader(attempt)?;
        Some(Loan {
            replay: self.letter_place(attempt),
            job_name: job_name(&self.definition.namespace, &reader.job),
            step: reader.step.clone(),
            request: request.clone(),
        })
    }

    pub(super) fn resolve_replayed(&mut self, attempt: &Attempt, letters: Range<u64>) {
        if self.replay_reader(attempt).is_some() && !letters.is_empty() {
            self.changes.push(Change::Replayed { replay: self.letter_place(attempt), letters });
        }
    }

    /// For an attempt that has ended.
    pub(super) fn return_letters(&mut self, attempt: &Attempt) {
        let Some(step) = self.replay_reader(attempt).and(self.definition.spec.step(&attempt.step)) else { return };
        let slot = self.run.slot_mut(attempt);
        // With no SQL target, a commit is a report, and none is taken from an attempt that has ended.
        if !slot.is_unsure || step.checkpoint_connection().is_none() {
            let read = slot.counts.read;
            self.changes.push(Change::Returned { replay: self.letter_place(attempt), read });
        }
    }

    fn replay_reader(&self, attempt: &Attempt) -> Option<&DeadLetterReader> {
        let reader = &self.definition.spec.step(&attempt.step)?.chunk()?.reader;
        if let Reader::DeadLetters(reader) = reader { Some(reader) } else { None }
    }
}

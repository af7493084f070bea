//! Watching a step at work.

use std::sync::Arc;

use super::{Setup, parts::registered};
use crate::{
    connectors::{Context, Error},
    protocol::{Counts, DeadLetter},
    record::Chunk,
};

/// It hears of every partition that this worker runs, and holds that up while it listens. A crash may fall between
/// an event and its call, so what must happen exactly once belongs in a writer.
#[expect(unused_variables, reason = "the names document the methods")]
pub trait Listener: Send + Sync {
    /// An attempt at a partition begins.
    fn before_step(&self, setup: &Setup) {}

    /// The attempt has ended `COMPLETED`, `STOPPED` or `FAILED`. The counts are the partition's, over all attempts.
    fn after_step(&self, setup: &Setup, status: &str, counts: Counts) {}

    /// Records have been read.
    fn after_read(&self, setup: &Setup, rows: &Chunk) {}

    /// The processors have made these rows of them.
    fn after_process(&self, setup: &Setup, rows: &Chunk) {}

    /// The writers are about to get a chunk, or to get it again.
    fn before_chunk(&self, setup: &Setup) {}

    /// These rows are written, but not yet committed.
    fn after_write(&self, setup: &Setup, rows: &Chunk) {}

    /// A chunk with these counts is committed. With `resume: false`, it is in the partition's one transaction.
    fn after_chunk(&self, setup: &Setup, counts: Counts) {}

    /// A try at writing a chunk has failed, and is rolled back.
    fn on_chunk_error(&self, setup: &Setup, error: &Error) {}

    /// A record was skipped. This comes just before `after_chunk`, so a chunk that is tried again tells of it once.
    fn on_skip(&self, setup: &Setup, letter: &DeadLetter) {}
}

pub fn has_listeners() -> bool {
    !registered().listeners.is_empty()
}

pub fn notify(context: &Arc<Context>, tell: impl Fn(&dyn Listener, &Setup)) {
    for listener in &registered().listeners {
        tell(listener.as_ref(), &Setup { context: context.clone(), config: None });
    }
}

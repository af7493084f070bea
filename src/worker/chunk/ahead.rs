//! The `http` writers at the head of a step's list, which are called ahead of the commits.
//!
//! In the sink, which takes one chunk at a time, every chunk's slowest call would leave all other slots idle. Here a
//! chunk's calls start as soon as the last of its predecessor's has. A chunk that has begun is finished and committed
//! even after a stop, so only a crash or a failure repeats calls.

use std::{borrow::Cow, sync::Arc, time::Instant};

use tokio::sync::oneshot;

use super::{Batch, batch::remove, skips::Skips};
use crate::{
    api::{ChunkStep, HttpRole},
    connectors::{Result, RowError, http::Caller},
    record::{Chunk, Schema},
    worker::{Attempt, Halt},
};

pub struct Ahead {
    attempt: Arc<Attempt>,
    callers: Vec<Caller>,
}

/// A batch's place in the queue. If it is dropped unused, no later batch gets its turn.
pub struct Turn {
    before: Option<oneshot::Receiver<()>>,
    after: Option<oneshot::Sender<()>>,
}

/// Gives each batch its turn, in the order of reading.
#[derive(Default)]
pub struct Turns(Option<oneshot::Receiver<()>>);

impl Turns {
    pub fn take(&mut self) -> Turn {
        let (after, next) = oneshot::channel();
        Turn { before: self.0.replace(next), after: Some(after) }
    }
}

impl Turn {
    fn pass_on(&mut self) {
        // There may be no later batch.
        let _ = self.after.take().map(|after| after.send(()));
    }
}

impl Ahead {
    pub fn open(attempt: &Arc<Attempt>, step: &ChunkStep, schema: &Schema) -> Result<Self> {
        let open = |(index, call)| {
            let caller = Caller::open(&attempt.context, call, HttpRole::Writer, schema);
            caller.map_err(|error| error.within(format_args!("writers[{index}]")))
        };
        // An input with no records may have no columns either.
        let calls = step.leading_calls().filter(|_| !schema.columns.is_empty());
        Ok(Self { attempt: attempt.clone(), callers: calls.enumerate().map(open).collect::<Result<_>>()? })
    }

    pub fn is_used(&self) -> bool {
        !self.callers.is_empty()
    }

    /// Sends the batch's records, and notes in it those that were refused.
    pub async fn send(&self, mut batch: Batch, mut turn: Turn) -> Result<Batch, Halt> {
        let Some(step) = self.attempt.context.assignment.step.chunk().filter(|_| self.is_used()) else {
            return Ok(batch);
        };
        if let Some(before) = turn.before.take() {
            before.await.map_err(|_| Halt::Stopped)?;
        }
        if self.attempt.stop.is_cancelled() {
            return Err(Halt::Stopped);
        }
        // Nothing is sent of a chunk that is already known to fail the step.
        let skips = Skips::new(step, &batch, 0)?;
        let (began, mut rows, mut refused) = (Instant::now(), Cow::Borrowed(batch.rows()), Vec::new());
        for (index, caller) in self.callers.iter().enumerate() {
            let errors = self.call(caller, batch.share(index, &rows, 0..rows.len()), &mut turn).await;
            let errors = errors.map_err(|halt| match halt {
                Halt::Error(error) => Halt::Error(skips.scrubbed(error)),
                halt => halt,
            })?;
            remove(&mut rows, &errors);
            refused.extend(errors);
        }
        (batch.refused, batch.processing_time) = (refused, batch.processing_time.max(began.elapsed()));
        Ok(batch)
    }

    async fn call(&self, caller: &Caller, mut waiting: Cow<'_, Chunk>, turn: &mut Turn) -> Result<Vec<RowError>, Halt> {
        let (mut tries, mut refused) = (self.attempt.tries(), Vec::new());
        loop {
            let round = async {
                let mut calls = caller.start(&waiting).await?;
                turn.pass_on();
                calls.finish().await
            };
            let errors = self.attempt.in_time("writing", round).await?;
            waiting = Cow::Owned(tries.sift(&waiting, errors, &mut refused).await?);
            if waiting.is_empty() {
                return Ok(refused);
            }
        }
    }
}

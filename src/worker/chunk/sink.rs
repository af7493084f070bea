//! Writing batches and committing them: each in a transaction of its own, unless [`Commits`] has them share one.
//!
//! A batch is first written whole. If a database refuses a row, the transaction is rolled back and the batch is written
//! again *carefully*, under savepoints. Where a rollback would lose more than this batch, or bad rows are likely, it
//! is written carefully from the start.

use std::{borrow::Cow, sync::Arc, time::Instant};

use super::{Batch, batch::remove, commits::Commits, skips::Skips, targets::Targets};
use crate::{
    api::{ChunkStep, ErrorClass},
    connectors::{self, Error, Result, RowError, State, Writer, custom},
    protocol::Counts,
    record::{Chunk, Schema},
    worker::{Attempt, Halt, Ledger},
};

/// The classes in which a database refuses a row.
const REFUSALS: [ErrorClass; 2] = [ErrorClass::Constraint, ErrorClass::Data];

pub struct Sink<'a> {
    attempt: &'a Attempt,
    step: &'a ChunkStep,
    targets: Targets,
    /// The writers outside the databases, each with its index among the step's writers.
    writers: Vec<(usize, Box<dyn Writer>)>,
    /// What the open transaction holds from earlier batches.
    uncommitted: Option<Counts>,
    /// After the latest page that had one. A page that is empty has not moved, and may have none.
    position: Option<serde_json::Value>,
    commits: Commits,
    last_had_bad_rows: bool,
}

impl<'a> Sink<'a> {
    pub async fn open(attempt: &'a Attempt, step: &'a ChunkStep, ledger: Ledger, schema: Arc<Schema>) -> Result<Self> {
        let (epoch, states) = (ledger.checkpoint.epoch, ledger.checkpoint.state.writers.clone());
        let mut writers = Vec::new();
        for (index, writer) in step.writers.iter().enumerate().skip(step.leading_calls().count()) {
            let state = states.get(writers.len());
            let opened = connectors::open_writer(&attempt.context, &writer.target, &schema, epoch, state).await?;
            writers.extend(opened.map(|writer| (index, writer)));
        }
        let (position, commits) = (ledger.checkpoint.state.reader.clone(), Commits::new(step));
        let targets = Targets::open(attempt, step, ledger, &schema).await?;
        Ok(Self { attempt, step, targets, writers, uncommitted: None, position, commits, last_had_bad_rows: false })
    }

    pub async fn take(&mut self, batch: &Batch) -> Result<(), Halt> {
        let earlier = (self.targets.ledger.checkpoint.counts + self.uncommitted.unwrap_or_default()).skipped();
        let can_repeat = self.step.resume && self.writers.is_empty();
        let may_skip = REFUSALS.iter().any(|class| self.step.skip.as_ref().is_some_and(|skip| skip.covers(*class)));
        let may_retry = REFUSALS.iter().any(|class| self.step.retry.covers(*class));
        let mut is_careful = may_skip && (!can_repeat || self.last_had_bad_rows && !may_retry);
        let mut tries = self.attempt.tries();
        loop {
            let mut skips = Skips::new(self.step, batch, earlier)?;
            let context = &self.attempt.context;
            custom::notify(context, |listener, setup| listener.before_chunk(setup));
            let error = match self.try_batch(batch, &mut skips, is_careful).await {
                Ok(()) => {
                    custom::notify(context, |listener, setup| {
                        skips.letters().iter().for_each(|letter| listener.on_skip(setup, letter));
                        listener.after_chunk(setup, Counts { commits: self.step.resume.into(), ..skips.counts() });
                    });
                    return Ok(());
                }
                Err(Halt::Failed(error)) => {
                    custom::notify(context, |listener, setup| listener.on_chunk_error(setup, &error));
                    return Err(Halt::Failed(error));
                }
                Err(Halt::Error(error)) => skips.scrubbed(error),
                ended => return ended,
            };
            custom::notify(context, |listener, setup| listener.on_chunk_error(setup, &error));
            self.attempt.reporter.count_rollback();
            let is_refusal = error.class.is_some_and(|class| !class.is_transient());
            if !is_refusal && error.class != Some(ErrorClass::Conflict) {
                return Err(error.into());
            }
            self.targets.rollback().await?;
            match (can_repeat, is_refusal && !is_careful) {
                (true, true) => is_careful = !tries.wait_if_allowed(&error).await?,
                (true, false) => tries.wait_after(error).await?,
                (false, true) if !may_retry => {
                    return Err(self.name_bad_row(batch, earlier).await.unwrap_or(error.into()));
                }
                (false, _) => return Err(error.into()),
            }
        }
    }

    /// Finds the row behind a refusal that cannot be skipped, in a transaction that is never committed.
    async fn name_bad_row(&mut self, batch: &Batch, earlier: u64) -> Option<Halt> {
        let mut skips = Skips::new(self.step, batch, earlier).ok()?;
        let mut rows = Cow::Borrowed(batch.rows());
        remove(&mut rows, &batch.refused);
        let search = async {
            self.targets.begin(self.step.isolation).await?;
            self.targets.write_around_bad_rows(batch, &rows, &mut skips, true).await
        };
        self.attempt.in_time("writing", search).await.err().filter(|halt| matches!(halt, Halt::Failed(_)))
    }

    async fn try_batch(&mut self, batch: &Batch, skips: &mut Skips<'_>, is_careful: bool) -> Result<(), Halt> {
        let (attempt, earlier) = (self.attempt, self.uncommitted.unwrap_or_default());
        attempt.in_time("writing", self.write(batch, skips, is_careful)).await?;
        skips.reserve(&attempt.reporter, earlier.skipped()).await?;
        let counts = earlier + skips.counts();
        self.position = batch.page.position.clone().or(self.position.take());
        if !self.commits.is_due(batch.page.last, Instant::now()) {
            self.uncommitted = Some(counts);
            return Ok(());
        }
        let writers = attempt.in_time("committing", self.flush(batch.page.last)).await?;
        let state = State { reader: self.position.clone(), writers, ..State::default() };
        self.targets.ledger.commit(counts, state, batch.page.last).await?;
        self.uncommitted = None;
        Ok(())
    }

    /// Writes in an order that keeps a refused record out of every table and file.
    async fn write(&mut self, batch: &Batch, skips: &mut Skips<'_>, is_careful: bool) -> Result<(), Halt> {
        let mut rows = Cow::Borrowed(batch.rows());
        remove(&mut rows, &batch.refused);
        for (index, writer) in &mut self.writers {
            let refused = writer.screen(&batch.share(*index, &rows, 0..rows.len()));
            refuse(&mut rows, &refused, skips)?;
        }
        // What is in a transaction of many batches cannot be taken back, so there the databases come second.
        if !self.step.resume {
            self.send(batch, &mut rows, skips, false).await?;
        }
        self.store(batch, &mut rows, skips, is_careful).await?;
        if self.step.resume && self.send(batch, &mut rows, skips, false).await? {
            self.targets.rollback().await?;
            self.attempt.reporter.count_rollback();
            self.store(batch, &mut rows, skips, is_careful).await?;
        }
        self.send(batch, &mut rows, skips, true).await?;
        custom::notify(&self.attempt.context, |listener, setup| listener.after_write(setup, &rows));
        Ok(())
    }

    async fn store(
        &mut self,
        batch: &Batch,
        rows: &mut Cow<'_, Chunk>,
        skips: &mut Skips<'_>,
        is_careful: bool,
    ) -> Result<(), Halt> {
        let is_first = self.uncommitted.is_none();
        if is_first {
            self.targets.begin(self.step.isolation).await?;
        }
        if !is_careful {
            return Ok(self.targets.write(batch, rows, 0..rows.len()).await?);
        }
        let refused = self.targets.write_around_bad_rows(batch, rows, skips, is_first).await?;
        self.last_had_bad_rows = !refused.is_empty();
        if !self.writers.is_empty() || custom::has_listeners() {
            remove(rows, &refused);
        }
        Ok(())
    }

    /// Gives the rows to the staged writers, or to the others, and says whether any was refused.
    async fn send(
        &mut self,
        batch: &Batch,
        rows: &mut Cow<'_, Chunk>,
        skips: &mut Skips<'_>,
        staged: bool,
    ) -> Result<bool, Halt> {
        let before = rows.len();
        for (index, writer) in self.writers.iter_mut().filter(|(_, writer)| writer.is_staged() == staged) {
            let (mut waiting, mut refused) = (batch.share(*index, rows, 0..rows.len()), Vec::new());
            let mut tries = self.attempt.tries();
            while !waiting.is_empty() {
                let errors = writer.write(&waiting).await?;
                waiting = Cow::Owned(tries.sift(&waiting, errors, &mut refused).await?);
            }
            if let Some(error) = refused.first().filter(|_| staged) {
                return Err(Halt::Failed(skips.scrubbed(Error::new(error.class, &error.message))));
            }
            refuse(rows, &refused, skips)?;
        }
        Ok(rows.len() < before)
    }

    /// Makes durable all that cannot share the checkpoint's transaction, and returns the writers' states.
    async fn flush(&mut self, last: bool) -> Result<Vec<serde_json::Value>> {
        let mut states = Vec::new();
        for (_, writer) in &mut self.writers {
            states.push(writer.flush(last).await?);
        }
        self.targets.commit_others().await?;
        Ok(states)
    }

    pub async fn publish(&mut self) -> Result<()> {
        for (_, writer) in &mut self.writers {
            writer.publish().await?;
        }
        Ok(())
    }
}

fn refuse(rows: &mut Cow<'_, Chunk>, errors: &[RowError], skips: &mut Skips<'_>) -> Result<(), Halt> {
    errors.iter().try_for_each(|error| skips.refuse(error))?;
    remove(rows, errors);
    Ok(())
}

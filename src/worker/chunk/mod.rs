//! The chunk loop: one task reads, `concurrency` tasks process, and the attempt's own task writes and commits.
//!
//! A [`Batch`] is a page as it was read, with what processing made of it. Batches reach the [`Sink`] in the order in
//! which they were read, so one position always says how far the partition has got. A batch holds a permit from
//! before it is read until it is written, which bounds the memory.

mod ahead;
mod batch;
mod bisect;
mod commits;
mod discovery;
mod redact;
mod sink;
mod size;
mod skips;
mod stages;
mod targets;

use std::{panic::resume_unwind, sync::Arc, time::Instant};

use tokio::{
    sync::{Semaphore, mpsc},
    task::JoinSet,
};
use tracing::Instrument;

use self::{
    ahead::{Ahead, Turns},
    batch::Batch,
    sink::Sink,
    size::Sizer,
    stages::Stages,
};
use super::{Attempt, Halt, Ledger};
use crate::{
    api::ChunkStep,
    connectors::{self, Reader},
};

/// Besides those being processed: one being read, and one being written.
const OTHER_BATCHES: usize = 2;

/// A batch that is being processed. Dropping it ends that.
type Pending = JoinSet<Result<Batch, Halt>>;

pub async fn run(attempt: &Arc<Attempt>, step: &ChunkStep) -> Result<(), Halt> {
    let ledger = Ledger::claim(attempt).await?;
    let checkpoint = &ledger.checkpoint;
    if checkpoint.done && checkpoint.state.writers.is_empty() {
        return Ok(());
    }
    let mut is_done = checkpoint.done;
    let position = checkpoint.state.reader.clone();
    let open_reader =
        || attempt.in_time("reading", connectors::open_reader(&attempt.context, &step.reader, position.clone()));
    let open = async {
        let mut reader = open_reader().await?;
        let mut stages = Stages::open(attempt, step, reader.schema()).await?;
        let ready = match is_done {
            true => Some(Vec::new()),
            false => discovery::discover_columns(attempt, step, reader.as_mut(), &mut stages).await?,
        };
        if ready.is_none() {
            drop(reader);
            reader = open_reader().await?;
        }
        let ahead = Ahead::open(attempt, step, &stages.schema())?;
        let sink = Sink::open(attempt, step, ledger, stages.schema()).await?;
        Ok::<_, Halt>((reader, Arc::new((stages, ahead)), sink, ready.unwrap_or_default()))
    };
    let (reader, stages, mut sink, ready) = attempt.unless_stopped(open).await?;
    for batch in ready {
        let batch = stages.1.send(batch, Turns::default().take()).await?;
        sink.take(&batch).await?;
        is_done = batch.page.last;
    }
    if !is_done {
        pump(attempt, step, reader, stages, &mut sink).await?;
    }
    Ok(sink.publish().await?)
}

/// The schema of the records that the step's writers get.
pub async fn output_schema(attempt: &Arc<Attempt>, step: &ChunkStep) -> Result<Arc<crate::record::Schema>, Halt> {
    let reader = connectors::open_reader(&attempt.context, &step.reader, None).await?;
    Ok(Stages::open(attempt, step, reader.schema()).await?.schema())
}

async fn pump(
    attempt: &Arc<Attempt>,
    step: &ChunkStep,
    reader: Box<dyn Reader>,
    stages: Arc<(Stages, Ahead)>,
    sink: &mut Sink<'_>,
) -> Result<(), Halt> {
    let concurrency = step.concurrency.unwrap_or(1).max(1) as usize;
    let sizer = Arc::new(Sizer::new(step, concurrency + OTHER_BATCHES));
    let (sender, mut queue) = mpsc::channel(concurrency + OTHER_BATCHES);
    let must_drain = stages.1.is_used();
    let source = Source { attempt: attempt.clone(), reader, stages, sizer: sizer.clone(), concurrency };
    let mut reading = JoinSet::new();
    reading.spawn(source.feed(sender).in_current_span());
    loop {
        let next = async {
            // The queue closes early only if reading has failed.
            let joined = match queue.recv().await {
                Some((mut pending, permit)) => {
                    pending.join_next().await.map(|joined| joined.map(|batch| Ok((batch?, permit))))
                }
                None => reading.join_next().await.map(|joined| joined.map(|read| read.and(Err(Halt::Stopped)))),
            };
            match joined {
                Some(Ok(next)) => next,
                Some(Err(error)) if error.is_panic() => resume_unwind(error.into_panic()),
                _ => Err(Halt::Stopped),
            }
        };
        // What has been sent is committed even after a stop, or it would be sent again.
        let (batch, _permit) = if must_drain { next.await } else { attempt.unless_stopped(next).await }?;
        let began = Instant::now();
        sink.take(&batch).await?;
        if batch.page.last {
            return Ok(());
        }
        sizer.observe(batch.page.rows.len(), batch.processing_time, began.elapsed());
    }
}

struct Source {
    attempt: Arc<Attempt>,
    reader: Box<dyn Reader>,
    stages: Arc<(Stages, Ahead)>,
    sizer: Arc<Sizer>,
    concurrency: usize,
}

impl Source {
    /// Reads to the end, and queues each page while it is being processed.
    async fn feed(mut self, queue: mpsc::Sender<(Pending, tokio::sync::OwnedSemaphorePermit)>) -> Result<(), Halt> {
        let memory = Arc::new(Semaphore::new(self.concurrency + OTHER_BATCHES));
        let processors = Arc::new(Semaphore::new(self.concurrency));
        let acquire = |permits: &Arc<Semaphore>| permits.clone().acquire_owned();
        let mut turns = Turns::default();
        while let Ok(permit) = acquire(&memory).await {
            let read = self.attempt.in_time("reading", self.reader.read(self.sizer.limit()));
            let page = self.attempt.unless_stopped(read).await?;
            let is_last = page.last;
            // Taken here, so that with no concurrency processors see the pages in order.
            let slot = acquire(&processors).await;
            let (stages, mut pending) = (self.stages.clone(), JoinSet::new());
            let (attempt, turn) = (self.attempt.clone(), turns.take());
            let process = async move {
                let (stages, ahead) = &*stages;
                let batch = attempt.unless_stopped(stages.process(page)).await?;
                drop(slot);
                ahead.send(batch, turn).await
            };
            pending.spawn(process.in_current_span());
            if queue.send((pending, permit)).await.is_err() || is_last {
                break;
            }
        }
        Ok(())
    }
}

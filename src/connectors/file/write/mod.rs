//! The `file` writer.
//!
//! Each worker appends encoded records to a segment of its own in a hidden [`staging`] folder, and the checkpoint says
//! how much of each segment counts. A finished partition leaves that list there. A file is then made of the lists'
//! segments, in order, between its header and its trailer: see [`assembly`]. A segment that is all of its file
//! becomes the file.

mod assembly;
mod encoder;
mod parquet;
mod staging;
mod text;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value as Json, json};

use self::{
    encoder::Encoder,
    staging::{Extent, Segment, Staged, Staging},
};
use super::{
    Lent, blocking, from_json,
    store::unique_name,
    totals::{Controls, Summands},
};
use crate::{
    api::{ErrorClass, FileWriter},
    connectors::{Context, Error, Result, RowError, Writer},
    record::{Chunk, Decimal, Schema},
};

/// What may wait in memory between two flushes.
const SPILL_BYTES: usize = 4 << 20;

pub async fn open_writer(
    context: &Arc<Context>,
    spec: &FileWriter,
    schema: &Arc<Schema>,
    epoch: u64,
    state: Option<&Json>,
) -> Result<Box<dyn Writer>> {
    let (shared, own, is_fresh) = (context.clone(), spec.clone(), state.is_none());
    let (staging, path) = blocking(move || {
        let staging = Staging::open(&shared, &own)?;
        let path = staging.path()?;
        if is_fresh {
            staging.reserve(&path)?;
        }
        Ok((staging, path))
    })
    .await?;
    let earlier: Option<Staged> = state.cloned().map(from_json).transpose()?;
    // When no record is to come, processors may not know their columns.
    let schema = if earlier.as_ref().is_some_and(|it| it.is_finished) { &Arc::default() } else { schema };
    let encoder = Encoder::new(spec, &path, schema)?;
    let summands = Controls::of(&spec.layout)?.summands(schema, &context.assignment.variables)?;
    let staged = match earlier {
        Some(earlier) if schema.columns.is_empty() => earlier,
        Some(earlier) if earlier.totals.count > 0 => earlier.check_layout(&encoder.layout, &path).map(|()| earlier)?,
        _ => Staged::new(&encoder),
    };
    let may_be_whole = staged.segments.is_empty() && (!staging.is_shared() || context.assignment.partitions == 1);
    let head = if may_be_whole { encoder.text.usual_head.clone() } else { Vec::new() };
    // Two passes of one attempt can share an epoch, and a write of the first may still be under way.
    let name = format!("{}-{epoch}-{}", context.assignment.checkpoint.partition, unique_name());
    Ok(Box::new(StagedWriter {
        encoder,
        summands,
        screened: Screened::default(),
        segment: Segment { name, pieces: 0, bytes: Extent::new(head.len() as u64, 0) },
        pending: head,
        staged,
        staging: Lent::new(staging),
    }))
}

/// Publishes the files that all of the step's partitions share. With no partitions, their records have `schema`.
pub async fn publish(context: &Arc<Context>, schema: Arc<Schema>) -> Result<()> {
    for_each_file(context, move |staging| match staging.is_shared() {
        true => assembly::publish(staging, staging.lists()?, &schema),
        false => Ok(()),
    })
    .await
}

pub async fn clear_staging(context: &Arc<Context>) -> Result<()> {
    for_each_file(context, Staging::remove).await
}

async fn for_each_file(context: &Arc<Context>, act: impl Fn(&Staging) -> Result<()> + Send + 'static) -> Result<()> {
    let context = context.clone();
    blocking(move || {
        let mut files = context.assignment.step.chunk().into_iter().flat_map(|chunk| chunk.files());
        files.try_for_each(|spec| act(&Staging::open(&context, spec)?))
    })
    .await
}

/// The good rows of the last `screen`. Finding that a row can be written takes encoding it, so that is kept.
#[derive(Default)]
struct Screened {
    origins: Vec<u32>,
    /// Where each row starts in `bytes`, and then where the last ends.
    edges: Vec<usize>,
    bytes: Vec<u8>,
    /// What each row adds to the sums.
    terms: Vec<Decimal>,
}

struct StagedWriter {
    encoder: Encoder,
    summands: Summands,
    screened: Screened,
    pending: Vec<u8>,
    segment: Segment,
    /// Its list has all segments but this worker's.
    staged: Staged,
    staging: Lent<Staging>,
}

impl StagedWriter {
    async fn spill(&mut self) -> Result<()> {
        // A head waits for the first record.
        if self.pending.is_empty() || self.staged.totals.count == 0 {
            return Ok(());
        }
        let (mut segment, mut pending) = (self.segment.clone(), std::mem::take(&mut self.pending));
        let append = move |staging: &mut Staging| {
            staging.append(&mut segment, &pending)?;
            pending.clear();
            Ok((segment, pending))
        };
        (self.segment, self.pending) = self.staging.call(append).await?;
        Ok(())
    }

    fn state(&self) -> Staged {
        let mut state = self.staged.clone();
        state.segments.extend(Some(self.segment.clone()).filter(|segment| segment.pieces > 0));
        state
    }
}

#[async_trait]
impl Writer for StagedWriter {
    fn is_staged(&self) -> bool {
        true
    }

    fn screen(&mut self, rows: &Chunk) -> Vec<RowError> {
        let (Screened { origins, edges, bytes, terms }, mut errors) = (&mut self.screened, Vec::new());
        origins.clear();
        bytes.clear();
        terms.clear();
        *edges = vec![0];
        for (row, origin) in rows.rows().zip(rows.origins()) {
            match self.summands.evaluate(row, terms).and_then(|()| self.encoder.encode(row, bytes)) {
                Ok(()) => {
                    origins.push(*origin);
                    edges.push(bytes.len());
                }
                Err(why) => {
                    bytes.truncate(edges[origins.len()]);
                    terms.truncate(origins.len() * self.summands.len());
                    errors.push(RowError::new(*origin, ErrorClass::Data, why));
                }
            }
        }
        errors
    }

    async fn write(&mut self, rows: &Chunk) -> Result<Vec<RowError>> {
        let (Screened { origins, edges, bytes, terms }, sums) = (&self.screened, self.summands.len());
        let mut screened = origins.iter().enumerate();
        for (row, origin) in rows.rows().zip(rows.origins()) {
            let found = screened.find(|(_, other)| *other == origin);
            let (index, _) = found.ok_or_else(|| Error::fatal("a record was written that had not been screened"))?;
            self.pending.extend_from_slice(&bytes[edges[index]..edges[index + 1]]);
            self.staged.totals.add(&terms[index * sums..][..sums])?;
            self.encoder.note_scales(row, &mut self.staged.scales);
        }
        if self.pending.len() >= SPILL_BYTES {
            self.spill().await?;
        }
        Ok(Vec::new())
    }

    async fn flush(&mut self, last: bool) -> Result<Json> {
        self.spill().await?;
        self.staged.is_finished = last;
        self.staged.is_sealed = last && self.staged.segments.is_empty();
        Ok(json!(self.state()))
    }

    async fn publish(&mut self) -> Result<()> {
        let staged = self.state();
        let publish = move |staging: &mut Staging| match staging.is_shared() {
            true => staging.leave_list(&staged),
            false => assembly::publish(staging, vec![staged], &Schema::default()),
        };
        self.staging.call(publish).await
    }
}

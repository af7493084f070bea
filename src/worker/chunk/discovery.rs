//! Finds the columns that only a processor's first answers can tell, before the writers are opened.

use std::time::{Duration, Instant};

use super::{Batch, OTHER_BATCHES, size::Sizer, stages::Stages};
use crate::{
    api::ChunkStep,
    connectors::Reader,
    worker::{Attempt, Halt},
};

/// Batches wait in memory until the columns are known, but no more than these.
const MAX_WAITING: usize = 4;

/// Reads until the `stages` know their columns or the input ends. Returns the batches that it made, or None if they
/// were too many to keep, and must be read again.
pub async fn discover_columns(
    attempt: &Attempt,
    step: &ChunkStep,
    reader: &mut dyn Reader,
    stages: &mut Stages,
) -> Result<Option<Vec<Batch>>, Halt> {
    let (sizer, mut waiting) = (Sizer::new(step, 1 + OTHER_BATCHES), Some(Vec::new()));
    let mut has_ended = false;
    while stages.lacks_columns() && !has_ended {
        let (page, began) = (attempt.in_time("reading", reader.read(sizer.limit())).await?, Instant::now());
        let batch = stages.discover(step, page).await?;
        sizer.observe(batch.page.rows.len(), began.elapsed(), Duration::ZERO);
        has_ended = batch.page.last;
        waiting.take_if(|waiting| waiting.len() == MAX_WAITING);
        if let Some(waiting) = &mut waiting {
            waiting.push(batch);
        }
    }
    Ok(waiting)
}

//! The last task of a step that writes files.

use std::sync::Arc;

use super::{Attempt, Halt, chunk};
use crate::{
    api::Partitioner,
    connectors::{Error, file},
    protocol::{Progress, Report},
};

pub async fn run(attempt: &Arc<Attempt>) -> Result<(), Halt> {
    let (context, assignment) = (&attempt.context, &attempt.context.assignment);
    let step = assignment.step.chunk().ok_or_else(|| Error::fatal("this step writes no file"))?;
    if assignment.reported.sequence + attempt.reporter.committed().sequence == 0 {
        // An empty table has no partitions, and its file still has a header.
        let by_ranges = assignment.step.partition.as_ref().is_some_and(|it| matches!(it.by, Partitioner::Range(_)));
        let schema = match assignment.partitions {
            0 if by_ranges => chunk::output_schema(attempt, step).await?,
            _ => Arc::default(),
        };
        attempt.unless_stopped(file::publish(context, schema)).await?;
        // Until the repository knows, only what is staged can tell a successor that the files were published.
        let published = Progress { sequence: 1, ..Progress::default() };
        attempt.reporter.deliver(Report::Progress(published.clone())).await?;
        attempt.reporter.set_committed(published);
    }
    Ok(file::clear_staging(context).await?)
}

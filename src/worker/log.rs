//! What a worker's log says of each attempt.

use tracing::Span;

use crate::protocol::{Assignment, Counts, Outcome};

/// Of the highest level, so that its fields are on every line whatever the filter.
pub(super) fn span(assignment: &Assignment) -> Span {
    let id = &assignment.checkpoint;
    let (namespace, job) = id.job_name.split_once('/').unwrap_or_default();
    tracing::error_span!("attempt", namespace, job, step = assignment.step.name, partition = id.partition)
}

pub(super) fn began(assignment: &Assignment) {
    tracing::info!(attempt = assignment.attempt, task = ?assignment.task, "began");
}

pub(super) fn ended(outcome: &Outcome, counts: Counts) {
    let message = match outcome {
        Outcome::Planned { partitions } => format!("planned {} partitions", partitions.len()),
        Outcome::Completed { .. } => "completed".to_owned(),
        Outcome::Stopped => "stopped".to_owned(),
        Outcome::Failed(failure) | Outcome::Crashed(failure) => format!("failed: {}", failure.message),
    };
    let Counts { read, written, filtered, .. } = counts;
    tracing::info!(read, written, filtered, skipped = counts.skipped(), "{message}");
}

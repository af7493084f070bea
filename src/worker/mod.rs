//! The worker: claims an attempt, does its work, and reports. It knows nothing of Kubernetes.
//!
//! An [`Attempt`] runs in passes. A pass opens everything, claims the partition's checkpoint through a [`Ledger`], and
//! goes on from there. After a transient error the pass is dropped and the next begins, just as a successor would
//! after a crash: so there is one way to recover, and a commit whose outcome is unknown needs no care of its own.

mod attempt;
mod chunk;
mod http;
mod ledger;
mod log;
mod processors;
mod program;
mod publish;
mod reporter;
mod request;
mod retry;
mod tasklets;

use std::{collections::BTreeMap, panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::{
    attempt::{Attempt, Halt},
    ledger::Ledger,
    reporter::Reporter,
};
pub use self::{http::HttpControl, program::Program};
use crate::{
    connectors::{Context, sql::Spares},
    protocol::{Control, ControlError, Failure, Outcome, persist},
};

/// Runs attempts until there is none left, or until `stop`, which takes effect after the current chunk.
/// Dropping the future ends all of its tasks and sessions.
pub async fn run(
    control: Arc<dyn Control>,
    environment: BTreeMap<String, String>,
    stop: CancellationToken,
) -> Result<(), ControlError> {
    let spares = Spares::default();
    while let Some(claimed) = stop.run_until_cancelled(persist(|| control.claim())).await {
        let Some(assignment) = claimed? else { break };
        let span = log::span(&assignment);
        let stop = stop.child_token();
        let reporter = Arc::new(Reporter::new(control.clone(), assignment.attempt, stop.clone()));
        let (environment, control, spares) = (environment.clone(), control.clone(), spares.clone());
        let context = Arc::new(Context { assignment, environment, control, spares, shares: reporter.shares.clone() });
        run_attempt(Arc::new(Attempt { context, reporter, stop })).instrument(span).await?;
    }
    Ok(())
}

async fn run_attempt(attempt: Arc<Attempt>) -> Result<(), ControlError> {
    log::began(&attempt.context.assignment);
    let mut heartbeat = JoinSet::new();
    heartbeat.spawn(attempt.reporter.clone().beat_until_revoked().in_current_span());
    let outcome = tokio::select! {
        outcome = AssertUnwindSafe(attempt.run()).catch_unwind() => outcome,
        _ = heartbeat.join_next() => return Err(ControlError::Revoked),
    };
    let outcome = outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Outcome::Crashed(Failure::unclassed(format!("the worker panicked: {}", text.unwrap_or("see its log"))))
    });
    // The heartbeat goes on, in case this report has gone to a replica that no longer answers.
    log::ended(&outcome, attempt.reporter.committed().counts);
    attempt.reporter.finish(outcome).await
}

//! One attempt: its passes, and how they end.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Ledger, Reporter, chunk, request, retry::Tries, tasklets};
use crate::{
    api::{Retry, Work},
    connectors::{self, Context, Error, custom},
    expr::Variables,
    protocol::{Outcome, Task},
};

pub struct Attempt {
    pub context: Arc<Context>,
    pub reporter: Arc<Reporter>,
    /// Cancelled by SIGTERM, or by the answer to a report.
    pub stop: CancellationToken,
}

/// Why a pass ends early.
#[derive(Debug)]
pub enum Halt {
    Stopped,
    /// Another pass follows if `retry` covers it.
    Error(Error),
    /// Retries are used up, or would not help.
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Attempt {
    pub async fn run(self: &Arc<Self>) -> Outcome {
        let is_work = self.context.assignment.task == Task::Work;
        if is_work {
            custom::notify(&self.context, |listener, setup| listener.before_step(setup));
        }
        let outcome = self.outcome().await;
        let status = match outcome {
            Outcome::Completed { .. } => "COMPLETED",
            Outcome::Stopped => "STOPPED",
            _ => "FAILED",
        };
        if is_work {
            let counts = self.reporter.committed().counts;
            custom::notify(&self.context, |listener, setup| listener.after_step(setup, status, counts));
        }
        outcome
    }

    async fn outcome(self: &Arc<Self>) -> Outcome {
        match self.run_passes().await {
            Ok(outcome) => outcome,
            Err(Halt::Stopped) => Outcome::Stopped,
            Err(Halt::Error(error) | Halt::Failed(error)) if error.replaced => Outcome::Crashed(error.into()),
            Err(Halt::Error(error) | Halt::Failed(error)) => Outcome::Failed(error.into()),
        }
    }

    async fn run_passes(self: &Arc<Self>) -> Result<Outcome, Halt> {
        let mut tries = self.tries();
        loop {
            let before = self.reporter.committed().sequence;
            match self.pass().await {
                Err(Halt::Error(error)) => {
                    if self.reporter.committed().sequence > before {
                        tries = self.tries();
                    }
                    tries.wait_after(error).await?;
                }
                ended => return ended,
            }
        }
    }

    async fn pass(self: &Arc<Self>) -> Result<Outcome, Halt> {
        let assignment = &self.context.assignment;
        let exports = match (assignment.task, &assignment.step.work) {
            (Task::Partition, _) => {
                let partitions = self.unless_stopped(connectors::partition(&self.context)).await?;
                return Ok(Outcome::Planned { partitions });
            }
            (Task::Settle, _) => return Ledger::claim(self).await.map(|_| Outcome::Stopped).map_err(Halt::from),
            (Task::Publish, _) => super::publish::run(self).await.map(|()| Variables::new())?,
            (Task::Work, Work::Chunk(step)) => chunk::run(self, step).await.map(|()| Variables::new())?,
            (Task::Work, Work::Sql(step)) => tasklets::run_statements(self, step).await?,
            (Task::Work, Work::Http(step)) => request::run(self, &step.call).await?,
            (Task::Work, Work::Check(step)) => tasklets::check(self, step).await.map(|()| Variables::new())?,
            (Task::Work, Work::Wait(step)) => tasklets::wait(self, step).await.map(|()| Variables::new())?,
            (Task::Work, Work::Custom(spec)) => {
                Ledger::claim(self).await?;
                self.unless_stopped(custom::run_tasklet(&self.context, spec)).await?
            }
            (Task::Work, Work::Pause(_) | Work::End(_) | Work::Container(_)) => {
                return Err(Error::fatal("this step needs no worker").into());
            }
        };
        Ok(Outcome::Completed { exports })
    }

    pub fn variables(&self) -> &Variables {
        &self.context.assignment.variables
    }

    /// A fresh allowance of retries, by the step's `retry` or else the defaults.
    pub fn tries(&self) -> Tries {
        let retry = self.context.assignment.step.chunk().map_or_else(Retry::default, |chunk| chunk.retry.clone());
        Tries::new(retry, self.stop.clone(), rand::make_rng())
    }

    /// For work that may be abandoned at any point.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T, impl Into<Halt>>>) -> Result<T, Halt> {
        self.stop.run_until_cancelled(work).await.ok_or(Halt::Stopped)?.map_err(Into::into)
    }

    /// Holds `work` to the chunk's `timeout`. What it was using must be dropped if that passes.
    pub async fn in_time<T, E: From<Error>>(
        &self,
        doing: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let Some(limit) = self.context.assignment.step.chunk().and_then(|chunk| chunk.timeout) else {
            return work.await;
        };
        tokio::time::timeout(limit.0, work).await.unwrap_or_else(|_| {
            let message = format!("{doing} a chunk took longer than its timeout of {limit}");
            Err(Error::new(crate::api::ErrorClass::Timeout, message).into())
        })
    }
}

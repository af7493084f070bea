//! The coordinator's side of the worker protocol.

use super::Coordinator;
use crate::{
    plan::{Claimant, Planner, WorkerId},
    protocol::{Assignment, ControlError, MAX_CONTEXT_BYTES, Reply, Report},
    repository::{RepositoryError, job_key},
};

/// Who is calling, as far as that has been proved.
#[derive(Clone, Debug)]
pub struct WorkerIdentity {
    pub namespace: String,
    /// The repository, instance and worker that the pod was launched for.
    pub repository: String,
    pub instance_id: i64,
    pub worker: WorkerId,
    pub claimant: Claimant,
}

impl From<RepositoryError> for ControlError {
    fn from(error: RepositoryError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl Coordinator {
    pub async fn claim(&self, caller: &WorkerIdentity) -> Result<Option<Assignment>, ControlError> {
        let claim = |planner: &mut Planner<'_>, caller: &WorkerIdentity| {
            let attempt = planner.claim(caller.worker, &caller.claimant)?;
            let key = job_key(&planner.definition().parameters);
            Some((planner.assignment(&attempt, key, caller.repository.clone())?, attempt))
        };
        let Some((assignment, attempt)) = self.update_for(caller, claim).await? else { return Ok(None) };
        let Some(index) = attempt.partition else { return Ok(Some(assignment)) };
        let stored = self.repository.partition_load(caller.instance_id, &attempt.step, index).await?;
        let (partition, checkpoint) = stored.ok_or(ControlError::Revoked)?;
        Ok(Some(assignment.with_partition(partition, checkpoint)))
    }

    pub async fn report(&self, caller: &WorkerIdentity, attempt: u64, report: Report) -> Result<Reply, ControlError> {
        if matches!(&report, Report::Exports(exports) if serde_json::json!(exports).to_string().len() > MAX_CONTEXT_BYTES)
        {
            return Err(ControlError::Refused(format!("the job context holds at most {MAX_CONTEXT_BYTES} bytes")));
        }
        let take = move |planner: &mut Planner<'_>, caller: &WorkerIdentity| {
            if !planner.admit_report(caller.worker, &caller.claimant) {
                return (Err(crate::plan::Revoked), None, false);
            }
            let loan = if let Report::Borrow(request) = &report { planner.loan(attempt, request) } else { None };
            let reply = planner.report(attempt, &caller.claimant, report.clone());
            (reply, loan, planner.run().attempts.iter().any(|attempt| attempt.worker == caller.worker))
        };
        let (reply, loan, goes_on) = self.update_for(caller, take).await?;
        if let (Ok(_), Some(loan)) = (&reply, loan) {
            let letters = self.repository.loan_load(caller.instance_id, &loan).await?;
            return letters.map(Reply::Letters).map_err(ControlError::Refused);
        }
        // A worker that has been given its next partition leaves nothing urgent to do.
        if reply.is_ok() && !goes_on {
            self.changed.notify_one();
        }
        reply.map_err(|_| ControlError::Revoked)
    }

    /// Lets a worker at the run only if that is in its own namespace and repository.
    async fn update_for<T: Send + Sync + 'static>(
        &self,
        caller: &WorkerIdentity,
        decide: impl Fn(&mut Planner<'_>, &WorkerIdentity) -> T + Send + Sync + 'static,
    ) -> Result<T, ControlError> {
        if caller.repository != self.repository.uuid() {
            return Err(ControlError::Revoked);
        }
        let (instance_id, caller) = (caller.instance_id, caller.clone());
        let guarded = move |planner: &mut Planner<'_>| {
            (planner.definition().namespace == caller.namespace).then(|| decide(planner, &caller))
        };
        self.update_together(instance_id, guarded).await?.flatten().ok_or(ControlError::Revoked)
    }
}

//! What a container is launched with, and what a Spring Batch step has written.

use super::{Coordinator, Launcher, Snapshot};
use crate::{
    api::validate::{Mistake, Path},
    plan::{Attempt, Definition, Launch, Planner, PodState, Run, Serial, SpringRow},
    protocol::{ATTEMPT_VARIABLE, Invocation, STEP_EXECUTION_VARIABLE, STEP_NAME_VARIABLE},
    repository::Result,
};

impl Coordinator {
    /// Launches a worker, or gives the state that it is in for not having been launched.
    pub(super) async fn launch(
        &self,
        snapshot: &Snapshot,
        launch: &Launch,
        launcher: &dyn Launcher,
    ) -> Option<PodState> {
        let Snapshot { definition, run, .. } = snapshot;
        let mut launch = launch.clone();
        if let Some(attempt) = run.attempt(launch.worker).filter(|attempt| attempt.container.is_some()) {
            match self.invocation(run.instance_id, attempt).await {
                Ok(Some(Ok(invocation))) => launch.container = Some(invocation),
                Ok(Some(Err(why))) => return Some(PodState::Crashed(why)),
                Ok(None) => return None,
                Err(error) => {
                    tracing::warn!("{error}");
                    return Some(PodState::Starting);
                }
            }
        }
        launcher.launch(definition, run, &launch).await.err().map(PodState::Blocked)
    }

    /// None if the attempt has ended meanwhile.
    async fn invocation(&self, id: i64, attempt: &Attempt) -> Result<Option<std::result::Result<Invocation, String>>> {
        let assign = |planner: &mut Planner<'_>| planner.assignment(attempt, String::new(), String::new());
        let assignment = self.update(id, assign).await?.and_then(|(assignment, _)| assignment);
        let stored = self.repository.partition_load(id, &attempt.step, attempt.partition.unwrap_or_default()).await?;
        let Some((assignment, (partition, _))) = assignment.zip(stored) else { return Ok(None) };
        let assignment = assignment.with_partition(partition, None);
        let Some(container) = assignment.step.container() else { return Ok(None) };
        let own = if assignment.step.is_spring_batch() {
            let step_execution = self.repository.step_execution_find(id, attempt.serial).await?;
            let name = container.step_name.as_ref().unwrap_or(&attempt.step);
            vec![(STEP_EXECUTION_VARIABLE, step_execution.to_string()), (STEP_NAME_VARIABLE, name.clone())]
        } else {
            vec![(ATTEMPT_VARIABLE, attempt.serial.to_string())]
        };
        Ok(Some(Invocation::new(&container.command, &container.args, &assignment.variables).map(|mut invocation| {
            invocation.environment.extend(own.into_iter().map(|(name, value)| (name.to_owned(), value)));
            invocation
        })))
    }

    /// The step executions of the run's Spring Batch attempts. Those that `is_over` picks are fenced first.
    pub(super) async fn spring_rows(
        &self,
        definition: &Definition,
        run: &Run,
        is_over: fn(&Attempt) -> bool,
    ) -> Result<Vec<(Serial, SpringRow)>> {
        let mut rows = Vec::new();
        for attempt in run.attempts.iter().filter(|attempt| attempt.container.is_some()) {
            if definition.spec.step(&attempt.step).is_some_and(|step| step.is_spring_batch()) {
                let row = self.repository.spring_row_load(run.instance_id, attempt.serial, is_over(attempt)).await?;
                rows.push((attempt.serial, row));
            }
        }
        Ok(rows)
    }

    /// The steps that cannot run with this repository.
    pub(super) fn unrunnable_steps(&self, definition: &Definition) -> Vec<Mistake> {
        let message = "a springBatch step writes the repository itself, so that must be on a server, and this one is \
                       SQLite; use PostgreSQL, MySQL or MariaDB (repository.urlSecret in the chart, or --repository)";
        let steps = definition.spec.steps.iter().enumerate();
        let refused = steps.filter(|(_, step)| step.is_spring_batch() && self.repository.is_embedded());
        let path = |index| Path::spec().field("steps").item(index).field("container.protocol");
        refused.map(|(index, _)| Mistake { path: path(index), message: message.to_owned() }).collect()
    }
}

//! The history limits: how many finished runs stay as BatchJobs.

use std::{cmp::Reverse, time::Duration};

use jiff::Timestamp;

use super::{Child, Pacer};
use crate::api::Phase;

/// Whoever waits for a run gets this long to see how it ended.
const GRACE: Duration = Duration::from_secs(10);

impl Pacer<'_, '_> {
    pub(super) fn limit_history(&mut self) {
        let (spec, runs) = (&self.family.definition.spec, self.runs);
        let limits = [
            (true, spec.successful_jobs_history_limit.unwrap_or(3)),
            (false, spec.failed_jobs_history_limit.unwrap_or(1)),
        ];
        for (has_completed, limit) in limits {
            let alike =
                runs.iter().filter(|run| run.is_owned && (run.phase == Some(Phase::Completed)) == has_completed);
            let mut finished: Vec<_> = alike.filter_map(|run| Some((finished_at(run)?, run))).collect();
            finished.sort_by_key(|(finished, run)| Reverse((*finished, run.time)));
            for (finished, run) in finished.into_iter().skip(limit as usize) {
                match finished + GRACE {
                    end if end <= self.now => self.pacing.delete.push(run.job),
                    end => self.wake_at(end),
                }
            }
        }
    }
}

/// None while there is an edit, such as a restart, that the status has not answered.
fn finished_at(run: &Child<'_>) -> Option<Timestamp> {
    let status = run.job.status.as_ref().filter(|status| status.observed_generation == run.job.metadata.generation)?;
    let condition =
        status.conditions.iter().find(|condition| condition.kind == "Finished" && condition.status == "True");
    condition.filter(|_| !run.is_active).map(|condition| condition.last_transition_time)
}

//! Joins the decisions about time to the repository: a definition's slots and turns, and a run's window and SLA.

use kube::ResourceExt;

use super::{Coordinator, Standing};
use crate::{
    api::{BatchJob, BatchJobSpec, BatchJobStatus, Phase, validate},
    plan::{self, Event, EventKind, Family, Gate, Hold, Notice, Pacing},
    repository::Result,
};

impl Coordinator {
    /// One pass over a definition. `neighbours` are the BatchJobs in its namespace.
    pub async fn pace<'a>(&self, definition: &'a BatchJob, neighbours: &'a [&'a BatchJob]) -> Result<Pacing<'a>> {
        let (job_name, mistakes) = (job_name(definition), validate::spec(&definition.spec));
        // A turn ends with nothing only when another leader has saved first.
        loop {
            let (before, revision) = self.repository.schedule_load(&job_name).await?;
            let active = self.repository.owner_list_active(&job_name).await?;
            let (mut state, now) = (before.clone(), self.now());
            let family = Family { definition, is_valid: mistakes.is_empty(), neighbours };
            let mut pacing = plan::pace(family, &active, &mut state, now);
            if !mistakes.is_empty() {
                let BatchJobStatus { phase, reason, message, .. } = Standing::invalid(mistakes.clone()).status;
                pacing.status = BatchJobStatus { phase, reason, message, ..pacing.status };
            }
            let notice = |(key, event)| notice(definition, &definition.spec, &pacing.status, String::clone(key), event);
            let notices: Vec<Notice<'_>> = pacing.events.iter().map(|(key, event)| (key, event)).map(notice).collect();
            if (state == before && notices.is_empty())
                || self.repository.schedule_save(&job_name, &state, revision, &notices, now).await?
            {
                return Ok(pacing);
            }
        }
    }

    /// What keeps `run` from beginning an execution. `spec` is the one that has its steps.
    pub async fn gate(&self, run: &BatchJob, spec: &BatchJobSpec) -> Result<Gate> {
        let mut gate = Gate::of_window(spec, self.now());
        let is_under_way =
            matches!(run.status.as_ref().and_then(|it| it.phase), Some(Phase::Running | Phase::Stopping));
        // A rerun of a run that has its own steps names no definition, so nothing gives turns.
        if let (Some(definition), None, false) = (&run.spec.from, &gate.hold, is_under_way)
            && spec.is_definition()
            && !self.repository.schedule_load(&job_name(run)).await?.0.has_turn(run)
        {
            gate.hold = Some(Hold::queued(definition));
        }
        Ok(gate)
    }

    /// Adds the SLA to a run's standing, and tells of what no execution records: lateness, and a run that is refused.
    ///
    /// The status remembers what has been told. Until it is written the same events come again, with the same ids.
    pub async fn raise_alarms(&self, run: &BatchJob, spec: &BatchJobSpec, standing: &mut Standing) -> Result<()> {
        let (now, status) = (self.now(), &mut standing.status);
        let verdict = plan::judge_sla(spec.sla.as_ref(), run, status, now);
        status.sla = verdict.status;
        let is_refused = |status: &BatchJobStatus| status.reason == "Invalid" && status.instance_id.is_none();
        let refusal = (is_refused(status) && !run.status.as_ref().is_some_and(is_refused))
            .then(|| Event { kind: EventKind::Failed, message: status.message.clone() });
        for event in verdict.news.iter().chain(&refusal) {
            let key = format!("{:?} {:?}", run.uid(), verdict.status.map(|sla| sla.deadline));
            self.repository.outbox_add(&notice(run, spec, status, key, event), now).await?;
        }
        standing.events.extend(verdict.news);
        standing.wake = standing.wake.into_iter().chain(verdict.wake).min();
        Ok(())
    }
}

fn job_name(job: &BatchJob) -> String {
    plan::job_name(&job.namespace().unwrap_or_default(), job.spec.from.as_ref().unwrap_or(&job.name_any()))
}

fn notice<'a>(
    about: &'a BatchJob,
    spec: &'a BatchJobSpec,
    status: &'a BatchJobStatus,
    key: String,
    event: &'a Event,
) -> Notice<'a> {
    let [namespace, batch_job] =
        [&about.metadata.namespace, &about.metadata.name].map(|it| it.as_deref().unwrap_or_default());
    Notice { key, event, namespace, job: about.spec.from.as_deref().unwrap_or(batch_job), spec, batch_job, status }
}

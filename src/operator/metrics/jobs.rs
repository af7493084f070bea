//! What is measured of each job. Its runs share its labels, so series do not grow with runs, steps or partitions.

use std::{cmp::Reverse, collections::HashMap};

use jiff::Timestamp;
use kube::ResourceExt;

use super::gauges::{self, Gauges, Kind};
use crate::{
    api::{BatchJob, BatchJobStatus, Phase},
    repository::{Repository, Result},
};

/// Past this many, the jobs whose BatchJobs are oldest have no series.
const MAX_JOBS: usize = 1000;
/// With fewer earlier runs than this, nothing is usual yet.
const MIN_SAMPLE: usize = 3;
const PHASES: [Phase; 7] = [
    Phase::Pending,
    Phase::Running,
    Phase::Stopping,
    Phase::Stopped,
    Phase::Completed,
    Phase::Failed,
    Phase::Abandoned,
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct JobId {
    namespace: String,
    name: String,
}

impl JobId {
    pub fn of(job: &BatchJob) -> Self {
        // Unlike a name, `from` may be any text until it has been found to name a definition.
        let is_name = |from: &&String| from.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
        let name = job.spec.from.as_ref().filter(is_name).cloned().unwrap_or_else(|| job.name_any());
        Self { namespace: job.namespace().unwrap_or_default(), name }
    }

    /// `job` is Prometheus' own label, for the target.
    fn set(&self, gauges: &mut Gauges, kind: Kind, label: Option<(&'static str, &str)>, value: Option<f64>) {
        let labels = [("namespace", self.namespace.as_str()), ("batch_job", self.name.as_str())];
        if let Some(value) = value {
            gauges.set(kind, &labels.into_iter().chain(label).collect::<Vec<_>>(), value);
        }
    }
}

/// A definition and its runs, or one run that has its own steps.
#[derive(Default)]
pub(super) struct Job<'a>(Vec<(&'a BatchJob, &'a BatchJobStatus)>);

pub(super) fn group<'a>(all: impl Iterator<Item = &'a BatchJob>, gauges: &mut Gauges) -> HashMap<JobId, Job<'a>> {
    let mut jobs = HashMap::<JobId, Job<'a>>::new();
    for (job, status) in all.filter_map(|job| Some((job, job.status.as_ref()?))) {
        jobs.entry(JobId::of(job)).or_default().0.push((job, status));
    }
    gauges.set(gauges::JOBS_OMITTED, &[], jobs.len().saturating_sub(MAX_JOBS) as f64);
    let mut jobs = Vec::from_iter(jobs);
    jobs.sort_by_cached_key(|(_, job)| Reverse(job.0.iter().map(|(job, _)| job.created()).max()));
    jobs.into_iter().take(MAX_JOBS).collect()
}

impl Job<'_> {
    pub fn measure(&self, id: &JobId, slot_dropped: Option<Timestamp>, gauges: &mut Gauges) {
        let now = Timestamp::now();
        let statuses = || self.0.iter().map(|(_, status)| *status);
        for phase in PHASES {
            let runs = statuses().filter(|status| status.phase == Some(phase)).count();
            id.set(gauges, gauges::RUNS, Some(("phase", &phase.to_string())), Some(runs as f64));
        }
        let pending = self.0.iter().filter(|(job, status)| status.phase == Some(Phase::Pending) && !job.spec.suspend);
        let waited = pending.map(|(job, _)| seconds(job.created(), now)).fold(0.0, f64::max);
        let owed = statuses().filter(|status| !matches!(status.phase, Some(Phase::Completed | Phase::Abandoned)));
        let used =
            owed.filter_map(|status| status.sla).map(|sla| seconds(sla.since, now) / seconds(sla.since, sla.deadline));
        let newest = statuses().filter(|status| status.start_time.is_some()).max_by_key(|status| status.start_time);
        let took = newest.and_then(|status| Some(seconds(status.start_time?, status.end_time.unwrap_or(now))));
        let moment = |time: Option<Timestamp>| time.map(|time| time.as_second() as f64);
        for (kind, value) in [
            (gauges::QUEUE_WAIT, Some(waited)),
            (gauges::SLA_USED, used.reduce(f64::max)),
            (gauges::LAST_START, moment(newest.and_then(|status| status.start_time))),
            (gauges::LAST_DURATION, took),
            (gauges::LAST_SUCCESS, moment(self.last_success())),
            (gauges::NEXT_SLOT, moment(statuses().find_map(|status| status.next_schedule_time))),
            (gauges::SLOT_DROPPED, moment(slot_dropped)),
        ] {
            id.set(gauges, kind, None, value);
        }
        let Some(status) = newest else { return };
        let filtered = Some(status.steps.iter().map(|step| step.filtered).sum());
        let items =
            [("read", status.read), ("written", status.written), ("filtered", filtered), ("skipped", status.skipped)];
        for (kind, count) in items {
            id.set(gauges, gauges::LAST_ITEMS, Some(("kind", kind)), count.map(|count| count as f64));
        }
    }

    fn last_success(&self) -> Option<Timestamp> {
        let completed = self.0.iter().filter(|(_, status)| status.phase == Some(Phase::Completed));
        completed.filter_map(|(_, status)| status.end_time).max()
    }
}

/// Kept between scrapes, as it changes only when a run completes.
#[derive(Default)]
pub(super) struct Volume {
    as_of: Option<Timestamp>,
    last: Option<u64>,
    usual: Option<u64>,
}

impl Volume {
    pub async fn update(&mut self, id: &JobId, job: &Job<'_>, repository: &Repository) -> Result<()> {
        let as_of = job.last_success();
        if as_of <= self.as_of {
            return Ok(());
        }
        let volumes = repository.job_volumes(&id.namespace, &id.name).await?;
        let mut totals = volumes.iter().map(|steps| steps.values().sum::<u64>());
        let (last, mut earlier) = (totals.next(), Vec::from_iter(totals));
        earlier.sort_unstable();
        *self = Self { as_of, last, usual: (earlier.len() >= MIN_SAMPLE).then(|| earlier[earlier.len() / 2]) };
        Ok(())
    }

    pub fn measure(&self, id: &JobId, gauges: &mut Gauges) {
        for (kind, count) in [(gauges::LAST_VOLUME, self.last), (gauges::USUAL_VOLUME, self.usual)] {
            id.set(gauges, kind, None, count.map(|count| count as f64));
        }
    }
}

fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    from.duration_until(to).as_secs_f64()
}

//! All that can be asked of the history.

use std::collections::BTreeMap;

use jiff::civil::Date;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::{Archive, Permission, Query, Refusal};
use crate::{
    api::BatchJob,
    plan::job_name,
    repository::{
        CalendarDay, ExecutionFilter, JournalFilter, KeptLog, LetterFilter, ListedAction, ListedExecution, ListedJob,
        ListedLetter, RunDetail, StepTimeline,
    },
};

/// Each letter has a whole record in it, and a page is in memory at once.
const LETTER_LIMIT: u32 = 100;

impl Query for ExecutionFilter {
    const NAME: &str = "executions";
    type Answer = Vec<ListedExecution>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        Ok(archive.repository.execution_list(self).await?)
    }
}

/// The jobs that have run and those that are only defined, by name.
#[derive(Serialize, Deserialize)]
pub struct Jobs {
    pub namespace: Option<String>,
    pub job: Option<String>,
}

impl Query for Jobs {
    const NAME: &str = "jobs";
    type Answer = Vec<ListedJob>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        let recorded = archive.repository.job_list(self.namespace(), self.job.as_deref()).await?;
        let mut jobs: BTreeMap<_, _> =
            recorded.into_iter().map(|job| ((job.namespace.clone(), job.name.clone()), job)).collect();
        let applied = match &archive.tenancy {
            Some(tenancy) => tenancy.batch_jobs(self.namespace()).await?,
            None => Vec::new(),
        };
        let is_wanted = |job: &BatchJob| self.job.is_none() || self.job == job.metadata.name;
        for applied in applied.into_iter().filter(|job| job.spec.from.is_none() && is_wanted(job)) {
            let (namespace, name) = (applied.namespace().unwrap_or_default(), applied.name_any());
            let unrun = ListedJob { namespace: namespace.clone(), name: name.clone(), ..ListedJob::default() };
            let job = jobs.entry((namespace, name)).or_insert(unrun);
            let status = applied.status.unwrap_or_default();
            let is_held_up = status.reason == "Invalid" || applied.spec.suspend || job.last.is_none();
            (job.schedule, job.next_slot) = (applied.spec.schedule, status.next_schedule_time);
            job.notice = is_held_up.then_some(status.message);
        }
        Ok(jobs.into_values().collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Calendar {
    pub namespace: String,
    pub job: String,
    pub since: Date,
}

impl Query for Calendar {
    const NAME: &str = "calendar";
    type Answer = Vec<CalendarDay>;

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        Ok(archive.repository.job_calendar(&self.namespace, &self.job, self.since).await?)
    }
}

/// What each step read in a job's latest completed instances, newest first.
#[derive(Serialize, Deserialize)]
pub struct Volumes {
    pub namespace: String,
    pub job: String,
}

impl Query for Volumes {
    const NAME: &str = "volumes";
    type Answer = Vec<BTreeMap<String, u64>>;

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        Ok(archive.repository.job_volumes(&self.namespace, &self.job).await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Instance {
    pub namespace: String,
    pub instance: i64,
}

impl Query for Instance {
    const NAME: &str = "instance";
    type Answer = RunDetail;

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        let Self { namespace, instance } = self;
        let missing = || Refusal::NotFound(format!("there is no instance {instance} in namespace {namespace:?}"));
        archive.repository.run_detail(namespace, *instance).await?.ok_or_else(missing)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Timeline {
    pub namespace: String,
    pub execution: i64,
}

impl Query for Timeline {
    const NAME: &str = "timeline";
    type Answer = Vec<StepTimeline>;

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        Ok(archive.repository.execution_timeline(&self.namespace, self.execution).await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Logs {
    pub namespace: String,
    pub instance: i64,
}

impl Query for Logs {
    const NAME: &str = "logs";
    const PERMISSION: Permission = Permission::Logs;
    type Answer = Vec<KeptLog>;

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        Ok(archive.repository.log_list(&self.namespace, self.instance).await?)
    }
}

impl Query for JournalFilter {
    const NAME: &str = "journal";
    type Answer = Vec<ListedAction>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        Ok(archive.repository.journal_list(self).await?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Letters {
    pub namespace: String,
    pub job: String,
    pub instance: Option<i64>,
    /// Also those that are resolved or superseded.
    #[serde(default)]
    pub all: bool,
    /// The key of the last letter of the page before.
    pub after: Option<String>,
    /// At most [`LETTER_LIMIT`], which is also the default.
    pub limit: Option<u32>,
}

impl Query for Letters {
    const NAME: &str = "dead-letters";
    const PERMISSION: Permission = Permission::DeadLetters;
    type Answer = Vec<ListedLetter>;

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    async fn answer(&self, archive: &Archive) -> Result<Self::Answer, Refusal> {
        let name = job_name(&self.namespace, &self.job);
        if !archive.repository.job_has_run(&name, None).await? {
            return Err(Refusal::NotFound(format!("job {name:?} has never run in this repository")));
        }
        let limit = self.limit.unwrap_or(LETTER_LIMIT).min(LETTER_LIMIT) as usize;
        let filter = LetterFilter { all: self.all, instance_id: self.instance, after: self.after.clone(), limit };
        Ok(archive.repository.dead_letter_list(&name, &filter).await?)
    }
}

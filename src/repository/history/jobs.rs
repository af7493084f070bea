//! The jobs that have run, and how each has fared over time.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{ListedExecution, PAGE_LIMIT, executions::id_list, given};
use crate::{
    api::Phase,
    plan::{Run, job_name},
    repository::{Repository, Result, spring},
};

/// How many completed instances make a job's usual volume.
const USUAL_SAMPLE: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedJob {
    pub namespace: String,
    pub name: String,
    pub last: Option<ListedExecution>,
    /// These come from the job's BatchJob, if there is a cluster and it is still there.
    pub schedule: Option<String>,
    pub next_slot: Option<jiff::Timestamp>,
    pub notice: Option<String>,
}

/// How many of a day's instances are now in one phase.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CalendarDay {
    pub date: Date,
    pub phase: Phase,
    pub instances: u64,
}

impl Repository {
    /// The [`PAGE_LIMIT`] jobs that ran last, each with its latest execution.
    pub async fn job_list(&self, namespace: Option<&str>, job: Option<&str>) -> Result<Vec<ListedJob>> {
        let (clause, arguments) = given([("j.namespace = ?", namespace.into()), ("j.job = ?", job.into())]);
        let sql = format!(
            "SELECT latest FROM (SELECT (SELECT max(h.job_execution_id) FROM tranche_execution h \
             WHERE h.namespace = j.namespace AND h.job = j.job) AS latest FROM tranche_job j {clause}) jobs \
             WHERE latest IS NOT NULL ORDER BY latest DESC LIMIT {PAGE_LIMIT}"
        );
        let rows = self.fetch(&sql, &arguments).await?;
        let ids = rows.into_iter().map(|mut row| row.long()).collect::<Result<Vec<_>>>()?;
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let clause = format!("WHERE h.job_execution_id IN ({})", id_list(&ids));
        let listed = |last: ListedExecution| {
            let (namespace, name) = (last.namespace.clone(), last.job.clone());
            ListedJob { namespace, name, last: Some(last), ..ListedJob::default() }
        };
        Ok(self.executions_where(&clause, &[], PAGE_LIMIT).await?.into_iter().map(listed).collect())
    }

    /// Each instance counts once, on its `schedule.date`, so a backfill fills the days that it stands for.
    pub async fn job_calendar(&self, namespace: &str, job: &str, since: Date) -> Result<Vec<CalendarDay>> {
        let sql = "SELECT h.slot_date, r.phase, count(*) FROM tranche_execution h JOIN tranche_run r \
                   ON r.job_instance_id = h.job_instance_id AND r.job_execution_id = h.job_execution_id \
                   WHERE h.namespace = ? AND h.job = ? AND h.slot_date >= ? \
                   GROUP BY h.slot_date, r.phase ORDER BY h.slot_date LIMIT 5000";
        let rows = self.fetch(sql, &[namespace.into(), job.into(), since.to_string().into()]).await?;
        let days = rows.into_iter().filter_map(|mut row| {
            let (date, phase) = (row.optional_text()?.parse().ok()?, spring::phase(&row.optional_text()?));
            Some(CalendarDay { date, phase, instances: row.count() })
        });
        Ok(days.collect())
    }

    /// What each step read in the job's latest completed instances, newest first.
    pub async fn job_volumes(&self, namespace: &str, job: &str) -> Result<Vec<BTreeMap<String, u64>>> {
        let sql = format!(
            "SELECT state FROM tranche_run WHERE job_name = ? AND phase = 'Completed' AND namespace = ? AND purged = 0 \
             ORDER BY ended_at DESC LIMIT {}",
            USUAL_SAMPLE + 1
        );
        let rows = self.fetch(&sql, &[job_name(namespace, job).into(), namespace.into()]).await?;
        let volumes = |run: Run| run.steps.into_iter().map(|(name, step)| (name, step.counts().read)).collect();
        rows.into_iter().map(|mut row| row.json().map(volumes)).collect()
    }
}

//! Executions, newest first, a page at a time.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::given;
use crate::{
    api::Phase,
    record::Value,
    repository::{Repository, Result, Row, spring},
};

/// The most executions in one page.
pub const PAGE_LIMIT: u32 = 500;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExecutionFilter {
    /// All namespaces if None.
    pub namespace: Option<String>,
    pub job: Option<String>,
    /// The BatchJob's name.
    pub run: Option<String>,
    pub instance: Option<i64>,
    /// The instance's `schedule.date`.
    pub date: Option<jiff::civil::Date>,
    pub phase: Option<Phase>,
    /// The last id of the page before.
    pub before: Option<i64>,
    /// At most [`PAGE_LIMIT`], which is also the default.
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedExecution {
    pub execution_id: i64,
    pub instance_id: i64,
    pub namespace: String,
    pub job: String,
    /// The BatchJob. None for `tranche run`.
    pub run: Option<String>,
    pub phase: Phase,
    pub start_time: Timestamp,
    pub end_time: Option<Timestamp>,
    pub exit_code: Option<String>,
    pub message: String,
    pub parameters: BTreeMap<String, String>,
    #[serde(flatten)]
    pub totals: Totals,
    pub steps: Vec<ExecutedStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExecutedStep {
    pub name: String,
    pub exit_code: String,
    #[serde(flatten)]
    pub totals: Totals,
}

/// What one execution committed. An instance's counts are the sum over its executions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub read: u64,
    pub written: u64,
    pub filtered: u64,
    pub skipped: u64,
}

impl Totals {
    fn add(&mut self, [read, written, filtered, skipped]: [u64; 4]) {
        self.read += read;
        self.written += written;
        self.filtered += filtered;
        self.skipped += skipped;
    }
}

impl ListedExecution {
    /// So far, if it has not ended.
    pub fn duration(&self) -> SignedDuration {
        self.start_time.duration_until(self.end_time.unwrap_or_else(Timestamp::now))
    }

    pub fn parameter_list(&self) -> String {
        self.parameters.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
    }
}

impl Repository {
    pub async fn execution_list(&self, filter: &ExecutionFilter) -> Result<Vec<ListedExecution>> {
        let (clause, arguments) = given([
            ("h.namespace = ?", filter.namespace.as_ref().into()),
            ("h.job = ?", filter.job.as_ref().into()),
            ("h.run_name = ?", filter.run.as_ref().into()),
            ("h.job_instance_id = ?", filter.instance.into()),
            ("h.slot_date = ?", filter.date.map(|date| date.to_string()).into()),
            ("e.STATUS = ?", filter.phase.map(spring::status).into()),
            ("h.job_execution_id < ?", filter.before.into()),
        ]);
        self.executions_where(&clause, &arguments, filter.limit.unwrap_or(PAGE_LIMIT)).await
    }

    pub(super) async fn executions_where(
        &self,
        clause: &str,
        arguments: &[Value],
        limit: u32,
    ) -> Result<Vec<ListedExecution>> {
        let sql = format!(
            "SELECT h.job_execution_id, h.job_instance_id, h.namespace, h.job, h.run_name, e.STATUS, e.CREATE_TIME, \
             e.END_TIME, e.EXIT_CODE, e.EXIT_MESSAGE FROM tranche_execution h \
             JOIN BATCH_JOB_EXECUTION e ON e.JOB_EXECUTION_ID = h.job_execution_id \
             {clause} ORDER BY h.job_execution_id DESC LIMIT {}",
            limit.min(PAGE_LIMIT)
        );
        let mut page = BTreeMap::new();
        for row in self.fetch(&sql, arguments).await? {
            let execution = listed(row)?;
            page.insert(execution.execution_id, execution);
        }
        if !page.is_empty() {
            self.add_parameters(&mut page).await?;
            self.add_steps(&mut page).await?;
        }
        Ok(page.into_values().rev().collect())
    }

    async fn add_parameters(&self, page: &mut BTreeMap<i64, ListedExecution>) -> Result<()> {
        let sql = format!(
            "SELECT JOB_EXECUTION_ID, PARAMETER_NAME, PARAMETER_VALUE FROM BATCH_JOB_EXECUTION_PARAMS \
             WHERE JOB_EXECUTION_ID IN ({})",
            id_list(page.keys())
        );
        for mut row in self.fetch(&sql, &[]).await? {
            let Some(execution) = page.get_mut(&row.long()?) else { continue };
            execution.parameters.insert(row.text()?, row.optional_text().unwrap_or_default());
        }
        Ok(())
    }

    /// Partitions are left out, as their step's own row sums them. A step without any has a row for each attempt.
    async fn add_steps(&self, page: &mut BTreeMap<i64, ListedExecution>) -> Result<()> {
        let sql = format!(
            "SELECT a.job_execution_id, a.step, s.EXIT_CODE, s.READ_COUNT, s.WRITE_COUNT, s.FILTER_COUNT, \
             s.READ_SKIP_COUNT + s.PROCESS_SKIP_COUNT + s.WRITE_SKIP_COUNT FROM tranche_attempt a \
             JOIN BATCH_STEP_EXECUTION s ON s.STEP_EXECUTION_ID = a.step_execution_id \
             WHERE a.job_execution_id IN ({}) AND a.manager_id IS NULL ORDER BY a.serial_number",
            id_list(page.keys())
        );
        for mut row in self.fetch(&sql, &[]).await? {
            let Some(execution) = page.get_mut(&row.long()?) else { continue };
            let (name, exit_code) = (row.text()?, row.optional_text().unwrap_or_default());
            let counts = std::array::from_fn(|_| row.count());
            execution.totals.add(counts);
            if execution.steps.iter().all(|step| step.name != name) {
                let step = ExecutedStep { name: name.clone(), exit_code: String::new(), totals: Totals::default() };
                execution.steps.push(step);
            }
            if let Some(step) = execution.steps.iter_mut().find(|step| step.name == name) {
                step.exit_code = exit_code;
                step.totals.add(counts);
            }
        }
        Ok(())
    }
}

pub(super) fn id_list<'a>(ids: impl IntoIterator<Item = &'a i64>) -> String {
    ids.into_iter().map(i64::to_string).collect::<Vec<_>>().join(", ")
}

fn listed(mut row: Row) -> Result<ListedExecution> {
    let (execution_id, instance_id) = (row.long()?, row.long()?);
    let (namespace, job, run) = (row.text()?, row.text()?, row.optional_text());
    let (phase, start_time, end_time) = (spring::phase(&row.text()?), row.time()?, row.optional_time());
    Ok(ListedExecution {
        execution_id,
        instance_id,
        namespace,
        job,
        run,
        phase,
        start_time,
        end_time,
        exit_code: row.optional_text().filter(|_| end_time.is_some()),
        message: row.optional_text().unwrap_or_default(),
        parameters: BTreeMap::new(),
        totals: Totals::default(),
        steps: Vec::new(),
    })
}

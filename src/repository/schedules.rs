//! The state of each definition.

use jiff::Timestamp;

use super::{
    Repository, Result,
    row::{insert, json},
};
use crate::plan::{Notice, ScheduleState};

impl Repository {
    /// With its revision, which is 0 until it is first saved.
    pub async fn schedule_load(&self, job_name: &str) -> Result<(ScheduleState, i64)> {
        let row = self
            .fetch_one("SELECT state, revision FROM tranche_schedule WHERE job_name = ?", &[job_name.into()])
            .await?;
        row.map_or(Ok(Default::default()), |mut row| Ok((row.json()?, row.long()?)))
    }

    /// Stores the state and its notices in one transaction. False if it is no longer at `revision`.
    pub async fn schedule_save(
        &self,
        job_name: &str,
        state: &ScheduleState,
        revision: i64,
        notices: &[Notice<'_>],
        now: Timestamp,
    ) -> Result<bool> {
        let mut session = self.pool.session().await?;
        let result = async {
            session.begin().await?;
            let is_current = if revision == 0 {
                let row = [job_name.into(), 1.into(), json(state)];
                match insert(&mut session, "tranche_schedule (job_name, revision, state)", &[row]).await {
                    Err(error) if error.is_unique_violation() => false,
                    result => result.map(|()| true)?,
                }
            } else {
                let sql = "UPDATE tranche_schedule SET state = ?, revision = revision + 1 WHERE job_name = ? AND revision = ?";
                session.execute(sql, &[json(state), job_name.into(), revision.into()]).await? == 1
            };
            if !is_current {
                session.rollback().await?;
                return Ok(false);
            }
            for notice in notices {
                self.write_notice(&mut session, notice, now).await?;
            }
            session.commit().await?;
            Ok(true)
        };
        let result = result.await;
        session.finish(result)
    }

    /// The UIDs of the BatchJobs that have a run of this job under way.
    pub async fn owner_list_active(&self, job_name: &str) -> Result<Vec<String>> {
        let sql = "SELECT owner_uid FROM tranche_run WHERE job_name = ? AND phase IN ('Running', 'Stopping') \
                   AND owner_name IS NOT NULL";
        self.fetch(sql, &[job_name.into()]).await?.into_iter().map(|mut row| row.text()).collect()
    }
}

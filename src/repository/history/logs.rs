//! The ends of failed pods' logs.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::unless_present;
use crate::repository::{
    Repository, Result, Row,
    row::{prose, time},
};

/// The most logs in one answer: the newest.
const LOG_LIMIT: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptLog {
    pub pod: String,
    pub step: String,
    pub partition: Option<String>,
    pub kept_at: Timestamp,
    pub tail: String,
}

impl Repository {
    /// Does nothing unless the instance is of the pod's namespace: a tenant can give a pod any labels.
    pub async fn log_keep(&self, namespace: &str, instance_id: i64, log: &KeptLog) -> Result<()> {
        let sql = "SELECT 1 FROM tranche_run WHERE job_instance_id = ? AND namespace = ?";
        if self.fetch_one(sql, &[instance_id.into(), namespace.into()]).await?.is_none() {
            return Ok(());
        }
        let mut session = self.pool.session().await?;
        let insertion =
            "tranche_log (job_instance_id, pod, step, partition_name, kept_at, tail) VALUES (?, ?, ?, ?, ?, ?)";
        let sql = unless_present(&session, insertion, "pod");
        let (step, partition, tail) = ((&log.step).into(), log.partition.as_ref().into(), prose(&log.tail, usize::MAX));
        let arguments = [instance_id.into(), (&log.pod).into(), step, partition, time(log.kept_at), tail];
        let result = session.execute(&sql, &arguments).await;
        Ok(session.finish(result).map(drop)?)
    }

    /// Oldest first.
    pub async fn log_list(&self, namespace: &str, instance_id: i64) -> Result<Vec<KeptLog>> {
        let sql = format!(
            "SELECT l.pod, l.step, l.partition_name, l.kept_at, l.tail FROM tranche_log l \
             JOIN tranche_run r ON r.job_instance_id = l.job_instance_id \
             WHERE l.job_instance_id = ? AND r.namespace = ? ORDER BY l.kept_at DESC LIMIT {LOG_LIMIT}"
        );
        let kept = |mut row: Row| {
            let (pod, step, partition) = (row.text()?, row.text()?, row.optional_text());
            Ok(KeptLog { pod, step, partition, kept_at: row.time()?, tail: row.text()? })
        };
        self.fetch(&sql, &[instance_id.into(), namespace.into()]).await?.into_iter().rev().map(kept).collect()
    }
}

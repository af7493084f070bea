//! Who asked for what.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{PAGE_LIMIT, given};
use crate::repository::{Repository, Result, Row};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JournalFilter {
    /// All namespaces if None.
    pub namespace: Option<String>,
    pub job: Option<String>,
    pub instance: Option<i64>,
    /// At most [`PAGE_LIMIT`], which is also the default.
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedAction {
    pub time: Timestamp,
    pub namespace: String,
    pub job: String,
    pub instance_id: i64,
    pub execution_id: i64,
    pub action: String,
    pub actor: Option<String>,
    pub detail: String,
}

impl Repository {
    /// Newest first.
    pub async fn journal_list(&self, filter: &JournalFilter) -> Result<Vec<ListedAction>> {
        let (clause, arguments) = given([
            ("j.namespace = ?", filter.namespace.as_ref().into()),
            ("h.namespace = ?", filter.namespace.as_ref().into()),
            ("h.job = ?", filter.job.as_ref().into()),
            ("j.job_instance_id = ?", filter.instance.into()),
        ]);
        let sql = format!(
            "SELECT j.recorded_at, j.namespace, h.job, j.job_instance_id, j.job_execution_id, j.action, j.actor, j.detail \
             FROM tranche_journal j JOIN tranche_execution h \
             ON h.job_execution_id = j.job_execution_id AND h.job_instance_id = j.job_instance_id \
             {clause} ORDER BY j.recorded_at DESC, j.revision DESC LIMIT {}",
            filter.limit.unwrap_or(PAGE_LIMIT).min(PAGE_LIMIT)
        );
        let listed = |mut row: Row| {
            Ok(ListedAction {
                time: row.time()?,
                namespace: row.text()?,
                job: row.text()?,
                instance_id: row.long()?,
                execution_id: row.long()?,
                action: row.text()?,
                actor: row.optional_text(),
                detail: row.text()?,
            })
        };
        self.fetch(&sql, &arguments).await?.into_iter().map(listed).collect()
    }
}

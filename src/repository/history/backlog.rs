//! The notifications that have not arrived.

use jiff::Timestamp;

use crate::repository::{Repository, Result, Row};

pub struct Backlog {
    pub channel: String,
    /// `pending` or `dead`.
    pub state: String,
    pub events: u64,
    pub oldest: Timestamp,
}

impl Repository {
    pub async fn outbox_backlog(&self) -> Result<Vec<Backlog>> {
        let sql = "SELECT aggregatetype, state, count(*), min(created_at) FROM tranche_outbox \
                   WHERE state IN ('pending', 'dead') GROUP BY aggregatetype, state";
        let backlog = |mut row: Row| {
            Ok(Backlog { channel: row.text()?, state: row.text()?, events: row.count(), oldest: row.time()? })
        };
        self.fetch(sql, &[]).await?.into_iter().map(backlog).collect()
    }
}

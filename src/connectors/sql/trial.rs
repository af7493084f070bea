//! Trying the cheap way to write first, on PostgreSQL, where an error would otherwise end the transaction.

use crate::db::{Connection, DbError};

pub struct Trial {
    can_undo: bool,
}

impl Trial {
    /// One that cannot be undone costs nothing, and passes every error on.
    pub async fn begin(connection: &mut Connection, can_undo: bool) -> Result<Trial, DbError> {
        if can_undo {
            connection.script("SAVEPOINT tranche_trial").await?;
        }
        Ok(Trial { can_undo })
    }

    /// Whether the write stands. It is undone after an error that `calls_for_another_way`.
    pub async fn end(
        self,
        connection: &mut Connection,
        outcome: Result<(), DbError>,
        calls_for_another_way: fn(&DbError) -> bool,
    ) -> Result<bool, DbError> {
        match outcome {
            Ok(()) if self.can_undo => connection.script("RELEASE tranche_trial").await.map(|()| true),
            Err(error) if self.can_undo && calls_for_another_way(&error) => {
                connection.script("ROLLBACK TO tranche_trial; RELEASE tranche_trial").await.map(|()| false)
            }
            outcome => outcome.map(|()| true),
        }
    }
}

//! Where ids come from. They are drawn as Spring Batch draws them, so that both can use the same tables.

use super::{Repository, Result, Row};
use crate::db::{Connection, Dialect};

#[derive(Clone, Copy, Debug)]
pub enum Sequence {
    Instance,
    Execution,
    StepExecution,
}

impl Sequence {
    fn name(self) -> &'static str {
        match self {
            Self::Instance => "BATCH_JOB_INSTANCE_SEQ",
            Self::Execution => "BATCH_JOB_EXECUTION_SEQ",
            Self::StepExecution => "BATCH_STEP_EXECUTION_SEQ",
        }
    }
}

impl Repository {
    pub async fn next_id(&self, sequence: Sequence) -> Result<i64> {
        let mut session = self.pool.session().await?;
        let id = next_id(&mut session, sequence).await;
        session.finish(id)
    }
}

pub(super) async fn next_id(connection: &mut Connection, sequence: Sequence) -> Result<i64> {
    let name = sequence.name();
    let query = match connection.dialect() {
        Dialect::Postgres => format!("SELECT nextval('{name}')"),
        Dialect::MariaDb => format!("SELECT NEXTVAL({name})"),
        Dialect::Sqlite => format!("UPDATE {name} SET ID = ID + 1 RETURNING ID"),
        Dialect::MySql => {
            connection.execute(&format!("UPDATE {name} SET ID = LAST_INSERT_ID(ID + 1)"), &[]).await?;
            "SELECT CAST(LAST_INSERT_ID() AS SIGNED)".to_owned()
        }
    };
    Row::from(connection.fetch(&query, &[]).await?.concat()).long()
}

pub(super) async fn create(connection: &mut Connection) -> Result<()> {
    for name in [Sequence::Instance, Sequence::Execution, Sequence::StepExecution].map(Sequence::name) {
        match connection.dialect() {
            Dialect::Postgres => connection.script(&format!("CREATE SEQUENCE IF NOT EXISTS {name}")).await?,
            Dialect::MariaDb => connection.script(&format!("CREATE SEQUENCE IF NOT EXISTS {name} NOCACHE")).await?,
            Dialect::MySql | Dialect::Sqlite => {
                let columns = "ID BIGINT NOT NULL, UNIQUE_KEY CHAR(1) NOT NULL UNIQUE";
                connection.script(&format!("CREATE TABLE IF NOT EXISTS {name} ({columns})")).await?;
                if connection.fetch(&format!("SELECT ID FROM {name}"), &[]).await?.is_empty() {
                    connection.script(&format!("INSERT INTO {name} (ID, UNIQUE_KEY) VALUES (0, '0')")).await?;
                }
            }
        }
    }
    Ok(())
}

/// Version 5 draws instance ids from BATCH_JOB_SEQ, so ours would collide with its own.
pub(super) async fn are_of_version_5(connection: &mut Connection) -> Result<bool> {
    let mut exists = async |name: &str| match connection.fetch(&format!("SELECT 1 FROM {name}"), &[]).await {
        Err(error) if error.is_missing_table() => Ok(false),
        result => result.map(|_| true),
    };
    Ok(exists("BATCH_JOB_SEQ").await? && !exists(Sequence::Instance.name()).await?)
}

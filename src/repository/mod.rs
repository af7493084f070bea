//! The JobRepository: Spring Batch's tables, and Tranche's own beside them.
//!
//! The truth about an instance is its [`Run`](crate::plan::Run), one document with a revision. Saving it also writes
//! the planner's changes to the `BATCH_*` rows, in the same transaction, so the two never disagree. The SQL is
//! written once for all four databases.

mod attempts;
mod dead_letters;
mod executions;
mod history;
mod journal;
mod letter_list;
mod loans;
mod lock;
mod migrations;
mod outbox;
mod partitions;
mod pool;
mod retention;
mod row;
mod runs;
mod schedules;
mod sequences;
mod spring;
mod spring_steps;

pub use history::*;
pub use letter_list::{LetterFilter, ListedLetter};
pub use lock::Lock;
pub use outbox::{Delivery, OutboxRow};
pub use runs::{ActiveRun, Counted, Save, Stored, Unfinished};
pub use sequences::Sequence;
pub use spring::job_key;

use self::{pool::Pool, row::Row};
use crate::{
    api::Notifications,
    db::{Address, DbError, Query},
    record::Value,
};

pub struct Repository {
    pool: Pool,
    uuid: String,
    notifications: Option<Notifications>,
}

#[derive(Debug, thiserror::Error)]
pub enum RepositoryError {
    #[error("the repository failed: {0}")]
    Database(DbError),
    #[error("the repository cannot be used: {0}")]
    Unusable(String),
}

pub type Result<T> = std::result::Result<T, RepositoryError>;

impl RepositoryError {
    /// Whether the repository is only away for now.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Database(error) if error.class().is_some_and(|class| class.is_transient()))
    }
}

impl From<DbError> for RepositoryError {
    fn from(error: DbError) -> Self {
        Self::Database(error)
    }
}

impl Repository {
    /// Opens the repository, and creates or upgrades its tables.
    pub async fn open(url: &str) -> Result<Self> {
        let pool = Pool::new(Address::parse(url)?.creating())?;
        let uuid = migrations::apply(&pool).await?;
        Ok(Self { pool, uuid, notifications: None })
    }

    /// Opens a repository for reading its history. Nothing is created or upgraded.
    pub async fn open_existing(url: &str) -> Result<Self> {
        let address = Address::parse(url)?.read_only();
        if let Some(file) = address.sqlite_path().filter(|file| !file.exists()) {
            return Err(RepositoryError::Unusable(format!("there is no file {}", file.display())));
        }
        let pool = Pool::new(address)?;
        let uuid = migrations::check(&pool).await?;
        Ok(Self { pool, uuid, notifications: None })
    }

    pub fn uuid(&self) -> &str {
        &self.uuid
    }

    /// Whether it is a file, which only one operator can use.
    pub fn is_embedded(&self) -> bool {
        self.pool.address().sqlite_path().is_some()
    }

    async fn fetch(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        self.fetch_query(&Query::with_arguments(sql, arguments)).await
    }

    async fn fetch_query(&self, query: &Query) -> Result<Vec<Row>> {
        let mut session = self.pool.session().await?;
        let rows = session.fetch_query(query).await;
        Ok(session.finish(rows)?.into_iter().map(Row::from).collect())
    }

    /// Says how many rows it matched.
    async fn execute(&self, sql: &str, arguments: &[Value]) -> Result<u64> {
        let mut session = self.pool.session().await?;
        let matched = session.execute(sql, arguments).await;
        Ok(session.finish(matched)?)
    }

    async fn fetch_one(&self, sql: &str, arguments: &[Value]) -> Result<Option<Row>> {
        Ok(self.fetch(sql, arguments).await?.into_iter().next())
    }
}

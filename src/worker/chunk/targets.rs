//! The databases that a step writes, moved through their transactions together.

use std::{ops::Range, sync::Arc};

use super::{Batch, bisect::Bisection, skips::Skips};
use crate::{
    api::{ChunkStep, Isolation},
    connectors::{self, Database, Error, Result, RowError, Savepoint},
    record::{Chunk, Schema},
    worker::{Attempt, Halt, Ledger},
};

pub struct Targets {
    /// It has the first database.
    pub ledger: Ledger,
    /// These commit before it, so at least once.
    others: Vec<Box<dyn Database>>,
    writers: Vec<SqlWriter>,
    stride: usize,
}

#[derive(Clone, Copy)]
struct SqlWriter {
    /// Among the step's writers.
    index: usize,
    database: usize,
    /// By which its database knows it.
    number: usize,
}

impl Targets {
    pub async fn open(attempt: &Attempt, step: &ChunkStep, ledger: Ledger, schema: &Arc<Schema>) -> Result<Self> {
        let mut targets = Self { ledger, others: Vec::new(), writers: Vec::new(), stride: usize::MAX };
        let mut connections = Vec::from_iter(step.checkpoint_connection());
        for (index, writer) in step.writers.iter().enumerate().filter(|_| !schema.columns.is_empty()) {
            let Some(connection) = writer.target.database() else { continue };
            if !connections.contains(&connection) {
                connections.push(connection);
                targets.others.push(connectors::open_database(&attempt.context, connection).await?);
            }
            let database = connections.iter().take_while(|name| **name != connection).count();
            let number = targets.database(database).add_writer(&writer.target, schema).await?;
            targets.writers.push(SqlWriter { index, database, number });
        }
        Ok(targets)
    }

    fn databases(&mut self) -> impl Iterator<Item = &mut Box<dyn Database>> + Send {
        self.ledger.database.iter_mut().chain(&mut self.others)
    }

    fn database(&mut self, index: usize) -> &mut Box<dyn Database> {
        self.databases().nth(index).expect("a writer's database is opened before it")
    }

    pub async fn begin(&mut self, isolation: Option<Isolation>) -> Result<()> {
        for database in self.databases() {
            database.begin(isolation).await?;
        }
        Ok(())
    }

    async fn savepoint(&mut self, action: Savepoint) -> Result<()> {
        for database in self.databases() {
            database.savepoint(action).await?;
        }
        Ok(())
    }

    /// Commits all but the checkpoint's database.
    pub async fn commit_others(&mut self) -> Result<()> {
        for database in &mut self.others {
            database.commit().await?;
        }
        Ok(())
    }

    pub async fn rollback(&mut self) -> Result<()> {
        for database in &mut self.others {
            database.rollback().await?;
        }
        self.ledger.rollback().await
    }

    /// Gives each writer its share of `rows[range]`. An error's hint is an index into `rows`.
    pub async fn write(&mut self, batch: &Batch, rows: &Chunk, range: Range<usize>) -> Result<()> {
        for writer in self.writers.clone() {
            let share = batch.share(writer.index, rows, range.clone());
            if !share.is_empty() {
                self.database(writer.database).write(writer.number, &share).await.map_err(|error| {
                    let hint = error.row.and_then(|row| rows.index_of(*share.origins().get(row)?));
                    error.at_row(hint)
                })?;
            }
        }
        Ok(())
    }

    /// Writes all of `rows` but the bad ones, which it finds under savepoints: the transaction stays one.
    /// Returns their errors, each of which `skips` has taken.
    pub async fn write_around_bad_rows(
        &mut self,
        batch: &Batch,
        rows: &Chunk,
        skips: &mut Skips<'_>,
        is_first_in_transaction: bool,
    ) -> Result<Vec<RowError>, Halt> {
        if is_first_in_transaction {
            self.savepoint(Savepoint::Set).await?;
        }
        let (mut bisection, mut refused) = (Bisection::new(rows.len(), self.stride), Vec::new());
        while let Some(range) = bisection.next_try() {
            match self.write(batch, rows, range.clone()).await {
                Ok(()) => {
                    self.savepoint(Savepoint::Advance).await?;
                    bisection.written(range);
                }
                Err(Error { class: Some(class), message, row, .. }) if !class.is_transient() => {
                    self.savepoint(Savepoint::Undo).await?;
                    if let Some(bad) = bisection.failed(range, row) {
                        let error = RowError { origin: rows.origin(bad), class, message };
                        skips.refuse(&error)?;
                        refused.push(error);
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.stride = if refused.is_empty() { usize::MAX } else { bisection.stride };
        Ok(refused)
    }
}

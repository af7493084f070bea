//! The databases that a step writes, moved through their transactions together.

use std::{borrow::Cow, ops::Range, sync::Arc};

use super::{Batch, batch::remove, bisect::Bisection, skips::Skips};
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

    /// The errors that need no search, in the order of their rows, which it drops.
    async fn screen(&mut self, batch: &Batch, rows: &mut Cow<'_, Chunk>) -> Result<Vec<RowError>> {
        let mut errors = Vec::new();
        for writer in self.writers.clone() {
            let share = batch.share(writer.index, rows, 0..rows.len());
            let refused = self.database(writer.database).screen(writer.number, &share).await?;
            remove(rows, &refused);
            errors.extend(refused);
        }
        errors.sort_by_key(|error| error.origin);
        Ok(errors)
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
        let rows = &mut Cow::Borrowed(rows);
        let mut screened = self.screen(batch, rows).await?.into_iter().peekable();
        let (mut bisection, mut refused) = (Bisection::new(rows.len(), self.stride), Vec::new());
        // In the order of the rows, so that a failure names the first.
        let mut refuse = |error: RowError| skips.refuse(&error).map(|()| refused.push(error));
        let mut has_searched = false;
        while let Some(range) = bisection.next_try() {
            match self.write(batch, rows, range.clone()).await {
                Ok(()) => {
                    self.savepoint(Savepoint::Advance).await?;
                    bisection.written(range);
                }
                Err(Error { class: Some(class), message, row, .. }) if !class.is_transient() => {
                    self.savepoint(Savepoint::Undo).await?;
                    if let Some(bad) = bisection.failed(range, row) {
                        let origin = rows.origin(bad);
                        while let Some(earlier) = screened.next_if(|error| error.origin < origin) {
                            refuse(earlier)?;
                        }
                        refuse(RowError { origin, class, message })?;
                        has_searched = true;
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
        screened.try_for_each(refuse)?;
        self.stride = if has_searched { bisection.stride } else { usize::MAX };
        Ok(refused)
    }
}

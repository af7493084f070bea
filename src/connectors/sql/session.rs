//! The session in which a step writes: its transactions, its writers and its checkpoint.

use std::sync::Arc;

use async_trait::async_trait;

use super::checkpoint::CheckpointRow;
use super::schema_of;
use super::spares::{Loan, Use};
use super::statement::{self, Statement};
use super::statement_writer::StatementWriter;
use super::table::TableWriter;
use crate::api::{Delivery, Isolation, Target};
use crate::connectors::{Checkpoint, Context, Database, Error, Result, RowError, Savepoint};
use crate::db::Dialect;
use crate::protocol::CheckpointId;
use crate::record::{Chunk, Schema};

pub async fn open_database(context: &Arc<Context>, connection_name: &str) -> Result<Box<dyn Database>> {
    Ok(Box::new(Session {
        connection: Loan::open(context, connection_name, Use::Writing).await?,
        context: context.clone(),
        name: connection_name.to_owned(),
        isolation: None,
        isolating: false,
        checkpoint: None,
        writers: Vec::new(),
    }))
}

pub struct Session {
    context: Arc<Context>,
    name: String,
    connection: Loan,
    /// The session's level, once it has been set.
    isolation: Option<Isolation>,
    /// Whether the open transaction is looking for its bad rows.
    isolating: bool,
    checkpoint: Option<CheckpointRow>,
    writers: Vec<Writer>,
}

enum Writer {
    Table(Box<TableWriter>),
    Statement(Box<StatementWriter>),
}

impl Session {
    async fn set_isolation(&mut self, isolation: Isolation) -> Result<()> {
        if self.isolation.replace(isolation) == Some(isolation) {
            return Ok(());
        }
        let level = match isolation {
            Isolation::ReadCommitted => "READ COMMITTED",
            Isolation::RepeatableRead => "REPEATABLE READ",
            Isolation::Serializable => "SERIALIZABLE",
        };
        let sql = match self.connection.dialect() {
            // A commit that was reported must outlive a crash of the server, whatever its default is.
            Dialect::Postgres => format!(
                "SET default_transaction_isolation = '{level}'; \
                 SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
            ),
            Dialect::MySql | Dialect::MariaDb => format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}"),
            Dialect::Sqlite => return Ok(()),
        };
        Ok(self.connection.script(&sql).await?)
    }

    fn refuse_if_read_only(&self) -> Result<()> {
        match self.context.connection(&self.name)?.read_only {
            true => Err(Error::fatal(format!("connection {:?} is readOnly, and this step writes to it", self.name))),
            false => Ok(()),
        }
    }
}

#[async_trait]
impl Database for Session {
    async fn claim(&mut self, id: &CheckpointId) -> Result<Checkpoint> {
        self.refuse_if_read_only()?;
        self.set_isolation(Isolation::ReadCommitted).await?;
        let table = self.context.connection(&self.name)?.checkpoint_table.as_deref();
        let writers = self.context.assignment.step.chunk().map_or(&[][..], |chunk| &chunk.writers);
        let target = match writers {
            [only] => match &only.target {
                Target::Table(table) if only.when.is_none() => Some(table.name.as_str()),
                _ => None,
            },
            _ => None,
        };
        let row = CheckpointRow::open(&mut self.connection, table, id.clone()).await?;
        row.refuse_if_behind(&mut self.connection, &self.context.assignment.done).await?;
        let checkpoint = row.claim(&mut self.connection, target).await?;
        self.checkpoint = Some(row);
        Ok(checkpoint)
    }

    async fn save(&mut self, next: &Checkpoint) -> Result<()> {
        let row = self.checkpoint.as_ref().ok_or_else(|| Error::fatal("the checkpoint was never claimed"))?;
        row.save(&mut self.connection, next).await
    }

    async fn begin(&mut self, isolation: Option<Isolation>) -> Result<()> {
        self.set_isolation(isolation.unwrap_or(Isolation::ReadCommitted)).await?;
        self.isolating = false;
        Ok(self.connection.begin().await?)
    }

    async fn commit(&mut self) -> Result<()> {
        self.connection.commit().await?;
        self.connection.rest();
        Ok(())
    }

    async fn rollback(&mut self) -> Result<()> {
        Ok(self.connection.rollback().await?)
    }

    async fn savepoint(&mut self, action: Savepoint) -> Result<()> {
        self.isolating = true;
        let sql = match (action, self.connection.dialect()) {
            (Savepoint::Set, Dialect::Postgres) => "SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT tranche_rows",
            (Savepoint::Set, _) => "SAVEPOINT tranche_rows",
            (Savepoint::Advance, _) => "RELEASE SAVEPOINT tranche_rows; SAVEPOINT tranche_rows",
            (Savepoint::Undo, _) => "ROLLBACK TO SAVEPOINT tranche_rows",
        };
        Ok(self.connection.script(sql).await?)
    }

    async fn add_writer(&mut self, target: &Target, schema: &Arc<Schema>) -> Result<usize> {
        self.refuse_if_read_only()?;
        let (assignment, number) = (&self.context.assignment, self.writers.len());
        self.writers.push(match target {
            Target::Table(table) => {
                let exactly_once = assignment.step.chunk().is_none_or(|chunk| chunk.delivery == Delivery::ExactlyOnce);
                Writer::Table(Box::new(TableWriter::open(&mut self.connection, table, schema, exactly_once).await?))
            }
            Target::Sql(sql) => Writer::Statement(Box::new(
                StatementWriter::open(&mut self.connection, &sql.statement, schema, &assignment.variables, number)
                    .await?,
            )),
            _ => return Err(Error::fatal("this writer is not in a database")),
        });
        Ok(number)
    }

    async fn write(&mut self, writer: usize, rows: &Chunk) -> Result<()> {
        match &mut self.writers[writer] {
            _ if rows.is_empty() => Ok(()),
            Writer::Table(table) => table.write(&mut self.connection, rows, self.isolating).await,
            Writer::Statement(statement) => statement.write(&mut self.connection, rows).await,
        }
    }

    async fn screen(&mut self, writer: usize, rows: &Chunk) -> Result<Vec<RowError>> {
        match &self.writers[writer] {
            Writer::Table(table) => table.screen(&mut self.connection, rows).await,
            Writer::Statement(_) => Ok(Vec::new()),
        }
    }

    fn commits_by_itself(&self, statement: &str) -> bool {
        let dialect = self.connection.dialect();
        statement::parse(statement)
            .is_ok_and(|sql| Statement::new(&sql, dialect).is_ok_and(|it| it.commits_by_itself()))
    }

    async fn execute(&mut self, statement: &str) -> Result<u64> {
        let sql = statement::parse(statement)?;
        let statement = Statement::new(&sql, self.connection.dialect())?;
        if !statement.changes_rows() {
            self.connection.spoil();
        }
        let count = self.connection.run(&statement.bind(&self.context.assignment.variables)?).await?;
        Ok(if statement.changes_rows() { count } else { 0 })
    }

    async fn query(&mut self, query: &str, most: usize) -> Result<Chunk> {
        let query = statement::bind(query, self.connection.dialect(), &self.context.assignment.variables)?;
        let schema = schema_of(&self.connection.describe(&query).await?);
        if schema.columns.is_empty() {
            return Err(Error::fatal("the statement gives no columns"));
        }
        let (mut rows, mut values) = (self.connection.stream(&query).await?, Vec::new());
        rows.read(&mut values, most).await?;
        rows.finish().await?;
        Ok(Chunk::from_values(Arc::new(schema), values))
    }
}

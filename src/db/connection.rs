//! One session with a database of any dialect.
//!
//! Sessions are in UTC, and statements are prepared once. If a call is cancelled half-way, or fails with the class
//! `connection`, the connection must be dropped.

use std::time::Duration;

use futures::TryFutureExt;
use sqlx::{AssertSqlSafe, Connection as _, Executor};

use super::address::Options;
use super::rows::{AnyStream, untraced};
use super::watchdog::Watchdog;
use super::{Address, DbError, Dialect, PgType, Query, ResultColumn, Rows, mysql, postgres, sqlite};
use crate::api::ErrorClass;
use crate::record::Value;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

enum Driver {
    Postgres(postgres::Session),
    MySql(mysql::Session),
    Sqlite(sqlite::Session),
}

pub struct Connection {
    driver: Driver,
    watchdog: Watchdog,
}

impl Connection {
    pub async fn open(address: &Address) -> Result<Connection, DbError> {
        let late = |_| Err(DbError::new(ErrorClass::Connection, "it does not answer"));
        let opened = tokio::time::timeout(CONNECT_TIMEOUT, Box::pin(Connection::log_in(address))).await;
        opened.unwrap_or_else(late).map_err(|error| error.context(format!("cannot connect to {address}")))
    }

    async fn log_in(address: &Address) -> Result<Connection, DbError> {
        let read_only = address.read_only;
        let (driver, session_id) = match &address.options {
            Options::Postgres(options) => {
                let (session, id) = postgres::Session::open(options, read_only).await?;
                (Driver::Postgres(session), Some(id))
            }
            Options::MySql(options) => {
                let (session, id) = mysql::Session::open(options, read_only).await?;
                (Driver::MySql(session), Some(id))
            }
            Options::Sqlite(options) => (Driver::Sqlite(sqlite::Session::open(options, read_only).await?), None),
        };
        Ok(Connection { driver, watchdog: Watchdog(session_id.map(|id| (address.clone(), id))) })
    }

    /// Says goodbye, which spares the server's log a complaint. Dropping a connection closes it too.
    pub async fn close(self) {
        let goodbye = async {
            match self.driver {
                Driver::Postgres(session) => session.raw.close().await,
                Driver::MySql(session) => session.raw.close().await,
                Driver::Sqlite(session) => session.raw.close().await,
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), goodbye).await;
    }

    pub fn dialect(&self) -> Dialect {
        match &self.driver {
            Driver::Postgres(_) => Dialect::Postgres,
            Driver::MySql(session) => session.dialect,
            Driver::Sqlite(_) => Dialect::Sqlite,
        }
    }

    /// On SQLite this takes the write lock at once: a reader that tries to become a writer later cannot wait for it.
    pub async fn begin(&mut self) -> Result<(), DbError> {
        self.set_in_transaction(true);
        self.script(if self.dialect() == Dialect::Sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" }).await
    }

    pub async fn commit(&mut self) -> Result<(), DbError> {
        self.set_in_transaction(false);
        self.script("COMMIT").await
    }

    /// Ends the transaction, if the database has not done so already.
    pub async fn rollback(&mut self) -> Result<(), DbError> {
        self.set_in_transaction(false);
        match self.script("ROLLBACK").await {
            Err(error) if error.to_string().ends_with("no transaction is active") => Ok(()),
            result => result,
        }
    }

    fn set_in_transaction(&mut self, in_transaction: bool) {
        if let Driver::Postgres(session) = &mut self.driver {
            session.in_transaction = in_transaction;
        }
    }

    /// Runs statements that have no arguments, in one round trip.
    pub async fn script(&mut self, sql: &str) -> Result<(), DbError> {
        let sql = AssertSqlSafe(sql.to_owned());
        let work = async {
            match &mut self.driver {
                Driver::Postgres(session) => session.raw.execute(sql).await.map(drop),
                Driver::MySql(session) => session.raw.execute(sql).await.map(drop),
                Driver::Sqlite(session) => session.raw.execute(sql).await.map(drop),
            }
        };
        self.watchdog.watch(work.err_into()).await
    }

    /// Runs a statement with `?` placeholders, and says how many rows it matched.
    pub async fn execute(&mut self, sql: &str, arguments: &[Value]) -> Result<u64, DbError> {
        self.run(&Query::with_arguments(sql, arguments)).await
    }

    /// Runs a query with `?` placeholders.
    pub async fn fetch(&mut self, sql: &str, arguments: &[Value]) -> Result<Vec<Vec<Value>>, DbError> {
        self.fetch_query(&Query::with_arguments(sql, arguments)).await
    }

    /// Runs a statement, and says how many rows it matched.
    pub async fn run(&mut self, query: &Query) -> Result<u64, DbError> {
        self.stream(query).await?.finish().await
    }

    pub async fn fetch_query(&mut self, query: &Query) -> Result<Vec<Vec<Value>>, DbError> {
        let mut values = Vec::new();
        let count = self.stream(query).await?.read(&mut values, usize::MAX).await?;
        let width = values.len().checked_div(count).unwrap_or(0);
        let mut values = values.into_iter();
        Ok((0..count).map(|_| values.by_ref().take(width).collect()).collect())
    }

    /// Starts a statement. It runs as its rows are read.
    pub async fn stream(&mut self, query: &Query) -> Result<Rows<'_>, DbError> {
        let stream = match &mut self.driver {
            Driver::Postgres(session) => {
                AnyStream::Postgres(self.watchdog.watch(untraced(session.stream(query))).await?)
            }
            Driver::MySql(session) => AnyStream::MySql(untraced(async { session.stream(query) }).await?),
            Driver::Sqlite(session) => AnyStream::Sqlite(session.stream(query).await?),
        };
        Ok(Rows { stream, watchdog: &self.watchdog })
    }

    /// The columns that a query would give. It does not run.
    pub async fn describe(&mut self, query: &Query) -> Result<Vec<ResultColumn>, DbError> {
        match &mut self.driver {
            Driver::Postgres(session) => self.watchdog.watch(session.describe(query)).await,
            Driver::MySql(session) => self.watchdog.watch(session.describe(query)).await,
            Driver::Sqlite(session) => session.describe(query).await,
        }
    }

    /// The types that PostgreSQL would give to a statement's arguments. No other database says.
    pub async fn argument_types(&mut self, query: &Query) -> Result<Vec<String>, DbError> {
        match &mut self.driver {
            Driver::Postgres(session) => self.watchdog.watch(session.argument_types(query)).await,
            _ => Ok(Vec::new()),
        }
    }

    /// Sends rows to a PostgreSQL `COPY ... FROM STDIN (FORMAT binary)`. After an error the caller must roll back.
    pub async fn copy_in(&mut self, statement: &str, types: &[PgType], rows: &[&[Value]]) -> Result<(), DbError> {
        match &mut self.driver {
            Driver::Postgres(session) => self.watchdog.watch(session.copy_in(statement, types, rows)).await,
            _ => Err(DbError::setup("only PostgreSQL has COPY")),
        }
    }
}

//! The repository's few connections.

use std::{
    ops::{Deref, DerefMut},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{RepositoryError, Result};
use crate::db::{Address, Connection, Dialect};

const SERVER_CONNECTIONS: usize = 8;

pub(super) struct Pool {
    address: Address,
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

/// A connection on loan. Unless it is given back with [`Session::finish`] it is closed, so that an error or a
/// cancelled future can never leave a transaction open.
pub(super) struct Session<'a> {
    pool: &'a Pool,
    connection: Connection,
    _permit: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(address: Address) -> Result<Self> {
        if let Some(folder) = address.sqlite_path().and_then(|file| file.parent()) {
            let unusable = |error| RepositoryError::Unusable(format!("cannot create {}: {error}", folder.display()));
            std::fs::create_dir_all(folder).map_err(unusable)?;
        }
        // SQLite has one writer, and a queue here is fairer than its own polling.
        let size = if address.sqlite_path().is_some() { 1 } else { SERVER_CONNECTIONS };
        Ok(Self { address, idle: Mutex::default(), permits: Semaphore::new(size) })
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub async fn session(&self) -> Result<Session<'_>> {
        let permit = self.permits.acquire().await.map_err(|closed| RepositoryError::Unusable(closed.to_string()))?;
        let idle = self.idle().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        Ok(Session { pool: self, connection, _permit: permit })
    }

    async fn connect(&self) -> Result<Connection> {
        let mut connection = Connection::open(&self.address).await?;
        let setup = match connection.dialect() {
            // An operator that freezes in a transaction must not hold a run's row against the other replicas.
            Dialect::Postgres => "SET idle_in_transaction_session_timeout = '15s'",
            Dialect::MySql | Dialect::MariaDb => "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
            Dialect::Sqlite => "PRAGMA synchronous = FULL",
        };
        connection.script(setup).await?;
        Ok(connection)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session<'_> {
    /// Gives the connection back if `result` is a success. After a failure the idle ones are dropped too: a server
    /// that has restarted has ended them all.
    pub fn finish<T, E>(self, result: std::result::Result<T, E>) -> std::result::Result<T, E> {
        match &result {
            Ok(_) => self.pool.idle().push(self.connection),
            Err(_) => self.pool.idle().clear(),
        }
        result
    }
}

impl Deref for Session<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Session<'_> {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

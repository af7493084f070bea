//! Locks that end with the process that holds them, however it ends.

use std::fs::{File, TryLockError};

use super::{Repository, RepositoryError, Result};
use crate::{
    api::digest,
    db::{Address, Connection, Dialect},
    record::Value,
};

/// Held until it is dropped.
pub struct Lock {
    _file: Option<File>,
    _session: Option<Connection>,
}

impl Repository {
    /// None if another process holds the lock `name`.
    pub async fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        try_lock(self.pool.address(), name).await
    }
}

pub(super) async fn try_lock(address: &Address, name: &str) -> Result<Option<Lock>> {
    if let Some(database) = address.sqlite_path() {
        let path = database.with_added_extension(format!("{}.lock", digest(name, 12)));
        let unusable = |error| RepositoryError::Unusable(format!("cannot lock {}: {error}", path.display()));
        let file = File::create(&path).map_err(unusable)?;
        return match file.try_lock() {
            Ok(()) => Ok(Some(Lock { _file: Some(file), _session: None })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
        };
    }
    let mut session = Connection::open(address).await?;
    let sql = match session.dialect() {
        Dialect::Postgres => "SELECT pg_try_advisory_lock(hashtextextended(?, 0))",
        // These locks are the whole server's, and their names are short.
        _ => "SELECT GET_LOCK(MD5(CONCAT(DATABASE(), ?)), 0)",
    };
    let answer = session.fetch(sql, &[format!("tranche {name}").into()]).await?.concat();
    let is_taken = matches!(answer[..], [Value::Boolean(true) | Value::Long(1)]);
    Ok(is_taken.then_some(Lock { _file: None, _session: Some(session) }))
}

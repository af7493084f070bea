//! Sessions that a worker keeps from one partition for the next, with `reusePods`. Logging in costs the server more
//! than a small partition does.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::connect;
use crate::connectors::{Context, Result};
use crate::db::{Connection, Dialect};

/// A session keeps to one use, because a writer changes the settings of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Reading,
    Writing,
}

/// A connection's name, and its use.
type Purpose = (String, Use);

#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Vec<(Purpose, Connection)>>>);

impl Spares {
    fn all(&self) -> MutexGuard<'_, Vec<(Purpose, Connection)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, purpose: &Purpose) -> Option<Connection> {
        self.all().extract_if(.., |(kept_for, _)| kept_for == purpose).next().map(|(_, connection)| connection)
    }
}

/// A session that becomes a spare if it is dropped while at rest, and is closed otherwise.
pub struct Loan {
    connection: Option<Connection>,
    lender: Option<(Spares, Purpose)>,
    is_at_rest: bool,
}

impl Loan {
    pub async fn open(context: &Context, name: &str, used_for: Use) -> Result<Loan> {
        let purpose = (name.to_owned(), used_for);
        let connection = match revive(context.spares.take(&purpose)).await {
            Some(spare) => spare,
            None => connect(context, name).await?,
        };
        let has_more = context.assignment.step.partition.as_ref().is_some_and(|it| it.reuse_pods);
        let lender = has_more.then(|| (context.spares.clone(), purpose));
        Ok(Loan { connection: Some(connection), lender, is_at_rest: false })
    }

    /// Says that no statement or transaction is under way. That holds until the session is next used.
    pub fn rest(&mut self) {
        self.is_at_rest = true;
    }

    /// For a session whose state a user's statement may have changed.
    pub fn spoil(&mut self) {
        self.lender = None;
    }
}

/// Frees the last partition's lock, which also shows whether the session is still alive.
async fn revive(spare: Option<Connection>) -> Option<Connection> {
    let mut connection = spare?;
    let unlock = match connection.dialect() {
        Dialect::Postgres => "SELECT pg_advisory_unlock_all()",
        Dialect::MySql | Dialect::MariaDb => "DO RELEASE_ALL_LOCKS()",
        Dialect::Sqlite => return Some(connection),
    };
    connection.script(unlock).await.ok().map(|()| connection)
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let (Some((spares, purpose)), true) = (self.lender.take(), self.is_at_rest) {
            spares.all().extend(self.connection.take().map(|connection| (purpose, connection)));
        }
    }
}

const HELD: &str = "a loan has its connection until it ends";

impl From<Loan> for Connection {
    fn from(mut loan: Loan) -> Connection {
        loan.connection.take().expect(HELD)
    }
}

impl Deref for Loan {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection.as_ref().expect(HELD)
    }
}

impl DerefMut for Loan {
    fn deref_mut(&mut self) -> &mut Connection {
        self.is_at_rest = false;
        self.connection.as_mut().expect(HELD)
    }
}

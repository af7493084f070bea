//! Tells a slow statement from a dead server.
//!
//! The drivers offer no TCP keepalive, so a server that vanishes without closing its sockets would be awaited for
//! ever. While an answer is overdue, a second connection asks now and then whether the session still exists.

use std::time::Duration;

use futures::future::BoxFuture;

use super::{Address, Connection, DbError, Dialect};
use crate::api::ErrorClass;

const PATIENCE: Duration = Duration::from_secs(30);

/// The session to ask after. There is none on SQLite, or while logging in, which has its own time limit.
#[derive(Default)]
pub(super) struct Watchdog(pub(super) Option<(Address, i64)>);

impl Watchdog {
    pub(super) async fn watch<T>(&self, work: impl Future<Output = Result<T, DbError>>) -> Result<T, DbError> {
        let Some((address, session)) = &self.0 else { return work.await };
        let death = async {
            let mut misses = 0;
            while misses < 2 {
                tokio::time::sleep(PATIENCE).await;
                let answer = tokio::time::timeout(PATIENCE, session_exists(address, *session)).await;
                misses = if answer == Ok(true) { 0 } else { misses + 1 };
            }
        };
        tokio::select! {
            biased;
            result = work => result,
            () = death => Err(DbError::new(ErrorClass::Connection, format!("{address} has stopped answering"))),
        }
    }
}

fn session_exists(address: &Address, session: i64) -> BoxFuture<'_, bool> {
    Box::pin(async move {
        let answer = async {
            let mut probe = Connection::open(address).await?;
            let sql = match probe.dialect() {
                Dialect::Postgres => "SELECT 1 FROM pg_stat_activity WHERE pid = ?",
                _ => "SELECT 1 FROM information_schema.processlist WHERE id = ?",
            };
            let rows = probe.fetch(sql, &[session.into()]).await;
            probe.close().await;
            rows
        };
        match answer.await {
            Ok(rows) => !rows.is_empty(),
            // A server that refuses, because it is full perhaps, is alive.
            Err(error) => error.class() != Some(ErrorClass::Connection),
        }
    })
}

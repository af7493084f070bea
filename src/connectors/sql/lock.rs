//! Cutting off a partition's last worker.
//!
//! The checkpoint's epoch stops a predecessor from committing, but one that is frozen in mid-transaction keeps its
//! row locks, and no timeout of the server ends it. So each worker's session holds a named lock for its partition,
//! by which a successor finds that session and ends it. SQLite has no sessions to end.

use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::api::ErrorClass;
use crate::connectors::{Error, Result};
use crate::db::{Connection, Dialect, convert_exactly};
use crate::record::{Type, Value};

/// A session that may not be ended could be closing by itself.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(20);

/// Takes the lock of this name, for as long as the session lasts.
pub async fn seize(connection: &mut Connection, name: &str) -> Result<()> {
    let hash = Sha256::digest(name).iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte)) >> 1;
    let (key, take, find_holder) = match connection.dialect() {
        Dialect::Sqlite => return Ok(()),
        Dialect::Postgres => (
            Value::Long(hash.cast_signed()),
            "SELECT pg_try_advisory_lock(CAST(? AS bigint))",
            "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1 \
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) \
             AND (classid::bigint << 32 | objid::bigint) = ?",
        ),
        Dialect::MySql | Dialect::MariaDb => {
            (format!("tranche-{hash:x}").into(), "SELECT GET_LOCK(?, 0)", "SELECT IS_USED_LOCK(?)")
        }
    };
    let start = Instant::now();
    while number(connection, take, &key).await? != Some(1) {
        let Some(holder) = number(connection, find_holder, &key).await? else { continue };
        let end = match connection.dialect() {
            Dialect::Postgres => format!("SELECT pg_terminate_backend({holder})"),
            _ => format!("KILL {holder}"),
        };
        match connection.script(&end).await {
            Err(error) if error.class() == Some(ErrorClass::Connection) => return Err(error.into()),
            Err(error)
                if start.elapsed() > PATIENCE && number(connection, find_holder, &key).await? == Some(holder) =>
            {
                return Err(Error::fatal(format!(
                    "session {holder} of an earlier worker still holds this partition, and this user may not end it \
                     ({error}). Have an administrator run: {end}"
                )));
            }
            _ => tokio::time::sleep(POLL).await,
        }
    }
    Ok(())
}

async fn number(connection: &mut Connection, sql: &str, key: &Value) -> Result<Option<i64>> {
    let rows = connection.fetch(sql, std::slice::from_ref(key)).await?;
    Ok(convert_exactly(rows.first().map_or(&Value::Null, |row| &row[0]), Type::Long)?.as_long())
}

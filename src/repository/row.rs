//! Values on their way into and out of the repository's columns.

use jiff::{Timestamp, tz::TimeZone};
use serde::{Serialize, de::DeserializeOwned};

use super::{RepositoryError, Result};
use crate::{
    api::abridge,
    db::{Connection, DbError},
    record::{Type, Value},
};

/// Rows in one INSERT. Their arguments stay within every database's limit.
const BATCH: usize = 200;

/// A result row, read from left to right.
pub(super) struct Row(std::vec::IntoIter<Value>);

impl From<Vec<Value>> for Row {
    fn from(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }
}

impl Row {
    pub fn optional_long(&mut self) -> Option<i64> {
        self.0.next()?.as_long()
    }

    pub fn long(&mut self) -> Result<i64> {
        self.optional_long().ok_or_else(|| damaged("a number is missing"))
    }

    pub fn optional_text(&mut self) -> Option<String> {
        self.0.next()?.as_str().map(str::to_owned)
    }

    pub fn text(&mut self) -> Result<String> {
        self.optional_text().ok_or_else(|| damaged("a text is missing"))
    }

    /// A word that is the serde name of a variant.
    pub fn variant<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_value(self.text()?.into()).map_err(damaged)
    }

    pub fn count(&mut self) -> u64 {
        self.optional_long().unwrap_or_default().unsigned_abs()
    }

    /// SQLite gives a computed time as text.
    pub fn optional_time(&mut self) -> Option<Timestamp> {
        match self.0.next()?.cast(Type::Timestamp) {
            Ok(Value::Timestamp(time)) => time.to_jiff().ok(),
            _ => None,
        }
    }

    pub fn time(&mut self) -> Result<Timestamp> {
        self.optional_time().ok_or_else(|| damaged("a time is missing"))
    }

    pub fn optional_json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.optional_text().map(|text| serde_json::from_str(&text)).transpose().map_err(damaged)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.optional_json()?.ok_or_else(|| damaged("a document is missing"))
    }
}

pub(super) fn damaged(why: impl std::fmt::Display) -> RepositoryError {
    RepositoryError::Unusable(format!("a stored row is damaged: {why}"))
}

/// Times are stored in UTC, with no zone, as Spring Batch's columns have none.
pub(super) fn time(time: Timestamp) -> Value {
    TimeZone::UTC.to_datetime(time).into()
}

/// NULL, which the column then refuses, for a document that JSON cannot hold.
pub(super) fn json(document: &impl Serialize) -> Value {
    serde_json::to_string(document).ok().into()
}

/// Text from outside, cut to `limit` bytes. PostgreSQL cannot store a NUL.
pub(super) fn prose(text: &str, limit: usize) -> Value {
    abridge(&text.replace('\0', "\\0"), limit).into()
}

pub(super) fn count(count: u64) -> Value {
    Value::Long(count.try_into().unwrap_or(i64::MAX))
}

/// Inserts `rows` into `target`, a table with its column list, in few round trips.
pub(super) async fn insert<const WIDTH: usize>(
    connection: &mut Connection,
    target: &str,
    rows: &[[Value; WIDTH]],
) -> std::result::Result<(), DbError> {
    let placeholders = format!("({})", ["?"; WIDTH].join(", "));
    for batch in rows.chunks(BATCH) {
        let sql = format!("INSERT INTO {target} VALUES {}", vec![placeholders.as_str(); batch.len()].join(", "));
        connection.execute(&sql, batch.as_flattened()).await?;
    }
    Ok(())
}

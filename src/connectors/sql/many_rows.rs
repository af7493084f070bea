//! Inserting a chunk by statements of many rows each, on MySQL, MariaDB and SQLite.

use super::batches;
use crate::connectors::{Error, Result};
use crate::db::{Connection, Query};
use crate::record::Value;

/// Larger statements take longer to prepare than they save.
const MOST_ROWS: usize = 256;

/// SQLite's limit, and half of MySQL's.
const MOST_ARGUMENTS: usize = 32_766;

/// How many rows of this size stay well inside MariaDB's default `max_allowed_packet` of 16 MiB.
pub fn rows_in_a_packet(rows: &[&[Value]]) -> usize {
    let row_size = |row: &&[Value]| row.iter().map(Value::byte_size).sum::<usize>();
    (4 << 20) / rows.iter().map(row_size).max().unwrap_or(0).max(1)
}

/// `statement` binds `width` arguments for each row.
pub async fn insert(
    connection: &mut Connection,
    rows: &[&[Value]],
    width: usize,
    statement: impl Fn(&[&[Value]]) -> Query,
) -> Result<()> {
    let mut first = 0;
    for batch in batches(rows, MOST_ROWS.min(MOST_ARGUMENTS / width.max(1)).min(rows_in_a_packet(rows))) {
        connection.run(&statement(batch)).await.map_err(|error| blame(error.into(), first))?;
        first += batch.len();
    }
    Ok(())
}

/// The server counts the rows of one statement, which would mean nothing to the user. `first` is the place of its first.
fn blame(error: Error, first: usize) -> Error {
    match error.message.rsplit_once(" at row ").and_then(|(reason, row)| Some((reason, row.parse::<usize>().ok()?))) {
        Some((reason, row)) => Error { message: reason.to_owned(), row: (first + row).checked_sub(1), ..error },
        None => error,
    }
}

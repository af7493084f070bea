//! A query that runs once, and is read as slowly as its rows are written.

use tokio::sync::mpsc;

use super::comma_separated;
use crate::connectors::{Error, Limit, Result};
use crate::db::{Connection, Dialect, Query, Rows};
use crate::record::Value;

const BATCH: Limit = Limit { rows: 1024, bytes: 256 << 10 };

/// The most rows that are read between two looks at their size.
const STEP: usize = 128;

/// Rows in a flat buffer.
#[derive(Default)]
pub struct Batch {
    pub values: Vec<Value>,
    /// Of the values, when they were read.
    pub bytes: usize,
    /// The query has no more.
    pub last: bool,
}

/// Reads until either bound is passed, but not fewer than `least` rows.
pub async fn read_batch(rows: &mut Rows<'_>, width: usize, limit: Limit, least: usize) -> Result<Batch> {
    // All at once: a buffer that doubles its way up leaves as much again in pieces.
    let mut values = Vec::with_capacity(width * limit.rows.min(limit.bytes / (width * size_of::<Value>()) + STEP));
    let (mut count, mut bytes) = (0, 0);
    while count < least || (count < limit.rows && bytes < limit.bytes) {
        // The steps grow, so that a few large rows are noticed before many are held.
        let step = (count + 2).min(STEP).min(limit.rows.max(least) - count);
        let read = rows.read(&mut values, step).await?;
        bytes += values[count * width..].iter().map(Value::byte_size).sum::<usize>();
        count += read;
        if values.len() != count * width {
            return Err(Error::fatal("the query's columns have changed while it was being read"));
        }
        if read < step {
            return Ok(Batch { values, bytes, last: true });
        }
    }
    Ok(Batch { values, bytes, last: false })
}

/// A task owns the connection, and ends when the cursor is dropped.
pub struct Cursor(mpsc::Receiver<Result<Batch>>);

impl Cursor {
    pub async fn open(mut connection: Connection, mut query: Query, width: usize) -> Result<Cursor> {
        if connection.dialect() == Dialect::Sqlite {
            query = copy_aside(&mut connection, &query).await?;
        }
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => return,
                result = stream(&mut connection, &query, width, &sender) => if let Err(error) = result {
                    let _ = sender.send(Err(error)).await;
                },
            }
            connection.close().await;
        });
        Ok(Cursor(receiver))
    }

    pub async fn next(&mut self) -> Result<Batch> {
        self.0.recv().await.unwrap_or_else(|| Err(Error::fatal("the cursor ended before its last row")))
    }
}

async fn stream(
    connection: &mut Connection,
    query: &Query,
    width: usize,
    to: &mpsc::Sender<Result<Batch>>,
) -> Result<()> {
    let mut rows = connection.stream(query).await?;
    loop {
        let batch = read_batch(&mut rows, width, BATCH, 1).await?;
        let last = batch.last;
        if to.send(Ok(batch)).await.is_err() || last {
            return Ok(());
        }
    }
}

/// An open SQLite query would keep every writer out of the file, this step's own too. A temporary table is a file apart.
async fn copy_aside(connection: &mut Connection, query: &Query) -> Result<Query> {
    let columns = connection.describe(query).await?;
    let definitions = columns.iter().enumerate().map(|(index, column)| match column.declared.as_str() {
        "" => format!("c{index}"),
        // Outside a STRICT table, ANY would turn text into numbers.
        declared if declared.eq_ignore_ascii_case("ANY") => format!("c{index}"),
        declared => format!("c{index} {}", Dialect::Sqlite.quote(declared)),
    });
    connection.script(&format!("CREATE TEMPORARY TABLE tranche_rows ({})", comma_separated(definitions))).await?;
    connection.run(Query::new("INSERT INTO temp.tranche_rows ").append(query)).await?;
    Ok(Query::new("SELECT * FROM temp.tranche_rows ORDER BY rowid"))
}

//! The answer to a statement, taken from the wire as it is asked for.

use futures::TryStreamExt;
use futures::stream::BoxStream;
use sqlx::{Database, Either, Row};
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

use super::watchdog::Watchdog;
use super::{DbError, mysql, postgres, sqlite};
use crate::record::{Type, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultColumn {
    pub name: String,
    /// `Type::Null` where the database does not say, as for an expression on SQLite.
    pub kind: Type,
    /// Whether `>` and ORDER BY agree on it. They do not for MySQL's ENUM and SET.
    pub compares_as_sorted: bool,
    /// On SQLite, the type that it was declared with.
    pub declared: String,
}

/// How one driver's rows become values. An implementation is the decoder of one column.
pub(super) trait Decoder: Sized + Send {
    type Database: Database;

    fn resolve(column: &<Self::Database as Database>::Column) -> Self;

    /// Stores the value in `slot`, which is NULL.
    fn decode(&self, raw: <Self::Database as Database>::ValueRef<'_>, slot: &mut Value) -> Result<(), DbError>;

    fn rows_matched(result: &<Self::Database as Database>::QueryResult) -> u64;
}

type Answer<'a, D> = BoxStream<'a, sqlx::Result<Either<<D as Database>::QueryResult, <D as Database>::Row>>>;

pub(super) struct Stream<'a, D: Decoder> {
    answer: Answer<'a, D::Database>,
    /// Resolved at the first row, unless the driver knew better beforehand.
    decoders: Vec<D>,
    matched: u64,
    ended: bool,
}

impl<'a, D: Decoder> Stream<'a, D>
where
    usize: sqlx::ColumnIndex<<D::Database as Database>::Row>,
{
    pub(super) fn new(answer: Answer<'a, D::Database>, decoders: Vec<D>) -> Self {
        Stream { answer, decoders, matched: 0, ended: false }
    }

    async fn read(&mut self, values: &mut Vec<Value>, limit: usize) -> Result<usize, DbError> {
        let mut count = 0;
        while count < limit && !self.ended {
            match self.answer.try_next().await? {
                None => self.ended = true,
                Some(Either::Left(result)) => self.matched += D::rows_matched(&result),
                Some(Either::Right(row)) => {
                    self.decode(&row, values)?;
                    count += 1;
                }
            }
        }
        Ok(count)
    }

    fn decode(&mut self, row: &<D::Database as Database>::Row, values: &mut Vec<Value>) -> Result<(), DbError> {
        if self.decoders.len() != row.len() {
            self.decoders = row.columns().iter().map(D::resolve).collect();
        }
        let start = values.len();
        values.resize_with(start + self.decoders.len(), Value::default);
        for (index, (decoder, slot)) in self.decoders.iter().zip(&mut values[start..]).enumerate() {
            decoder.decode(row.try_get_raw(index)?, slot)?;
        }
        Ok(())
    }
}

/// A driver's stream enters the span in which it was made or first read, twice for each row.
pub(super) fn untraced<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    work.with_subscriber(Dispatch::none())
}

pub(super) enum AnyStream<'a> {
    Postgres(Stream<'a, postgres::PgDecoder>),
    MySql(Stream<'a, mysql::MySqlType>),
    Sqlite(Stream<'a, sqlite::SqliteType>),
}

pub struct Rows<'a> {
    pub(super) stream: AnyStream<'a>,
    pub(super) watchdog: &'a Watchdog,
}

impl Rows<'_> {
    /// Appends up to `limit` rows to a flat buffer, and says how many. Fewer than `limit` means the end.
    pub async fn read(&mut self, values: &mut Vec<Value>, limit: usize) -> Result<usize, DbError> {
        match &mut self.stream {
            AnyStream::Postgres(stream) => self.watchdog.watch(untraced(stream.read(values, limit))).await,
            AnyStream::MySql(stream) => self.watchdog.watch(untraced(stream.read(values, limit))).await,
            AnyStream::Sqlite(stream) => stream.read(values, limit).await,
        }
    }

    /// Discards the rows that are left, and says how many rows the statement matched.
    pub async fn finish(mut self) -> Result<u64, DbError> {
        let mut discarded = Vec::new();
        while self.read(&mut discarded, 1000).await? == 1000 {
            discarded.clear();
        }
        Ok(match self.stream {
            AnyStream::Postgres(stream) => stream.matched,
            AnyStream::MySql(stream) => stream.matched,
            AnyStream::Sqlite(stream) => stream.matched,
        })
    }
}

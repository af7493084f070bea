//! What the worker asks of an SQL database.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Checkpoint, Result, RowError};
use crate::{
    api::{Isolation, Target},
    protocol::CheckpointId,
    record::{Chunk, Schema},
};

/// One session. A chunk is `begin`, `write` for each writer, `save` and `commit`.
///
/// After an error that blames the data or a conflict, the session is rolled back (or back to its savepoint) and used
/// again. After any other, or a call that was cancelled, it is dropped, and a new one claims the checkpoint.
#[async_trait]
pub trait Database: Send {
    /// Takes the partition over, in a transaction of its own: cuts off whoever holds it (be it this worker's own
    /// lost session), waits for a commit in flight, raises the epoch, and returns what is committed. Fails with
    /// [`super::Error::replaced`] if a later attempt has been here.
    async fn claim(&mut self, id: &CheckpointId) -> Result<Checkpoint>;

    /// Replaces the claimed checkpoint, in the open transaction, if it still has the epoch of `next` and the
    /// sequence before it; else fails with [`super::Error::replaced`]. The commit of one that is `done` is durable.
    async fn save(&mut self, next: &Checkpoint) -> Result<()>;

    async fn begin(&mut self, isolation: Option<Isolation>) -> Result<()>;

    async fn commit(&mut self) -> Result<()>;

    /// Also when no transaction is open.
    async fn rollback(&mut self) -> Result<()>;

    async fn savepoint(&mut self, action: Savepoint) -> Result<()>;

    /// Checks a `table` or `sql` writer against the database and the records' schema, outside a transaction.
    /// Returns the number by which `write` knows it.
    async fn add_writer(&mut self, target: &Target, schema: &Arc<Schema>) -> Result<usize>;

    /// Writes all rows or fails. An error that a row may have caused has the class `constraint` or `data`.
    async fn write(&mut self, writer: usize, rows: &Chunk) -> Result<()>;

    /// Some of the rows that `write` would refuse whatever else is written. It leaves the open transaction as it was.
    async fn screen(&mut self, writer: usize, rows: &Chunk) -> Result<Vec<RowError>>;

    /// Whether a user's statement would commit the open transaction, or cannot run inside one.
    fn commits_by_itself(&self, statement: &str) -> bool;

    /// Runs a user's statement with the step's variables bound, and returns how many rows it changed.
    async fn execute(&mut self, statement: &str) -> Result<u64>;

    /// Runs a user's query with the step's variables bound, and returns at most `most` of its rows. The schema is
    /// there even if no row is.
    async fn query(&mut self, query: &str, most: usize) -> Result<Chunk>;
}

/// There is at most one savepoint. Each action should cost one round trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Savepoint {
    /// Sets it, and has deferred constraints checked by each statement from here on.
    Set,
    /// Keeps what was written since, and moves it here.
    Advance,
    /// Undoes what was written since. It stays set.
    Undo,
}

/// The query of a `lookup`, on a session of its own, prepared for one schema of records.
#[async_trait]
pub trait Lookup: Send {
    /// The record's columns that the query names.
    fn key(&self) -> Vec<usize>;

    /// The query's columns.
    fn schema(&self) -> Arc<Schema>;

    /// The query's rows for each of the records, in as few round trips as may be. Each has the origin of its record;
    /// their order does not matter.
    async fn fetch(&mut self, records: &Chunk) -> Result<Chunk>;
}

//! Writing outside the checkpoint's transaction.

use async_trait::async_trait;
use serde_json::Value as Json;

use super::{Result, RowError};
use crate::record::Chunk;

/// A writer that cannot share the checkpoint's transaction.
///
/// It is opened with the checkpoint's epoch and the state from its last committed `flush`. A *staged* writer, such as
/// a file's, then discards what lies past that state, and shows nothing before `publish`: it writes exactly once. Any
/// other writes at least once.
///
/// A chunk goes through every `screen`, then to the databases, then to the other writers, staged ones last. So a
/// record that one of them refuses is in no table and no file.
#[async_trait]
pub trait Writer: Send {
    fn is_staged(&self) -> bool {
        false
    }

    /// The rows that `write` would refuse, as far as that is known without writing.
    fn screen(&mut self, _rows: &Chunk) -> Vec<RowError> {
        Vec::new()
    }

    /// Writes all rows but those that it returns. Those with an error that `retry` covers are given to it again.
    /// A staged writer returns none: it refuses rows in `screen`, and is given only rows of the last `screen`.
    async fn write(&mut self, rows: &Chunk) -> Result<Vec<RowError>>;

    /// Makes what was written durable, and returns the state for the checkpoint. No rows follow the `last`.
    async fn flush(&mut self, last: bool) -> Result<Json>;

    /// Called once the last flush is in a committed checkpoint, and again by any successor.
    async fn publish(&mut self) -> Result<()> {
        Ok(())
    }
}

//! Changing records between the reader and the writers.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Result, RowError};
use crate::record::{Chunk, Schema};

/// Built for one input schema. With `concurrency`, it is given several chunks at once. Unlike the other parts it is
/// kept after an error, so it reopens whatever it holds open.
#[async_trait]
pub trait Processor: Send + Sync {
    /// The schema of the rows that it gives. If only its first rows can tell, it has no columns until then.
    fn schema(&self) -> Arc<Schema>;

    /// Rows that fail with an error that `retry` covers are given to it again, as are all after such an `Err`.
    async fn process(&self, rows: &Chunk) -> Result<Processed>;
}

/// A row that is in neither list was filtered.
pub struct Processed {
    /// At most one for each row given, in order, and with that row's origin.
    pub rows: Chunk,
    pub errors: Vec<RowError>,
}

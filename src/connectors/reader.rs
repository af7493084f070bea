//! Reading a partition's records, a page at a time.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value as Json;

use super::Result;
use crate::record::{Chunk, Schema};

/// A reader is opened at the `position` of a page, or at none, and gives what follows it. It puts into the position
/// whatever it needs to refuse an input that has changed since.
#[async_trait]
pub trait Reader: Send {
    /// Known before the first page, so that processors and writers are checked before the first row.
    fn schema(&self) -> Arc<Schema>;

    /// Not called again after the last page or an error.
    async fn read(&mut self, limit: Limit) -> Result<Page>;
}

/// A page ends when it reaches either bound, or as soon after as the reader can name a position. It may be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// Malformed records count too.
    pub rows: usize,
    /// As [`Chunk::byte_size`] counts them.
    pub bytes: usize,
}

pub struct Page {
    /// Their origins count from zero. There may be none.
    pub rows: Chunk,
    pub sources: Sources,
    pub malformed: Vec<Malformed>,
    /// Where to go on after this page. `None` if the reader cannot, which is allowed only with `resume: false`.
    pub position: Option<Json>,
    /// Nothing follows. A reader that cannot tell yet ends with an empty page.
    pub last: bool,
}

/// Tells people where a page's rows came from.
pub enum Sources {
    /// By the values of these columns, as in `order_id=41877`. With none, by the first few columns.
    Key(Vec<usize>),
    /// By a text for each origin, such as `orders.csv line 12`.
    Described(Box<dyn Fn(u32) -> String + Send + Sync>),
}

/// A record that did not become a row: a `parse` error.
#[derive(Clone, Debug, PartialEq)]
pub struct Malformed {
    /// Where it is, for people.
    pub source: String,
    pub raw: String,
    pub message: String,
}

//! Where records come from and where they go, a folder for each system.
//!
//! A [`Reader`] gives [`Page`]s, each with the position from which a successor goes on. Records go to a [`Database`],
//! whose transaction also takes the [`Checkpoint`], or to a [`Writer`], which is flushed before the checkpoint and
//! keeps its state there. A [`Processor`] sits between. All of them take whole chunks, and none has to recover:
//! after an [`Error`] the worker drops the part, and opens it again from the last position or state that it gave.

mod blocking;
mod checkpoint;
mod context;
pub mod custom;
mod database;
mod dead_letters;
mod error;
pub mod file;
pub mod http;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(not(feature = "kafka"))]
#[path = "kafka/absent.rs"]
mod kafka;
mod processor;
mod reader;
mod registry;
pub mod sql;
mod template;
mod writer;

use blocking::blocking;
pub use checkpoint::{Checkpoint, State};
pub use context::Context;
pub use database::{Database, Lookup, Savepoint};
pub use error::{Error, Result, RowError};
pub use processor::{Processed, Processor};
pub use reader::{Limit, Malformed, Page, Reader, Sources};
pub use registry::{open_database, open_lookup, open_reader, open_writer, partition};
pub use template::Body;
use template::RecordTemplate;
pub use writer::Writer;

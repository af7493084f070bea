//! Tranche: a Kubernetes batch operator that writes every record exactly once.
//!
//! This library is for building a worker with parts of your own. Implement [`Reader`], [`Processor`], [`Writer`],
//! [`Tasklet`], [`Partitioner`] or [`Listener`], name them in [`Parts`], and give that to [`main`]. The result is the
//! whole `tranche` program, in which a manifest can use those names under `custom`.

// The modules are not part of the API. Those that are `pub` are so for this package's tests.
#[doc(hidden)]
pub mod api;
mod cli;
mod connectors;
#[doc(hidden)]
pub mod coordinator;
mod db;
#[doc(hidden)]
pub mod expr;
mod local;
mod operator;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod repository;
mod server;
mod worker;

pub use async_trait::async_trait;
pub use serde_json::Value as Json;

pub use self::{
    api::ErrorClass,
    connectors::{
        Error, Limit, Malformed, Page, Processed, Processor, Reader, Result, RowError, Sources, Writer,
        custom::{Listener, Partitioner, Parts, Setup, Tasklet},
    },
    expr::Variables,
    protocol::{Counts, DeadLetter, SkipPhase},
    record::{Chunk, Column, Date, Decimal, Interval, Rounding, Schema, Time, Timestamp, Type, Value, ValueError},
};

/// Runs the `tranche` command line, with `parts` beside the built-in ones.
pub fn main(parts: Parts) -> std::process::ExitCode {
    parts.register();
    cli::main()
}

//! HTTP calls: one implementation for the step, the processor and the writer.
//!
//! A [`Caller`] makes a [`request::Request`] of each record, or of a whole batch, and starts them in order as
//! `concurrency` and the [`pacer::Pacer`] allow. The [`endpoint::Endpoint`] sends one and classes what comes back.
//! Each record gets its own result, so the worker retries only those that failed.

mod answer;
mod caller;
mod endpoint;
mod pacer;
mod request;

pub use caller::Caller;

//! Files, on volumes and in S3.
//!
//! A [`store::Store`] holds them, a [`location::Location`] names them, and a [`style::Style`] spells one column's
//! values. [`read`] goes on from a place in a file, and [`write`] stages records until the file can appear whole.
//! All of it is blocking code, which runs on threads of its own so that it overlaps with the rest of the chunk loop.

mod location;
mod read;
mod store;
mod style;
mod totals;
mod write;

use std::sync::Arc;

pub use read::{open_reader, partition};
pub use write::{clear_staging, open_writer, publish};

use super::{Context, Error, Result, blocking};
use crate::api::FileLocation;

/// Whether any file matches.
pub async fn exists(context: &Arc<Context>, location: &FileLocation) -> Result<bool> {
    let (context, location) = (context.clone(), location.clone());
    blocking(move || Ok(!location::Location::open(&context, &location)?.files()?.is_empty())).await
}

/// A value that is lent to a blocking thread for each call. After an error it is gone.
struct Lent<T>(Option<Box<T>>);

impl<T: Send + 'static> Lent<T> {
    fn new(value: T) -> Self {
        Self(Some(Box::new(value)))
    }

    async fn call<R: Send + 'static>(&mut self, work: impl FnOnce(&mut T) -> Result<R> + Send + 'static) -> Result<R> {
        let mut value = self.0.take().ok_or_else(|| Error::fatal("the file was closed by an earlier error"))?;
        let (answer, value) = blocking(move || Ok((work(&mut value)?, value))).await?;
        self.0 = Some(value);
        Ok(answer)
    }
}

/// Our own error, class and all, if it has passed through a library as an I/O error.
fn from_io(error: std::io::Error, path: &str) -> Error {
    error.downcast::<Error>().unwrap_or_else(|error| Error::fatal(error).within(path))
}

fn from_json<T: serde::de::DeserializeOwned>(stored: serde_json::Value) -> Result<T> {
    serde_json::from_value(stored).map_err(|_| {
        Error::fatal("the checkpoint is not that of a file: put the step back as it was, or start a new instance")
    })
}

//! Running blocking code, so that it overlaps with the rest of the chunk loop.

use std::panic::resume_unwind;

use super::{Error, Result};

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| error.try_into_panic().map_or_else(Error::fatal, |panic| resume_unwind(panic)))?
}

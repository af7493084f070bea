//! Errors, with the class by which `skip` and `retry` pick them.

use std::fmt::Display;

use crate::{
    api::ErrorClass,
    protocol::{ControlError, Failure},
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Without one, the job itself is at fault (a missing table, a wrong password): nothing is skipped or retried.
    pub class: Option<ErrorClass>,
    pub message: String,
    /// The row that a database blames, as an index into the rows that it was given. A wrong hint costs only time.
    pub row: Option<usize>,
    /// A later attempt holds the checkpoint.
    pub replaced: bool,
}

impl Error {
    pub fn new(class: ErrorClass, message: impl Display) -> Self {
        Self { class: Some(class), ..Self::fatal(message) }
    }

    pub fn fatal(message: impl Display) -> Self {
        Self { class: None, message: message.to_string(), row: None, replaced: false }
    }

    pub fn replaced() -> Self {
        Self { replaced: true, ..Self::fatal("another worker has taken this partition over") }
    }

    /// Says where it happened, in front of the message.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// As one record's error, unless it has no class and so is the job's.
    pub fn of_row(self, origin: u32) -> Result<RowError> {
        match self.class {
            Some(class) => Ok(RowError { origin, class, message: self.message }),
            None => Err(self),
        }
    }

    pub fn at_row(self, row: Option<usize>) -> Self {
        Self { row, ..self }
    }
}

impl From<ControlError> for Error {
    fn from(error: ControlError) -> Self {
        match error {
            ControlError::Revoked => Self::replaced(),
            refusal => Self::fatal(refusal),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { class: error.class, message: error.message }
    }
}

/// One record's error, which leaves the rest of its chunk good.
#[derive(Clone, Debug, PartialEq)]
pub struct RowError {
    /// See [`crate::record::Chunk::origin`].
    pub origin: u32,
    pub class: ErrorClass,
    pub message: String,
}

impl RowError {
    pub fn new(origin: u32, class: ErrorClass, message: impl Display) -> Self {
        Self { origin, class, message: message.to_string() }
    }
}

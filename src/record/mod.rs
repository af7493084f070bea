//! Values, schemas and chunks: the data that flows from a reader to a writer.
//!
//! A [`Value`] is one field, of one [`Type`]. A [`Schema`] names and types the fields of a row, and a [`Chunk`] holds
//! many rows of one schema in a flat buffer. Text forms and casts are PostgreSQL's, in a session whose zone is UTC.

mod cast;
mod chunk;
mod decimal;
mod error;
mod interval;
mod json;
mod members;
mod schema;
mod temporal;
mod text;
mod value;

pub use chunk::Chunk;
pub use decimal::{Decimal, Rounding};
pub use error::ValueError;
pub use interval::Interval;
pub use members::{Members, Text};
pub use schema::{Column, Schema, Type};
pub use temporal::{Date, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Time, Timestamp};
pub use value::Value;

//! PostgreSQL, MySQL, MariaDB and SQLite behind one type.
//!
//! An [`Address`] opens a [`Connection`], which runs a [`Query`] (text, with holes for values) and gives [`Rows`]
//! of `record::Value`s. A [`Dialect`] says which SQL to write for it. Each driver's module converts between
//! values and that database's wire format, and none of them changes a value in silence.

mod address;
mod connection;
mod convert;
mod dialect;
mod error;
mod mysql;
mod postgres;
mod query;
mod rows;
mod sqlite;
mod watchdog;

pub use address::Address;
pub use connection::Connection;
pub use convert::{convert_exactly, narrow_to_float, parse_exactly, widen_float};
pub use dialect::Dialect;
pub use error::DbError;
pub use postgres::PgType;
pub use query::Query;
pub use rows::{ResultColumn, Rows};
pub use sqlite::{SqliteType, fits_sqlite_number};

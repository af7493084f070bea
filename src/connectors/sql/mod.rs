//! Users' SQL databases, as source and as target.
//!
//! A user's query is never rewritten, only wrapped: a [`source::Source`] adds a partition's bounds around it, and a
//! [`keyset::Keyset`] an order and a place to go on from. A [`session::Session`] writes chunks and the checkpoint in
//! one transaction. Names are always quoted and values always bound.

mod checkpoint;
mod cursor;
mod even_key;
mod keyset;
mod lock;
mod lookup;
mod many_rows;
mod partitioner;
mod per_record;
mod plain_insert;
mod reader;
mod session;
mod shared_insert;
mod source;
mod spares;
mod statement;
mod statement_writer;
mod table;
mod trial;

pub use lookup::open_lookup;
pub use partitioner::partition;
pub use reader::open_reader;
pub use session::open_database;
pub use spares::Spares;
pub use table::table_schema;

use super::{Context, Error, Result};
use crate::api::Credential;
use crate::db::{Address, Connection, DbError, Query, ResultColumn};
use crate::record::{Schema, Value};

impl From<DbError> for Error {
    fn from(error: DbError) -> Error {
        Error { class: error.class(), row: error.row(), ..Error::fatal(error) }
    }
}

async fn connect(context: &Context, name: &str) -> Result<Connection> {
    let settings = context.connection(name)?;
    let url = context.url(settings)?;
    let [username, password] = [Credential::Username, Credential::Password].map(|it| context.credential(settings, it));
    let open = async {
        let address = Address::parse(&url)?.with_credentials(username.as_deref(), password.as_deref());
        Connection::open(&if settings.read_only { address.read_only() } else { address }).await
    };
    Ok(open.await.map_err(|error| error.context(format!("connection {name:?}")))?)
}

fn schema_of(columns: &[ResultColumn]) -> Schema {
    columns.iter().map(|column| (column.name.as_str(), column.kind)).collect()
}

fn comma_separated(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| item.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}

/// Finds a column that the job names, or says which there are.
fn find_column(schema: &Schema, name: &str, owner: &str) -> Result<usize> {
    schema.find(name).ok_or_else(|| {
        Error::fatal(format!("{owner} has no column {name:?}; its columns are {}", comma_separated(schema.names())))
    })
}

/// Cuts rows into batches whose sizes are powers of two, so that only a few statements are ever prepared.
fn batches<T>(mut rows: &[T], most: usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let size = 1 << rows.len().min(most.max(1)).checked_ilog2()?;
        rows.split_off(..size)
    })
}

/// How many rows to bind as arrays in one statement. Their values are copied three times on the way out.
fn most_array_rows(width: usize) -> usize {
    16_384_usize.div_ceil(width.max(1))
}

/// Appends the column `tranche_place`, which numbers the rows beside it from zero.
fn append_places(query: &mut Query, rows: usize) -> &mut Query {
    query.push("generate_series(0, CAST(").bind(Value::Long(rows as i64 - 1)).push(" AS int)) AS tranche_place")
}

//! The `table` writer.
//!
//! Records are matched to the table's columns by name, made to fit them exactly, put in key order if they are
//! upserted, and sent the cheapest way that the database has.

mod catalog;
mod checks;
mod column;
mod order;
mod postgres;
mod values;

use std::borrow::Cow;

pub use catalog::{Table, takes_rows_alone};

use self::column::TableColumn;
use super::{comma_separated, find_column};
use crate::api;
use crate::connectors::{Context, Error, Result, RowError};
use crate::db::{Connection, Dialect};
use crate::record::{Chunk, Schema, Value};

/// The names and types of a table's columns. It has none if there is no such table, which its writer reports.
pub async fn table_schema(context: &Context, spec: &api::TableWriter) -> Result<Schema> {
    let mut connection = super::connect(context, &spec.connection).await?;
    let columns = match Table::find(&mut connection, &spec.name).await? {
        Some(table) => table.columns(&mut connection).await?,
        None => Vec::new(),
    };
    connection.close().await;
    Ok(columns.into_iter().map(|column| (column.name, column.kind)).collect())
}

/// The table, and its column for each of a record's.
struct Layout {
    table: Table,
    columns: Vec<TableColumn>,
    /// The `upsertKey`, as places in `columns`.
    key: Vec<usize>,
}

impl Layout {
    fn list(&self, places: impl IntoIterator<Item = usize>) -> String {
        comma_separated(places.into_iter().map(|place| &self.columns[place].quoted))
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.columns.len()
    }

    /// `a = NEW(a), ...` for the columns outside the key.
    fn assignments(&self, new: impl Fn(&str) -> String) -> Vec<String> {
        let updated = self.all().filter(|place| !self.key.contains(place)).map(|place| &self.columns[place].quoted);
        updated.map(|column| format!("{column} = {}", new(column))).collect()
    }

    /// The upsert clause of PostgreSQL and SQLite.
    fn on_conflict(&self) -> String {
        let key = self.list(self.key.iter().copied());
        match self.assignments(|column| format!("excluded.{column}")) {
            _ if self.key.is_empty() => String::new(),
            assignments if assignments.is_empty() => format!(" ON CONFLICT ({key}) DO NOTHING"),
            assignments => format!(" ON CONFLICT ({key}) DO UPDATE SET {}", assignments.join(", ")),
        }
    }

    fn no_such_key(&self) -> String {
        let names = comma_separated(self.key.iter().map(|place| &self.columns[*place].name));
        format!("upsertKey must be the columns of a primary or unique key of {}, and is {names}", self.table.quoted)
    }
}

enum Method {
    Postgres(postgres::BulkInsert),
    Values(values::ValuesInsert),
}

pub struct TableWriter {
    layout: Layout,
    method: Method,
}

impl TableWriter {
    pub async fn open(
        connection: &mut Connection,
        spec: &api::TableWriter,
        record: &Schema,
        exactly_once: bool,
    ) -> Result<TableWriter> {
        let name = &spec.name;
        let Some(table) = Table::find(connection, name).await? else {
            // The database knows best whether it is the table, its schema or a privilege that is missing.
            connection
                .script(&format!("SELECT 1 FROM {} WHERE 1 = 0", Table::quote(connection.dialect(), name)))
                .await?;
            return Err(Error::fatal(format!("{name} is not a table")));
        };
        if let Some(flaw) = table.flaw.as_ref().filter(|_| exactly_once) {
            return Err(Error::fatal(format!(
                "table {name} {flaw}. Change the table, or accept that with `delivery: atLeastOnce`"
            )));
        }
        let available = table.columns(connection).await?;
        let names: Schema = available.iter().map(|column| (column.name.as_str(), column.kind)).collect();
        let places = record.names().map(|column| find_column(&names, column, &format!("table {name}")));
        let places = places.collect::<Result<Vec<_>>>()?;
        if let Some(twice) = places.iter().enumerate().find(|(at, place)| places[..*at].contains(place)) {
            return Err(Error::fatal(format!("the record has two columns for {:?}", available[*twice.1].name)));
        }
        let columns = places.into_iter().map(|place| available[place].clone()).collect();
        let key = spec.upsert_key.iter().map(|column| find_column(record, column, "for upsertKey, the record"));
        let layout = Layout { table, columns, key: key.collect::<Result<_>>()? };
        let method = match connection.dialect() {
            Dialect::Postgres => Method::Postgres(postgres::BulkInsert::open(connection, &layout).await?),
            _ => Method::Values(values::ValuesInsert::open(connection, &layout).await?),
        };
        Ok(TableWriter { layout, method })
    }

    /// `isolating` says that the caller is looking for bad rows: after an error it undoes this write, and tries the
    /// rows again unless there is only one. Deferred constraints are then checked at once.
    pub async fn write(&mut self, connection: &mut Connection, records: &Chunk, isolating: bool) -> Result<()> {
        let fitted = (0..records.len()).map(|place| self.fit(records.row(place)).map_err(|it| it.at_row(Some(place))));
        let fitted = fitted.collect::<Result<Vec<_>>>()?;
        let order = order::for_upsert(&self.layout, records.len(), |place| &fitted[place]);
        let rows: Vec<_> = order.iter().map(|place| &*fitted[*place]).collect();
        let written = match &mut self.method {
            Method::Postgres(insert) => insert.write(connection, &self.layout, &rows, isolating).await,
            Method::Values(insert) => insert.write(connection, &rows, isolating).await,
        };
        written.map_err(|error| Error { row: error.row.and_then(|row| order.get(row).copied()), ..error })
    }

    /// Records that would be refused whatever else is written, as far as that is cheap to tell. It changes nothing.
    pub async fn screen(&self, connection: &mut Connection, records: &Chunk) -> Result<Vec<RowError>> {
        let (mut refused, mut fitted, mut origins) = (Vec::new(), Vec::new(), Vec::new());
        for (row, &origin) in records.rows().zip(records.origins()) {
            match self.fit(row) {
                Ok(row) => {
                    fitted.push(row);
                    origins.push(origin);
                }
                Err(error) => refused.push(error.of_row(origin)?),
            }
        }
        if let Method::Postgres(insert) = &self.method
            && let Some(checks) = insert.checks(connection, &self.layout).await?
        {
            let rows: Vec<_> = fitted.iter().map(AsRef::as_ref).collect();
            for (place, error) in checks.refusals(connection, &self.layout, &rows).await? {
                refused.push(Error::from(error).of_row(origins[place])?);
            }
        }
        Ok(refused)
    }

    /// The row is copied only if a value must be converted.
    #[inline]
    fn fit<'a>(&self, row: &'a [Value]) -> Result<Cow<'a, [Value]>> {
        let mut fitted = Cow::Borrowed(row);
        for (at, (column, value)) in self.layout.columns.iter().zip(row).enumerate() {
            let blame = |error| Error::from(error).within(format!("column {}", column.name));
            if let Some(converted) = column.fit(value).map_err(blame)? {
                fitted.to_mut()[at] = converted;
            }
        }
        Ok(fitted)
    }
}

//! The SQLite driver.
//!
//! SQLite stores only integers, floats, text and blobs, so a column's declared type says what they mean. A value
//! that does not read as that type is passed on as opaque text. Dates, times and decimals are bound as text.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::sqlite::{SqliteArguments, SqliteColumn, SqliteConnectOptions, SqliteQueryResult, SqliteValueRef};
use sqlx::{Arguments, AssertSqlSafe, Column, ConnectOptions, Decode, Executor, Row, SqlSafeStr, Sqlite};
use sqlx::{SqliteConnection, Statement, TypeInfo, ValueRef};

use super::query::Argument;
use super::rows::{Decoder, Stream};
use super::{DbError, Query, ResultColumn, convert_exactly};
use crate::record::{Decimal, Type, Value};

/// Writers take turns, and a partition that is one transaction may have a long one.
const BUSY_TIMEOUT: Duration = Duration::from_secs(600);

/// Rows cross from SQLite's thread through a channel, and a short one has both threads mostly waking each other.
const ROW_BUFFER: usize = 2048;

const MAX_DESCRIBED: usize = 256;

pub(super) struct Session {
    pub(super) raw: SqliteConnection,
    described: HashMap<String, Vec<(ResultColumn, SqliteType)>>,
}

impl Session {
    pub(super) async fn open(options: &SqliteConnectOptions, read_only: bool) -> Result<Session, DbError> {
        let mut options = options.clone().busy_timeout(BUSY_TIMEOUT).row_buffer_size(ROW_BUFFER);
        if read_only {
            options = options.read_only(true).create_if_missing(false);
        }
        Ok(Session { raw: options.connect().await?, described: HashMap::new() })
    }

    pub(super) async fn describe(&mut self, query: &Query) -> Result<Vec<ResultColumn>, DbError> {
        Ok(self.columns(&render(query)).await?.iter().map(|(column, _)| column.clone()).collect())
    }

    pub(super) async fn stream(&mut self, query: &Query) -> Result<Stream<'_, SqliteType>, DbError> {
        let sql = render(query);
        let decoders = self.columns(&sql).await?.iter().map(|(_, meaning)| *meaning).collect();
        let mut arguments = SqliteArguments::default();
        for value in query.values_in_order() {
            match value? {
                Value::Null => arguments.add(None::<i64>),
                Value::Boolean(truth) => arguments.add(*truth),
                Value::Long(number) => arguments.add(*number),
                Value::Double(number) if number.is_nan() => Err("SQLite would store NaN as NULL".into()),
                Value::Double(number) => arguments.add(*number),
                Value::Binary(bytes) => arguments.add(bytes.clone()),
                // In UTC with no zone, the form that SQLite's own functions give and compare.
                Value::TimestampTz(time) => arguments.add(Value::Timestamp(*time).to_string()),
                value => arguments.add(value.to_string()),
            }
            .map_err(sqlx::Error::Encode)?;
        }
        Ok(Stream::new(self.raw.fetch_many(sqlx::query_with(AssertSqlSafe(sql), arguments)), decoders))
    }

    /// The driver hides declared types that it does not know, so they are looked up where each column comes from.
    async fn columns(&mut self, sql: &str) -> Result<&[(ResultColumn, SqliteType)], DbError> {
        if !self.described.contains_key(sql) {
            let statement = self.raw.prepare(AssertSqlSafe(sql.to_owned()).into_sql_str()).await?;
            let mut columns = Vec::new();
            for column in statement.columns() {
                let mut declared = String::new();
                if let Some(origin) = column.origin().table_column() {
                    let lookup = sqlx::query("SELECT type FROM pragma_table_xinfo(?) WHERE name = ?");
                    let lookup = lookup.bind(origin.table.trim_start_matches("temp.")).bind(&*origin.name);
                    if let Some(row) = self.raw.fetch_all(lookup).await?.first() {
                        declared = row.try_get(0)?;
                    }
                }
                let (name, meaning) = (column.name().to_owned(), SqliteType::declared(&declared));
                columns.push((ResultColumn { name, kind: meaning.kind, compares_as_sorted: true, declared }, meaning));
            }
            if self.described.len() == MAX_DESCRIBED {
                self.described.clear();
            }
            self.described.insert(sql.to_owned(), columns);
        }
        Ok(&self.described[sql])
    }
}

fn render(query: &Query) -> String {
    query.render(|sql, index| match &query.arguments[index] {
        // As text, it would sort after every number that it is compared with.
        Argument::Declared(Value::Decimal(decimal)) if fits_sqlite_number(*decimal) => {
            sql.push_str("CAST(? AS NUMERIC)")
        }
        _ => sql.push('?'),
    })
}

/// Whether SQLite can hold this as a number: it is a long, or has at most the 15 digits that a float keeps.
pub fn fits_sqlite_number(decimal: Decimal) -> bool {
    let decimal = decimal.normalize();
    decimal.digits() <= 15 || (decimal.scale() == 0 && i64::try_from(decimal.mantissa()).is_ok())
}

/// What a column's declared type means.
#[derive(Clone, Copy, Debug)]
pub struct SqliteType {
    /// `Type::Null` if it means nothing to us.
    pub kind: Type,
    /// The decimal places of a `DECIMAL(12, 2)`.
    pub scale: Option<u8>,
    /// Whether SQLite leaves text in it alone, and does not turn it into a number where it can.
    pub keeps_text: bool,
}

impl SqliteType {
    pub fn declared(name: &str) -> SqliteType {
        const MEANINGS: [(&[&str], Type); 13] = [
            (&["DEC", "NUMERIC", "MONEY"], Type::Decimal),
            (&["TIMESTAMPTZ", "WITH TIME ZONE"], Type::TimestampTz),
            (&["TIMESTAMP", "DATETIME"], Type::Timestamp),
            (&["DATE"], Type::Date),
            (&["TIME"], Type::Time),
            (&["BOOL"], Type::Boolean),
            (&["JSON"], Type::Json),
            (&["UUID"], Type::Uuid),
            (&["INTERVAL"], Type::Interval),
            (&["INT"], Type::Long),
            (&["CHAR", "CLOB", "TEXT"], Type::String),
            (&["BLOB", "BYTEA", "BINARY"], Type::Binary),
            (&["REAL", "FLOA", "DOUB"], Type::Double),
        ];
        let name = name.to_ascii_uppercase();
        let mentions = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let kind = MEANINGS.iter().find(|(words, _)| mentions(words)).map_or(Type::Null, |(_, kind)| *kind);
        let places = name.split_once(',').and_then(|(_, places)| places.trim_matches([' ', ')', '`']).parse().ok());
        let keeps_text = name.is_empty() || (!mentions(&["INT"]) && mentions(&["CHAR", "CLOB", "TEXT", "BLOB", "ANY"]));
        SqliteType { kind, scale: places.filter(|_| kind == Type::Decimal), keeps_text }
    }

    /// Reads a stored value as this type.
    pub fn interpret(&self, stored: Value) -> Value {
        if self.kind == Type::Null || stored.is_null() || stored.kind() == self.kind {
            return stored;
        }
        let converted = match (&stored, self.kind) {
            // Sums in SQLite leave noise past the 15th digit, as in 0.30000000000000004.
            (Value::Double(number), Type::Decimal) => {
                let exact = convert_exactly(&stored, Type::Decimal).ok();
                let rounded = || Value::Double(format!("{number:.14e}").parse().unwrap_or(*number));
                let scaled = exact.as_ref().and_then(|exact| self.at_scale(exact));
                scaled.or_else(|| self.at_scale(&convert_exactly(&rounded(), Type::Decimal).ok()?)).or(exact)
            }
            _ => convert_exactly(&stored, self.kind).ok().map(|value| self.at_scale(&value).unwrap_or(value)),
        };
        converted.unwrap_or_else(|| match stored {
            Value::Binary(_) => stored,
            _ => Value::Opaque(stored.to_string().into()),
        })
    }

    /// The decimal with zeros added up to the declared scale, unless it has more places than that.
    fn at_scale(&self, value: &Value) -> Option<Value> {
        let (Value::Decimal(decimal), Some(scale)) = (value, self.scale) else { return None };
        (decimal.scale() <= scale).then(|| decimal.round(scale.into()).ok().map(Value::Decimal))?
    }
}

impl Decoder for SqliteType {
    type Database = Sqlite;

    fn resolve(_: &SqliteColumn) -> SqliteType {
        SqliteType::declared("")
    }

    fn decode(&self, raw: SqliteValueRef<'_>, slot: &mut Value) -> Result<(), DbError> {
        if raw.is_null() {
            return Ok(());
        }
        let storage = raw.type_info().into_owned();
        let stored = match storage.name() {
            "INTEGER" => Decode::<Sqlite>::decode(raw).map(Value::Long),
            "REAL" => Decode::<Sqlite>::decode(raw).map(Value::Double),
            "TEXT" => <&str as Decode<Sqlite>>::decode(raw).map(Value::from),
            _ => <Vec<u8> as Decode<Sqlite>>::decode(raw).map(Value::Binary),
        };
        slot.fill(self.interpret(stored.map_err(sqlx::Error::Decode)?));
        Ok(())
    }

    fn rows_matched(result: &SqliteQueryResult) -> u64 {
        result.rows_affected()
    }
}

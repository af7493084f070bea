//! A user's query as a table to select from, and the conditions that keep one partition's share of it.

use super::{find_column, schema_of};
use crate::connectors::{Error, Result};
use crate::db::{Connection, Dialect, Query, ResultColumn};
use crate::protocol::Slice;
use crate::record::{Schema, Type, Value};

/// As much as InnoDB can index, and as much as a session's `max_sort_length` is sure to sort whole.
const LONGEST_MYSQL_KEY: usize = 3072;

pub struct Source {
    pub dialect: Dialect,
    pub query: Query,
    pub columns: Vec<ResultColumn>,
    pub schema: Schema,
}

/// A column by which rows are sorted and bounded.
pub struct Ordered {
    pub index: usize,
    pub kind: Type,
    pub quoted: String,
}

impl Source {
    pub async fn describe(connection: &mut Connection, query: Query) -> Result<Source> {
        let columns = connection.describe(&query).await?;
        if columns.is_empty() {
            return Err(Error::fatal("the query gives no columns"));
        }
        for (index, column) in columns.iter().enumerate() {
            if columns[..index].iter().any(|earlier| earlier.name == column.name) {
                return Err(Error::fatal(format!(
                    "the query has two columns named {:?}: rename one with AS",
                    column.name
                )));
            }
        }
        Ok(Source { dialect: connection.dialect(), query, schema: schema_of(&columns), columns })
    }

    pub fn ordered(&self, name: &str) -> Result<Ordered> {
        let index = find_column(&self.schema, name, "the query")?;
        let column = &self.columns[index];
        if !column.compares_as_sorted || column.kind == Type::Json {
            return Err(Error::fatal(format!(
                "{name:?} is an ENUM, a SET or JSON, which sorts one way and compares another, so rows would be lost: \
                 use another column, or cast it to text in the query"
            )));
        }
        Ok(Ordered { index, kind: column.kind, quoted: self.dialect.quote(&column.name) })
    }

    /// Rows cannot be bounded by a value that the database sorts only by its start.
    pub fn refuse_as_bound(&self, column: &Ordered, value: &Value) -> Result<()> {
        let length = if let Value::Binary(bytes) = value { bytes.len() } else { value.as_str().map_or(0, str::len) };
        if length > LONGEST_MYSQL_KEY && matches!(self.dialect, Dialect::MySql | Dialect::MariaDb) {
            return Err(Error::fatal(format!(
                "{} has a value of more than {LONGEST_MYSQL_KEY} bytes, which {} sorts only by its start, so rows \
                 would be lost: use another column",
                column.quoted, self.dialect
            )));
        }
        Ok(())
    }

    /// The column as it is stored, for a value that will be bound again. SQLite compares text as text, so a
    /// timestamp that was read from `2026-01-01T10:00` must go back in that form; `+` hides the declared type.
    pub fn stored(&self, column: &Ordered) -> String {
        format!("{}{}", if self.dialect == Dialect::Sqlite { "+" } else { "" }, column.quoted)
    }

    pub fn select(&self, list: &str, conditions: &[Query]) -> Query {
        let mut select = Query::new(format!("SELECT {list} FROM ("));
        select.append(&self.query).push("\n) tranche_source");
        for (index, condition) in conditions.iter().enumerate() {
            select.push(if index == 0 { " WHERE " } else { " AND " }).append(condition);
        }
        select
    }

    /// `not_null` is a column that other conditions keep free of NULLs. Making room for them there would stop an
    /// index scan from ending at the bound.
    pub fn bounds(&self, slice: Option<&Slice>, not_null: Option<usize>) -> Result<Vec<Query>> {
        let mut conditions = Vec::new();
        match slice {
            None => {}
            Some(Slice::Range { column, from, to }) => {
                let Ordered { index, quoted, .. } = self.ordered(column)?;
                if let Some(from) = from {
                    conditions.push(Query::with_arguments(&format!("{quoted} >= ?"), std::slice::from_ref(from)));
                }
                if let Some(to) = to {
                    let mut below = Query::new(format!("({quoted} < "));
                    below.bind(to.clone());
                    if from.is_none() && not_null != Some(index) {
                        below.push(format!(" OR {quoted} IS NULL"));
                    }
                    below.push(")");
                    conditions.push(below);
                }
            }
            Some(Slice::File { .. }) => return Err(Error::fatal("the step was partitioned by files")),
            Some(Slice::Offsets { .. }) => {
                return Err(Error::fatal("the step began with a Kafka reader; put that back"));
            }
            Some(Slice::Hash { column, index, count }) => {
                let number = self.number_for(&self.columns[find_column(&self.schema, column, "the query")?]);
                conditions.push(Query::new(format!("COALESCE(ABS({number} % {count}), 0) = {index}")));
            }
        }
        Ok(conditions)
    }

    /// A whole number that depends only on the column's value.
    fn number_for(&self, column: &ResultColumn) -> String {
        let name = self.dialect.quote(&column.name);
        match self.dialect {
            _ if column.kind == Type::Long => name,
            Dialect::Postgres => format!("hashtext({name}::text)"),
            Dialect::MySql | Dialect::MariaDb => format!("CRC32({name})"),
            // SQLite has no hash function, so this mixes the characters at both ends of the text.
            Dialect::Sqlite => {
                let mix = |hash, at| format!("({hash} * 8191 + COALESCE(unicode(substr({name}, {at}, 1)), 0)) % 65521");
                format!(
                    "({})",
                    [-1, -2, -3, -4, -5, -6, -7, -8, 1, 2, 3, 4, 5, 6].into_iter().fold("0".to_owned(), mix)
                )
            }
        }
    }
}

//! Writing a chunk to a MySQL, MariaDB or SQLite table, by INSERTs of many rows.

use std::collections::BTreeMap;

use super::Layout;
use super::catalog::{MYSQL_THIS_TABLE, text};
use crate::api::ErrorClass;
use crate::connectors::sql::many_rows;
use crate::connectors::{Error, Result};
use crate::db::{Connection, Dialect, Query};
use crate::record::Value;

pub struct ValuesInsert {
    head: String,
    tail: String,
    width: usize,
    /// On SQLite, counts the table's rows that break a deferred foreign key, if it has such a key.
    deferred_check: Option<Query>,
}

impl ValuesInsert {
    pub(super) async fn open(connection: &mut Connection, layout: &Layout) -> Result<ValuesInsert> {
        let mut insert = ValuesInsert {
            head: format!("INSERT INTO {} ({}) VALUES ", layout.table.quoted, layout.list(layout.all())),
            tail: layout.on_conflict(),
            width: layout.columns.len(),
            deferred_check: None,
        };
        if connection.dialect() == Dialect::Sqlite {
            let address = &layout.table.address;
            let defers = "SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE AND sql LIKE '%DEFERRED%'";
            if !connection.fetch(defers, address).await?.is_empty() {
                insert.deferred_check =
                    Some(Query::with_arguments("SELECT count(*) FROM pragma_foreign_key_check(?)", address));
            }
        } else if !layout.key.is_empty() {
            insert.tail = on_duplicate_key(connection, layout).await?;
        }
        let described = connection.describe(&insert.statement(&[&vec![Value::Null; layout.columns.len()]])).await;
        described.map_err(|error| match error.to_string().contains("ON CONFLICT") {
            true => error.context(layout.no_such_key()),
            false => error,
        })?;
        Ok(insert)
    }

    pub(super) async fn write(&self, connection: &mut Connection, rows: &[&[Value]], isolating: bool) -> Result<()> {
        let Some(check) = self.deferred_check.as_ref().filter(|_| isolating) else {
            return self.insert(connection, rows).await;
        };
        let before = connection.fetch_query(check).await?;
        self.insert(connection, rows).await?;
        match connection.fetch_query(check).await?[0][0].as_long() > before[0][0].as_long() {
            true => Err(Error::new(ErrorClass::Constraint, "FOREIGN KEY constraint failed")),
            false => Ok(()),
        }
    }

    async fn insert(&self, connection: &mut Connection, rows: &[&[Value]]) -> Result<()> {
        many_rows::insert(connection, rows, self.width, |batch| self.statement(batch)).await.map_err(explain)
    }

    fn statement(&self, rows: &[&[Value]]) -> Query {
        let mut statement = Query::new(&self.head);
        statement.bind_rows(rows).push(&self.tail);
        statement
    }
}

/// MySQL updates the row that collides on *any* unique index. An update cannot raise an error of its own, so where
/// that row has another key, the clause overflows a number; [`explain`] puts that into words.
async fn on_duplicate_key(connection: &mut Connection, layout: &Layout) -> Result<String> {
    let sql = format!(
        "SELECT index_name, column_name, sub_part FROM information_schema.statistics \
         WHERE {MYSQL_THIS_TABLE} AND non_unique = 0"
    );
    let (mut indexes, mut has_prefix) = (BTreeMap::<String, Vec<String>>::new(), false);
    for row in connection.fetch(&sql, &layout.table.address).await? {
        indexes.entry(text(&row[0])).or_default().push(text(&row[1]));
        has_prefix |= !row[2].is_null();
    }
    let key: Vec<_> = layout.key.iter().map(|place| &layout.columns[*place]).collect();
    if !indexes.values().any(|index| index.len() == key.len() && key.iter().all(|column| index.contains(&column.name)))
    {
        return Err(Error::fatal(layout.no_such_key()));
    }
    let mysql = connection.dialect() == Dialect::MySql;
    let new = |column: &str| if mysql { format!("tranche_new.{column}") } else { format!("VALUES({column})") };
    let old = |column: &str| format!("{}.{column}", layout.table.quoted);
    let (mut assignments, first) = (layout.assignments(new), &key[0].quoted);
    if indexes.len() > 1 || has_prefix {
        let same: Vec<_> =
            key.iter().map(|column| format!("{} = {}", old(&column.quoted), new(&column.quoted))).collect();
        assignments
            .insert(0, format!("{first} = IF(~0 + (({}) IS NOT TRUE), {1}, {1})", same.join(" AND "), old(first)));
    } else if assignments.is_empty() {
        assignments.push(format!("{first} = {}", old(first)));
    }
    Ok(format!("{} ON DUPLICATE KEY UPDATE {}", if mysql { " AS tranche_new" } else { "" }, assignments.join(", ")))
}

fn explain(error: Error) -> Error {
    if error.message.starts_with("BIGINT UNSIGNED value is out of range") && error.message.contains('~') {
        let message = "duplicate entry for a unique index other than upsertKey: another row has that value";
        return Error::new(ErrorClass::Constraint, message);
    }
    error
}

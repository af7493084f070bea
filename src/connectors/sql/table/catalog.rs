//! What each database's catalog says of a table.

use super::column::{PostgresColumn, TableColumn};
use crate::connectors::Result;
use crate::db::{Connection, Dialect, PgType, convert_exactly};
use crate::record::{Type, Value};

pub struct Table {
    /// Its name, for SQL.
    pub quoted: String,
    /// The same for every way of naming it, and for no other table on the server.
    pub identity: String,
    /// Why its rows would not commit and survive together with a checkpoint.
    pub flaw: Option<String>,
    /// The arguments by which the catalog is asked about it.
    pub(super) address: Vec<Value>,
}

const POSTGRES_TABLE: &str = "SELECT oid, oid::regclass::text, EXISTS (SELECT FROM pg_class part \
    WHERE part.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)) || c.oid) AND part.relpersistence = 'u') \
    FROM pg_class c WHERE oid = COALESCE(to_regclass(?), to_regclass(?))";

/// Domains are followed down to their base types. A collation is named only if it can equate different strings.
const POSTGRES_COLUMNS: &str = "WITH RECURSIVE c AS ( \
      SELECT attnum, attname, attcollation, atttypid AS type, atttypmod AS modifier FROM pg_attribute \
      WHERE attrelid = ? AND attnum > 0 AND NOT attisdropped \
      UNION ALL SELECT attnum, attname, attcollation, typbasetype, typtypmod FROM c JOIN pg_type t ON t.oid = type \
      WHERE typtype = 'd') \
    SELECT attname, type, modifier, format_type(type, -1), \
      (SELECT typtype::text || typname FROM pg_type WHERE oid = type), \
      (SELECT oid::regcollation::text FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic) \
    FROM c WHERE (SELECT typtype FROM pg_type WHERE oid = type) <> 'd' ORDER BY attnum";

/// The triggers of a foreign key to or from another table do no harm, and nor do functions written in C.
const POSTGRES_TAKES_ROWS_ALONE: &str = "SELECT FROM pg_class c WHERE oid = to_regclass(?) \
    AND relkind = 'r' AND NOT relhasrules AND NOT relrowsecurity \
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND (NOT tgisinternal OR tgconstrrelid IN (0, c.oid))) \
    AND NOT EXISTS (SELECT FROM pg_depend JOIN pg_proc p ON p.oid = refobjid JOIN pg_language l ON l.oid = prolang \
      WHERE refclassid = 'pg_proc'::regclass AND lanname NOT IN ('c', 'internal') AND (classid, objid) IN ( \
        SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = c.oid \
        UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE conrelid = c.oid)) \
    AND NOT EXISTS (SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = c.oid AND typtype = 'd')";

/// Whether a PostgreSQL table does the same with rows however they are grouped into statements. One that has a
/// trigger, a deferrable key, a foreign key to itself, or a user's function in a default, a check or a domain, may not.
pub async fn takes_rows_alone(connection: &mut Connection, name_in_sql: &str) -> Result<bool> {
    Ok(connection.execute(POSTGRES_TAKES_ROWS_ALONE, &[name_in_sql.into()]).await? == 1)
}

pub(super) const MYSQL_THIS_TABLE: &str = "table_schema = COALESCE(?, DATABASE()) AND table_name = ?";

impl Table {
    /// Quotes `table` or `schema.table`. A part with a dot in it is written in double quotes or backticks.
    pub fn quote(dialect: Dialect, name: &str) -> String {
        parts(name).iter().map(|part| dialect.quote(part)).collect::<Vec<_>>().join(".")
    }

    pub async fn find(connection: &mut Connection, name: &str) -> Result<Option<Table>> {
        let quoted = Table::quote(connection.dialect(), name);
        let mut parts = parts(name);
        let (table, schema) = (Value::from(parts.pop()), Value::from(parts.pop()));
        Ok(match connection.dialect() {
            Dialect::Postgres => {
                let rows =
                    connection.fetch(POSTGRES_TABLE, &[quoted.as_str().into(), quoted.to_lowercase().into()]).await?;
                rows.first().map(|row| Table {
                    quoted: text(&row[1]),
                    identity: text(&row[0]),
                    flaw: (row[2] == true.into())
                        .then(|| "is UNLOGGED, so a crash of the server would empty it".to_owned()),
                    address: vec![row[0].clone()],
                })
            }
            Dialect::MySql | Dialect::MariaDb => {
                let sql = format!(
                    "SELECT CONCAT(table_schema, '.', table_name), engine, (SELECT transactions \
                     FROM information_schema.engines e WHERE e.engine = t.engine) \
                     FROM information_schema.tables t WHERE {MYSQL_THIS_TABLE}"
                );
                let address = vec![schema, table];
                connection.fetch(&sql, &address).await?.first().map(|row| Table {
                    quoted,
                    identity: text(&row[0]),
                    flaw: (text(&row[2]) == "NO").then(|| {
                        format!(
                            "has the engine {}, which cannot roll back, so a crash would repeat rows",
                            text(&row[1])
                        )
                    }),
                    address,
                })
            }
            Dialect::Sqlite => {
                let address = vec![table];
                let exists = !connection.fetch("SELECT 1 FROM pragma_table_xinfo(?)", &address).await?.is_empty();
                exists.then(|| Table { identity: quoted.clone(), quoted, flaw: None, address })
            }
        })
    }

    pub(super) async fn columns(&self, connection: &mut Connection) -> Result<Vec<TableColumn>> {
        let (sql, column): (String, fn(&[Value]) -> TableColumn) = match connection.dialect() {
            Dialect::Postgres => (POSTGRES_COLUMNS.to_owned(), postgres_column),
            Dialect::MySql | Dialect::MariaDb => (
                format!(
                    "SELECT column_name, column_type FROM information_schema.columns \
                     WHERE {MYSQL_THIS_TABLE} ORDER BY ordinal_position"
                ),
                |row| TableColumn::mysql(&text(&row[0]), &text(&row[1])),
            ),
            Dialect::Sqlite => ("SELECT name, type FROM pragma_table_xinfo(?)".to_owned(), |row| {
                TableColumn::sqlite(&text(&row[0]), &text(&row[1]))
            }),
        };
        Ok(connection.fetch(&sql, &self.address).await?.iter().map(|row| column(row)).collect())
    }
}

fn postgres_column(row: &[Value]) -> TableColumn {
    let built_in = row[1].as_long().and_then(|oid| PgType::from_oid(oid as u32));
    let category_and_name = text(&row[4]);
    let is_text = category_and_name.starts_with('e') || category_and_name == "bcitext";
    let postgres = PostgresColumn {
        wire: built_in.or(is_text.then_some(PgType::Text)),
        built_in: built_in.is_some(),
        type_name: text(&row[3]),
        collation: row[5].as_str().map(str::to_owned),
    };
    TableColumn::postgres(&text(&row[0]), postgres, row[2].as_long().map_or(-1, |modifier| modifier as i32))
}

/// MySQL's catalog gives some of its text as binary.
pub(super) fn text(value: &Value) -> String {
    convert_exactly(value, Type::String).ok().as_ref().and_then(Value::as_str).unwrap_or_default().to_owned()
}

fn parts(name: &str) -> Vec<String> {
    let (mut parts, mut part, mut open_quote) = (Vec::new(), String::new(), None);
    for c in name.chars() {
        match (c, open_quote) {
            ('"' | '`', None) if part.is_empty() => open_quote = Some(c),
            (_, Some(quote)) if c == quote => open_quote = None,
            ('.', None) => parts.push(std::mem::take(&mut part)),
            _ => part.push(c),
        }
    }
    parts.push(part);
    parts
}

//! Writing a chunk to a PostgreSQL table: by binary COPY where that does the same, and else by INSERTs of arrays.
//!
//! COPY cannot upsert, but it is much cheaper than ON CONFLICT, and a first load has no conflicts. So an upsert
//! copies too, under a savepoint, until a key collides.

use tokio::sync::OnceCell;

use super::Layout;
use super::catalog::takes_rows_alone;
use super::checks::Checks;
use crate::connectors::Result;
use crate::connectors::sql::most_array_rows;
use crate::connectors::sql::trial::Trial;
use crate::db::{Connection, DbError, PgType, Query};
use crate::record::Value;

/// Whether COPY acts as INSERT does: it passes over rules, and refuses views and row security. Then whether a COPY
/// that is tried and undone leaves no trace and fails as an upsert would: triggers and exclusions could tell.
const ALLOWS_COPY: &str = "SELECT relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity, \
    relkind = 'r' AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) \
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisexclusion) \
    FROM pg_class c WHERE oid = ?";

/// COPY gathers 1,000 rows for each write to the table, and setting that up costs more than it saves on few rows.
const LEAST_GATHERED_ROWS: usize = 4000;

/// A volatile condition is the one way to have COPY write its rows one by one.
const ROW_BY_ROW: &str = " WHERE random() >= 0";

pub struct BulkInsert {
    /// The statement, and the type of each column.
    copy: Option<(String, Vec<PgType>)>,
    /// These two are asked when they are first needed, which in most partitions is never.
    takes_rows_alone: OnceCell<bool>,
    checks: OnceCell<Checks>,
}

impl BulkInsert {
    pub(super) async fn open(connection: &mut Connection, layout: &Layout) -> Result<BulkInsert> {
        let upserts = !layout.key.is_empty();
        if upserts {
            // Planning finds the unique index, which COPY would never miss.
            let planned = connection.run(Query::new("EXPLAIN ").append(&insert(layout, &[]))).await;
            planned.map_err(|error| match error.to_string().contains("ON CONFLICT") {
                true => error.context(layout.no_such_key()),
                false => error,
            })?;
        }
        let allows = connection.fetch(ALLOWS_COPY, &layout.table.address).await?;
        let allowed = allows.first().is_some_and(|row| row[0] == true.into() && (!upserts || row[1] == true.into()));
        let types: Option<Vec<_>> = layout.columns.iter().map(|column| column.postgres.wire).collect();
        let statement =
            format!("COPY {} ({}) FROM STDIN (FORMAT binary)", layout.table.quoted, layout.list(layout.all()));
        let copy = types.filter(|_| allowed).map(|types| (statement, types));
        Ok(BulkInsert { copy, takes_rows_alone: OnceCell::new(), checks: OnceCell::new() })
    }

    pub(super) async fn write(
        &mut self,
        connection: &mut Connection,
        layout: &Layout,
        rows: &[&[Value]],
        isolating: bool,
    ) -> Result<()> {
        if !self.try_copy(connection, !layout.key.is_empty(), rows, isolating).await? {
            let most = most_array_rows(layout.columns.len());
            let is_cut = rows.len() > most && self.takes_rows_alone(connection, layout).await?;
            for rows in rows.chunks(if is_cut { most } else { usize::MAX }) {
                connection.run(&insert(layout, rows)).await?;
            }
        }
        Ok(())
    }

    /// Whether the rows are written. If not, nothing has changed.
    async fn try_copy(
        &mut self,
        connection: &mut Connection,
        upserts: bool,
        rows: &[&[Value]],
        isolating: bool,
    ) -> Result<bool> {
        let Some((statement, types)) = self.copy.as_ref().filter(|_| !upserts || rows.len() > 1) else {
            return Ok(false);
        };
        // Gathered rows are all parsed before any is written, so a bad one leaves less to undo.
        let gathers = isolating || rows.len() >= LEAST_GATHERED_ROWS;
        let statement = format!("{statement}{}", if gathers { "" } else { ROW_BY_ROW });
        // A caller that is looking for bad rows has a savepoint of its own, and takes a collision for one of them.
        let trial = Trial::begin(connection, upserts && !isolating).await?;
        let copied = connection.copy_in(&statement, types, rows).await;
        if upserts && copied.as_ref().is_err_and(DbError::is_unique_violation) {
            self.copy = None;
        }
        Ok(trial.end(connection, copied, DbError::is_unique_violation).await?)
    }

    /// None for a table whose rows cannot be tried out of turn.
    pub(super) async fn checks(&self, connection: &mut Connection, layout: &Layout) -> Result<Option<&Checks>> {
        if !self.takes_rows_alone(connection, layout).await? {
            return Ok(None);
        }
        self.checks.get_or_try_init(|| Checks::read(connection, layout)).await.map(Some)
    }

    async fn takes_rows_alone(&self, connection: &mut Connection, layout: &Layout) -> Result<bool> {
        self.takes_rows_alone.get_or_try_init(|| takes_rows_alone(connection, &layout.table.quoted)).await.copied()
    }
}

impl Layout {
    pub(super) fn insert_head(&self) -> String {
        format!("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE ", self.table.quoted, self.list(self.all()))
    }
}

fn insert(layout: &Layout, rows: &[&[Value]]) -> Query {
    let columns = layout.list(layout.all());
    let mut insert = Query::new(layout.insert_head());
    if layout.key.iter().any(|place| layout.columns[*place].collated) {
        // One statement may not upsert a key twice, and only the server knows which of these keys are the same.
        let key = super::comma_separated(layout.key.iter().map(|place| {
            let column = &layout.columns[*place];
            let collate = column.postgres.collation.as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default();
            format!("{0}{collate}, CASE WHEN {0} IS NULL THEN tranche_place END", column.quoted)
        }));
        insert.push(format!(
            "SELECT DISTINCT ON ({key}) {columns} FROM (SELECT *, row_number() OVER () AS tranche_place FROM ("
        ));
        select_arrays(&mut insert, layout, layout.all(), rows)
            .push(format!(") tranche_rows) tranche_rows ORDER BY {key}, tranche_place DESC"));
    } else {
        select_arrays(&mut insert, layout, layout.all(), rows);
    }
    insert.push(layout.on_conflict());
    insert
}

pub(super) fn select_arrays<'a>(
    query: &'a mut Query,
    layout: &Layout,
    places: impl Iterator<Item = usize>,
    rows: &[&[Value]],
) -> &'a mut Query {
    for (number, place) in places.enumerate() {
        let column = &layout.columns[place];
        let (name, separator) = (&column.postgres.type_name, if number == 0 { "SELECT " } else { ", " });
        let sent_as = if column.postgres.built_in { name } else { "text" };
        query
            .push(format!("{separator}CAST(unnest(CAST("))
            .bind_array(rows.iter().map(|row| row[place].clone()).collect());
        query.push(format!(" AS {sent_as}[])) AS {name}) AS {}", column.quoted));
    }
    query
}

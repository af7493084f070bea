//! Writing a chunk to a PostgreSQL table: by binary COPY where that does the same, and else by one INSERT of arrays.
//!
//! COPY cannot upsert, but it is much cheaper than ON CONFLICT, and a first load has no conflicts. So an upsert
//! copies too, under a savepoint, until a key collides.

use super::Layout;
use crate::connectors::Result;
use crate::db::{Connection, PgType, Query};
use crate::record::Value;

/// Whether COPY acts as INSERT does: it passes over rules, and refuses views and row security. Then whether a COPY
/// that is tried and undone leaves no trace and fails as an upsert would: triggers and exclusions could tell.
const ALLOWS_COPY: &str = "SELECT relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity, \
    relkind = 'r' AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) \
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisexclusion) \
    FROM pg_class c WHERE oid = ?";

pub struct BulkInsert {
    /// The statement, and the type of each column.
    copy: Option<(String, Vec<PgType>)>,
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
        Ok(BulkInsert { copy: types.filter(|_| allowed).map(|types| (statement, types)) })
    }

    pub(super) async fn write(
        &mut self,
        connection: &mut Connection,
        layout: &Layout,
        rows: &[&[Value]],
    ) -> Result<()> {
        if let Some((statement, types)) = &self.copy {
            if layout.key.is_empty() {
                return Ok(connection.copy_in(statement, types, rows).await?);
            }
            connection.script("SAVEPOINT tranche_copy").await?;
            match connection.copy_in(statement, types, rows).await {
                Ok(()) => return Ok(connection.script("RELEASE tranche_copy").await?),
                Err(error) if error.is_unique_violation() => self.copy = None,
                Err(error) => return Err(error.into()),
            }
            connection.script("ROLLBACK TO tranche_copy; RELEASE tranche_copy").await?;
        }
        connection.run(&insert(layout, rows)).await?;
        Ok(())
    }
}

fn insert(layout: &Layout, rows: &[&[Value]]) -> Query {
    let columns = layout.list(layout.all());
    let mut insert = Query::new(format!("INSERT INTO {} ({columns}) OVERRIDING SYSTEM VALUE ", layout.table.quoted));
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
        select_arrays(&mut insert, layout, rows)
            .push(format!(") tranche_rows) tranche_rows ORDER BY {key}, tranche_place DESC"));
    } else {
        select_arrays(&mut insert, layout, rows);
    }
    insert.push(layout.on_conflict());
    insert
}

fn select_arrays<'a>(query: &'a mut Query, layout: &Layout, rows: &[&[Value]]) -> &'a mut Query {
    query.push("SELECT ");
    for (place, column) in layout.columns.iter().enumerate() {
        let (name, separator) = (&column.postgres.type_name, if place == 0 { "" } else { ", " });
        let sent_as = if column.postgres.built_in { name } else { "text" };
        query
            .push(format!("{separator}CAST(unnest(CAST("))
            .bind_array(rows.iter().map(|row| row[place].clone()).collect());
        query.push(format!(" AS {sent_as}[])) AS {name}) AS {}", column.quoted));
    }
    query
}

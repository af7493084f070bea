//! Finding all the rows that a PostgreSQL table's CHECK and NOT NULL constraints refuse, before any row is written.
//!
//! One query picks the suspects. Only the table itself refuses a row, so each is then inserted alone, and undone.

use std::collections::{BTreeMap, BTreeSet};

use super::Layout;
use super::catalog::text;
use super::postgres::select_arrays;
use crate::connectors::Result;
use crate::connectors::sql::{append_places, most_array_rows};
use crate::db::{Connection, DbError, Query};
use crate::record::Value;

/// Each column of each CHECK, and with no condition each column that is NOT NULL.
const CONSTRAINTS: &str = "SELECT attname, pg_get_expr(conbin, conrelid) FROM pg_constraint \
    JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey) WHERE conrelid = ? AND contype = 'c' \
    UNION ALL SELECT attname, NULL FROM pg_attribute WHERE attrelid = ? AND attnotnull";

/// The constraints that look only at columns which the records have. Columns are places in the layout.
#[derive(Default)]
pub struct Checks {
    conditions: Vec<String>,
    checked: BTreeSet<usize>,
    required: Vec<usize>,
}

impl Checks {
    /// Only for a table that [takes rows alone](super::takes_rows_alone), since suspects are tried out of turn.
    pub(super) async fn read(connection: &mut Connection, layout: &Layout) -> Result<Checks> {
        let (mut checks, mut columns) = (Checks::default(), BTreeMap::<_, Vec<_>>::new());
        for row in connection.fetch(CONSTRAINTS, &[&layout.table.address[..]; 2].concat()).await? {
            let place = layout.columns.iter().position(|column| column.name == text(&row[0]));
            match row[1].as_str() {
                Some(condition) => columns.entry(condition.to_owned()).or_default().push(place),
                None => checks.required.extend(place),
            }
        }
        for (condition, places) in columns.into_iter().filter(|(_, places)| !places.contains(&None)) {
            checks.conditions.push(format!("({condition})"));
            checks.checked.extend(places.into_iter().flatten());
        }
        Ok(checks)
    }

    /// Errors with the places of their rows. It may miss any, and leaves the transaction as it was.
    pub(super) async fn refusals(
        &self,
        connection: &mut Connection,
        layout: &Layout,
        rows: &[&[Value]],
    ) -> Result<Vec<(usize, DbError)>> {
        let mut refusals = Vec::new();
        connection.script("SAVEPOINT tranche_checks").await?;
        match self.search(connection, layout, rows, &mut refusals).await {
            Err(error) if error.class().is_some_and(|class| class.is_transient()) => return Err(error.into()),
            // A fault of another kind shows again when the rows are written.
            _ => connection.script("ROLLBACK TO tranche_checks; RELEASE tranche_checks").await?,
        }
        Ok(refusals)
    }

    async fn search(
        &self,
        connection: &mut Connection,
        layout: &Layout,
        rows: &[&[Value]],
        refusals: &mut Vec<(usize, DbError)>,
    ) -> Result<(), DbError> {
        let head = format!("{}VALUES ", layout.insert_head());
        for place in self.suspects(connection, layout, rows).await? {
            match connection.run(Query::new(&head).bind_rows(&rows[place..=place])).await {
                Err(error) if error.is_check_violation() => refusals.push((place, error)),
                other => return other.map(drop),
            }
            connection.script("ROLLBACK TO tranche_checks").await?;
        }
        Ok(())
    }

    async fn suspects(
        &self,
        connection: &mut Connection,
        layout: &Layout,
        rows: &[&[Value]],
    ) -> Result<BTreeSet<usize>, DbError> {
        let lacks_value = |place: &usize| self.required.iter().any(|column| rows[*place][*column].is_null());
        let mut suspects: BTreeSet<_> = (0..rows.len()).filter(lacks_value).collect();
        let most = most_array_rows(self.checked.len());
        for (number, batch) in rows.chunks(most).enumerate().filter(|_| !self.checked.is_empty()) {
            let mut query = Query::new("SELECT tranche_place FROM (");
            select_arrays(&mut query, layout, self.checked.iter().copied(), batch).push(", ");
            append_places(&mut query, batch.len()).push(") tranche_rows ");
            let failing =
                connection.fetch_query(query.push(format!("WHERE NOT ({})", self.conditions.join(" AND ")))).await?;
            suspects.extend(failing.iter().filter_map(|row| Some(number * most + row[0].as_long()? as usize)));
        }
        Ok(suspects)
    }
}

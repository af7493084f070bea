//! An `sql` writer's [`PlainInsert`], run once for many records.

use compact_str::ToCompactString;

use super::per_record::PerRecord;
use super::plain_insert::PlainInsert;
use super::statement::Statement;
use super::table::takes_rows_alone;
use super::trial::Trial;
use super::{many_rows, most_array_rows};
use crate::connectors::Result;
use crate::db::{Connection, DbError, Dialect, Query};
use crate::expr::Variables;
use crate::record::{MICROS_PER_SECOND, Schema, Time, Timestamp, Value};

pub struct SharedInsert {
    insert: PlainInsert,
    row: PerRecord,
    /// On PostgreSQL, the row as a select list over arrays.
    select_list: Option<String>,
}

impl SharedInsert {
    /// None if the statement must run for each record. `types` are those of its inputs.
    pub async fn open(
        connection: &mut Connection,
        statement: &Statement<'_>,
        types: &[String],
        record: &Schema,
        variables: &Variables,
    ) -> Result<Option<SharedInsert>> {
        let dialect = connection.dialect();
        let Some(insert) = PlainInsert::find(statement) else { return Ok(None) };
        let row = PerRecord::new(&insert.row, dialect, record, variables)?;
        let select_list = match dialect {
            // It has no round trips to save.
            Dialect::Sqlite => return Ok(None),
            Dialect::Postgres if !takes_rows_alone(connection, &insert.table).await? => {
                return Ok(None);
            }
            Dialect::Postgres => Some(row.text_over_arrays(types)),
            Dialect::MySql | Dialect::MariaDb => None,
        };
        Ok(Some(SharedInsert { insert, row, select_list }))
    }

    /// Whether the records are written. If not, nothing has changed: PostgreSQL would not update a key twice.
    pub async fn try_write(&self, connection: &mut Connection, records: &[&[Value]]) -> Result<bool> {
        let Some(list) = &self.select_list else {
            let (width, dialect) = (self.row.holes().count(), connection.dialect());
            return many_rows::insert(connection, records, width, |batch| self.values(batch, dialect))
                .await
                .map(|()| true);
        };
        let trial = Trial::begin(connection, self.insert.upserts).await?;
        let inserted = async {
            for batch in records.chunks(most_array_rows(self.row.inputs.len())) {
                connection.run(&self.select(list, batch)).await?;
            }
            Ok(())
        }
        .await;
        Ok(trial.end(connection, inserted, DbError::is_repeated_key).await?)
    }

    fn values(&self, records: &[&[Value]], dialect: Dialect) -> Query {
        let mut query = Query::new(&self.insert.head);
        for (place, record) in records.iter().enumerate() {
            self.row.append(query.push(if place == 0 { "VALUES (" } else { ", (" }), |query, input| {
                query.bind(as_in_a_variable(input.value(record), dialect));
            });
            query.push("\n)");
        }
        query.push(&self.insert.tail);
        query
    }

    fn select(&self, list: &str, records: &[&[Value]]) -> Query {
        let mut query = Query::new(format!("{}SELECT {list}\nFROM ", self.insert.head));
        self.row.append_records(&mut query, records);
        query.push(" ").push(&self.insert.tail);
        query
    }
}

/// A statement that is not shared gets its values through session variables, which hold times as text. Bound as a time,
/// one would also lose its fraction on the way into a text column of MySQL.
fn as_in_a_variable(value: &Value, dialect: Dialect) -> Value {
    let fraction = |micros: i64| micros.rem_euclid(MICROS_PER_SECOND);
    let (whole, micros) = match *value {
        Value::Date(_) => return value.to_compact_string().into(),
        Value::Time(Time(time)) => (Value::Time(Time(time - fraction(time))), fraction(time)),
        Value::Timestamp(Timestamp(time)) | Value::TimestampTz(Timestamp(time)) => {
            (Value::Timestamp(Timestamp(time - fraction(time))), fraction(time))
        }
        _ => return value.clone(),
    };
    if micros == 0 && dialect == Dialect::MariaDb { whole.to_string() } else { format!("{whole}.{micros:06}") }.into()
}

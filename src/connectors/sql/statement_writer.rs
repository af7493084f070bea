//! The `sql` writer. The statement runs once for each record, in order, but many records share a round trip.
//! Where nothing could tell, they share the statement too.

use super::many_rows::rows_in_a_packet;
use super::per_record::PerRecord;
use super::shared_insert::SharedInsert;
use super::statement::{self, Statement};
use super::{batches, comma_separated};
use crate::connectors::Result;
use crate::db::{Connection, Dialect, Query};
use crate::expr::Variables;
use crate::record::{Chunk, Schema, Value};

const MOST_RECORDS: usize = 128;

pub struct StatementWriter {
    statement: PerRecord,
    /// Tried first, until it cannot write a chunk.
    shared: Option<SharedInsert>,
    method: Method,
}

enum Method {
    /// PostgreSQL: the records are bound as arrays into settings of the transaction, and this block loops over them.
    /// A block takes no arguments, but unlike a function it needs no privilege.
    Loop(String),
    /// MySQL: the records are bound into session variables, and one script executes this prepared statement for each.
    Execute(String),
    /// SQLite: copies of the statement, one after another.
    Repeat,
}

impl StatementWriter {
    /// `number` tells it from the session's other writers.
    pub async fn open(
        connection: &mut Connection,
        text: &str,
        record: &Schema,
        variables: &Variables,
        number: usize,
    ) -> Result<StatementWriter> {
        let sql = statement::parse(text)?;
        let words = Statement::new(&sql, connection.dialect())?;
        let statement = PerRecord::of(&words, record, variables)?;
        let gives_rows = !connection.describe(&statement.example()).await?.is_empty();
        let types = statement.input_types(connection).await?;
        let method = match connection.dialect() {
            Dialect::Postgres => Method::Loop(loop_block(&statement, statement.text_over_arrays(&types), gives_rows)),
            Dialect::MySql | Dialect::MariaDb => {
                let name = format!("tranche_writer{number}");
                connection.execute("SET @tranche_text = ?", &[statement.text(|_| "?".to_owned()).into()]).await?;
                connection.script(&format!("PREPARE {name} FROM @tranche_text")).await?;
                Method::Execute(name)
            }
            Dialect::Sqlite => Method::Repeat,
        };
        let shared = SharedInsert::open(connection, &words, &types, record, variables).await?;
        Ok(StatementWriter { statement, shared, method })
    }

    pub async fn write(&mut self, connection: &mut Connection, records: &Chunk) -> Result<()> {
        let rows: Vec<_> = records.rows().collect();
        if let Some(shared) = &self.shared
            && shared.try_write(connection, &rows).await?
        {
            return Ok(());
        }
        self.shared = None;
        match &self.method {
            Method::Loop(block) => {
                connection.run(&self.settings(&rows)).await?;
                connection.script(block).await?;
            }
            Method::Execute(name) => {
                for batch in batches(&rows, MOST_RECORDS.min(rows_in_a_packet(&rows))) {
                    connection.run(&self.session_variables(batch)).await?;
                    connection.script(&self.executions(name, batch.len())).await?;
                }
            }
            Method::Repeat => {
                for batch in batches(&rows, MOST_RECORDS) {
                    let mut copies = Query::default();
                    for row in batch {
                        self.statement.append_for(&mut copies, row);
                        copies.push("\n;");
                    }
                    connection.run(&copies).await?;
                }
            }
        }
        Ok(())
    }

    fn settings(&self, rows: &[&[Value]]) -> Query {
        let mut settings = Query::new("SELECT set_config('tranche.count', ");
        settings.bind(Value::Long(rows.len() as i64)).push(", true)");
        for (number, input) in self.statement.inputs.iter().enumerate() {
            input.bind_array(settings.push(format!(", set_config('tranche.input{number}', ")), rows);
            settings.push("::text, true) IS NULL");
        }
        settings
    }

    fn session_variables(&self, rows: &[&[Value]]) -> Query {
        let mut set = Query::new("SET @tranche_text = NULL");
        for (place, row) in rows.iter().enumerate() {
            for (number, input) in self.statement.inputs.iter().enumerate() {
                set.push(format!(", @tranche_{place}_{number} = ")).bind(input.value(row).clone());
            }
        }
        set
    }

    fn executions(&self, name: &str, count: usize) -> String {
        let execution = |place| {
            let variables = comma_separated(self.statement.holes().map(|number| format!("@tranche_{place}_{number}")));
            format!("EXECUTE {name}{}{variables};", if variables.is_empty() { "" } else { " USING " })
        };
        (0..count).map(execution).collect()
    }
}

fn loop_block(statement: &PerRecord, mut text: String, gives_rows: bool) -> String {
    let mut columns = "generate_series(1, current_setting('tranche.count')::int)".to_owned();
    for (number, input) in statement.inputs.iter().enumerate() {
        columns +=
            &format!(", unnest(current_setting('tranche.input{number}')::{}) AS tranche_{number}", input.array_type());
    }
    if gives_rows {
        text = format!("FOR tranche_ignored IN {text}\nLOOP END LOOP");
    }
    let block = format!(
        "DECLARE tranche_record record; tranche_ignored record; \
         BEGIN FOR tranche_record IN SELECT {columns} LOOP {text}\n; END LOOP; END"
    );
    format!("DO E'{}'", block.replace('\\', "\\\\").replace('\'', "''"))
}

//! The query of a `lookup`, asked for many records at once.
//!
//! Each row of the answer starts with its record's place in the batch. Two rows for one record are enough to show
//! that there are too many, so no more are fetched.

use std::sync::Arc;

use async_trait::async_trait;

use super::batches;
use super::per_record::PerRecord;
use super::source::Source;
use super::spares::{Loan, Use};
use crate::api;
use crate::connectors::{Context, Error, Lookup, Result};
use crate::db::{Dialect, Query};
use crate::record::{Chunk, Schema, Value};

/// Planning a UNION costs more for each branch the more there are.
const MOST_BRANCHES: usize = 64;

pub async fn open_lookup(context: &Arc<Context>, spec: &api::Lookup, input: &Arc<Schema>) -> Result<Box<dyn Lookup>> {
    let mut connection = Loan::open(context, &spec.connection, Use::Reading).await?;
    let query = PerRecord::new(&spec.query, connection.dialect(), input, &context.assignment.variables)?;
    let schema = Arc::new(Source::describe(&mut connection, query.example()).await?.schema);
    let lateral = match connection.dialect() {
        Dialect::Postgres => Some(query.text_over_arrays(&query.input_types(&mut connection).await?)),
        _ => None,
    };
    Ok(Box::new(BatchedLookup { connection, query, lateral, schema }))
}

struct BatchedLookup {
    connection: Loan,
    query: PerRecord,
    /// On PostgreSQL, the query as it is joined to the records.
    lateral: Option<String>,
    schema: Arc<Schema>,
}

impl BatchedLookup {
    fn join(&self, lateral: &str, records: &[&[Value]]) -> Query {
        let mut join = Query::new("SELECT tranche_record.tranche_place, tranche_found.* FROM ");
        self.query.append_records(&mut join, records);
        join.push(format!(", LATERAL (SELECT * FROM ({lateral}\n) tranche_one LIMIT 2) tranche_found"));
        join
    }

    fn union(&self, records: &[&[Value]]) -> Query {
        let opening = if self.connection.dialect() == Dialect::Sqlite { "SELECT * FROM (" } else { "(" };
        let mut union = Query::default();
        for (place, record) in records.iter().enumerate() {
            union.push(if place == 0 { "" } else { " UNION ALL " });
            union.push(format!("{opening}SELECT {place} AS tranche_place, tranche_one.* FROM ("));
            self.query.append_for(&mut union, record);
            union.push("\n) tranche_one LIMIT 2)");
        }
        union
    }
}

#[async_trait]
impl Lookup for BatchedLookup {
    fn key(&self) -> Vec<usize> {
        self.query.columns()
    }

    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    async fn fetch(&mut self, records: &Chunk) -> Result<Chunk> {
        let rows: Vec<_> = records.rows().collect();
        let queries: Vec<_> = match &self.lateral {
            Some(lateral) => vec![(self.join(lateral, &rows), rows.len())],
            None => batches(&rows, MOST_BRANCHES).map(|batch| (self.union(batch), batch.len())).collect(),
        };
        let (mut found, mut first) = (Chunk::new(self.schema.clone()), 0);
        for (query, count) in queries {
            for row in self.connection.fetch_query(&query).await? {
                let mut values = row.into_iter();
                let place = values.next().and_then(|place| place.as_long()).filter(|_| values.len() == found.width());
                let place =
                    place.ok_or_else(|| Error::fatal("the lookup's columns have changed while it was running"))?;
                found.push(records.origin(first + place as usize), values);
            }
            first += count;
        }
        self.connection.rest();
        Ok(found)
    }
}

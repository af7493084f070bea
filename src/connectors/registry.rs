//! Opens the part that a manifest names. A new system adds its arms here.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value as Json;

pub use super::sql::{open_database, open_lookup};
use super::{Context, Error, Reader, Result, RowError, Writer, file, http, kafka, sql};
use crate::{
    api::{self, HttpRole, Target},
    protocol::Partition,
    record::{Chunk, Schema},
};

/// Opens a reader on what follows `position`, within the assignment's slice.
pub async fn open_reader(
    context: &Arc<Context>,
    spec: &api::Reader,
    position: Option<Json>,
) -> Result<Box<dyn Reader>> {
    match spec {
        api::Reader::Custom(spec) => super::custom::open_reader(context, spec, position).await,
        api::Reader::Kafka(spec) => kafka::open_reader(context, spec, position).await,
        api::Reader::Sql(spec) => sql::open_reader(context, spec, position.as_ref()).await,
        api::Reader::File(spec) => file::open_reader(context, spec, position).await,
        api::Reader::DeadLetters(spec) => super::dead_letters::open_reader(context, spec, position).await,
    }
}

/// Opens a writer from its committed `state`. Returns None for one that a [`super::Database`] writes.
pub async fn open_writer(
    context: &Arc<Context>,
    target: &Target,
    schema: &Arc<Schema>,
    epoch: u64,
    state: Option<&Json>,
) -> Result<Option<Box<dyn Writer>>> {
    match target {
        Target::Table(_) | Target::Sql(_) => Ok(None),
        Target::File(spec) => file::open_writer(context, spec, schema, epoch, state).await.map(Some),
        // An input with no records may have no columns either.
        Target::Http(_) | Target::Kafka(_) if schema.columns.is_empty() => Ok(Some(Box::new(Idle))),
        Target::Kafka(spec) => kafka::open_writer(context, spec, schema).await.map(Some),
        Target::Http(call) => Ok(Some(Box::new(http::Caller::open(context, call, HttpRole::Writer, schema)?))),
        Target::Custom(spec) => super::custom::open_writer(context, spec, schema, state).await.map(Some),
    }
}

/// Stands in for a writer that will get no record, so that those after it still find their states.
struct Idle;

#[async_trait]
impl Writer for Idle {
    async fn write(&mut self, _: &Chunk) -> Result<Vec<RowError>> {
        Err(Error::fatal("a writer was given records with no known columns"))
    }

    async fn flush(&mut self, _last: bool) -> Result<Json> {
        Ok(Json::Null)
    }
}

/// Runs a partitioner that has to look at the data.
pub async fn partition(context: &Arc<Context>) -> Result<Vec<Partition>> {
    let step = &context.assignment.step;
    match (step.partition.as_ref().map(|it| &it.by), step.chunk().map(|chunk| &chunk.reader)) {
        (Some(api::Partitioner::Files(files)), Some(api::Reader::File(reader))) => {
            file::partition(context, reader, files.grid_size).await
        }
        (_, Some(api::Reader::Kafka(reader))) => kafka::partition(context, reader).await,
        (Some(api::Partitioner::Custom(spec)), _) => super::custom::partition(context, spec).await,
        _ => sql::partition(context).await,
    }
}

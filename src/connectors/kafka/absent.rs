//! What a build with no `kafka` feature has in its place. Validation refuses such a job first, unless the operator
//! and its workers are different builds.

use std::sync::Arc;

use super::{Context, Error, Reader, Result, Writer};
use crate::{
    api::{KafkaReader, KafkaWriter, WITHOUT_KAFKA},
    protocol::Partition,
    record::Schema,
};

pub async fn partition(_: &Arc<Context>, _: &KafkaReader) -> Result<Vec<Partition>> {
    Err(Error::fatal(WITHOUT_KAFKA))
}

pub async fn open_reader(_: &Arc<Context>, _: &KafkaReader, _: Option<serde_json::Value>) -> Result<Box<dyn Reader>> {
    Err(Error::fatal(WITHOUT_KAFKA))
}

pub async fn open_writer(_: &Arc<Context>, _: &KafkaWriter, _: &Schema) -> Result<Box<dyn Writer>> {
    Err(Error::fatal(WITHOUT_KAFKA))
}

//! How a step is split into partitions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KafkaPartitioner, Scalar};

/// The most partitions that one step may have.
pub const MAX_PARTITIONS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Partitioning {
    #[serde(flatten)]
    pub by: Partitioner,
    /// How many partitions run at once; 8 if not given.
    #[schemars(range(min = 1, max = 1000))]
    pub parallelism: Option<u32>,
    /// Lets each pod run one partition after another, in place of a new pod for each.
    #[serde(default)]
    pub reuse_pods: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Partitioner {
    /// Ranges of a column, with near-equal numbers of rows.
    Range(RangePartitioner),
    /// The remainder of a whole-number column, or the hash of any other.
    Hash(HashPartitioner),
    /// One partition for each entry. Its keys become `partition.KEY` variables.
    Values(Vec<BTreeMap<String, Scalar>>),
    /// One partition for each row of a query. Its columns become `partition.KEY` variables.
    Query(QueryPartitioner),
    /// One partition for each file of the reader, or for each part of a large one.
    Files(super::FilesPartitioner),
    /// A partitioner that the worker image registers.
    Custom(super::Custom),
    /// One partition for each of the topic's. A step with a `kafka` reader has this one even if it names none.
    Kafka(KafkaPartitioner),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RangePartitioner {
    /// A column of the reader's query, of any ordered type.
    pub column: String,
    /// How many ranges to make. There are fewer if the column has fewer values.
    #[schemars(range(min = 1, max = MAX_PARTITIONS))]
    pub grid_size: u32,
    /// For a step with no reader: the database to run `query` in.
    pub connection: Option<String>,
    /// For a step with no reader: the rows to split. The step gets `partition.from` and `partition.to`.
    pub query: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HashPartitioner {
    /// A column of the reader's query.
    pub column: String,
    /// How many partitions to make.
    #[schemars(range(min = 1, max = MAX_PARTITIONS))]
    pub grid_size: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueryPartitioner {
    /// The database to ask.
    pub connection: String,
    /// A query in the database's own dialect, with `:name` variables.
    pub sql: String,
}

impl Partitioning {
    /// The partitioner's own connection, if it does not use the reader's.
    pub fn connection(&self) -> Option<&str> {
        match &self.by {
            Partitioner::Range(range) => range.connection.as_deref(),
            Partitioner::Query(query) => Some(&query.connection),
            _ => None,
        }
    }
}

//! Kafka topics, as a reader and as a writer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{BatchJobSpec, Partitioner, Partitioning, Reader, Scalar};
use crate::record::Type;

/// Why a build with no `kafka` feature refuses a job.
pub const WITHOUT_KAFKA: &str = "this build of Tranche has no Kafka: use the image, or build with `--features kafka`";

/// The client settings that a `kafka:` URL may have. The rest are fixed, because the guarantees rest on them.
const URL_OPTIONS: [&str; 13] = [
    "bootstrap.servers",
    "security.protocol",
    "sasl.mechanism",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.endpoint.identification.algorithm",
    "client.id",
    "client.rack",
    "group.id",
    "compression.type",
    "message.max.bytes",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KafkaReader {
    /// A `kafka:` connection.
    pub connection: String,
    /// The topic, with `${name}` variables.
    pub topic: String,
    /// Start at the oldest records (`beginning`), or where the last completed instance ended (`previous`).
    #[serde(default)]
    pub from: KafkaStart,
    /// The record's columns.
    #[schemars(length(min = 1, max = 1600))]
    pub columns: Vec<KafkaColumn>,
    /// A message with no value is a record whose fields are NULL (`read`), or is passed over (`ignore`).
    #[serde(default)]
    pub tombstones: Tombstones,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KafkaStart {
    #[default]
    Beginning,
    Previous,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tombstones {
    #[default]
    Read,
    Ignore,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KafkaColumn {
    /// The column's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// If not given: `long` for a partition or an offset, `timestamptz` for a timestamp, and otherwise `string`.
    #[serde(rename = "type")]
    #[schemars(with = "Option<String>", extend("enum" = [
        "string", "long", "decimal", "double", "boolean", "date", "timestamp", "timestamptz", "uuid", "json", "binary",
    ]))]
    pub kind: Option<Type>,
    /// The part of the message that it holds. A `field` is one of the JSON object that is the message's value.
    #[serde(default)]
    pub from: MessagePart,
    /// The name of the field or the header, if that is not the column's.
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MessagePart {
    #[default]
    Field,
    Value,
    Key,
    Header,
    Partition,
    Offset,
    Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KafkaWriter {
    /// A `kafka:` connection.
    pub connection: String,
    /// The topic, with `${name}` variables. It must exist.
    pub topic: String,
    /// Each message's key, with `${name}` for the record's columns; none if not given.
    pub key: Option<String>,
    /// JSON as text, a map or a list, with `${name}` in it; the whole record if not given.
    #[schemars(with = "Option<Scalar>")]
    pub value: Option<Json>,
    /// Each message's headers.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub headers: Vec<KafkaHeader>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KafkaHeader {
    /// The header's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// Its value, with `${name}` for variables and the record's columns.
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KafkaPartitioner {}

impl MessagePart {
    /// For the parts that are not bytes.
    pub fn fixed_type(self) -> Option<Type> {
        match self {
            Self::Partition | Self::Offset => Some(Type::Long),
            Self::Timestamp => Some(Type::TimestampTz),
            _ => None,
        }
    }
}

impl KafkaColumn {
    pub fn value_type(&self) -> Type {
        self.from.fixed_type().or(self.kind).unwrap_or(Type::String)
    }

    pub fn source(&self) -> &str {
        self.source.as_deref().unwrap_or(&self.name)
    }
}

impl BatchJobSpec {
    /// With the partitioner that a Kafka reader has whether or not its step names it.
    pub fn with_implied_partitioners(&self) -> Self {
        let mut spec = self.clone();
        for step in &mut spec.steps {
            if step.chunk().is_some_and(|chunk| matches!(chunk.reader, Reader::Kafka(_))) {
                let by = Partitioner::Kafka(KafkaPartitioner {});
                step.partition.get_or_insert(Partitioning { by, parallelism: None, reuse_pods: false });
            }
        }
        spec
    }
}

/// The client settings in the query of a `kafka:` URL. No message quotes a value.
pub fn kafka_options(url: &url::Url) -> Result<Vec<(String, String)>, String> {
    if url.scheme() != "kafka" || url.host().is_none() || url.path().len() > 1 {
        return Err("must be a URL such as kafka://HOST:9092".to_owned());
    }
    let check = |(name, value): (String, String)| match URL_OPTIONS.contains(&name.as_str()) {
        true => Ok((name, value)),
        false => Err(super::validate::unknown("option", &name, URL_OPTIONS)),
    };
    url.query_pairs().into_owned().map(check).collect()
}

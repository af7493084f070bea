//! The chunk step: a reader, processors and writers, and what happens to errors.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeadLetterReader, Duration, HttpCall, KafkaReader, KafkaWriter, enabled};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChunkStep {
    /// The records in one transaction. If not given, Tranche tunes it as it runs.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub size: Option<u32>,
    /// How many chunks each partition processes at once, and HTTP calls it has in flight; 1 if not given.
    #[schemars(range(min = 1, max = 1024))]
    pub concurrency: Option<u32>,
    /// Where records come from.
    pub reader: Reader,
    /// What is done to each record, in order.
    #[serde(default)]
    #[schemars(length(max = 50))]
    pub processors: Vec<Processor>,
    /// Where records go.
    #[schemars(length(min = 1, max = 20))]
    pub writers: Vec<Writer>,
    /// Which bad records become dead letters in place of failing the step. By default, none.
    pub skip: Option<Skip>,
    /// How a chunk is tried again after a transient error.
    #[serde(default)]
    pub retry: Retry,
    /// The isolation level of a chunk's transaction; `readCommitted` if not given.
    pub isolation: Option<Isolation>,
    /// The longest that reading or writing one chunk may take.
    pub timeout: Option<Duration>,
    /// `atLeastOnce` accepts that a crash may repeat writes which cannot share the checkpoint's transaction.
    #[serde(default)]
    pub delivery: Delivery,
    /// If false, a partition is one transaction, needs no key, and starts over after a crash.
    #[serde(default = "enabled")]
    pub resume: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Reader {
    /// The rows of a query.
    Sql(SqlReader),
    /// The records of a file, or of all that match a glob.
    File(Box<super::FileReader>),
    /// The messages of a topic, up to where it ended when the step began.
    Kafka(KafkaReader),
    /// The records that a job skipped. Each is marked resolved when its chunk commits.
    DeadLetters(DeadLetterReader),
    /// A reader that the worker image registers.
    Custom(super::Custom),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SqlReader {
    /// The database to read.
    pub connection: String,
    /// A query in the database's own dialect, with `:name` variables.
    pub query: String,
    /// The columns that order the rows, and by which a restart finds its place.
    #[serde(default)]
    pub key: Vec<String>,
    /// `paging` asks for each page by its key. `cursor` runs the query once and streams it.
    #[serde(default)]
    pub mode: ReadMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ReadMode {
    #[default]
    Paging,
    Cursor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Processor {
    /// A select list that gives the record's new columns. `*` and earlier aliases work.
    Select(String),
    /// An expression. Records for which it is not true are filtered out.
    Filter(String),
    /// A rule. Records for which it is not true are `validation` errors.
    Validate(Validate),
    /// Adds the columns of a query's row to each record.
    Lookup(Lookup),
    /// Calls a URL for each record, or each chunk. `into` keeps the response.
    Http(Box<HttpCall>),
    /// A program that gets each record as a line of JSON, and answers it with one.
    Exec(super::Exec),
    /// A processor that the worker image registers.
    Custom(super::Custom),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Validate {
    /// An expression that must be true.
    pub rule: String,
    /// The error's text, with `${name}` for variables and columns.
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lookup {
    /// The database to ask.
    pub connection: String,
    /// A query of at most one row, with `:name` for variables and the record's columns.
    pub query: String,
    /// With no row, the record is a `validation` error (`fail`), is dropped (`filter`), or gets NULLs (`keep`).
    #[serde(default)]
    pub if_missing: IfMissing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum IfMissing {
    #[default]
    Fail,
    Filter,
    Keep,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Writer {
    #[serde(flatten)]
    pub target: Target,
    /// An expression. Only records for which it is true go to this writer.
    pub when: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    /// Inserts or upserts each record into a table, by column name.
    Table(TableWriter),
    /// Runs a statement for each record.
    Sql(SqlWriter),
    /// Writes a file, which appears under its name only when it is whole.
    File(Box<super::FileWriter>),
    /// Sends each record to a topic.
    Kafka(KafkaWriter),
    /// Calls a URL for each record, or each chunk.
    Http(Box<HttpCall>),
    /// A writer that the worker image registers.
    Custom(super::Custom),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableWriter {
    /// The database to write.
    pub connection: String,
    /// The table, optionally with its schema.
    pub name: String,
    /// The columns of a unique key. A row that has the record's key is updated.
    #[serde(default)]
    pub upsert_key: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SqlWriter {
    /// The database to write.
    pub connection: String,
    /// A statement in the database's own dialect, with `:name` for variables and the record's columns.
    pub statement: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skip {
    /// The most records that the step may skip, across partitions and restarts.
    pub limit: u64,
    /// The error classes to skip; all that are not transient if not given.
    pub errors: Option<Vec<ErrorClass>>,
    /// Classes never to skip.
    #[serde(default)]
    pub except: Vec<ErrorClass>,
    /// Columns whose values are kept out of dead letters and messages.
    #[serde(default)]
    pub redact: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    /// How often a chunk is tried again after its first try; 3 if not given.
    pub limit: Option<u32>,
    /// The error classes to retry; the transient ones if not given.
    pub errors: Option<Vec<ErrorClass>>,
    /// The wait before the first retry. It doubles each time, with jitter.
    pub backoff: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Isolation {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    #[default]
    ExactlyOnce,
    AtLeastOnce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ErrorClass {
    Parse,
    Validation,
    Expression,
    Constraint,
    Data,
    Rejected,
    Conflict,
    Connection,
    Timeout,
    Unavailable,
}

impl ErrorClass {
    /// Whether the same work may succeed if it is tried again.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Conflict | Self::Connection | Self::Timeout | Self::Unavailable)
    }
}

impl fmt::Display for ErrorClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Skip {
    pub fn covers(&self, class: ErrorClass) -> bool {
        let is_listed = self.errors.as_ref().map_or(!class.is_transient(), |errors| errors.contains(&class));
        is_listed && !self.except.contains(&class)
    }
}

impl Retry {
    pub fn covers(&self, class: ErrorClass) -> bool {
        self.errors.as_ref().map_or(class.is_transient(), |errors| errors.contains(&class))
    }
}

impl Target {
    /// The connection, for a writer that writes inside an SQL transaction.
    pub fn database(&self) -> Option<&str> {
        match self {
            Self::Table(table) => Some(&table.connection),
            Self::Sql(sql) => Some(&sql.connection),
            _ => None,
        }
    }

    pub fn call(&self) -> Option<&HttpCall> {
        if let Self::Http(call) = self { Some(call) } else { None }
    }
}

impl ChunkStep {
    /// The connection whose transaction holds the checkpoint: that of the first SQL writer.
    pub fn checkpoint_connection(&self) -> Option<&str> {
        self.writers.iter().find_map(|writer| writer.target.database())
    }

    /// The `http` writers that come before any other. They are called ahead of the commits.
    pub fn leading_calls(&self) -> impl Iterator<Item = &HttpCall> {
        self.writers.iter().map_while(|writer| writer.target.call())
    }

    /// Its `http` processors and writers.
    pub fn calls(&self) -> impl Iterator<Item = &HttpCall> {
        let processors =
            self.processors.iter().filter_map(|it| if let Processor::Http(call) = it { Some(&**call) } else { None });
        processors.chain(self.writers.iter().filter_map(|writer| writer.target.call()))
    }

    /// The table from which a file reader takes the types of its columns.
    pub fn first_table(&self) -> Option<&TableWriter> {
        self.writers
            .iter()
            .find_map(|writer| if let Target::Table(table) = &writer.target { Some(table) } else { None })
    }

    pub fn files(&self) -> impl Iterator<Item = &super::FileWriter> {
        self.writers
            .iter()
            .filter_map(|writer| if let Target::File(file) = &writer.target { Some(&**file) } else { None })
    }

    /// The connections of its Kafka reader and writers.
    pub fn brokers(&self) -> impl Iterator<Item = &str> {
        let reader = if let Reader::Kafka(reader) = &self.reader { Some(reader.connection.as_str()) } else { None };
        reader.into_iter().chain(self.writers.iter().filter_map(|writer| match &writer.target {
            Target::Kafka(writer) => Some(writer.connection.as_str()),
            _ => None,
        }))
    }

    /// One session for each database that is written, and one for each other part that has a connection.
    pub fn sessions(&self) -> Vec<&str> {
        let mut sessions: Vec<&str> = self.writers.iter().filter_map(|writer| writer.target.database()).collect();
        sessions.sort_unstable();
        sessions.dedup();
        match &self.reader {
            Reader::Sql(sql) => sessions.push(&sql.connection),
            Reader::File(file) => {
                sessions.extend(file.location.connection.as_deref());
                sessions.extend(self.first_table().filter(|_| file.has_untyped_columns()).map(|it| &*it.connection));
            }
            Reader::DeadLetters(_) | Reader::Kafka(_) | Reader::Custom(_) => {}
        }
        sessions.extend(self.files().filter_map(|file| file.location.connection.as_deref()));
        sessions.extend(self.brokers());
        sessions.extend(self.processors.iter().filter_map(|processor| match processor {
            Processor::Lookup(lookup) => Some(lookup.connection.as_str()),
            _ => None,
        }));
        sessions
    }
}

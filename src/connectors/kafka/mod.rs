//! Kafka topics, through librdkafka.
//!
//! The partitioner fixes a range of offsets for each of the topic's partitions. A reader is assigned one such range,
//! joins no group and commits nothing to Kafka: its position is the next offset, in the step's checkpoint.

mod client;
mod decode;
mod partitioner;
mod reader;
mod topic;
mod writer;

pub use partitioner::partition;
pub use reader::open_reader;
pub use writer::open_writer;

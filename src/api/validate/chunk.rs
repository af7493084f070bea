//! Checks a chunk step's reader, processors and writers.

use super::{
    Path,
    checker::{Checker, Scope},
};
use crate::api::{ChunkStep, Delivery, HttpRole, Partitioner, Processor, Reader, Step, Target};

impl Checker<'_> {
    pub(super) fn chunk(&mut self, path: &Path, step: &Step, chunk: &ChunkStep, scope: &Scope) {
        self.reader(&path.field("reader"), step, chunk, scope);
        for (path, processor) in path.each("processors", &chunk.processors) {
            self.processor(&path, step, chunk, processor, &scope.with_columns());
        }
        self.writers(path, step, chunk, scope);
    }

    fn reader(&mut self, path: &Path, step: &Step, chunk: &ChunkStep, scope: &Scope) {
        let (path, variables) = match &chunk.reader {
            Reader::Custom(_) => return,
            Reader::Kafka(kafka) => return self.kafka_reader(&path.field("kafka"), step, kafka, scope),
            Reader::Sql(sql) => {
                let path = path.field("sql");
                self.connection(&path, &sql.connection);
                if sql.key.is_empty() && chunk.resume {
                    self.refuse(&path, "needs a `key` to find its place after a crash, or else `resume: false`");
                }
                (path.field("query"), self.sql(&path.field("query"), &sql.query, scope))
            }
            Reader::File(file) => (path.field("file.path"), self.file_reader(&path.field("file"), file, scope)),
            Reader::DeadLetters(letters) => {
                let path = path.field("deadLetters");
                if step.partition.is_some() {
                    self.refuse(&path, "cannot be partitioned; remove the step's `partition`");
                }
                return self.parameter_matches(&path, &letters.parameters, scope);
            }
        };
        match step.partition.as_ref().map(|partitioning| &partitioning.by) {
            Some(Partitioner::Values(_) | Partitioner::Query(_) | Partitioner::Custom(_)) => {
                self.uses_partition(&path, &variables)
            }
            Some(_) if variables.iter().any(|name| name.starts_with("partition.")) => {
                self.refuse(
                    &path,
                    "the reader applies this partitioner's bounds itself; remove the `partition` variables",
                );
            }
            _ => {}
        }
    }

    fn processor(&mut self, path: &Path, step: &Step, chunk: &ChunkStep, processor: &Processor, scope: &Scope) {
        match processor {
            Processor::Exec(_) | Processor::Custom(_) => {}
            Processor::Select(list) => self.select_list(&path.field("select"), list, scope),
            Processor::Filter(condition) => self.condition(&path.field("filter"), condition, scope),
            Processor::Validate(validate) => {
                self.condition(&path.field("validate.rule"), &validate.rule, scope);
                self.template(&path.field("validate.message"), validate.message.as_deref().unwrap_or_default(), scope);
            }
            Processor::Lookup(lookup) => {
                self.connection(&path.field("lookup"), &lookup.connection);
                self.sql(&path.field("lookup.query"), &lookup.query, scope);
            }
            Processor::Http(call) => {
                self.http(&path.field("http"), step, call, HttpRole::Processor, chunk.delivery, scope);
            }
        }
    }

    fn writers(&mut self, path: &Path, step: &Step, chunk: &ChunkStep, outer: &Scope) {
        let scope = &outer.with_columns();
        for (path, writer) in path.each("writers", &chunk.writers) {
            if let Some(when) = &writer.when {
                self.condition(&path.field("when"), when, scope);
            }
            match &writer.target {
                // Whether it writes exactly once is for the writer to say, when it is opened.
                Target::Custom(_) => continue,
                Target::Table(table) => self.writable_connection(&path.field("table"), &table.connection),
                Target::File(file) => {
                    self.file_writer(&path.field("file"), file, outer);
                    if chunk.files().filter(|other| other.location == file.location).count() > 1 {
                        self.refuse(&path.field("file.path"), "another writer of this step writes the same file");
                    }
                    continue;
                }
                Target::Sql(sql) => {
                    self.writable_connection(&path.field("sql"), &sql.connection);
                    self.sql(&path.field("sql.statement"), &sql.statement, scope);
                }
                Target::Kafka(kafka) => self.kafka_writer(&path.field("kafka"), kafka, chunk.delivery, scope),
                Target::Http(call) => {
                    self.http(&path.field("http"), step, call, HttpRole::Writer, chunk.delivery, scope);
                }
            }
            if writer.target.database().is_some_and(|name| Some(name) != chunk.checkpoint_connection()) {
                self.needs_at_least_once(&path, chunk.delivery, "a second database");
            }
        }
    }

    pub(super) fn needs_at_least_once(&mut self, path: &Path, delivery: Delivery, what: &str) {
        if delivery != Delivery::AtLeastOnce {
            let why = "cannot share the checkpoint's transaction, so a crash may repeat a write";
            self.refuse(path, format!("{what} {why}; accept that with `delivery: atLeastOnce`"));
        }
    }
}

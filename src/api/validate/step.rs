//! Checks what a step does, and how it is partitioned.

use super::{
    Path,
    checker::{Checker, Scope},
};
use crate::{
    api::{
        Attempts, CheckStep, MAX_PARTITIONS, ParameterMatch, Partitioner, Partitioning, Reader, Step, WaitFor, Work,
        memory_bytes,
    },
    record::Type,
};

impl Checker<'_> {
    pub(super) fn work(&mut self, path: &Path, step: &Step, scope: &Scope) {
        self.pod_template(path, step.pod_template.as_ref());
        self.attempts(&path.field("attempts"), &step.attempts);
        self.session_limits(path, step);
        let scope = &match &step.partition {
            Some(partitioning) => self.partitioning(&path.field("partition"), step, partitioning, scope),
            None => scope.clone(),
        };
        self.own_code(path, step, scope);
        match &step.work {
            Work::Container(_) | Work::Custom(_) => {}
            Work::Chunk(chunk) => self.chunk(&path.field("chunk"), step, chunk, scope),
            Work::Sql(sql) => {
                let path = path.field("sql");
                self.writable_connection(&path, &sql.connection);
                let statements = path.each("statements", &sql.statements);
                let used: Vec<String> = statements.flat_map(|(path, text)| self.sql(&path, text, scope)).collect();
                if step.partition.is_some() {
                    self.uses_partition(&path.field("statements"), &used);
                    if sql.export {
                        self.refuse(&path.field("export"), "partitions would overwrite each other's values");
                    }
                }
            }
            Work::Http(http) => self.http_step(&path.field("http"), step, http, scope),
            Work::Check(check) => self.check(&path.field("check"), check, scope),
            Work::Wait(wait) => match &wait.until {
                WaitFor::Sql(condition) => {
                    let path = path.field("wait.sql");
                    self.connection(&path, &condition.connection);
                    self.sql(&path.field("query"), &condition.query, scope);
                }
                WaitFor::File(file) => drop(self.file_location(&path.field("wait.file"), file, scope)),
                WaitFor::Job(job) => self.parameter_matches(&path.field("wait.job"), &job.parameters, scope),
            },
            Work::Pause(pause) => {
                self.template(&path.field("pause.message"), pause.message.as_deref().unwrap_or_default(), scope);
            }
            Work::End(_) => {}
        }
    }

    fn check(&mut self, path: &Path, check: &CheckStep, scope: &Scope) {
        let mut scope = scope.clone();
        match (&check.connection, &check.query) {
            (Some(connection), Some(query)) => {
                self.connection(path, connection);
                self.sql(&path.field("query"), query, &scope);
                scope = scope.with_columns();
            }
            (None, None) => {}
            _ => self.refuse(path, "`connection` and `query` go together"),
        }
        self.condition(&path.field("rule"), &check.rule, &scope);
        self.template(&path.field("message"), check.message.as_deref().unwrap_or_default(), &scope);
    }

    pub(super) fn parameter_matches(&mut self, parent: &Path, matches: &[ParameterMatch], scope: &Scope) {
        for (path, wanted) in parent.each("parameters", matches) {
            if wanted.value.is_some() == wanted.expr.is_some() {
                self.refuse(&path, "needs either value or expr");
            }
            if let Some(value) = &wanted.value {
                self.accept(&path.field("value"), value.natural());
            }
            for (field, expression) in [("expr", &wanted.expr), ("through", &wanted.through)] {
                if let Some(expression) = expression {
                    self.expression(&path.field(field), expression, scope);
                }
            }
        }
    }

    fn attempts(&mut self, path: &Path, attempts: &Attempts) {
        match &attempts.max_memory {
            Some(_) if attempts.memory_growth.is_none() => {
                self.refuse(&path.field("maxMemory"), "needs `memoryGrowth`")
            }
            Some(quantity) if memory_bytes(quantity).is_none() => {
                self.refuse(&path.field("maxMemory"), format!("{quantity:?} is not an amount of memory such as 4Gi"));
            }
            _ => {}
        }
    }

    fn session_limits(&mut self, path: &Path, step: &Step) {
        let sessions = step.sessions();
        for connection in &self.spec.connections {
            let needed = sessions.iter().filter(|name| **name == connection.name).count();
            if let Some(limit) = connection.max_connections.filter(|limit| (*limit as usize) < needed) {
                let name = &connection.name;
                self.refuse(path, format!("needs {needed} sessions on {name:?}, whose maxConnections is {limit}"));
            }
        }
    }

    /// Checks the partitioner, and gives the scope of a partition.
    fn partitioning(&mut self, path: &Path, step: &Step, partitioning: &Partitioning, outer: &Scope) -> Scope {
        if !step.needs_worker() {
            self.refuse(path, "this step runs with no pod, so it cannot be partitioned");
        }
        let mut scope = outer.clone();
        scope.add("partition.name", Some(Type::String));
        scope.add("partition.index", Some(Type::Long));
        scope.add("partition.count", Some(Type::Long));
        let reads_files = step.chunk().is_some_and(|chunk| matches!(chunk.reader, Reader::File(_)));
        match &partitioning.by {
            Partitioner::Files(_) if !reads_files => self.refuse(&path.field("files"), "needs a `file` reader"),
            Partitioner::Files(_) => {
                scope.add("partition.path", Some(Type::String));
                scope.add("partition.file", Some(Type::String));
            }
            Partitioner::Range(_) | Partitioner::Hash(_) if reads_files => {
                self.refuse(path, "a `file` reader is split by `files: {gridSize: N}`, not by a column");
            }
            Partitioner::Range(range) => {
                let path = path.field("range");
                scope.add("partition.from", None);
                scope.add("partition.to", None);
                match (&range.connection, &range.query, step.chunk()) {
                    (Some(connection), Some(query), None) => {
                        self.connection(&path, connection);
                        self.sql(&path.field("query"), query, outer);
                    }
                    (None, None, Some(_)) => {}
                    (_, _, Some(_)) => {
                        self.refuse(&path, "splits the reader's query, so it takes no connection or query")
                    }
                    (_, _, None) => self.refuse(&path, "in a step with no reader, needs `connection` and `query`"),
                }
            }
            Partitioner::Kafka(_) => {
                if !step.chunk().is_some_and(|chunk| matches!(chunk.reader, Reader::Kafka(_))) {
                    self.refuse(&path.field("kafka"), "needs a `kafka` reader");
                }
            }
            Partitioner::Hash(_) => {}
            Partitioner::Custom(_) => scope.open("partition."),
            Partitioner::Values(entries) => {
                if entries.is_empty() || entries.len() > MAX_PARTITIONS {
                    self.refuse(&path.field("values"), format!("needs from 1 to {MAX_PARTITIONS} entries"));
                }
                for (path, entry) in path.each("values", entries) {
                    if !entry.keys().eq(entries[0].keys()) {
                        self.refuse(&path, "must have the same keys as the first entry");
                    }
                    for (key, value) in entry {
                        self.accept(&path.field(key), value.natural());
                        scope.add(format!("partition.{key}"), None);
                    }
                }
                self.unique(&path.field("values"), entries, |entry| serde_json::json!(entry).to_string());
            }
            Partitioner::Query(query) => {
                self.connection(&path.field("query"), &query.connection);
                self.sql(&path.field("query.sql"), &query.sql, outer);
                scope.open("partition.");
            }
        }
        scope
    }

    /// Without a partition variable, every partition would do all of the work.
    pub(super) fn uses_partition(&mut self, path: &Path, variables: &[String]) {
        if !variables.iter().any(|name| name.starts_with("partition.") && name != "partition.count") {
            self.refuse(path, "uses no `partition` variable, so every partition would handle the same rows");
        }
    }
}

//! Checks the steps and parts that run the user's own code.

use super::{
    Path,
    checker::{Checker, Scope},
    unknown,
};
use crate::api::{ContainerStep, Partitioner, Processor, Protocol, Reader, Step};

impl Checker<'_> {
    /// `path` is the step's.
    pub(super) fn own_code(&mut self, path: &Path, step: &Step, scope: &Scope) {
        for (place, custom) in step.custom_parts() {
            for (path, name) in path.field(&place).each("connections", &custom.connections) {
                let known = self.spec.connections.iter().map(|connection| connection.name.as_str());
                self.accept(&path, self.spec.connection(name).ok_or_else(|| unknown("connection", name, known)));
            }
        }
        if let Some(container) = step.container() {
            self.container(&path.field("container"), container, scope);
            if step.partition.as_ref().is_some_and(|partitioning| partitioning.reuse_pods) {
                self.refuse(&path.field("partition.reusePods"), "a container runs one partition, and then exits");
            }
        }
        let Some(chunk) = step.chunk() else { return };
        let partitioner = step.partition.as_ref().map(|partitioning| &partitioning.by);
        if let (Reader::Custom(_), Some(Partitioner::Range(_) | Partitioner::Hash(_))) = (&chunk.reader, partitioner) {
            let message = "a custom reader cannot apply this partitioner's bounds; use `values`, `query` or `custom`";
            self.refuse(&path.field("partition"), message);
        }
        for (path, processor) in path.each("chunk.processors", &chunk.processors) {
            let (Processor::Exec(exec), path) = (processor, path.field("exec")) else { continue };
            self.words(&path, "command", &exec.command, scope);
            self.unique(&path.field("columns"), &exec.columns, |column| column.name.clone());
            if exec.image.is_some() && exec.image.as_deref() != step.exec_image() {
                self.refuse(&path.field("image"), "a step's programs run in one image, and an earlier one has another");
            }
        }
    }

    fn container(&mut self, path: &Path, container: &ContainerStep, scope: &Scope) {
        self.words(path, "command", &container.command, scope);
        self.words(path, "args", &container.args, scope);
        self.unique(&path.field("exitCodes"), &container.exit_codes, |exit| exit.code.to_string());
        match container.protocol {
            Protocol::ExitCode if container.step_name.is_some() => {
                self.refuse(&path.field("stepName"), "needs `protocol: springBatch`");
            }
            Protocol::SpringBatch if !container.exit_codes.is_empty() => {
                self.refuse(&path.field("exitCodes"), "with `springBatch`, the step execution tells the result");
            }
            _ => {}
        }
    }

    fn words(&mut self, parent: &Path, field: &str, words: &[String], scope: &Scope) {
        for (path, word) in parent.each(field, words) {
            let earlier = self.mistakes.len();
            self.template(&path, word, scope);
            for mistake in self.mistakes[earlier..].iter_mut().filter(|it| it.message.starts_with("unknown")) {
                mistake.message += " (a shell's own variable is $NAME or $${NAME})";
            }
        }
    }
}

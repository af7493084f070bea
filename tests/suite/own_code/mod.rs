//! Users' own code under `tranche run`: containers, programs, Rust parts and Spring Batch steps.

mod containers;
pub mod exec;
pub mod rust;
pub mod spring;

use serde_json::Value;

use crate::support::{Workspace, project_path};

/// A file under `examples`.
pub fn example(file: &str) -> String {
    std::fs::read_to_string(project_path("examples").join(file)).unwrap()
}

pub fn example_manifest(file: &str) -> Value {
    serde_saphyr::from_str(&example(file)).unwrap()
}

#[test]
fn mistakes_in_steps_with_own_code_are_reported_with_their_place() {
    let sql = "reader: {sql: {connection: db, query: q, key: [id]}}, writers: [{table: {connection: db, name: t}}]";
    let steps = format!(
        "{{name: a, container: {{image: i, stepName: s, args: ['${{HOME}}'], exitCodes: [{{code: 1}}, {{code: 1}}]}},
          partition: {{values: [{{k: 1}}], reusePods: true}}}},
         {{name: b, container: {{image: i, protocol: springBatch, exitCodes: [{{code: 1}}]}}}},
         {{name: c, chunk: {{{sql}, processors: [{{exec: {{command: [x], image: i}}}}, {{exec: {{command: [x], image: j}}}}]}}}},
         {{name: d, partition: {{hash: {{column: id, gridSize: 2}}}},
          chunk: {{reader: {{custom: {{name: r, connections: [dv]}}}}, writers: [{{custom: {{name: w}}}}]}}}}"
    );
    let outcome = Workspace::new().run(&crate::support::copy::manifest("bad", &steps)).exits(2);
    [
        "steps[0].container.stepName: needs `protocol: springBatch`",
        "$${NAME}",
        "steps[0].container.exitCodes[1]: ",
        "steps[0].partition.reusePods: ",
        "steps[1].container.exitCodes: ",
        "steps[2].chunk.processors[1].exec.image: ",
        "steps[3].partition: a custom reader",
        "steps[3].chunk.reader.custom.connections[0]: unknown connection",
    ]
    .into_iter()
    .fold(outcome, |outcome, mistake| outcome.says(mistake));
}

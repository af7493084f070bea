//! Random jobs: loads in a random order, with gates, conditions, a failure handler or a compensation.

use std::collections::BTreeMap;

use rand::{RngExt, rngs::StdRng};
use tranche::api::{BatchJobSpec, read_manifests};

pub const RANGES: u64 = 3;

pub struct Graph {
    pub yaml: String,
    pub spec: BatchJobSpec,
    /// The steps whose rows must be written once, with their numbers of partitions.
    pub loads: BTreeMap<String, u64>,
    /// The loads whose rows the step `undo` deletes.
    pub undone: Vec<String>,
}

impl Graph {
    pub fn random(random: &mut StdRng) -> Self {
        let (mut steps, mut names, mut loads) = (String::new(), Vec::<String>::new(), BTreeMap::new());
        let compensates = random.random_bool(0.35);
        for index in 0..random.random_range(1..=4) {
            let name = format!("s{index}");
            let after: Vec<_> = names.iter().filter(|_| random.random_bool(0.6)).collect();
            steps += &format!("  - name: {name}\n    after: {after:?}\n");
            steps += &match random.random_range(0..10) {
                0 if index > 0 => "    pause: {}\n".to_owned(),
                1 if index > 0 => "    check: {rule: 1 < 2}\n".to_owned(),
                _ => {
                    let (load, partitions) = load(random, !compensates);
                    loads.insert(name.clone(), partitions);
                    load
                }
            };
            names.push(name);
        }
        let named = names[random.random_range(0..names.len())].clone();
        let statement = "sql: {connection: db, statements: [x]}";
        if compensates {
            steps +=
                &format!("  - {{name: undo, after: {names:?}, outcome: failure, undoes: [{named}], {statement}}}\n");
        }
        if random.random_bool(0.3) {
            let outcome = if random.random() { "failure" } else { "always" };
            steps += &format!("  - {{name: handler, after: {names:?}, outcome: {outcome}, {statement}}}\n");
        }
        let yaml = format!(
            "apiVersion: tranche.dev/v1alpha1\nkind: BatchJob\nmetadata: {{name: job}}\nspec:\n  \
             parameters: [{{name: day, value: monday}}]\n  connections: [{{name: db, url: 'sqlite:x'}}]\n  steps:\n{steps}"
        );
        let spec = read_manifests(&yaml).unwrap()[0].validate().unwrap().spec;
        let follows =
            |name: &&String| **name == named || spec.ancestors(spec.step(name).unwrap()).contains(&named.as_str());
        Self { undone: names.iter().filter(follows).cloned().collect(), yaml, spec, loads }
    }
}

fn load(random: &mut StdRng, may_tolerate_failure: bool) -> (String, u64) {
    let (parallelism, reuse) = (random.random_range(1..=3), random.random_bool(0.3));
    let spread = format!("parallelism: {parallelism}, reusePods: {reuse}");
    let (partition, partitions) = match random.random_range(0..3) {
        0 => (format!("{{range: {{column: id, gridSize: {RANGES}}}, {spread}}}"), RANGES),
        1 => (format!("{{hash: {{column: id, gridSize: 2}}, {spread}}}"), 2),
        _ => ("null".to_owned(), 1),
    };
    let fields = [
        format!("partition: {partition}"),
        format!("attempts: {{limit: {}}}", random.random_range(1..=3)),
        format!("when: '{}'", random.random_bool(0.9)),
        format!("continueOnFailure: {}", may_tolerate_failure && random.random_bool(0.15)),
        "pendingTimeout: 1m".to_owned(),
        "chunk: {reader: {sql: {connection: db, query: x, key: [id]}}, writers: [{table: {connection: db, name: t}}], \
         skip: {limit: 1000}}"
            .to_owned(),
    ];
    (fields.map(|field| format!("    {field}\n")).concat(), partitions)
}

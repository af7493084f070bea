//! What holds for the repository of source code: its layers, its generated files and its manifests.

use std::{fs, path::PathBuf};

use regex::Regex;

use crate::support::{Workspace, project_path};

/// Imports point only down this list.
const LAYERS: [&str; 14] = [
    "cli",
    "operator",
    "local",
    "server",
    "coordinator",
    "repository",
    "worker",
    "connectors",
    "db",
    "plan",
    "protocol",
    "api",
    "expr",
    "record",
];

fn files_under(path: PathBuf, extension: &str) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path(), extension)).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == extension).then_some(path)),
    }
}

#[test]
fn imports_point_only_downwards() {
    let paths = Regex::new(r"crate::(\{[^;]*;|\w+)").unwrap();
    for (depth, layer) in LAYERS.iter().enumerate().skip(1) {
        let above =
            Regex::new(&format!(r"^({0})$|(^\{{|\n    |, )({0})(::|,\n|\}};)", LAYERS[..depth].join("|"))).unwrap();
        let files = files_under(project_path(&format!("src/{layer}")), "rs");
        assert!(!files.is_empty(), "there is no layer {layer}");
        for file in files {
            for path in paths.captures_iter(&fs::read_to_string(&file).unwrap()) {
                assert!(!above.is_match(&path[1]), "{} imports from above it: {}", file.display(), &path[0]);
            }
        }
    }
}

#[test]
fn the_committed_crd_is_the_one_that_the_binary_prints() {
    let printed = Workspace::new().tranche(&["crds"]).exits(0).stdout;
    for file in ["crds/batchjobs.yaml", "charts/tranche/files/batchjobs.yaml"] {
        let committed = fs::read_to_string(project_path(file)).unwrap();
        assert!(committed.trim_end() == printed.trim_end(), "{file} is out of date: run scripts/generate");
    }
}

#[test]
fn every_example_and_every_whole_manifest_in_the_docs_is_valid() {
    let read = |file: PathBuf| (file.display().to_string(), fs::read_to_string(file).unwrap());
    let mut manifests: Vec<_> = files_under(project_path("examples"), "yaml").into_iter().map(read).collect();
    let blocks = Regex::new(r"(?s)```yaml\n(.*?)```").unwrap();
    for (name, page) in files_under(project_path("docs"), "md").into_iter().chain([project_path("README.md")]).map(read)
    {
        manifests.extend(blocks.captures_iter(&page).map(|block| (name.clone(), block[1].to_owned())));
    }
    manifests.retain(|(_, text)| text.lines().any(|line| line == "kind: BatchJob"));
    assert!(manifests.len() > 5);
    let workspace = Workspace::new();
    for (name, text) in manifests {
        let outcome = workspace.validate(text);
        if !cfg!(feature = "kafka") && outcome.stderr.contains("has no Kafka") {
            continue;
        }
        assert_eq!(outcome.code, Some(0), "in {name}:\n{}", outcome.stderr);
    }
}

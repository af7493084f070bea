//! Python's csv, json and xml, and pyarrow, read what is written here and write what is read here.

use std::process::Command;

use super::{copy, job};
use crate::support::{Workspace, output_of, project_path, service};

#[test]
fn python_and_pyarrow_agree_on_every_format() {
    let Some(python) = service("TRANCHE_TEST_PYARROW") else { return };
    let workspace = Workspace::new();
    let peer = |verb| {
        output_of(
            Command::new(&python)
                .arg(project_path("tests/suite/files/peer.py"))
                .arg(verb)
                .current_dir(workspace.path("")),
        )
    };
    let typed = "columns: [{name: id, type: long}, {name: text}, {name: amount, type: decimal}, {name: ratio, type: double}, \
                 {name: flag, type: boolean}, {name: day, type: date}, {name: at, type: timestamptz}]";
    let step = |(index, name): (usize, &str)| {
        let reader = format!("path: theirs/{name}, {}", if name.ends_with("parquet") { "" } else { typed });
        let packed = if name == "zstd.parquet" { "compression: zstd" } else { "" };
        let writer = format!("path: ours/{name}, {packed}");
        copy(&format!("copy{index}"), &reader, &writer, "size: 70", "partition: {files: {gridSize: 2}}")
    };
    let names = peer("write");
    workspace.run(&job(&names.lines().enumerate().map(step).collect::<Vec<_>>())).exits(0);
    assert_eq!(peer("check"), names);

    let nested =
        |settings| job(&[copy("nested", &format!("path: theirs/nested.parquet, {settings}"), "path: id.csv", "", "")]);
    workspace.spawn(&nested(""), &["--run-id", "nested"]).wait().exits(1).says("is nested");
    workspace.spawn(&nested("columns: [{name: id}]"), &["--run-id", "nested"]).wait().exits(0);
    assert_eq!(workspace.read("id.csv"), "id\n7\n");
}

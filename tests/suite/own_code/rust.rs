//! The Rust API, through the worker in `examples/rust-worker`.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::example;
use crate::support::{Process, Workspace, output_of, project_path, wait_until};

/// A fresh build: `cargo test` builds examples only when it is given no filter.
pub static WORKER: LazyLock<String> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(project_path("")).args(["build", "--example", "rust-worker", "--message-format", "json"]);
    // With other features than the tests' own, all would be compiled again.
    cargo.args(cfg!(feature = "kafka").then_some("--all-features"));
    // Cargo gives these to the tests, and build scripts that watch them would run again.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let messages = output_of(&mut cargo);
    let executable = |line| serde_json::from_str::<Value>(line).unwrap()["executable"].as_str().map(str::to_owned);
    messages.lines().rev().find_map(executable).unwrap()
});

fn start(workspace: &Workspace, manifest: &str) -> Process {
    workspace.write("job.yaml", manifest);
    Process::start(Command::new(&*WORKER).current_dir(workspace.path("")).args(["run", "job.yaml", "-o", "json"]))
}

fn codes(serials: std::ops::Range<i64>) -> String {
    serials.filter(|serial| serial % 11 != 10).map(|serial| format!("{serial:08}-{}\n", serial % 11)).collect()
}

#[test]
fn the_example_runs_a_part_of_each_kind_and_its_listener_hears_every_event() {
    let workspace = Workspace::new();
    let manifest = example("rust-worker/vouchers.yaml").replace("partition:\n", "partition:\n        parallelism: 1\n");
    let outcome = start(&workspace, &manifest).wait().exits(0);
    assert_eq!(outcome.counts("issue"), [110, 100, 0, 10]);
    assert_eq!(workspace.read("vouchers-1/partition1.txt"), codes(55..110));
    let heard = |event: &str| outcome.stderr.lines().filter(|line| *line == event).count();
    let events = ["started", "read 22", "processed 20", "writing", "wrote 20", "committed 20", "skipped serial=98"];
    assert_eq!(events.map(|event| heard(&format!("issue: {event}"))), [2, 4, 4, 6, 4, 4, 1]);
    assert_eq!([heard("prepare: COMPLETED 0"), heard("issue: COMPLETED 50")], [1, 2]);
}

#[test]
fn custom_parts_go_on_from_their_position_and_state_after_a_kill() {
    let workspace = Workspace::new();
    let manifest = example("rust-worker/vouchers.yaml").replace("110", "11000").replace("size: 55", "size: 11000");
    let running = start(&workspace, &manifest);
    wait_until("a commit", || running.stderr().contains("committed"));
    assert_eq!(running.kill().code, None);
    let resumed = start(&workspace, &manifest).wait().exits(0);
    assert_eq!(resumed.counts("issue"), [11000, 10000, 0, 1000]);
    assert!(!resumed.stderr.contains("skipped serial=10\n"));
    assert_eq!(workspace.read("vouchers-1/partition0.txt"), codes(0..11000));
}

#[test]
fn a_part_that_is_not_registered_or_is_set_up_wrongly_fails_with_the_reason() {
    let manifest = example("rust-worker/vouchers.yaml");
    Workspace::new().run(&manifest).exits(1).says("unknown custom tasklet").says("podTemplate");
    for (right, wrong, reason) in [
        ("name: serials", "name: serial", "unknown custom reader \"serial\""),
        ("size: 55", "size: many", "config: size: invalid type"),
        ("limit: 1000", "limit: 2", "issue: rolled back: "),
    ] {
        start(&Workspace::new(), &manifest.replace(right, wrong)).wait().exits(1).says(reason);
    }
    let mut unstaged = super::example_manifest("rust-worker/register.yaml");
    unstaged["spec"]["connections"] = serde_json::json!([{"name": "shop", "url": "sqlite:unused"}]);
    unstaged["spec"]["steps"][0]["chunk"]["delivery"] = "exactlyOnce".into();
    start(&Workspace::new(), &unstaged.to_string()).wait().exits(1).says("\"register\" is not staged");
}

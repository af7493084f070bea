//! The files that other tools read, each checked with such a tool.

use std::{collections::BTreeSet, fs::read_to_string, process::Command};

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Outcome, Process, Workspace, output_of, project_path, service};

const ALERTS: &str = "charts/tranche/files/alerts.yaml";
const GRAFANA: &str = "charts/tranche/files/grafana-dashboard.json";

fn read(file: &str) -> String {
    read_to_string(project_path(file)).unwrap()
}

#[test]
fn each_alert_fires_at_its_threshold_and_not_before() {
    let Some(promtool) = service("TRANCHE_TEST_PROMTOOL") else { return };
    output_of(Command::new(&promtool).args(["check", "rules"]).arg(project_path(ALERTS)));
    let cases = project_path("tests/suite/operating/alerts.yaml");
    Process::start(Command::new(promtool).args(["test", "rules"]).arg(cases)).wait().exits(0);
}

#[test]
fn grafanas_queries_parse_and_every_metric_in_use_is_documented() {
    let names = |text: &str| -> BTreeSet<String> {
        let found = Regex::new(r"tranche_[a-z_]+").unwrap();
        found.find_iter(text).map(|name| name.as_str().trim_end_matches("_bucket").to_owned()).collect()
    };
    let used = names(&(read(ALERTS) + &read(GRAFANA)));
    assert_eq!(used.difference(&names(&read("docs/monitoring.md"))).next(), None);

    let Some(promtool) = service("TRANCHE_TEST_PROMTOOL") else { return };
    let dashboard: Value = serde_json::from_str(&read(GRAFANA)).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let rules: Vec<Value> =
        targets.enumerate().map(|(index, it)| json!({"record": format!("panel{index}"), "expr": it["expr"]})).collect();
    let workspace = Workspace::new();
    let file = workspace.write("rules.json", json!({"groups": [{"name": "grafana", "rules": rules}]}).to_string());
    Process::start(Command::new(promtool).args(["check", "rules"]).arg(file)).wait().exits(0).says("14 rules found");
}

#[test]
fn argo_cd_sees_each_phase_as_it_should() {
    let Some(lua) = service("TRANCHE_TEST_LUA") else { return };
    let check = project_path("integrations/argocd-health.lua");
    for (status, suspend, expected) in [
        ("nil", false, "Progressing"),
        ("{observedGeneration = 1, phase = 'Failed'}", false, "Progressing"),
        ("{observedGeneration = 2, phase = 'Running'}", false, "Progressing"),
        ("{observedGeneration = 2, phase = 'Completed'}", true, "Healthy"),
        ("{observedGeneration = 2, phase = 'Scheduled'}", false, "Healthy"),
        ("{observedGeneration = 2, phase = 'Scheduled'}", true, "Suspended"),
        ("{observedGeneration = 2, phase = 'Stopped'}", false, "Suspended"),
        ("{observedGeneration = 2, phase = 'Stopped', reason = 'Invalid'}", false, "Degraded"),
        ("{observedGeneration = 2, phase = 'Failed'}", false, "Degraded"),
    ] {
        let object = format!("{{metadata = {{generation = 2}}, spec = {{suspend = {suspend}}}, status = {status}}}");
        let script = format!("obj = {object}; print(dofile({check:?}).status)");
        assert_eq!(output_of(Command::new(&lua).args(["-e", &script])).trim(), expected, "{status}");
    }
}

#[test]
fn the_json_schema_takes_an_example_and_refuses_mistakes() {
    let Some(validator) = service("TRANCHE_TEST_JSONSCHEMA") else { return };
    let workspace = Workspace::new();
    let validate = |manifest: &str| -> Outcome {
        let file = workspace.write("job.json", serde_saphyr::from_str::<Value>(manifest).unwrap().to_string());
        let schema = project_path("integrations/batchjob.schema.json");
        Process::start(Command::new(&validator).arg("--instance").arg(file).arg(schema)).wait()
    };
    let example = read("examples/settlement-sqlite.yaml");
    validate(&example).exits(0);
    validate(&example.replace("parallelism:", "paralelism:")).exits(1).says("paralelism");
    validate(&example.replace("size: 1000", "size: many")).exits(1).says("many");
}

#[test]
fn the_committed_schema_and_field_reference_are_those_that_the_binary_prints() {
    let files =
        [("integrations/batchjob.schema.json", &["schema"][..]), ("docs/reference.md", &["schema", "--markdown"])];
    for (file, arguments) in files {
        let printed = Workspace::new().tranche(arguments).exits(0).stdout;
        assert!(read(file) == printed, "{file} is out of date: run scripts/generate");
    }
}

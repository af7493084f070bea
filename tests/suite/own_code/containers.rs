//! The `container` step and the worker protocol, with commands that run on this machine.

use serde_json::{Value, json};

use super::{example, example_manifest};
use crate::support::{Workspace, project_path, wait_until};

fn job(steps: Value) -> String {
    let parameters =
        json!([{"name": "day", "type": "date", "value": "2026-01-31"}, {"name": "shop", "value": "a b; $(c)"}]);
    json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": "job"},
           "spec": {"parameters": parameters, "steps": steps}})
    .to_string()
}

fn shell(script: &str) -> Value {
    json!({"name": "work", "container": {"image": "unused", "command": ["sh", "-c", script]}})
}

#[test]
fn each_partition_gets_its_values_in_its_environment_and_its_arguments() {
    let mut step = shell(
        "echo \"$TRANCHE_PARAM_DAY|$TRANCHE_PARAM_SHOP|$TRANCHE_PARTITION_REGION|$0|$1\" >$TRANCHE_PARTITION_NAME",
    );
    step["container"]["args"] = json!(["${day:%Y%m%d}", "${shop}"]);
    step["partition"] = json!({"values": [{"region": "north"}, {"region": "south"}]});
    let workspace = Workspace::new();
    assert_eq!(workspace.run(&job(json!([step]))).exits(0).step("work")["partitions"]["completed"], 2);
    assert_eq!(workspace.read("partition1"), "2026-01-31|a b; $(c)|south|20260131|a b; $(c)\n");
}

#[test]
fn a_value_that_a_shell_would_act_on_is_not_put_into_its_script() {
    let workspace = Workspace::new();
    workspace.run(&job(json!([shell("echo ${shop} >ran")]))).exits(1).says("$TRANCHE_PARAM_NAME");
    for command in [json!(["sh", "-c", "--", "echo ${shop} >ran"]), json!(["python3", "-c", "print('${shop}')"])] {
        let mut step = shell("");
        (step["container"]["command"], step["container"]["args"]) = (command, json!([]));
        workspace.run(&job(json!([step]))).exits(1).says("$TRANCHE_PARAM_NAME");
    }
    assert!(!workspace.path("ran").exists());
    workspace.run(&job(json!([shell("echo ${day} >ran")]))).exits(0);
    assert_eq!(workspace.read("ran"), "2026-01-31\n");
}

#[test]
fn an_exit_code_is_a_named_result_or_else_a_crash_with_the_end_of_the_log() {
    let run = |code: i32, limit: Value| {
        let mut step = shell(&format!("echo >>tries; seq 5000; echo out of paper; exit {code}"));
        step["container"]["exitCodes"] =
            json!([{"code": 3, "name": "EMPTY", "success": true}, {"code": 4, "name": "REFUSED"}]);
        step["attempts"] = json!({"limit": limit, "backoff": "1ms"});
        let after = json!({"name": "after", "when": ":steps.work.exit_code = 'EMPTY'", "check": {"rule": "true"}});
        let workspace = Workspace::new();
        let outcome = workspace.run(&job(json!([step, after])));
        let ends = ["work", "after"].map(|name| outcome.step(name)["exitCode"].as_str().unwrap_or("none").to_owned());
        (format!("{} {}", ends.join(" "), workspace.read("tries").len()), outcome)
    };
    assert_eq!(run(0, json!(2)).0, "COMPLETED none 1");
    assert_eq!(run(3, json!(2)).0, "EMPTY COMPLETED 1");
    assert_eq!(run(4, json!(2)).0, "REFUSED none 1");
    assert_eq!(run(5, json!(2)).0, "FAILED none 2");
    let (ends, crashed) = run(5, Value::Null);
    assert_eq!(ends, "FAILED none 1");
    let message = crashed.status["failures"][0]["message"].as_str().unwrap();
    assert!(
        message.starts_with("the container exited with code 5") && message.contains("5000\nout of paper"),
        "{message}"
    );
}

/// Trap K1.
#[test]
fn a_command_that_exits_0_when_it_is_stopped_has_not_completed() {
    let manifest =
        job(json!([shell("[ -e started ] && exit; trap 'touch told; exit 0' TERM; touch started; sleep 600 & wait")]));
    let workspace = Workspace::new();
    let running = workspace.spawn(&manifest, &[]);
    wait_until("the command", || workspace.path("started").exists());
    running.signal("INT");
    assert_eq!(running.wait().exits(3).step("work")["phase"], "Stopped");
    assert!(workspace.path("told").exists());
    workspace.run(&manifest).exits(0);
}

#[test]
fn a_timeout_brings_the_command_down_and_a_step_with_no_command_is_refused() {
    let mut step = shell("sleep 600");
    step["timeout"] = json!("300ms");
    Workspace::new().run(&job(json!([step]))).exits(1).says("timeout of 300ms");
    Workspace::new()
        .run(&job(json!([{"name": "work", "container": {"image": "i"}}])))
        .exits(1)
        .says("needs a `command`");
}

#[test]
fn the_shell_example_goes_on_from_its_checkpoint_and_reports_counts_and_context() {
    let mut manifest = example_manifest("shell-container/pages.yaml");
    let work = "[ $0$1 = south3 ] && mkdir crashed && exit 1; echo $1 >>$0";
    manifest["spec"]["steps"][0]["container"]["args"] = json!(["sh", "-c", work, "${partition.region}"]);
    let workspace = Workspace::new();
    workspace.write("pages.sh", example("shell-container/pages.sh"));
    let outcome = workspace.run(&manifest.to_string()).exits(0);
    assert_eq!(outcome.counts("export"), [10, 10, 0, 0]);
    assert!(workspace.path("crashed").exists());
    assert_eq!([workspace.read("north"), workspace.read("south")], ["1\n2\n3\n4\n5\n"; 2]);
}

#[test]
fn the_worker_api_answers_as_its_openapi_file_says() {
    let text = std::fs::read_to_string(project_path("docs/worker-protocol.openapi.yaml")).unwrap();
    let api: Value = serde_saphyr::from_str(&text).unwrap();
    let examples =
        &api["paths"]["/v1/attempts/{attempt}"]["post"]["requestBody"]["content"]["application/json"]["examples"];
    let workspace = Workspace::new();
    for (name, example) in examples.as_object().unwrap() {
        workspace.write(name, example["value"].to_string());
    }
    workspace.write("malformed", "{");
    workspace.write("mistyped", r#"{"exports": {"total": 5}}"#);
    workspace.write("vast", json!({"exports": {"text": {"string": "x".repeat(40_000)}}}).to_string());
    let script = r#"token=$(cat "$TRANCHE_TOKEN_FILE"); own=/v1/attempts/$TRANCHE_ATTEMPT
        post() { curl -s --cacert "$TRANCHE_CA_FILE" -H "Authorization: Bearer $3" -H 'Content-Type: application/json' \
                      -d "@$2" -o "$2.answer" -w '%{http_code} ' "$TRANCHE_URL$1" >>codes; }
        post $own heartbeat wrong; post /v1/attempts/99 heartbeat $token
        for report in malformed mistyped vast heartbeat progress exports; do post $own $report $token; done
        post /v1/claim vast $token; post $own completed $token; post $own failed $token; touch ended; exit 9"#;
    let rule = ":context.total = 1204.50 AND :context.file = 'out.csv' AND :steps.work.written = 990";
    let keep_alive =
        json!({"name": "wait", "container": shell("until [ -e ended ]; do sleep 0.05; done")["container"]});
    workspace.run(&job(json!([shell(script), {"name": "after", "check": {"rule": rule}}, keep_alive]))).exits(0);

    assert_eq!(workspace.read("codes"), "401 410 400 422 400 200 200 200 200 200 410 ");
    assert_eq!(workspace.read("progress.answer"), "\"continue\"");
    let assignment: Value = serde_json::from_str(&workspace.read("vast.answer")).unwrap();
    assert_eq!(assignment["reported"]["checkpoint"], examples["progress"]["value"]["progress"]["checkpoint"]);
    assert_eq!(assignment["variables"]["day"], json!({"date": "2026-01-31"}));
    for field in api["components"]["schemas"]["Assignment"]["required"].as_array().unwrap() {
        assert!(!assignment[field.as_str().unwrap()].is_null(), "{field}");
    }
}

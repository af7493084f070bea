//! Operating runs with the command line alone, and what Prometheus and the logs see meanwhile.

use serde_json::{Value, json};

use crate::support::browser::{HTTP, send};
use crate::support::cluster::{Forward, PacedCopy, SYSTEM, Setup, Tenant, client, text};
use crate::support::{Process, Workspace, assert_contains, project_path, wait_for, wait_until};

#[test]
fn an_incident_goes_from_start_to_end_with_the_command_line_alone() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let copy = PacedCopy::partitioned(&tenant, 2, 2);
    copy.set_pace(0.0);
    tenant
        .shop
        .execute("ALTER TABLE target ADD CHECK (payload <> 'bad'); UPDATE source SET payload = 'bad' WHERE id = 1877");
    tenant.apply(&copy.manifest);

    tenant.tranche("wait copy").exits(1).says("id=1877");
    tenant.tranche("status copy").exits(0).says("id=1877").says("target_payload_check").says("tranche restart");
    as_kubectl_plugin(&tenant, "status").says("Failed").says("1/2");
    assert!(!tenant.tranche("status").says("copy").stdout.contains(&tenant.namespace));
    tenant.tranche("status -A").exits(0).says(&tenant.namespace);
    Metrics::of(&tenant).reaches("runs", r#",phase="Failed""#, 1.0);

    let lines: Vec<Value> = wait_for("both partitions' last lines", || {
        let logs = tenant.tranche("logs copy --tail 1").exits(0).stdout;
        let lines = logs.lines().map(|line| serde_json::from_str(line.split_once("] ").unwrap().1).unwrap());
        Some(lines.filter(|line: &Value| line["read"].is_number()).collect()).filter(|lines: &Vec<_>| lines.len() == 2)
    });
    let failed = lines.iter().find(|line| text(&line["message"]).contains("id=1877")).unwrap();
    assert_eq!([&failed["namespace"], &failed["job"], &failed["step"]], [tenant.namespace.as_str(), "copy", "copy"]);
    let one_partition = format!("logs copy --partition {}", failed["partition"]);
    assert!(!tenant.tranche(&one_partition).says("id=1877").stdout.contains("completed"));
    tenant.tranche("logs copy --step copy").exits(0).says("id=1877");
    tenant.tranche("logs copy --step other").exits(0).says("No logs found");

    // A log is copied only once its pod has ended, and the pods are deleted below.
    wait_until("the pods to end", || tenant.core("pods").iter().all(|pod| pod["status"]["phase"] != "Running"));
    tenant.shop.execute("UPDATE source SET payload = 'mended' WHERE id = 1877");
    tenant.tranche("restart copy --wait").exits(0).says("Completed");
    copy.assert_exactly_once();
    tenant.tranche("restart copy").exits(2).says("`tranche rerun`");

    tenant.kubectl("delete bj copy --cascade=foreground");
    wait_until("the pods to be gone", || tenant.core("pods").is_empty());
    let history = tenant.tranche("history copy -o json").exits(0).status;
    let [second, first] = &history.as_array().unwrap()[..] else { panic!("{history:#}") };
    assert_eq!([&first["phase"], &second["phase"]], ["Failed", "Completed"]);
    assert_eq!(first["written"].as_i64().unwrap() + second["written"].as_i64().unwrap(), copy.rows);
    tenant.tranche("history -A").exits(0).says(&format!("{}/copy", tenant.namespace));
    tenant.tranche(&format!("history --operator {SYSTEM}/tranche")).exits(0).says("Completed");
    tenant.tranche(&format!("history --operator {SYSTEM}/absent")).exits(1).says("absent does not exist");
    tenant.tranche("logs copy").exits(0).says("id=1877");
    tenant.tranche("journal copy").exits(0).says("Restart");
}

fn as_kubectl_plugin(tenant: &Tenant, command: &str) -> crate::support::Outcome {
    let folder = Workspace::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_tranche"), folder.path("kubectl-tranche")).unwrap();
    let path = format!("{}:{}", folder.path("").display(), std::env::var("PATH").unwrap());
    Process::start(client("kubectl").env("PATH", path).args(["tranche", "-n", &tenant.namespace, command]))
        .wait()
        .exits(0)
}

#[test]
fn a_run_is_watched_stopped_resumed_and_run_again() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut copy = PacedCopy::in_database(&tenant, &tenant.shop, 2000, 10);
    copy.manifest["spec"]["steps"].as_array_mut().unwrap().push(json!({"name": "audit", "check": {"rule": "1 = 1"}}));
    copy.start();
    let following = Process::start(&mut tenant.command("logs copy -f"));
    tenant.tranche("wait copy --timeout 200ms").exits(4);
    tenant.tranche("rerun copy").exits(2).says("let it end");
    wait_until("the log's first line", || following.stdout().contains("began"));
    tenant.tranche("stop copy --wait").exits(3).says("Stopped (Suspended)");
    following.wait().exits(0).says("\"stopped\"");
    copy.set_pace(0.0);
    tenant.tranche("restart copy --wait").exits(0);
    copy.assert_exactly_once();

    // The estimate comes from what the first run read.
    copy.set_pace(0.5);
    let again = tenant.tranche("rerun copy").exits(0).stdout;
    let watching = Process::start(&mut tenant.command(&format!("status {again} --watch")));
    wait_until("a rate and an estimate", || watching.stderr().contains("/s, about "));
    copy.set_pace(0.0);
    watching.wait().exits(0).says("day=2026-01-31");
    assert_eq!(copy.written(), 2 * copy.rows);

    tenant.tranche("rerun copy --steps audt").exits(2).says("unknown step");
    for _ in 0..2 {
        tenant.tranche("rerun copy --steps audit --wait").exits(0).says("Skipped");
    }
    assert_eq!(copy.written(), 2 * copy.rows);
    let metrics = Metrics::of(&tenant);
    metrics.reaches("usual_read_items", "", 2000.0);
    metrics.reaches("last_success_read_items", "", 0.0);
    metrics.reaches("runs", r#",phase="Completed""#, 4.0);
}

#[test]
fn a_deleted_run_of_a_schedule_is_restarted_and_then_abandoned() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.apply(
        json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": "copy"}, "spec": {
        "schedule": "0 0 29 2 *", "sla": {"finishWithin": "1h"},
        "parameters": [{"name": "label", "expr": ":schedule.date"}],
        "steps": [{"name": "never", "check": {"rule": "1 = 2"}}]}}),
    );
    let run = tenant.tranche("start copy -p label=extra").exits(0).stdout;
    let failed = tenant.tranche("wait copy -o json").exits(1).status;
    tenant.tranche("status copy").exits(0).says("Next slot: ").says(run.trim());

    let scraped = Metrics::of(&tenant);
    scraped.reaches("runs", r#",phase="Failed""#, 1.0);
    let (all, manual) = (scraped.text(), std::fs::read_to_string(project_path("docs/monitoring.md")).unwrap());
    for name in ["sla_used_ratio", "next_slot_timestamp_seconds", "queue_wait_seconds", "last_run_duration_seconds"] {
        assert_contains(&all, &format!("tranche_{name}{{namespace=\"{}\",batch_job=\"copy\"}}", tenant.namespace));
    }
    for line in ["\ntranche_leader 1.0", "\ntranche_repository_up 1.0", "tranche_reconciles_total{result=\"ok\"}"] {
        assert_contains(&all, line);
    }
    for declared in all.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert_contains(&manual, declared);
    }

    tenant.kubectl(&format!("delete bj {run}"));
    let run = tenant.tranche(&format!("restart copy --instance {}", failed["instanceId"])).exits(0).stdout;
    let again = tenant.tranche(&format!("wait {run} -o json")).exits(1).status;
    assert_eq!((&again["instanceId"], &again["parameters"]), (&failed["instanceId"], &json!({"label": "extra"})));
    assert_ne!(again["executionId"], failed["executionId"]);
    tenant.tranche("abandon copy").exits(2).says("is a definition");
    tenant.tranche(&format!("abandon {run} --wait")).exits(1).says("Abandoned");

    for (command, is_suspended) in [("stop copy", true), ("restart copy", false)] {
        tenant.tranche(command).exits(0);
        assert_eq!(tenant.kubectl("get bj copy -o jsonpath={.spec.suspend}"), is_suspended.to_string());
    }
}

/// Those of the tenant's job `copy`.
struct Metrics<'a>(Forward, &'a Tenant);

impl Metrics<'_> {
    fn of(tenant: &Tenant) -> Metrics<'_> {
        Metrics(Forward::metrics(), tenant)
    }

    fn text(&self) -> String {
        send(HTTP.get(self.0.url("/metrics"))).1
    }

    #[track_caller]
    fn reaches(&self, name: &str, more_labels: &str, value: f64) {
        let series = format!("tranche_{name}{{namespace=\"{}\",batch_job=\"copy\"{more_labels}}} ", self.1.namespace);
        wait_until(&format!("{series}{value}"), || {
            self.text().lines().any(|line| line.strip_prefix(&series).and_then(|it| it.parse().ok()) == Some(value))
        });
    }
}

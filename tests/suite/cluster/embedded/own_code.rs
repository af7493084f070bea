//! Users' images in pods: `container` steps, and the worker beside an `exec` program.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::own_code::{example, example_manifest, exec::assert_fees, rust::WORKER};
use crate::support::cluster::{BUSYBOX, Setup, Tenant, container, load_asset_image, load_binary, name, signal, text};
use crate::support::workspace::counts;
use crate::support::{assert_contains, wait_for, wait_until};

static TOOLS: LazyLock<String> = LazyLock::new(|| load_asset_image("tools"));

fn container_job(name: &str, command: &[&str]) -> Value {
    json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": name},
           "spec": {"steps": [{"name": "work", "container": {"image": BUSYBOX, "command": command}}]}})
}

fn add_script(tenant: &Tenant, config_map: &str, folder: &str, file: &str) {
    let data = json!({file: example(&format!("{folder}/{file}"))});
    tenant.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": config_map}, "data": data}));
}

#[test]
fn a_python_processor_that_is_killed_in_mid_run_gives_each_row_once() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.shop.execute(&example("python-exec/fees.sql"));
    tenant.shop.execute(
        "CREATE TABLE pace AS SELECT 0.5::float AS seconds;
         CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(seconds) FROM pace; RETURN NULL; END';
         CREATE TRIGGER linger AFTER INSERT ON fee EXECUTE FUNCTION linger()",
    );
    add_script(&tenant, "fees", "python-exec", "fees.py");
    let mut manifest = example_manifest("python-exec/fees.yaml");
    let chunk = &mut manifest["spec"]["steps"][0]["chunk"];
    chunk["size"] = json!(50);
    chunk["processors"][0]["exec"]["image"] = json!(*TOOLS);
    tenant.apply(manifest);

    wait_until("a commit", || tenant.shop.count("fee") > 0);
    let victim = wait_for("the worker", || tenant.live_pods().pop());
    signal(&victim, "KILL");
    tenant.shop.execute("UPDATE pace SET seconds = 0");
    assert_eq!(counts(&tenant.reaches("fees", "Completed"), "fees"), [2002, 2000, 1, 1]);
    assert_fees(&tenant.shop);
    assert!(tenant.core("pods").iter().any(|pod| container(pod)["state"]["terminated"]["exitCode"] == 137));
}

#[test]
fn the_shell_example_reports_from_its_pods_and_a_failure_shows_the_end_of_the_log() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    add_script(&tenant, "pages", "shell-container", "pages.sh");
    let mut manifest = example_manifest("shell-container/pages.yaml");
    manifest["spec"]["steps"][0]["container"]["image"] = json!(*TOOLS);
    tenant.apply(manifest);
    tenant.apply(container_job("fails", &["sh", "-c", "seq 5000; echo 'no $(TRANCHE_URL) $$'; exit 9"]));

    assert_eq!(counts(&tenant.reaches("pages", "Completed"), "export"), [10, 10, 0, 0]);
    let failed = tenant.reaches("fails", "Failed");
    for part in ["exited with code 9", "5000\nno $(TRANCHE_URL) $$ (attempt 1 of 1)"] {
        assert_contains(text(&failed["failures"][0]["message"]), part);
    }
    wait_until("the pods to be released", || {
        tenant.core("pods").iter().all(|pod| pod["metadata"]["finalizers"].is_null())
    });
}

/// Trap K1. The image's `/pause` exits 0 on SIGTERM.
#[test]
fn a_deleted_pod_that_exits_0_completes_nothing_even_if_the_operator_is_down_or_uninstalled() {
    let Some(tenant) = Tenant::alone_with(Setup::Embedded) else { return };
    let operator = tenant.operator();
    let running_pod = || wait_for("a pod", || tenant.live_pods().pop());
    let delete = |pod: &Value| tenant.kubectl(&format!("delete pod {} --wait=false", name(pod)));
    let find = |pod: &Value| tenant.core("pods").into_iter().find(|it| name(it) == name(pod));
    tenant.apply(container_job("hold", &["/pause"]));

    let first = running_pod();
    operator.stop();
    delete(&first);
    wait_until("the exit", || container(&find(&first).unwrap())["state"]["terminated"]["exitCode"] == 0);
    operator.start();
    running_pod();
    assert_eq!(tenant.status("hold")["phase"], "Running");
    wait_until("the first pod to be released", || find(&first).is_none());

    tenant.patch("hold", json!({"suspend": true}));
    assert_eq!(tenant.reaches("hold", "Stopped")["steps"][0]["phase"], "Stopped");
    assert_eq!(tenant.live_pods().len(), 0);
    tenant.patch("hold", json!({"suspend": false}));

    let third = running_pod();
    operator.helm("uninstall tranche");
    delete(&third);
    wait_until("the pod to go with no operator", || find(&third).is_none());
    operator.deploy("install", "charts/tranche", "");
    running_pod();
    assert_eq!(tenant.status("hold")["phase"], "Running");

    tenant.kubectl("delete bj hold");
    wait_until("the pods of a deleted job to go", || tenant.core("pods").is_empty());
}

#[test]
fn the_rust_example_runs_as_the_worker_image_with_its_connections_secrets() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    load_binary(&WORKER, "localhost/rust-worker:test");
    tenant.shop.execute("CREATE TABLE voucher (code text PRIMARY KEY)");
    let secret = json!({"url": tenant.shop.url_as("tranche", "stale"), "password": tenant.shop.password()});
    tenant.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop-db"}, "stringData": secret}));
    tenant.apply(
        example("rust-worker/register.yaml")
            .replace("registry.example.com/rust-worker:1", "localhost/rust-worker:test"),
    );
    assert_eq!(counts(&tenant.reaches("register", "Completed"), "issue"), [110, 100, 0, 10]);
    assert_eq!(tenant.shop.count("voucher"), 100);
}

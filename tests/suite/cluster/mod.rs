//! The operator on a real cluster, with a module for each way in which the chart is installed.

mod embedded;
mod replicated;

use serde_json::{Value, json};

use crate::support::cluster::{Tenant, holds, name, text};
use crate::support::{assert_contains, settlement, workspace};

/// A BatchJob with one `sql` step, `work`, on the tenant's database.
fn sql_job(name: &str, statement: &str) -> Value {
    json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": name}, "spec": {
        "connections": [{"name": "shop", "urlFrom": {"secretKeyRef": {"name": "shop-db", "key": "url"}}}],
        "steps": [{"name": "work", "sql": {"connection": "shop", "statements": [statement]}}]}})
}

/// Runs the settlement example as it is, as its user would, and returns the status.
fn settle(tenant: &Tenant) -> Value {
    let script = include_str!("../../../examples/settlement/settlement.sql");
    tenant.shop.execute(&script.replace(":orders", "100000"));
    tenant.apply(settlement::MANIFEST);
    tenant.kubectl("wait --for=condition=Finished batchjob/settlement --timeout=170s");

    let status = tenant.reaches("settlement", "Completed");
    assert_eq!(tenant.shop.text("SELECT count(*), sum(net_amount) FROM settlement"), "70000|340506581.57");
    assert_eq!(workspace::counts(&status, "settle"), [70_000, 70_000, 0, 0]);
    assert_eq!(status["steps"][0]["partitions"], json!({"total": 8, "running": 0, "completed": 8, "failed": 0}));
    assert_eq!(["Complete", "Failed", "Reconciling"].map(|condition| holds(&status, condition)), [true, false, false]);

    let table = tenant.kubectl("get bj");
    let cells: Vec<&str> = table.split_whitespace().collect();
    assert_eq!(cells[..7], ["NAME", "PHASE", "PROGRESS", "READ", "WRITTEN", "SKIPPED", "AGE"]);
    assert_eq!(cells[7..13], ["settlement", "Completed", "8/8", "70000", "70000", "0"]);
    assert_contains(&tenant.kubectl("describe bj settlement"), "Started");
    has_event(tenant, "settlement", "Completed");
    status
}

/// Waits for an Event with this reason on a BatchJob.
#[track_caller]
fn has_event(tenant: &Tenant, job: &str, reason: &str) {
    crate::support::wait_until(&format!("the event {reason}"), || {
        let about_job =
            |event: &Value| event["involvedObject"]["kind"] == "BatchJob" && event["involvedObject"]["name"] == job;
        tenant.core("events").iter().any(|event| about_job(event) && event["reason"] == reason)
    });
}

/// The names of some objects, in order.
fn names(objects: &[Value]) -> Vec<String> {
    objects.iter().map(|object| name(object).to_owned()).collect()
}

fn partition_of(object: &Value) -> &str {
    text(&object["metadata"]["labels"]["tranche.dev/partition"])
}

//! Pods that cannot start. Kubernetes fails none of these Jobs, so Tranche has to notice.

use serde_json::{Value, json};

use crate::cluster::{names, sql_job};
use crate::support::cluster::{Setup, Tenant, holds, name, text};
use crate::support::{assert_contains, wait_for, wait_until};

/// K5
#[test]
fn the_status_shows_why_a_pod_cannot_start_and_the_step_fails_at_its_pending_timeout() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let worker = |fields: Value| {
        let mut container = fields;
        container["name"] = json!("worker");
        json!({"containers": [container]})
    };
    let cases = [
        ("image", worker(json!({"image": "localhost/absent:1", "imagePullPolicy": "Never"})), "localhost/absent:1"),
        ("secret", worker(json!({"envFrom": [{"secretRef": {"name": "absent"}}]})), r#"secret "absent" not found"#),
        ("account", json!({"serviceAccountName": "absent"}), r#"serviceaccount "absent" not found"#),
        ("node", json!({"nodeSelector": {"disk": "absent"}}), "didn't match Pod's node affinity/selector"),
    ];
    for (case, pod, _) in &cases {
        for (suffix, timeout) in [("patient", "1h"), ("impatient", "20s")] {
            let mut job = sql_job(&format!("{case}-{suffix}"), "SELECT 1");
            job["spec"]["podTemplate"] = json!({"spec": pod});
            job["spec"]["steps"][0]["pendingTimeout"] = json!(timeout);
            tenant.apply(job);
        }
    }
    for (case, _, cause) in &cases {
        assert!(!holds(&tenant.reports(&format!("{case}-patient"), cause), "Finished"));
    }
    for (case, _, _) in &cases {
        let failed = tenant.reaches(&format!("{case}-impatient"), "Failed");
        assert_contains(text(&failed["message"]), "pendingTimeout");
    }

    // Once the cause is gone, the run that waited needs no restart.
    tenant.kubectl("create secret generic absent");
    tenant.reaches("secret-patient", "Completed");
}

/// K5
#[test]
fn waiting_on_quota_costs_no_attempt() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.kubectl("create quota full --hard=pods=0");
    wait_until("the quota to be in force", || tenant.core("resourcequotas")[0]["status"]["used"].is_object());
    let mut job = sql_job("queued", "SELECT 1");
    job["spec"]["steps"][0]["attempts"] = json!({"limit": 1});
    tenant.apply(job);
    tenant.reports("queued", "exceeded quota");
    tenant.kubectl("delete quota full");
    tenant.reaches("queued", "Completed");
}

/// K5
#[test]
fn a_job_that_kueue_holds_or_preempts_costs_no_attempt_and_does_not_time_out() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut copy = crate::support::cluster::PacedCopy::new(&tenant);
    copy.step()["attempts"] = json!({"limit": 1});
    copy.step()["pendingTimeout"] = json!("30s");
    // Kueue finds its Jobs by this label, and suspends them to hold or preempt them.
    copy.manifest["metadata"]["labels"] = json!({"kueue.x-k8s.io/queue-name": "nightly"});
    // The missing Secret keeps the pod from starting until the Job has been suspended.
    tenant.kubectl("delete secret shop-db");
    tenant.apply(&copy.manifest);
    let job = wait_for("a Job", || tenant.jobs().pop());
    let suspend =
        |on: bool| tenant.kubectl(&format!("patch job {} -p {}", name(&job), json!({"spec": {"suspend": on}})));
    suspend(true);
    assert_eq!(job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], "nightly");
    tenant.reports("copy", "suspended");

    // This one is applied later with the same timeout, so its failure shows that the time has passed.
    let mut clock = sql_job("clock", "SELECT 1");
    clock["spec"]["steps"][0]["pendingTimeout"] = json!("30s");
    tenant.apply(clock);
    tenant.reaches("clock", "Failed");
    assert!(!holds(&tenant.status("copy"), "Finished"));
    assert!(names(&tenant.jobs()).contains(&name(&job).to_owned()));

    tenant.set_shop_url(&tenant.shop.url);
    suspend(false);
    copy.advances();
    suspend(true);
    copy.finishes_exactly_once();
}

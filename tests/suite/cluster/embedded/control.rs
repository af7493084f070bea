//! What a user can do to a run: suspend it, abandon it, delete it, apply it again, and limit its time.

use serde_json::json;

use crate::cluster::{names, sql_job};
use crate::support::cluster::{PacedCopy, Setup, Tenant, busybox, holds, name, text};
use crate::support::{assert_contains, wait_until};

#[test]
fn a_suspended_run_stops_with_true_counts_and_resumes() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let copy = PacedCopy::partitioned(&tenant, 3, 2);
    copy.start();
    tenant.patch("copy", json!({"suspend": true}));
    let stopped = tenant.reaches("copy", "Stopped");
    wait_until("the workers to exit", || tenant.live_pods().is_empty());
    assert!(!holds(&stopped, "Finished"));
    assert_eq!(stopped["steps"][0]["written"], copy.written());

    tenant.patch("copy", json!({"suspend": false}));
    assert_eq!(copy.finishes_exactly_once()["instanceId"], stopped["instanceId"]);
}

#[test]
fn an_abandoned_run_stops_for_good() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let copy = PacedCopy::new(&tenant);
    copy.start();
    tenant.patch("copy", json!({"abandon": true}));
    let abandoned = tenant.reaches("copy", "Abandoned");
    assert!(holds(&abandoned, "Finished"));
    wait_until("the worker to exit", || tenant.live_pods().is_empty());
    assert_eq!(abandoned["steps"][0]["written"], copy.written());

    tenant.patch("copy", json!({"abandon": false, "restarts": 1}));
    assert_eq!(tenant.reaches("copy", "Abandoned")["executionId"], abandoned["executionId"]);
}

#[test]
fn a_deleted_run_stops_resumes_when_applied_again_and_completes_only_once() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let copy = PacedCopy::partitioned(&tenant, 2, 2);
    copy.start();
    let instance = tenant.reaches("copy", "Running")["instanceId"].clone();
    tenant.kubectl("delete bj copy");
    wait_until("its pods to go", || tenant.core("pods").is_empty());
    assert!(copy.written() < copy.rows);

    tenant.apply(&copy.manifest);
    assert_eq!(copy.finishes_exactly_once()["instanceId"], instance);

    tenant.kubectl("delete bj copy --cascade=foreground");
    tenant.shop.execute("TRUNCATE target");
    tenant.apply(&copy.manifest);
    let again = tenant.reaches("copy", "Completed");
    assert!(holds(&again, "Complete"));
    assert_eq!(again["reason"], "AlreadyComplete");
    assert_eq!((copy.written(), names(&tenant.jobs())), (0, vec![]));
}

#[test]
fn a_run_applied_suspended_starts_nothing_and_one_that_is_not_restartable_stays_failed() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut job = sql_job("once", "SELECT * FROM absent");
    (job["spec"]["suspend"], job["spec"]["restartable"]) = (json!(true), json!(false));
    tenant.apply(job);
    assert_eq!(tenant.reaches("once", "Pending")["reason"], "Suspended");
    assert_eq!(names(&tenant.jobs()), [""; 0]);

    tenant.patch("once", json!({"suspend": false}));
    let failed = tenant.reaches("once", "Failed");
    assert_contains(text(&failed["message"]), "not restartable");
    tenant.patch("once", json!({"restarts": 1}));
    assert_eq!(tenant.reaches("once", "Failed")["executionId"], failed["executionId"]);
}

#[test]
fn a_step_that_outlasts_its_timeout_fails_and_its_worker_ends() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut job = sql_job("slow", "SELECT pg_sleep(600)");
    job["spec"]["steps"][0]["timeout"] = json!("8s");
    job["spec"]["podTemplate"] = json!({"spec": {"terminationGracePeriodSeconds": 1}});
    tenant.apply(job);
    assert_contains(text(&tenant.reaches("slow", "Failed")["message"]), "timeout");
    wait_until("the worker to end", || tenant.live_pods().is_empty());
}

/// K7
#[test]
fn a_sidecar_that_never_exits_holds_no_step_back() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut job = sql_job("meshed", "CREATE TABLE marks (mark int)");
    let second =
        json!({"name": "second", "sql": {"connection": "shop", "statements": ["INSERT INTO marks VALUES (1)"]}});
    job["spec"]["steps"].as_array_mut().unwrap().push(second);
    job["spec"]["podTemplate"] = json!({"spec": {"containers": [busybox("proxy", &["/pause"])]}});
    tenant.apply(job);
    tenant.reaches("meshed", "Completed");
    assert_eq!(tenant.shop.count("marks"), 1);
}

/// K9
#[test]
fn the_longest_names_run_and_stay_apart() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.shop.execute("CREATE TABLE marks (mark text)");
    let jobs = ["a", "b"].map(|end| format!("{}.{end}", "long-".repeat(50) + "x"));
    for name in &jobs {
        let mut job = sql_job(name, &format!("INSERT INTO marks VALUES (right('{name}', 1))"));
        job["spec"]["steps"][0]["name"] = json!("Step_".repeat(50) + "end");
        tenant.apply(job);
    }
    for name in &jobs {
        tenant.reaches(name, "Completed");
    }
    assert_eq!(tenant.shop.lines("SELECT mark FROM marks ORDER BY mark"), ["a", "b"]);
    assert!(tenant.jobs().iter().all(|job| name(job).len() <= 63));
}

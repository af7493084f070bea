//! Runs whose record in the repository matters as much as their result.

use serde_json::json;

use crate::cluster::{names, settle, sql_job};
use crate::support::cluster::{PacedCopy, Setup, Tenant, name, signal, text};
use crate::support::wait_until;

/// K6
#[test]
fn the_settlement_completes_with_a_postgres_repository_and_its_jobs_are_cleaned_up() {
    let Some(tenant) = Tenant::of(Setup::Replicated) else { return };
    let status = settle(&tenant);
    wait_until("its Jobs and pods to go", || tenant.jobs().is_empty() && tenant.core("pods").is_empty());

    // Those that went while others still ran were not taken for Jobs that had never been made.
    let repository = tenant.operator().repository();
    let history = tenant.history("settlement");
    let partitions =
        repository.lines(&format!("SELECT s.STEP_NAME FROM {history} AND s.STEP_NAME ~ ':partition\\d' ORDER BY 1"));
    assert_eq!(partitions, (0..8).map(|index| format!("settle:partition{index}")).collect::<Vec<_>>());
    tenant.assert_recorded(repository, "settlement", &status);
    assert_eq!(tenant.status("settlement"), status);
}

#[test]
fn fifty_jobs_applied_at_once_all_complete() {
    let Some(tenant) = Tenant::alone_with(Setup::Replicated) else { return };
    tenant.shop.execute("CREATE TABLE marks (mark int)");
    let jobs = (0..50).map(|mark| sql_job(&format!("job-{mark}"), &format!("INSERT INTO marks VALUES ({mark})")));
    tenant.apply(json!({"apiVersion": "v1", "kind": "List", "items": jobs.collect::<Vec<_>>()}));
    for mark in 0..50 {
        tenant.reaches(&format!("job-{mark}"), "Completed");
    }
    assert_eq!(tenant.shop.text("SELECT count(*), count(DISTINCT mark) FROM marks"), "50|50");
}

#[test]
fn two_batch_jobs_that_name_one_instance_run_it_once() {
    let Some(tenant) = Tenant::of(Setup::Replicated) else { return };
    let mut copy = PacedCopy::partitioned(&tenant, 2, 2);
    copy.manifest["spec"]["manual"] = json!(true);
    tenant.apply(&copy.manifest);
    tenant.reaches("copy", "Idle");
    let runs = ["first", "second"].map(|name| {
        json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": name},
            "spec": {"from": "copy", "parameters": [{"name": "day", "type": "date", "value": "2026-03-01"}]}})
    });
    tenant.apply(json!({"apiVersion": "v1", "kind": "List", "items": runs}));
    copy.advances();
    copy.set_pace(0.0);

    let statuses = ["first", "second"].map(|run| tenant.reaches(run, "Completed"));
    copy.assert_exactly_once();
    assert_eq!(statuses[0]["instanceId"], statuses[1]["instanceId"]);
    assert_eq!(statuses.iter().filter(|status| status["reason"] == "AlreadyComplete").count(), 1);
    let executions = format!("SELECT count(DISTINCT JOB_EXECUTION_ID) FROM {}", tenant.history("copy"));
    assert_eq!(tenant.operator().repository().number(&executions), 1);
}

#[test]
fn deleting_a_running_batch_job_leaves_no_row_started() {
    let Some(tenant) = Tenant::of(Setup::Replicated) else { return };
    let copy = PacedCopy::partitioned(&tenant, 2, 2);
    copy.start();
    tenant.kubectl("delete bj copy");
    let (repository, history) = (tenant.operator().repository(), tenant.history("copy"));
    wait_until("every row to be STOPPED", || {
        repository.lines(&format!("SELECT DISTINCT e.STATUS, s.STATUS FROM {history}")) == ["STOPPED|STOPPED"]
    });
    wait_until("its pods to go", || tenant.core("pods").is_empty());
    assert_eq!(names(&tenant.jobs()), [""; 0]);
    let written = format!("SELECT s.WRITE_COUNT FROM {history} AND s.STEP_NAME = 'copy'");
    assert_eq!(repository.number(&written), copy.written());
}

/// C2
#[test]
fn a_worker_frozen_inside_its_transaction_is_cut_off_and_harmless_when_it_thaws() {
    let Some(tenant) = Tenant::of(Setup::Replicated) else { return };
    let mut copy = PacedCopy::new(&tenant);
    // Long enough that the frozen process is still there to be thawed.
    copy.step()["podTemplate"] = json!({"spec": {"terminationGracePeriodSeconds": 150}});
    copy.start();
    let frozen = tenant.worker();
    assert!(signal(&frozen, "STOP"));
    tenant.successor_of(&frozen);
    copy.advances();

    assert!(signal(&frozen, "CONT"));
    wait_until("the thawed worker to end", || {
        tenant.core("pods").iter().all(|pod| name(pod) != name(&frozen) || text(&pod["status"]["phase"]) != "Running")
    });
    let status = copy.finishes_exactly_once();
    tenant.assert_recorded(tenant.operator().repository(), "copy", &status);
}

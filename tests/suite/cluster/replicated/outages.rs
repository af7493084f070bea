//! The operator or its repository goes away. Workers must not even notice.

use std::process::Command;

use serde_json::json;

use crate::cluster::{names, sql_job};
use crate::support::cluster::{PacedCopy, Setup, Tenant, name, signal};
use crate::support::{output_of, wait_until};

/// Runs a copy through an outage that is longer than `workers.silence`, with no attempt to spare.
fn copy_through(tenant: &Tenant, begin: impl FnOnce(), end: impl FnOnce()) {
    let mut copy = PacedCopy::new(tenant);
    copy.step()["attempts"] = json!({"limit": 1});
    copy.start();
    let workers = names(&tenant.jobs());

    begin();
    // Each chunk of ten rows takes half a second.
    let after_silence = copy.written() + 240;
    wait_until("commits to go on", || copy.written() >= after_silence);
    end();

    let written = copy.written();
    wait_until("the status to catch up", || tenant.status("copy")["steps"][0]["written"].as_i64() > Some(written));
    assert_eq!(names(&tenant.jobs()), workers);
    let status = copy.finishes_exactly_once();
    tenant.assert_recorded(tenant.operator().repository(), "copy", &status);
}

/// K8
#[test]
fn workers_go_on_committing_while_the_operator_is_away_and_are_not_taken_for_silent() {
    let Some(tenant) = Tenant::alone_with(Setup::Replicated) else { return };
    let operator = tenant.operator();
    copy_through(&tenant, || operator.stop(), || operator.start());
}

/// K8
#[test]
fn workers_go_on_committing_while_the_repository_is_away_and_are_not_taken_for_silent() {
    let Some(tenant) = Tenant::alone_with(Setup::Replicated) else { return };
    let link = tenant.operator().repository_link();
    copy_through(&tenant, || link.set_down(true), || link.set_down(false));
}

#[test]
fn another_replica_takes_over_from_a_frozen_leader_which_does_no_harm_when_it_thaws() {
    let Some(tenant) = Tenant::alone_with(Setup::Replicated) else { return };
    let operator = tenant.operator();
    let copy = PacedCopy::partitioned(&tenant, 4, 2);
    copy.start();
    let frozen = operator.leader();
    assert!(signal(&frozen, "STOP"));
    wait_until("another leader", || name(&operator.leader()) != name(&frozen));
    tenant.apply(sql_job("meanwhile", "CREATE TABLE made_once (mark int)"));
    tenant.reaches("meanwhile", "Completed");

    // By now its liveness probe may have had it killed.
    signal(&frozen, "CONT");
    let status = copy.finishes_exactly_once();
    tenant.assert_recorded(operator.repository(), "copy", &status);
    operator.wait_until_ready();
    assert_ne!(name(&operator.leader()), name(&frozen));
}

/// C6
#[test]
fn a_restored_repository_runs_no_finished_batch_job_again_even_when_it_reuses_their_ids() {
    let Some(tenant) = Tenant::alone_with(Setup::Replicated) else { return };
    let (operator, backup) = (tenant.operator(), tempfile::NamedTempFile::new().unwrap());
    let url = &operator.repository().url;
    output_of(Command::new("pg_dump").args([url, "--clean", "--file"]).arg(backup.path()));
    let forgotten = [("paid", "SELECT 1", "Completed"), ("refused", "INSERT INTO marks VALUES (1)", "Failed")];
    let statuses = forgotten.map(|(job, statement, phase)| {
        tenant.apply(sql_job(job, statement));
        tenant.reaches(job, phase)
    });

    operator.stop();
    output_of(Command::new("psql").args([url, "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file"]).arg(backup.path()));
    tenant.shop.execute("CREATE TABLE marks (mark int)");
    operator.start();
    for ((job, _, phase), before) in forgotten.into_iter().zip(statuses) {
        let mut heir = sql_job(&format!("heir-of-{job}"), "SELECT 1");
        heir["spec"]["steps"] = json!([{"name": "nothing", "check": {"rule": "true"}}]);
        tenant.apply(&heir);
        assert_eq!(tenant.reaches(name(&heir), "Completed")["instanceId"], before["instanceId"]);
        tenant.patch(job, json!({"podTemplate": {"metadata": {"labels": {"edited": "later"}}}}));
        assert_eq!(tenant.reaches(job, phase)["endTime"], before["endTime"]);
    }
    assert_eq!(tenant.shop.count("marks"), 0);
}

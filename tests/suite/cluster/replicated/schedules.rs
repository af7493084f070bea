//! Slots and notifications outlive the leader.

use std::collections::BTreeSet;

use jiff::{Timestamp, ToSpan};
use serde_json::json;

use crate::support::cluster::{SYSTEM, Setup, Tenant, kubectl, name, signal, text};
use crate::support::{assert_contains, receiver::Receiver, setting, wait_until, web::Call};

/// `TRANCHE_TEST_MINUTES` says at how many slots of the every-minute schedule the leader is killed.
#[test]
fn each_slot_has_one_run_and_each_event_arrives_when_the_leader_is_killed_at_a_slot() {
    let Some(tenant) = Tenant::alone_with(Setup::Replicated) else { return };
    let (operator, receiver, namespace) = (tenant.operator(), Receiver::start(), &tenant.namespace);
    let repository = operator.repository();
    receiver.set_failing(true);
    kubectl(&format!(
        "-n {SYSTEM} create secret generic {namespace} --from-literal=url={} --from-literal=signingKey=k",
        receiver.url
    ));
    let channel = format!("notifications.channels[0].name=ops,notifications.channels[0].urlSecret={namespace}");
    operator.deploy(
        "upgrade",
        "charts/tranche",
        &format!("--set {channel},notifications.maxBackoff=3s,notifications.attempts=999"),
    );
    // The faster schedule has slots while there is no leader.
    let schedules = [("minutely", "* * * * *", 60, "Latest"), ("often", "@every 5s", 5, "All")];
    for (name, schedule, _, catch_up) in schedules {
        tenant.apply(
            json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": name}, "spec": {
            "schedule": schedule, "catchUp": catch_up, "steps": [{"name": "done", "end": {}}],
            "notifications": [{"channel": "ops", "events": ["Started", "Completed", "SlotDropped"]}]}}),
        );
        tenant.reaches(name, "Scheduled");
    }
    wait_until("the receiver to refuse an event", || !receiver.requests().is_empty());
    for _ in 0..setting("TRANCHE_TEST_MINUTES", 1) {
        operator.wait_until_ready();
        let leader = operator.leader();
        // The first signal of all is slow.
        signal(&leader, "CONT");
        let slot: Timestamp = text(&tenant.status("minutely")["nextScheduleTime"]).parse().unwrap();
        // A signal takes about this long to arrive.
        wait_until("the slot", || Timestamp::now() + 400.milliseconds() >= slot);
        assert!(signal(&leader, "KILL"));
        wait_until("the slot's run, and a later pass", || {
            let [minutely, often] = ["minutely", "often"].map(|name| tenant.status(name)["lastRun"].clone());
            minutely["time"] == json!(slot)
                && minutely["phase"] == "Completed"
                && text(&often["time"]) > slot.to_string().as_str()
        });
    }
    receiver.set_failing(false);

    let mut executions = BTreeSet::new();
    for (job, _, period, _) in schedules {
        tenant.patch(job, json!({"suspend": true}));
        let last: Timestamp = text(&tenant.reaches(job, "Idle")["lastScheduleTime"]).parse().unwrap();
        let definition = tenant.batch_jobs().into_iter().find(|it| name(it) == job).unwrap();
        let created: Timestamp = text(&definition["metadata"]["creationTimestamp"]).parse().unwrap();
        let slots = last.as_second() / period - created.as_second() / period;
        let journal = format!("tranche_journal WHERE job_name = '{namespace}/{job}'");
        wait_until("every run", || {
            repository.count(&format!("tranche_run WHERE job_name = '{namespace}/{job}' AND phase = 'Completed'"))
                >= slots
        });
        let starts = format!("SELECT count(*), count(DISTINCT batch_job), min(action), max(actor) FROM {journal}");
        assert_eq!(repository.text(&starts), format!("{slots}|{slots}|Start|tranche schedule"));
        executions.extend(repository.lines(&format!("SELECT job_execution_id FROM {journal}")));
    }
    wait_until("an empty outbox", || repository.count("tranche_outbox WHERE state <> 'delivered'") == 0);
    let event_of = |call: &Call| {
        let data = &call.json()["data"];
        (data["executionId"].to_string(), text(&data["event"]).to_owned())
    };
    let ids: BTreeSet<_> =
        receiver.requests().iter().map(|call| (event_of(call), call.json()["id"].to_string())).collect();
    let accepted: BTreeSet<_> = receiver.accepted().iter().map(event_of).collect();
    assert_eq!(ids.len(), accepted.len(), "an event's id has changed");
    let expected =
        executions.iter().flat_map(|id| ["Started", "Completed"].map(|event| (id.clone(), event.to_owned())));
    assert_eq!(accepted, expected.collect());
    assert!(!operator.logs().contains("s3cret"));

    let run = tenant.tranche("start often").exits(0).stdout;
    tenant.reaches(run.trim(), "Completed");
    assert_contains(
        &repository.text(&format!("SELECT actor FROM tranche_journal WHERE batch_job = '{}'", run.trim())),
        "tranche as ",
    );
    operator.deploy("upgrade", "charts/tranche", "--set repository.retention=1s");
    wait_until("the purge", || repository.count(&format!("tranche_journal WHERE namespace = '{namespace}'")) == 0);
    operator.deploy("upgrade", "charts/tranche", "");
}

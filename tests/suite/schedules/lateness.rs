//! `sla` and `window`.

use serde_json::{Value, json};
use tranche::api::{BatchJob, Phase, SlaState};

use super::{Office, at, batch_job};
use crate::support::Database;

fn told(database: &Database) -> Vec<String> {
    let types = database.lines("SELECT type FROM tranche_outbox ORDER BY rowid");
    types.iter().map(|kind| kind.replace("dev.tranche.", "")).collect()
}

fn notifying(mut spec: Value) -> (Database, Office, BatchJob) {
    let database = Database::sqlite();
    let office = Office::open(&database, json!({"channels": [{"name": "ops"}]}));
    spec["notifications"] = json!([{"channel": "ops"}]);
    (database, office, batch_job(spec, at("2026-03-01T00:00")))
}

#[test]
fn a_late_run_is_told_of_once_at_80_and_once_at_100_percent() {
    let steps = json!([{"name": "approve", "pause": {"message": "sign it"}}]);
    let (database, office, mut job) = notifying(json!({"sla": {"finishWithin": "5h"}, "steps": steps}));
    for (time, state, wake, events) in [
        ("00:00", SlaState::OnTime, Some("04:00"), 0),
        ("03:59", SlaState::OnTime, Some("04:00"), 0),
        ("04:00", SlaState::AtRisk, Some("05:00"), 1),
        ("05:00", SlaState::Missed, None, 2),
    ] {
        office.set_time(&format!("2026-03-01T{time}"));
        // The operator dies before the status is written, and so makes the pass twice.
        office.reconcile(&job);
        let standing = office.reconcile(&job);
        assert_eq!(
            (standing.status.sla.unwrap().state, standing.wake),
            (state, wake.map(|it| at(&format!("2026-03-01T{it}"))))
        );
        assert_eq!(told(&database), ["SlaAtRisk", "SlaMissed"][..events]);
        job.status = Some(standing.status);
    }
    database.execute("DELETE FROM tranche_outbox");
    job.spec.restarts = 1;
    let status = office.reconcile(&job).status;
    assert_eq!(
        (status.phase, status.sla.unwrap().state, told(&database)),
        (Some(Phase::Completed), SlaState::Missed, vec![])
    );
}

#[test]
fn a_run_that_completes_in_time_has_met_its_sla_for_good() {
    let (database, office, mut job) = notifying(json!({"sla": {"finishWithin": "1h"}}));
    job.status = Some(office.reconcile(&job).status);
    office.set_time("2026-03-02T00:00");
    assert_eq!((office.reconcile(&job).status.sla.unwrap().state, told(&database)), (SlaState::Met, vec![]));
}

#[test]
fn a_run_that_is_refused_is_told_of_as_failed() {
    let (database, office, mut job) =
        notifying(json!({"parameters": [{"name": "n", "type": "long", "value": 0, "rule": ":n > 0"}]}));
    for _ in 0..2 {
        job.status = Some(office.reconcile(&job).status);
    }
    assert_eq!(told(&database), ["Failed"]);
}

#[test]
fn a_run_starts_only_in_its_window_and_with_stop_goes_on_in_the_next() {
    for (if_exceeded, after_closing, journal) in [
        ("Continue", (Phase::Running, "Running"), &["Start|"][..]),
        ("Stop", (Phase::Stopped, "OutsideWindow"), &["Start|", "Stop|the window closed", "Resume|the window opened"]),
    ] {
        let window = json!({"start": "22:00", "end": "06:00", "ifExceeded": if_exceeded});
        let steps = json!([{"name": "wait", "wait": {"job": {"name": "absent"}}}]);
        let (database, office, job) = notifying(json!({"timeZone": "Asia/Seoul", "window": window, "steps": steps}));
        for (time, (phase, reason)) in [
            ("2026-03-01T12:59", (Phase::Pending, "OutsideWindow")),
            ("2026-03-01T13:00", (Phase::Running, "Running")),
            ("2026-03-01T20:59", (Phase::Running, "Running")),
            ("2026-03-01T21:00", after_closing),
            ("2026-03-02T13:00", (Phase::Running, "Running")),
        ] {
            office.set_time(time);
            office.reconcile(&job);
            let status = office.reconcile(&job).status;
            assert_eq!((status.phase.unwrap(), status.reason.as_str()), (phase, reason), "{if_exceeded} at {time}");
        }
        assert_eq!(database.lines("SELECT action, detail FROM tranche_journal ORDER BY revision"), journal);
    }
}

//! Concurrency policies, backfills and history limits.

use serde_json::json;
use tranche::api::{Phase, Trigger};

use super::{NoWorkers, Office, Timeline, at, batch_job, short_name, stored};
use crate::support::{Database, assert_contains, block_on};

/// The run of 01:00 is still going at 03:00.
fn overrun(mut spec: serde_json::Value) -> Timeline {
    spec["schedule"] = json!("@hourly");
    let mut timeline = Timeline::new(spec, "2026-03-01T00:30");
    timeline.go_to("2026-03-01T01:00");
    timeline.move_on(Phase::Running);
    timeline.go_to("2026-03-01T02:00");
    timeline.go_to("2026-03-01T03:00");
    timeline
}

#[test]
fn queued_runs_go_in_order_and_only_an_unfinished_one_holds_the_queue() {
    let mut timeline = overrun(json!({}));
    timeline.move_on(Phase::Stopped);
    assert_eq!(timeline.going(), ["20260301-0100"]);
    assert_contains(&timeline.definition.status.as_ref().unwrap().message, r#"behind "job-20260301-0100": 2"#);
    timeline.move_on(Phase::Failed);
    assert_eq!(timeline.going(), ["20260301-0200"]);

    // A restart takes its place in the queue again.
    timeline.runs[0].spec.restarts = 1;
    timeline.runs[0].status.as_mut().unwrap().phase = Some(Phase::Pending);
    timeline.settle();
    assert_eq!(timeline.going(), ["20260301-0200"]);
    timeline.move_on(Phase::Completed);
    assert_eq!(timeline.going(), ["20260301-0100"]);
}

#[test]
fn allow_overlaps_forbid_drops_and_replace_deletes() {
    assert_eq!(overrun(json!({"concurrencyPolicy": "Allow"})).going().len(), 3);

    let forbidden = overrun(json!({"concurrencyPolicy": "Forbid"}));
    assert_eq!((forbidden.fired.len(), forbidden.events.len()), (1, 2));
    assert_contains(&forbidden.events[1], r#"03:00:00Z was not run: "job-20260301-0100" is unfinished"#);

    let replaced = overrun(json!({"concurrencyPolicy": "Replace"}));
    assert_eq!((replaced.going(), replaced.runs.len()), (vec!["20260301-0300"], 1));
    assert_eq!(replaced.events[0], r#"Replaced: "job-20260301-0200" replaces "job-20260301-0100""#);
}

#[test]
fn a_queued_slot_is_dropped_at_its_starting_deadline() {
    let timeline = overrun(json!({"startingDeadlineSeconds": 600}));
    assert_eq!(timeline.runs.iter().map(short_name).collect::<Vec<_>>(), ["20260301-0100", "20260301-0300"]);
    assert_contains(&timeline.events.concat(), "02:00:00Z was not run: its run could not start within");
    assert_eq!(timeline.wake, Some(at("2026-03-01T03:10")));
}

#[test]
fn tonights_slot_does_not_wait_behind_a_backfill() {
    let mut timeline = Timeline::new(json!({"schedule": "@daily", "concurrencyPolicy": "Forbid"}), "2026-03-01T12:00");
    for day in 1..=6 {
        timeline.ask_for(Trigger::Backfill { parallelism: 2 }, &format!("2026-01-0{day}T00:00"));
    }
    timeline.move_on(Phase::Running);
    timeline.go_to("2026-03-02T00:00");
    assert_eq!(timeline.going(), ["20260101-0000", "20260102-0000", "20260302-0000"]);
    timeline.runs.drain(..2);
    timeline.settle();
    assert_eq!(timeline.going(), ["20260103-0000", "20260302-0000"]);
}

#[test]
fn no_turn_is_given_outside_the_window() {
    let spec = json!({"schedule": "0 12 * * *", "window": {"start": "22:00", "end": "06:00"}});
    let mut timeline = Timeline::new(spec, "2026-03-01T08:00");
    timeline.go_to("2026-03-01T12:00");
    assert_eq!((timeline.going().len(), timeline.wake), (0, Some(at("2026-03-01T22:00"))));
    timeline.go_to("2026-03-01T22:00");
    assert_eq!(timeline.going(), ["20260301-1200"]);
}

#[test]
fn the_history_limits_keep_the_newest_runs_and_those_that_users_wrote() {
    let mut timeline = Timeline::new(json!({"schedule": "@hourly"}), "2026-03-01T00:30");
    timeline.ask_for(Trigger::Start, "2026-01-01T00:00");
    timeline.runs[0].metadata.owner_references = None;
    timeline.complete_all();
    for hour in 1..=8 {
        timeline.go_to(&format!("2026-03-01T0{hour}:00"));
        timeline.move_on(if hour % 3 == 0 { Phase::Failed } else { Phase::Completed });
    }
    let names: Vec<&str> = timeline.runs.iter().map(short_name).collect();
    assert_eq!(names, ["20260101-0000", "20260301-0500", "20260301-0600", "20260301-0700", "20260301-0800"]);

    timeline.definition.spec.successful_jobs_history_limit = Some(0);
    timeline.go_to("2026-03-01T08:30");
    let last = timeline.definition.status.clone().unwrap().last_run.unwrap();
    assert_eq!((timeline.runs.len(), last.name.as_str(), last.phase), (2, "job-20260301-0800", Phase::Completed));

    timeline.definition.spec.failed_jobs_history_limit = Some(0);
    timeline.go_to("2026-03-01T08:40");
    assert_eq!(Vec::from_iter(timeline.runs.iter().map(short_name)), ["20260101-0000"]);
}

#[test]
fn a_run_that_is_edited_into_a_definition_is_stopped_and_frees_the_queue() {
    let (database, now) = (Database::sqlite(), at("2026-03-01T00:00"));
    let office = Office::open(&database, json!({}));
    let mut job = batch_job(json!({"steps": [{"name": "endless", "wait": {"job": {"name": "absent"}}}]}), now);
    assert_eq!(office.reconcile(&job).status.phase, Some(Phase::Running));

    job.spec.manual = true;
    let run = stored(job.child(Trigger::Start, Some(now)), now);
    let is_held = || {
        block_on(office.coordinator.pace(&job, &[&run])).unwrap();
        block_on(office.coordinator.gate(&run, &job.spec)).unwrap().hold.is_some()
    };
    assert!(is_held());
    block_on(office.coordinator.stop_former_run(job.metadata.uid.as_ref().unwrap(), &NoWorkers)).unwrap();
    assert_eq!(database.lines("SELECT STATUS FROM BATCH_JOB_EXECUTION"), ["STOPPED"]);
    assert!(!is_held());
}

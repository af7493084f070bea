//! Which slots get a run.

use jiff::{ToSpan, civil::date};
use serde_json::json;
use tranche::{
    api::{BatchJob, Trigger},
    plan::{Definition, Source},
};

use super::{Office, Timeline, at, batch_job, stored};
use crate::{
    on_every_database,
    support::{Database, assert_contains, block_on},
};

/// K13. Each time is one that its zone loses or repeats: at midnight, before midnight, or for half an hour.
#[test]
fn a_year_of_daily_slots_gives_one_run_for_each_local_day() {
    for (zone, schedule) in [
        ("America/New_York", "30 2 * * *"),
        ("America/New_York", "30 1 * * *"),
        ("Europe/Berlin", "30 2 * * *"),
        ("America/Santiago", "@daily"),
        ("America/Havana", "30 0 * * *"),
        ("America/Nuuk", "30 23 * * *"),
        ("Australia/Lord_Howe", "15 2 * * *"),
        ("Africa/Cairo", "59 23 * * *"),
        ("Asia/Seoul", "0 2 * * *"),
    ] {
        let parameters = json!([{"name": "day", "type": "date", "expr": ":schedule.date"}]);
        let spec =
            json!({"schedule": schedule, "timeZone": zone, "parameters": parameters, "successfulJobsHistoryLimit": 0});
        let mut timeline = Timeline::new(spec, "2025-12-30T00:00");
        while timeline.now < at("2027-01-02T00:00") {
            timeline.now = timeline.wake.unwrap();
            timeline.settle();
            timeline.complete_all();
        }
        let day_of = |slot: &jiff::Timestamp| {
            let (run, parent) =
                (timeline.definition.child(Trigger::Schedule, Some(*slot)), Some(&timeline.definition.spec));
            let source =
                Source { namespace: "shop", name: "run", spec: &run.spec, parent, created: *slot, image: None };
            Definition::resolve(source).unwrap().parameter_texts()["day"].clone()
        };
        let days: Vec<String> = timeline.fired.iter().map(day_of).filter(|day| day.starts_with("2026")).collect();
        let year: Vec<String> = date(2026, 1, 1).series(1.day()).take(365).map(|day| day.to_string()).collect();
        assert_eq!((days, timeline.events), (year, vec![]), "{zone}");
    }
}

/// K13.
#[test]
fn editing_or_recreating_a_schedule_fires_nothing() {
    let spec = json!({"schedule": "0 22 * * *", "catchUp": "All"});
    let mut timeline = Timeline::new(spec.clone(), "2026-03-01T08:00");
    timeline.edit("2026-03-01T12:00", |spec| spec.schedule = Some("0 9 * * *".into()));
    timeline.go_to("2026-03-01T12:00");
    timeline.edit("2026-03-01T13:00", |spec| spec.time_zone = Some("America/Sao_Paulo".into()));
    timeline.go_to("2026-03-01T13:00");
    assert_eq!(timeline.fired, []);
    timeline.edit("2026-03-01T14:00", |spec| spec.time_zone = None);
    timeline.go_to("2026-03-01T14:00");
    timeline.definition = batch_job(spec, at("2026-03-05T23:00"));
    timeline.go_to("2026-03-05T23:00");
    assert_eq!((&timeline.fired, &timeline.events), (&vec![], &vec![]));
    timeline.go_to("2026-03-06T22:00");
    assert_eq!(timeline.fired, [at("2026-03-06T22:00")]);
}

#[test]
fn an_edit_during_an_outage_keeps_the_slots_after_it_and_tells_of_those_before() {
    let mut timeline = Timeline::new(json!({"schedule": "0 2 * * *", "catchUp": "All"}), "2026-03-01T00:00");
    timeline.edit("2026-03-01T12:00", |spec| spec.schedule = Some("0 5 * * *".into()));
    timeline.go_to("2026-03-02T12:00");
    assert_eq!(timeline.fired, [at("2026-03-02T05:00")]);
    assert_eq!(
        timeline.events,
        ["SlotDropped: The slot 2026-03-01T02:00:00Z was not run: the schedule was edited first."]
    );
}

#[test]
fn after_an_outage_of_500_slots_each_policy_does_what_it_says() {
    let hours =
        |range: std::ops::Range<i64>| range.map(|hour| at("2026-03-01T01:00") + hour.hours()).collect::<Vec<_>>();
    for (mut spec, fired, dropped) in [
        (json!({}), hours(499..500), Some("499 slots from 2026-03-01T01:00:00Z to 2026-03-21T19:00:00Z")),
        (json!({"catchUp": "None"}), vec![], Some("500 slots from 2026-03-01T01:00:00Z to 2026-03-21T20:00:00Z")),
        (json!({"catchUp": "All", "concurrencyPolicy": "Allow"}), hours(0..500), None),
        (json!({"catchUp": "All", "concurrencyPolicy": "Forbid"}), hours(0..500), None),
        (json!({"catchUp": "All", "startingDeadlineSeconds": 3 * 3600}), hours(497..500), Some("497 slots")),
        (json!({"catchUp": "Latest", "startingDeadlineSeconds": 60}), vec![], Some("500 slots")),
    ] {
        (spec["schedule"], spec["successfulJobsHistoryLimit"]) = (json!("@hourly"), json!(0));
        let mut timeline = Timeline::new(spec.clone(), "2026-03-01T00:30");
        timeline.go_to("2026-03-21T20:30");
        assert!(timeline.runs.len() <= 100, "{spec}");
        while !timeline.going().is_empty() {
            // As the history limit would, but with no time passing.
            timeline.runs.retain(|run| !timeline.state.has_turn(run));
            timeline.settle();
        }
        assert_eq!(timeline.fired, fired, "{spec}");
        assert_eq!(timeline.events.len(), dropped.iter().len(), "{spec}: {:?}", timeline.events);
        dropped.inspect(|text| assert_contains(&timeline.events[0], text));
        timeline.go_to("2026-03-21T21:00:05");
        assert_eq!(timeline.fired[fired.len()..], hours(500..501), "{spec}");
    }
}

#[test]
fn a_suspended_schedule_makes_nothing_and_then_catches_up() {
    let mut timeline = Timeline::new(json!({"schedule": "@daily", "suspend": true}), "2026-03-01T08:00");
    timeline.go_to("2026-03-03T08:00");
    assert_eq!((timeline.fired.len(), timeline.definition.status.as_ref().unwrap().next_schedule_time), (0, None));
    timeline.edit("2026-03-03T09:00", |spec| spec.suspend = false);
    timeline.go_to("2026-03-03T09:00");
    assert_eq!(timeline.fired, [at("2026-03-03T00:00")]);
    assert_eq!(timeline.definition.status.unwrap().next_schedule_time, Some(at("2026-03-04T00:00")));
}

/// C6.
#[test]
fn a_lost_repository_brings_no_slot_back() {
    let mut timeline = Timeline::new(json!({"schedule": "@daily", "catchUp": "All"}), "2026-03-01T08:00");
    timeline.go_to("2026-03-03T08:00");
    (timeline.state, timeline.runs, timeline.fired) = Default::default();
    timeline.go_to("2026-03-04T08:00");
    assert_eq!(timeline.fired, [at("2026-03-04T00:00")]);
}

#[test]
fn a_slot_whose_name_is_taken_is_told_of() {
    let mut timeline = Timeline::new(json!({"schedule": "@daily"}), "2026-03-01T08:00");
    let mut other = batch_job(json!({}), timeline.now);
    other.metadata.name = Some("job-20260302-0000".into());
    timeline.add(other);
    timeline.go_to("2026-03-02T00:00");
    assert_contains(&timeline.events.concat(), "another BatchJob is named");
}

on_every_database!(a_slot_is_decided_once_and_asked_for_until_its_run_is_seen);

fn a_slot_is_decided_once_and_asked_for_until_its_run_is_seen(database: &Database) {
    let leaders = [(); 2].map(|()| Office::open(database, json!({"channels": [{"name": "ops"}]})));
    let spec = json!({"schedule": "@daily", "notifications": [{"channel": "ops"}]});
    let mut definition = batch_job(spec, at("2026-03-01T08:00"));
    let both = |definition: &BatchJob, runs: &[&BatchJob], time| {
        leaders.iter().for_each(|leader| leader.set_time(time));
        let passes = futures::future::join_all(leaders.iter().map(|leader| leader.coordinator.pace(definition, runs)));
        block_on(passes).into_iter().flat_map(|pacing| pacing.unwrap().create).collect::<Vec<_>>()
    };
    // Both leaders die before they have made the run.
    both(&definition, &[], "2026-03-04T08:00");
    let asked = both(&definition, &[], "2026-03-04T09:00");
    assert_eq!(asked.iter().map(super::short_name).collect::<Vec<_>>(), ["20260304-0000"; 2]);
    let run = stored(asked[0].clone(), at("2026-03-04T09:00"));
    both(&definition, &[&run], "2026-03-04T09:00");
    assert!(both(&definition, &[], "2026-03-04T10:00").is_empty());
    assert_contains(&database.text("SELECT payload FROM tranche_outbox"), "2 slots from 2026-03-02T00:00:00Z");

    definition.spec.steps[0].when = Some(":unknown".into());
    assert!(both(&definition, &[], "2026-03-05T00:00").is_empty());
    assert_eq!(database.count("tranche_outbox WHERE payload LIKE '%the definition is invalid%'"), 1);
}

//! `tranche schedule`, and the schedules that are refused.

use crate::support::{Outcome, Workspace};

fn tranche(fields: &str, arguments: &[&str]) -> Outcome {
    let workspace = Workspace::new();
    let head = "apiVersion: tranche.dev/v1alpha1\nkind: BatchJob\nmetadata: {name: job}";
    workspace.write("job.yaml", format!("{head}\nspec: {{{fields}, steps: [{{name: done, end: {{}}}}]}}"));
    workspace.tranche(&[arguments, &["job.yaml"]].concat())
}

#[track_caller]
fn slots(schedule: &str, zone: &str, from: &str, count: usize) -> Vec<String> {
    let fields = format!("schedule: '{schedule}', timeZone: {zone}");
    let outcome = tranche(&fields, &["schedule", "--from", from, "--count", &count.to_string()]);
    outcome.exits(0).stdout.lines().map(str::to_owned).collect()
}

#[test]
fn expressions_and_macros_mean_what_they_do_in_a_cron_job() {
    // 2026 begins on a Thursday.
    for (schedule, expected) in [
        ("*/25 * * * *", "01-01T00:25 01-01T00:50 01-01T01:00"),
        ("5/30 3-4 * * *", "01-01T03:05 01-01T03:35 01-01T04:05"),
        ("0 2 ? jan,Mar FRI-SAT", "01-02T02:00 01-03T02:00 01-09T02:00"),
        ("0 0 3 * MON", "01-03T00:00 01-05T00:00 01-12T00:00"),
        ("0 0 */10 * MON", "01-05T00:00 01-11T00:00 01-12T00:00"),
        ("0 0 */1 * 0", "01-04T00:00 01-11T00:00 01-18T00:00"),
        ("0 0 L * *", "01-31T00:00 02-28T00:00 03-31T00:00"),
        ("0 0 * * FRI#2", "01-09T00:00 02-13T00:00 03-13T00:00"),
        ("0 0 * * 5L", "01-30T00:00 02-27T00:00 03-27T00:00"),
        ("@hourly", "01-01T01:00 01-01T02:00 01-01T03:00"),
        ("@daily", "01-02T00:00 01-03T00:00 01-04T00:00"),
        ("@midnight", "01-02T00:00 01-03T00:00 01-04T00:00"),
        ("@weekly", "01-04T00:00 01-11T00:00 01-18T00:00"),
        ("@monthly", "02-01T00:00 03-01T00:00 04-01T00:00"),
        ("@every 1h30m", "01-01T01:30 01-01T03:00 01-01T04:30"),
    ] {
        let expected: Vec<String> = expected.split(' ').map(|time| format!("2026-{time}:00Z")).collect();
        assert_eq!(slots(schedule, "UTC", "2026-01-01T00:00:00Z", 3), expected, "{schedule}");
    }
    assert_eq!(slots("@yearly", "UTC", "2026-01-01", 1), slots("@annually", "UTC", "2025-06-01", 1));
    assert_eq!(slots("0 0 29 2 *", "Asia/Seoul", "2026-01-01", 1), ["2028-02-29T00:00:00+09:00"]);
}

/// K13.
#[test]
fn a_fixed_time_fires_once_when_the_clocks_change_and_an_interval_keeps_its_pace() {
    let berlin = |schedule, from, count| slots(schedule, "Europe/Berlin", from, count);
    assert_eq!(berlin("30 2 * * *", "2026-03-29", 2), ["2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"]);
    assert_eq!(berlin("30 2 * * *", "2026-10-25", 2), ["2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"]);
    assert_eq!(
        berlin("30 * * * *", "2026-10-25T00:00:00Z", 2),
        ["2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00"]
    );
}

#[test]
fn a_bad_schedule_is_refused_by_name() {
    for (fields, message) in [
        ("schedule: '61 * * * *'", r#"spec.schedule: "61 * * * *" is not a schedule"#),
        ("schedule: '0 0 * * * *'", "needs five fields"),
        ("schedule: '*/0 * * * *'", "is not a schedule"),
        ("schedule: '@sometimes'", "the macros are"),
        ("schedule: '@every 500ms'", "whole seconds"),
        ("schedule: 'CRON_TZ=UTC 0 0 * * *'", "timeZone"),
        ("schedule: '0 0 30 2 *'", r#""0 0 30 2 *" never fires"#),
        ("schedule: '@daily', timeZone: Mars/Olympus", r#"unknown time zone "Mars/Olympus""#),
        ("schedule: '@daily', parameters: [{name: day}]", "a slot gives none"),
        ("schedule: '@daily', parameters: [{name: region, value: eu}]", "only the first slot would run"),
        (
            "schedule: '@daily', parameters: [{name: region, value: eu}, {name: area, expr: 'upper(:region)'}]",
            "only the first slot would run",
        ),
        ("schedule: '@daily', catchUp: Some", "unknown value"),
        ("catchUp: All", "needs `schedule`"),
        ("window: {start: '25:00', end: '06:00'}", "a time of day"),
        ("window: {start: '06:00', end: '06:00'}", "never opens"),
        ("sla: {finishWithin: 0s}", "longer than 0s"),
    ] {
        tranche(fields, &["validate"]).exits(2).says("job.yaml:4: ").says(message);
    }
    tranche("manual: true", &["schedule"]).exits(2).says("has a `schedule`");
    tranche("schedule: '@daily'", &["schedule", "--from", "soon"]).exits(2).says("expected a day or time");
}

#[test]
fn a_scheduled_job_runs_at_once_with_no_cluster() {
    tranche("schedule: '@yearly', catchUp: All, suspend: true", &["run", "--run-id", "now"]).exits(0).says("Completed");
}

#[test]
fn a_schedule_may_have_fixed_parameters_if_something_else_tells_its_slots_apart() {
    for parameters in [
        "value: eu, identifying: false}",
        "value: eu}, {name: label, expr: ':schedule.date'}",
        "expr: 'now()'}",
        "expr: 'gen_random_uuid()'}",
        "expr: ':schedule.date', identifying: false}, {name: label, expr: ':region'}",
    ] {
        tranche(&format!("schedule: '@daily', parameters: [{{name: region, {parameters}]"), &["run"]).exits(0);
    }
}

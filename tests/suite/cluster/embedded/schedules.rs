//! Definitions on a cluster: backfills, `tranche start`, the queue, and what the status tells.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::cluster::{has_event, sql_job};
use crate::support::cluster::{Setup, Tenant, name, text};
use crate::support::{assert_contains, wait_for, wait_until};

/// A BatchJob whose step needs no pod.
fn podless(name: &str, step: Value, mut spec: Value) -> Value {
    spec["steps"] = json!([step]);
    spec["steps"][0]["name"] = json!("work");
    json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": name}, "spec": spec})
}

fn endless() -> Value {
    json!({"wait": {"job": {"name": "absent"}}})
}

fn runs_of(tenant: &Tenant, definition: &str) -> Vec<Value> {
    tenant.batch_jobs().into_iter().filter(|job| job["spec"]["from"] == definition).collect()
}

#[test]
fn the_weekly_ranking_backfills_eight_weeks_and_none_of_them_twice() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.shop.execute(include_str!("../../../../examples/weekly-ranking/weekly-ranking.sql"));
    tenant.apply(include_str!("../../../../examples/weekly-ranking/weekly-ranking.yaml"));
    assert!(tenant.reaches("weekly-ranking", "Scheduled")["nextScheduleTime"].is_string());
    let backfill = "backfill weekly-ranking --from 2026-01-12 --to 2026-03-02 --parallelism 4";
    let plan = tenant.tranche(&format!("{backfill} --dry-run")).exits(0).says("week=2026-01-05").stdout;
    assert_eq!((plan.matches("would create").count(), tenant.batch_jobs().len()), (8, 1));

    tenant.tranche(backfill).exits(0);
    wait_until("eight weeks", || {
        let running =
            runs_of(&tenant, "weekly-ranking").iter().filter(|run| run["status"]["phase"] == "Running").count();
        assert!(running <= 4, "{running} runs at once");
        tenant.shop.text("SELECT count(*), count(DISTINCT week), min(week) FROM ranking") == "800|8|2026-01-05"
    });
    wait_until("the history limit", || runs_of(&tenant, "weekly-ranking").len() == 3);
    assert_eq!(tenant.status("weekly-ranking")["lastRun"]["phase"], "Completed");

    tenant.shop.execute("DELETE FROM ranking");
    let again = tenant.tranche(backfill).exits(0).stdout;
    assert_eq!(again.matches("already Completed").count(), 3, "{again}");
    let by_hand = tenant.tranche("start weekly-ranking -p week=2026-01-05").exits(0).stdout;
    assert_eq!(tenant.reaches(by_hand.trim(), "Completed")["reason"], "AlreadyComplete");
    wait_until("every run", || {
        runs_of(&tenant, "weekly-ranking").iter().all(|run| run["status"]["phase"] == "Completed")
    });
    assert_eq!(tenant.shop.count("ranking"), 0);

    for (command, message) in [
        ("start weekly-ranking -p week=soon", "parameter \"week\""),
        ("start weekly-ranking -p weak=2026-01-05", "did you mean \"week\""),
        ("backfill weekly-ranking --from 2026-03-02 --to 2026-01-12", "--to is before --from"),
        ("backfill weekly-ranking --from 1990-01-01 --to 2026-01-01", "more than 1000 slots"),
    ] {
        tenant.tranche(command).exits(2).says(message);
    }
    tenant.tranche("start absent").exits(1).says("there is no BatchJob \"absent\"");
}

#[test]
fn a_backfill_restarts_failed_days_even_if_their_batch_jobs_are_gone() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let check = |rule: &str| podless("daily", json!({"check": {"rule": rule}}), json!({"manual": true}));
    let (backfill, days) =
        ("backfill daily --from 2026-01-01 --to 2026-01-02", ["daily-20260101-0000", "daily-20260102-0000"]);
    tenant.apply(check("false"));
    tenant.tranche(backfill).exits(0);
    let failed = days.map(|day| tenant.reaches(day, "Failed")["instanceId"].clone());
    tenant.kubectl(&format!("delete bj {} --ignore-not-found", days[0]));
    tenant.apply(check("true"));
    tenant.reaches("daily", "Idle");
    tenant.tranche(backfill).exits(0).says("created").says("restarted");
    assert_eq!(days.map(|day| tenant.reaches(day, "Completed")["instanceId"].clone()), failed);
}

/// K5.
#[test]
fn a_run_stuck_on_a_bad_image_does_not_block_the_schedule() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.shop.execute("CREATE TABLE marks (slot timestamptz)");
    let mut job = sql_job("stuck", "INSERT INTO marks VALUES (:schedule.time)");
    let worker = json!({"name": "worker", "image": "localhost/absent:1", "imagePullPolicy": "Never"});
    job["spec"]["schedule"] = json!("@every 4s");
    job["spec"]["podTemplate"] = json!({"spec": {"containers": [worker]}});
    job["spec"]["steps"][0]["pendingTimeout"] = json!("12s");
    tenant.apply(job);
    let stuck = tenant.reports("stuck", "Runs queued behind");
    let stuck = text(&stuck["message"]).split('"').nth(1).unwrap();
    tenant.patch("stuck", json!({"podTemplate": null, "suspend": true}));
    assert_contains(text(&tenant.reaches(stuck, "Failed")["message"]), "pendingTimeout");
    wait_until("the next slot's run", || tenant.shop.count("marks") > 0);
}

#[test]
fn forbid_drops_a_slot_and_replace_takes_over() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    for policy in ["Forbid", "Replace"] {
        let spec = json!({"schedule": "@every 5s", "concurrencyPolicy": policy});
        tenant.apply(podless(&policy.to_lowercase(), endless(), spec));
    }
    let running = |run: &Value| run["status"]["phase"] == "Running";
    let first = wait_for("a run", || runs_of(&tenant, "replace").into_iter().find(running));
    wait_until(
        "its successor",
        || matches!(&runs_of(&tenant, "replace")[..], [run] if running(run) && name(run) != name(&first)),
    );
    has_event(&tenant, "forbid", "SlotDropped");
    assert_eq!(runs_of(&tenant, "forbid").len(), 1);
}

#[test]
fn the_status_tells_of_a_bad_schedule_an_unknown_channel_a_closed_window_and_a_missed_sla() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let hour = |ahead: i64| (Timestamp::now() + ahead.hours()).strftime("%H:%M").to_string();
    tenant.apply(podless("never", endless(), json!({"schedule": "0 0 30 2 *"})));
    tenant.apply(podless("unheard", endless(), json!({"manual": true, "notifications": [{"channel": "absent"}]})));
    tenant.apply(podless("early", endless(), json!({"window": {"start": hour(2), "end": hour(3)}})));
    tenant.apply(podless("late", endless(), json!({"sla": {"finishWithin": "2s"}})));

    assert_eq!(tenant.reports("never", "\"0 0 30 2 *\" never fires")["reason"], "Invalid");
    tenant.reports("unheard", "unknown channel \"absent\"");
    assert_eq!(tenant.reports("early", "Waiting for the window")["phase"], "Pending");
    tenant.patch("early", json!({"window": {"start": hour(-1)}}));
    tenant.reaches("early", "Running");
    has_event(&tenant, "late", "SlaMissed");
    assert_eq!(tenant.status("late")["sla"]["state"], "Missed");
}

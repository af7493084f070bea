//! The examples of flows, run as they are.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
};

use super::phases;
use crate::support::{Database, Kind, example, wait_until};

#[test]
fn a_reader_sees_the_whole_old_ranking_or_the_whole_new_one_wherever_the_job_fails_or_is_killed() {
    let Some(database) = Database::fresh(Kind::Postgres) else { return };
    let (workspace, job) = example("weekly-ranking", &database);
    let start = |run_id: &str| workspace.spawn(&job, &["-p", "week=2026-01-05", "--run-id", run_id]);
    let fingerprint = "SELECT count(*), sum(rank_position * entity_id), sum(score) FROM ranking";
    start("old").wait().exits(0);
    let old = database.text(fingerprint);
    database.execute("UPDATE metrics SET view_count = view_count + entity_id WHERE metric_date = '2026-01-06'");

    let is_over = AtomicBool::new(false);
    let seen = std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let (session, mut seen) = (database.session(), BTreeSet::new());
            let deadline = std::time::Instant::now() + std::time::Duration::from_secs(300);
            while !is_over.load(Ordering::Relaxed) && std::time::Instant::now() < deadline {
                seen.insert(session.text(fingerprint));
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            seen.insert(session.text(fingerprint));
            seen
        });
        // Each step is made to wait on a lock at its last write, and killed there.
        let kill_at = |lock: &str| {
            let holder = database.session();
            holder.execute(&format!("BEGIN; {lock}"));
            let running = start("new");
            let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
            wait_until("the step to wait", || database.count(waiting) > 0);
            running.kill();
        };
        let fail_at = |table: &str, step: &str| {
            database
                .execute(&format!("ALTER TABLE {table} ADD CONSTRAINT broken CHECK (rank_position <> 100) NOT VALID"));
            assert_eq!(start("new").wait().exits(1).status["failures"][0]["step"], step);
            database.execute(&format!("ALTER TABLE {table} DROP CONSTRAINT broken"));
        };
        kill_at("LOCK ranking_staging");
        fail_at("ranking_staging", "rank");
        let strict = workspace
            .spawn(&job.replace("written > 0", "written > 100"), &["-p", "week=2026-01-05", "--run-id", "new"]);
        assert_eq!(
            phases(&strict.wait().exits(1).says("no metrics for the week")),
            "rank=Completed not-empty=Failed publish=NotRun"
        );
        fail_at("ranking", "publish");
        kill_at("SELECT 1 FROM ranking_staging FOR UPDATE");
        assert_eq!(database.text(fingerprint), old);
        start("new").wait().exits(0);
        is_over.store(true, Ordering::Relaxed);
        reader.join().unwrap()
    });
    let new = database.text(fingerprint);
    assert!(new.starts_with("100|") && new != old, "{new}");
    assert_eq!(seen, BTreeSet::from([old, new]));
    assert_eq!(database.count("ranking_staging"), 0);
}

#[test]
fn a_settlement_that_fails_twice_is_compensated_twice_and_once_fixed_posts_each_entry_once() {
    let Some(database) = Database::fresh(Kind::Postgres) else { return };
    let (workspace, job) = example("seller-settlement", &database);
    database.execute("ALTER TABLE ledger ADD CONSTRAINT no_refunds CHECK (kind <> 'refund')");
    assert_eq!(
        phases(&workspace.run(&job).exits(1).says("no_refunds")),
        "sales=Completed fees=Completed refunds=Failed reconcile=NotRun pay=NotRun take-back=Completed"
    );
    assert_eq!(database.count("ledger"), 0);

    database.execute("ALTER TABLE ledger DROP CONSTRAINT no_refunds; UPDATE bank_statement SET amount = amount - 0.01");
    assert_eq!(workspace.run(&job).exits(1).says("but the bank received").counts("sales"), [3000, 3000, 0, 0]);
    assert_eq!(database.count("ledger"), 0);

    database.execute("UPDATE bank_statement SET amount = amount + 0.01");
    assert_eq!(workspace.run(&job).exits(0).counts("sales"), [3000, 3000, 0, 0]);
    assert_eq!(
        database.lines("SELECT kind, count(*) FROM ledger GROUP BY 1 ORDER BY 1"),
        ["fee|3000", "refund|300", "sale|3000"]
    );
    let owed = "SELECT 20, amount - (SELECT sum(round(amount * 0.03, 2)) FROM sales) FROM bank_statement";
    assert_eq!(database.text("SELECT count(*), sum(amount) FROM payout"), database.text(owed));
}

fn an_incremental_copy_takes_each_event_once(database: &Database) {
    let (workspace, job) = example("incremental-copy", database);
    assert_eq!(workspace.run(&job).exits(0).counts("copy")[1], 3);
    assert_eq!(workspace.run(&job).exits(0).status["exitCode"], "NOOP");
    database.execute("INSERT INTO events VALUES (7, 'shipped'), (9, 'delivered')");
    assert_eq!(workspace.run(&job).exits(0).counts("copy")[1], 2);
    assert_eq!(database.lines("SELECT event_id FROM event_archive ORDER BY 1"), ["1", "2", "3", "7", "9"]);
}

fn a_large_payout_waits_for_approval_and_a_small_one_does_not(database: &Database) {
    let (workspace, job) = example("approval-gate", database);
    let released = || database.lines("SELECT times_released FROM transfer ORDER BY cents DESC");
    workspace.run(&job).exits(3).says("batch 1 pays 1500000 cents in 2 transfers");
    workspace.spawn(&job, &["-p", "batch=2"]).wait().exits(0);
    assert_eq!(released(), ["0", "0", "1"]);
    workspace.run(&job).exits(0);
    assert_eq!(released(), ["1", "1", "1"]);
}

crate::on_every_database!(
    an_incremental_copy_takes_each_event_once,
    a_large_payout_waits_for_approval_and_a_small_one_does_not
);

//! Kills, freezes, cut connections and database restarts, into a table with no unique key.

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use crate::support::{
    Cut, Database, Kind, Outcome, Process, Proxy, Server, Workspace,
    copy::{self, Job},
    setting, wait_until,
};

crate::on_every_database!(
    kills_and_freezes_at_random_moments_write_each_row_once,
    with_bad_rows_and_kills_each_row_is_written_or_filtered_or_a_dead_letter,
);
crate::on_every_server!(a_commit_with_an_unknown_outcome_is_neither_lost_nor_repeated);
crate::on_databases!(
    [postgres: Postgres],
    dead_letters_of_a_commit_that_was_lost_are_void,
    a_checkpoint_behind_what_was_reported_stops_the_step,
    a_wrong_password_fails_the_step_with_no_retry,
);

/// Kills the job each time that `table` has grown by a random amount, some times after a freeze, and then lets it end.
pub fn run_through_kills(
    workspace: &Workspace,
    manifest: &str,
    database: &Database,
    table: &str,
    rows: i64,
) -> Outcome {
    let kills = setting("TRANCHE_TEST_KILLS", 6) as i64;
    let mut random = SmallRng::seed_from_u64(setting("TRANCHE_TEST_SEED", 1));
    let mut grow = |process: &mut Process| {
        let goal = database.count(table) + random.random_range(1..=rows / kills / 3);
        wait_until("more rows", || database.count(table) >= goal || !process.is_running());
    };
    let mut landed = 0;
    for round in 0..kills {
        let mut process = workspace.spawn(manifest, &[]);
        grow(&mut process);
        if round % 3 == 0 && process.is_running() {
            process.signal("STOP");
            process.signal("CONT");
            grow(&mut process);
        }
        let outcome = process.kill();
        assert!(matches!(outcome.code, None | Some(0)), "{outcome:?}");
        landed += i64::from(outcome.code.is_none());
    }
    assert!(landed > 0, "the job ended before it could be killed");
    workspace.run(manifest).exits(0)
}

fn kills_and_freezes_at_random_moments_write_each_row_once(database: &Database) {
    let workspace = copy::create(database, 12_000);
    let manifest = Job::new().partitions(3).with("size: 20").with("concurrency: 3").manifest();
    let outcome = run_through_kills(&workspace, &manifest, database, "target", 12_000);
    copy::assert_written_once(database, 12_000);
    assert_eq!(outcome.counts("copy"), [12_000, 12_000, 0, 0]);
}

fn with_bad_rows_and_kills_each_row_is_written_or_filtered_or_a_dead_letter(database: &Database) {
    let workspace = copy::create(database, 10_000);
    database.execute("UPDATE source SET amount = -1 WHERE id % 200 = 1");
    // The limit is exact, so a letter that is counted twice fails the step.
    let job = Job::new().partitions(2).with("size: 50").with("skip: {limit: 100}");
    let manifest = job.processors(&["filter: id % 10 <> 0", "validate: {rule: id % 200 <> 77}"]).manifest();
    let outcome = run_through_kills(&workspace, &manifest, database, "target", 8900);
    assert_eq!(outcome.counts("copy"), [10_000, 8900, 1000, 100]);
    assert_eq!(copy::dead_ids(&workspace), Vec::from_iter((1..=10_000).filter(|id| [1, 77].contains(&(id % 200)))));
    copy::assert_written_once(database, 8900);
    assert_eq!(database.count("target WHERE id % 10 = 0 OR id % 200 IN (1, 77)"), 0);
}

/// C1: a plain reread would miss a commit that is still in flight.
fn a_commit_with_an_unknown_outcome_is_neither_lost_nor_repeated(database: &Database) {
    copy::create(database, 200);
    database.execute("UPDATE source SET amount = -1 WHERE id % 10 = 3");
    let proxy = Proxy::to(database);
    for cut in [Cut::InFlight, Cut::AfterServer, Cut::BeforeServer, Cut::InFlight] {
        proxy.cut_commit(3, cut);
    }
    let workspace = Workspace::new().connection("db", &proxy.url);
    let outcome = workspace.run(&Job::new().with("size: 10").with("skip: {limit: 20}").manifest()).exits(0);
    assert_eq!((proxy.cuts(), outcome.counts("copy")), (4, [200, 180, 0, 20]));
    assert_eq!(copy::dead_ids(&workspace), Vec::from_iter((3..200).step_by(10)));
    copy::assert_written_once(database, 180);
}

fn dead_letters_of_a_commit_that_was_lost_are_void(database: &Database) {
    let workspace = copy::create(database, 10);
    // The first commit fails, after its letter is stored. By the second try the bad row has become good.
    database.execute(
        "CREATE SEQUENCE commits;
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF NOT (SELECT is_called FROM commits) THEN RAISE 'not yet'; END IF; RETURN NEW;
         END $$;
         CREATE TRIGGER refuse BEFORE INSERT ON target FOR EACH ROW WHEN (NEW.id = 4) EXECUTE FUNCTION refuse()",
    );
    let manifest = |skip| Job::new().with(skip).manifest();
    workspace.run(&manifest("skip: {limit: 0}")).exits(1);
    database.execute(
        "CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF nextval('commits') = 1 THEN RAISE 'try later' USING ERRCODE = '40001'; END IF; RETURN NEW;
         END $$;
         CREATE TRIGGER clash BEFORE UPDATE ON tranche_checkpoint FOR EACH ROW
           WHEN (NEW.epoch = OLD.epoch) EXECUTE FUNCTION clash()",
    );
    assert_eq!(workspace.run(&manifest("skip: {limit: 1}")).exits(0).says("conflict").counts("copy"), [10, 10, 0, 0]);
    assert_eq!(copy::dead_ids(&workspace), [0; 0]);
}

/// C7: a restored target is behind what was reported.
fn a_checkpoint_behind_what_was_reported_stops_the_step(database: &Database) {
    let workspace = copy::create(database, 100);
    database.execute("UPDATE source SET amount = -1 WHERE id IN (25, 75)");
    let job = |limit| Job::new().with("size: 10").with(&format!("skip: {{limit: {limit}}}")).manifest();
    workspace.run(&job(0)).exits(1);
    database.execute("CREATE TABLE backup AS SELECT * FROM tranche_checkpoint");
    workspace.run(&job(1)).exits(1);
    database.execute(
        "DELETE FROM target WHERE id > 20; DELETE FROM tranche_checkpoint;
         INSERT INTO tranche_checkpoint SELECT * FROM backup",
    );
    workspace.run(&job(2)).exits(1).says("restored");
    copy::assert_written_once(database, 20);
}

fn a_wrong_password_fails_the_step_with_no_retry(database: &Database) {
    let user = database.text("SELECT current_user");
    let workspace = Workspace::new().connection("db", &database.url_as(&user, "not-the-password"));
    let outcome = workspace.run(&Job::new().manifest()).exits(1).says("password authentication failed");
    assert!(!outcome.stderr.contains("trying again") && !format!("{outcome:?}").contains("not-the-password"));
}

fn the_step_outlives_a_crash_of_its_database(kind: Kind) {
    let Some(server) = Server::start(kind) else { return };
    let database = server.database();
    let workspace = copy::create(&database, 10_000);
    let job = Job::new().with("size: 10").processors(&[
        "lookup: {connection: db, query: 'SELECT amount AS again FROM source WHERE id = :id'}",
        "select: 'id, again AS amount'",
    ]);
    let mut process = workspace.spawn(&job.manifest(), &[]);
    wait_until("a commit", || database.count("target") > 0);
    process.signal("STOP");
    server.crash();
    process.signal("CONT");
    wait_until("more retries than the default limit", || {
        process.stderr().matches("trying again").count() > 4 || !process.is_running()
    });
    server.recover();
    database.disconnect();
    assert_eq!(process.wait().exits(0).says("trying again").counts("copy"), [10_000, 10_000, 0, 0]);
    copy::assert_written_once(&database, 10_000);
}

#[test]
fn the_step_outlives_a_crash_of_postgres() {
    the_step_outlives_a_crash_of_its_database(Kind::Postgres);
}

#[test]
fn the_step_outlives_a_crash_of_mariadb() {
    the_step_outlives_a_crash_of_its_database(Kind::MariaDb);
}

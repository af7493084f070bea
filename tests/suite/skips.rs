//! Bad records: failing on them, skipping them, and their dead letters.

use serde_json::json;

use crate::support::{
    Database,
    copy::{self, Job},
};

crate::on_every_database!(
    with_no_skip_the_step_names_the_bad_row_and_keeps_what_was_committed,
    bad_records_of_each_phase_become_dead_letters_and_the_rest_are_written,
    past_the_skip_limit_the_step_fails_and_a_higher_limit_goes_on,
    bad_rows_of_many_kinds_in_one_upsert_are_each_found_in_order,
    redacted_values_reach_no_dead_letter_message_or_repository,
);
crate::on_databases!(
    [postgres: Postgres],
    a_crash_while_bad_rows_are_being_isolated_loses_none_of_the_chunk,
    a_check_may_ask_for_what_an_earlier_writer_wrote,
    a_row_that_cannot_be_sent_may_follow_one_that_was_refused,
    only_the_table_itself_refuses_a_row,
    the_skip_limit_is_shared_by_the_partitions,
);
crate::on_databases!([postgres: Postgres, sqlite: Sqlite], a_row_that_breaks_a_deferred_constraint_is_skipped);

fn with_no_skip_the_step_names_the_bad_row_and_keeps_what_was_committed(database: &Database) {
    let workspace = copy::create(database, 100);
    database.execute("UPDATE source SET amount = -1 WHERE id IN (47, 49)");
    let manifest = Job::new().with("size: 20").manifest();
    let failed = workspace.run(&manifest).exits(1).says("id=47: ").says("allow skipping");
    assert_eq!((failed.counts("copy"), &failed.status["failures"][0]["class"]), ([40, 40, 0, 0], &json!("constraint")));
    copy::assert_written_once(database, 40);

    database.execute("UPDATE source SET amount = 1 WHERE amount < 0");
    assert_eq!(workspace.run(&manifest).exits(0).counts("copy"), [100, 100, 0, 0]);
    copy::assert_written_once(database, 100);
}

fn bad_records_of_each_phase_become_dead_letters_and_the_rest_are_written(database: &Database) {
    let workspace = copy::create(database, 50);
    database.execute("UPDATE source SET amount = -1 WHERE id IN (1, 20, 21, 50)");
    let job = Job::new().with("size: 20").with("skip: {limit: 6}").processors(&[
        "filter: id <> 2",
        "validate: {rule: id <> 3, message: 'no ${note} threes on ${day}'}",
        "select: 'id, amount + 0 / (id - 4) AS amount'",
    ]);
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [50, 43, 1, 6]);
    copy::assert_written_once(database, 43);
    assert_eq!(copy::dead_ids(&workspace), [1, 3, 4, 20, 21, 50]);

    let letters = copy::dead_letters(&workspace, "copy");
    let letter = |position: &str| letters.iter().find(|letter| letter["position"] == position).unwrap();
    let kind = |position| format!("{} {}", letter(position)["phase"], letter(position)["class"]).replace('"', "");
    assert_eq!(["id=3", "id=4", "id=20"].map(kind), ["process validation", "process expression", "write constraint"]);
    assert_eq!(letter("id=3")["message"], "no plain threes on 2026-01-31");
    assert_eq!(letter("id=20")["item"], json!({"id": 20, "amount": -1, "note": "plain"}));
}

fn bad_rows_of_many_kinds_in_one_upsert_are_each_found_in_order(database: &Database) {
    let workspace = copy::create(database, 60);
    database.execute(
        "CREATE TABLE keyed (id int PRIMARY KEY, amount decimal(8, 0) CHECK (amount >= 0), note varchar(9) NOT NULL UNIQUE);
         INSERT INTO keyed VALUES (30, 0, 'old'), (99, 0, '12');
         UPDATE source SET amount = -1 WHERE id IN (5, 50); UPDATE source SET note = NULL WHERE id = 20",
    );
    let select = "select: 'id, CASE id WHEN 40 THEN 0.5 ELSE amount END AS amount, left(note, 0) || id AS note'";
    let job = Job::new().processors(&[select]).writers(&["table: {connection: db, name: keyed, upsertKey: [id]}"]);
    let run = |limit| workspace.run(&job.clone().with(&format!("skip: {{limit: {limit}}}")).manifest());
    run(1).exits(1).says("id=12: ");
    run(2).exits(1).says("id=20: ");
    assert_eq!(run(5).exits(0).counts("copy"), [60, 55, 0, 5]);
    assert_eq!(copy::dead_ids(&workspace), [5, 12, 20, 40, 50]);
    assert_eq!(database.count("keyed WHERE amount = id * 10"), 55);
}

fn a_check_may_ask_for_what_an_earlier_writer_wrote(database: &Database) {
    let workspace = copy::create(database, 20);
    database.execute(
        "CREATE FUNCTION is_known(bigint) RETURNS bool LANGUAGE sql AS 'SELECT $1 IN (SELECT id FROM target)';
         CREATE TABLE children (id bigint CHECK (is_known(id) AND id <> 7), amount bigint, note text)",
    );
    let job = Job::new().writers(&["table: {connection: db, name: target}", "table: {connection: db, name: children}"]);
    assert_eq!(workspace.run(&job.with("skip: {limit: 20}").manifest()).exits(0).counts("copy"), [20, 19, 0, 1]);
}

/// The rows are long enough for the server to have the first bad one before the second is encoded.
fn a_row_that_cannot_be_sent_may_follow_one_that_was_refused(database: &Database) {
    let workspace = copy::create(database, 300);
    database.execute(
        "ALTER TABLE target ALTER amount TYPE int;
         UPDATE source SET note = repeat('x', 1000), amount = CASE id WHEN 5 THEN -1 WHEN 250 THEN 3e9 ELSE 0 END",
    );
    let job = Job::new().with("size: 300").with("skip: {limit: 2}");
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [300, 298, 0, 2]);
    copy::assert_written_once(database, 298);
}

/// Outside the table, `note` is not padded, so that check seems to fail for every row. The other cannot be computed.
fn only_the_table_itself_refuses_a_row(database: &Database) {
    let workspace = copy::create(database, 30);
    database.execute(
        "CREATE TABLE padded (id int CHECK (id <> 7), amount int, note char(9) CHECK (octet_length(note) = 9));
         CREATE TABLE divided (id int CHECK (id <> 7 AND 1 / (id - 9) < 2), amount smallint, note text);
         UPDATE source SET amount = 99999 WHERE id = 11",
    );
    for (table, skipped) in [("padded", 1), ("divided", 3)] {
        let job = Job::new().named(table).writers(&[&format!("table: {{connection: db, name: {table}}}")]);
        let counts = workspace.run(&job.with("skip: {limit: 30}").manifest()).exits(0).counts("copy");
        assert_eq!((counts, database.count(table)), ([30, 30 - skipped, 0, skipped], 30 - skipped));
    }
}

#[test]
fn only_the_classes_that_skip_names_are_skipped() {
    let database = Database::sqlite();
    let workspace = copy::create(&database, 10);
    database.execute("UPDATE source SET amount = -1 WHERE id = 8");
    let job = |skip| Job::new().with("size: 5").with(skip).processors(&["validate: {rule: id <> 3}"]).manifest();
    workspace.run(&job("skip: {limit: 9, except: [validation]}")).exits(1).says("id=3: ").says("id <> 3");
    workspace.run(&job("skip: {limit: 9, errors: [validation]}")).exits(1).says("id=8: ");
    assert_eq!(workspace.run(&job("skip: {limit: 9, errors: [constraint]}")).exits(0).counts("copy"), [10, 8, 0, 2]);
}

fn past_the_skip_limit_the_step_fails_and_a_higher_limit_goes_on(database: &Database) {
    let workspace = copy::create(database, 100);
    database.execute("UPDATE source SET amount = -1 WHERE id % 10 = 5");
    let job = |limit| Job::new().with("size: 20").with(&format!("skip: {{limit: {limit}}}")).manifest();
    let failed = workspace.run(&job(5)).exits(1).says("id=55: ").says("skip limit of 5");
    assert_eq!(failed.counts("copy"), [40, 36, 0, 4]);
    assert_eq!(copy::dead_ids(&workspace), [5, 15, 25, 35]);

    assert_eq!(workspace.run(&job(10)).exits(0).counts("copy"), [100, 90, 0, 10]);
    assert_eq!(copy::dead_ids(&workspace), Vec::from_iter((5..100).step_by(10)));
    copy::assert_written_once(database, 90);
}

fn the_skip_limit_is_shared_by_the_partitions(database: &Database) {
    let workspace = copy::create(database, 400);
    database.execute("UPDATE source SET amount = -1 WHERE id % 50 = 25");
    let job = |limit| Job::new().partitions(4).with("size: 10").with(&format!("skip: {{limit: {limit}}}")).manifest();
    assert_eq!(workspace.run(&job(7)).exits(1).says("skip limit of 7").counts("copy")[3], 7);
    assert_eq!(workspace.run(&job(8)).exits(0).counts("copy"), [400, 392, 0, 8]);
    copy::assert_written_once(database, 392);
}

fn redacted_values_reach_no_dead_letter_message_or_repository(database: &Database) {
    const CARD: &str = "4111-1111-1111-1111";
    let workspace = copy::create(database, 4);
    database.execute(&format!(
        "UPDATE source SET note = '{CARD}'; CREATE TABLE cards (id bigint, card varchar(30) UNIQUE)"
    ));
    let job = Job::new().writers(&["table: {connection: db, name: cards}"]).processors(&[
        "validate: {rule: id <> 3, message: 'bad card ${note}'}",
        "select: 'id, CASE WHEN id = 4 THEN CAST(CAST(note AS bigint) AS text) ELSE note END AS card'",
    ]);
    workspace.run(&job.clone().with("skip: {limit: 9, redact: [nota]}").manifest()).exits(1).says("no column");
    let failed = workspace.run(&job.clone().with("skip: {limit: 2, redact: [note]}").manifest()).exits(1);
    assert_eq!(
        workspace.run(&job.with("skip: {limit: 3, redact: [note]}").manifest()).exits(0).counts("copy"),
        [4, 1, 0, 3]
    );

    let letters = copy::dead_letters(&workspace, "copy");
    assert!(
        letters.iter().all(|letter| letter["item"]["note"] == "[redacted]" && letter["redacted"] == json!(["note"]))
    );
    assert!(letters.iter().any(|letter| letter["message"] == "bad card [redacted]"));
    let files =
        std::fs::read_dir(workspace.path(".tranche")).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    for text in files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([failed.stdout, failed.stderr]) {
        assert!(!text.contains(&CARD[..9]));
    }
}

/// C10: the chunk stays one transaction while it is bisected.
fn a_crash_while_bad_rows_are_being_isolated_loses_none_of_the_chunk(database: &Database) {
    let workspace = copy::create(database, 100);
    // Row 80 waits for this lock, and is reached only once the bad rows before it have been singled out.
    database.execute(
        "UPDATE source SET amount = -1 WHERE id IN (10, 30, 90);
         CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$
           BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
         CREATE TRIGGER hold BEFORE INSERT ON target FOR EACH ROW WHEN (NEW.id = 80) EXECUTE FUNCTION hold();
         SELECT pg_advisory_lock(1)",
    );
    let manifest = Job::new().with("size: 100").with("skip: {limit: 3}").manifest();
    let process = workspace.spawn(&manifest, &[]);
    let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    crate::support::wait_until("row 80", || database.count(waiting) > 0);
    assert_eq!(database.count("target"), 0);
    process.kill();
    database.execute("SELECT pg_advisory_unlock(1)");

    assert_eq!(workspace.run(&manifest).exits(0).counts("copy"), [100, 97, 0, 3]);
    assert_eq!(copy::dead_ids(&workspace), [10, 30, 90]);
    copy::assert_written_once(database, 97);
}

/// S8: it would fail at COMMIT, past every savepoint.
fn a_row_that_breaks_a_deferred_constraint_is_skipped(database: &Database) {
    let workspace = copy::create(database, 30);
    database.execute(
        "CREATE TABLE parents (id bigint PRIMARY KEY);
         INSERT INTO parents SELECT id FROM source WHERE id <> 13;
         DROP TABLE target;
         CREATE TABLE target (id bigint REFERENCES parents DEFERRABLE INITIALLY DEFERRED, amount bigint, note text)",
    );
    let outcome = workspace.run(&Job::new().with("size: 10").with("skip: {limit: 1}").manifest());
    assert_eq!(outcome.exits(0).counts("copy"), [30, 29, 0, 1]);
    assert_eq!(copy::dead_ids(&workspace), [13]);
}

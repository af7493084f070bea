//! Listing dead letters, and replaying them.

use serde_json::{Value, json};

use crate::{
    crashes::run_through_kills,
    support::{
        Database, Outcome, Workspace,
        copy::{self, Job},
        wait_until,
    },
};

crate::on_every_database!(a_replay_writes_each_letter_once_through_kills_with_the_repository_here_too);
crate::on_databases!([postgres: Postgres, mysql: MySql], replays_that_run_at_once_share_the_letters);
crate::on_databases!([postgres: Postgres], replayed_values_keep_their_types);

/// Skips the rows with a negative amount.
fn skipping() -> Job {
    Job::new().with("skip: {limit: 10000}")
}

/// A job named `again` that replays `copy`'s letters as they are.
fn replay(fields: &str) -> Job {
    Job::new().named("again").reader(&format!("deadLetters: {{job: copy, {fields}}}"))
}

fn mending(job: Job) -> Job {
    job.processors(&["select: 'id, abs(amount) AS amount'"])
}

/// Runs `copy` on this many rows, of which the odd ones become dead letters.
fn skip_odd_rows(database: &Database, workspace: &Workspace, rows: u64, job: Job) {
    copy::create(database, rows);
    database.execute("UPDATE source SET amount = -amount WHERE id % 2 = 1");
    workspace.run(&job.processors(&["validate: {rule: amount > 0}"]).manifest()).exits(0);
}

fn list(workspace: &Workspace, options: &[&str]) -> Outcome {
    let repository = ["--repository", "sqlite:.tranche/repository.db"];
    workspace.tranche(&[&["dead-letters"], options, &repository].concat())
}

/// How many letters of a listing are open, replaying, resolved and superseded.
fn states(listing: &Value) -> [usize; 4] {
    let letters = listing.as_array().unwrap();
    ["open", "replaying", "resolved", "superseded"]
        .map(|state| letters.iter().filter(|it| it["state"] == state).count())
}

fn states_of_copy(workspace: &Workspace) -> [usize; 4] {
    states(&list(workspace, &["copy", "--all", "-o", "json"]).exits(0).status)
}

fn a_replay_writes_each_letter_once_through_kills_with_the_repository_here_too(database: &Database) {
    let repository = Database::fresh(database.kind).unwrap();
    let workspace = copy::workspace(database).repository(&repository);
    skip_odd_rows(database, &workspace, 1200, skipping().partitions(2));
    let listed = || {
        let arguments = ["dead-letters", "copy", "--all", "-o", "json", "--repository", &repository.url];
        states(&workspace.tranche(&arguments).exits(0).status)
    };
    assert_eq!(listed(), [600, 0, 0, 0]);

    let manifest = mending(replay("step: copy")).with("size: 5").manifest();
    assert_eq!(run_through_kills(&workspace, &manifest, database, "target", 600).counts("copy"), [600, 600, 0, 0]);
    copy::assert_written_once(database, 1200);
    assert_eq!(listed(), [0, 0, 600, 0]);
    assert_eq!(workspace.run(&mending(replay("").named("later")).manifest()).exits(0).counts("copy"), [0; 4]);
}

fn replays_that_run_at_once_share_the_letters(database: &Database) {
    let workspace = copy::workspace(database).repository(database);
    skip_odd_rows(database, &workspace, 400, skipping());
    let holder = database.session();
    holder.execute("CREATE TABLE gate (id int); INSERT INTO gate VALUES (1)");
    holder.execute("BEGIN; UPDATE gate SET id = 2");
    let writers = ["table: {connection: db, name: target}", "sql: {connection: db, statement: UPDATE gate SET id = 3}"];
    let replays = ["one", "two"].map(|name| {
        let workspace = copy::workspace(database).repository(database);
        (workspace.spawn(&mending(replay("").named(name)).with("size: 3").writers(&writers).manifest(), &[]), workspace)
    });
    wait_until("both to hold letters", || {
        database.number("SELECT count(DISTINCT replay_instance_id) FROM tranche_dead_letter") == 2
    });
    holder.execute("COMMIT");
    let written = replays.map(|(process, _workspace)| process.wait().exits(0).counts("copy")[1]);
    assert!(written[0] > 0 && written[1] > 0 && written[0] + written[1] == 200, "{written:?}");
    copy::assert_written_once(database, 400);
}

#[test]
fn a_replay_that_fails_gives_back_what_it_did_not_commit() {
    let database = Database::sqlite();
    let workspace = copy::workspace(&database);
    skip_odd_rows(&database, &workspace, 40, skipping());
    let job = replay("")
        .with("size: 4")
        .processors(&["filter: id <> 1", "select: 'id, CASE WHEN id = 21 THEN amount ELSE -amount END AS amount'"]);
    assert_eq!(workspace.run(&job.manifest()).exits(1).says("id=21: ").counts("copy"), [8, 7, 1, 0]);
    assert_eq!(states_of_copy(&workspace), [12, 0, 8, 0]);

    assert_eq!(workspace.run(&job.with("skip: {limit: 1}").manifest()).exits(0).counts("copy"), [20, 18, 1, 1]);
    assert_eq!(states_of_copy(&workspace), [0, 0, 20, 0]);
    assert_eq!(copy::dead_ids(&workspace), [0; 0]);
    assert_eq!(copy::dead_letters(&workspace, "again")[0]["position"], "id=21");
    copy::assert_written_once(&database, 38);
}

#[test]
fn a_replay_takes_only_the_instances_step_and_namespace_that_it_names() {
    let database = Database::sqlite();
    let workspace = copy::workspace(&database);
    skip_odd_rows(&database, &workspace, 4, skipping());
    for day in ["day=2026-02-01", "day=2026-02-02"] {
        workspace.spawn(&skipping().manifest(), &["-p", day]).wait().exits(0);
    }
    let run = |name, fields, options: &[&str]| {
        workspace.spawn(&mending(replay(fields).named(name)).manifest(), options).wait()
    };
    run("stranger", "", &["-n", "other"]).exits(1).says("other/copy").says("has never run");
    run("typo", "step: cpoy", &[]).exits(1).says("cpoy").says("has never run");
    workspace.run(&replay("").partitions(2).manifest()).exits(2).says("cannot be partitioned");

    let later_days = "parameters: [{name: day, expr: ':day + 1', through: ':day + 5'}]";
    assert_eq!(run("february", later_days, &[]).exits(0).counts("copy"), [4, 4, 0, 0]);
    let left = copy::dead_letters(&workspace, "copy");
    assert_eq!(Vec::from_iter(left.iter().map(|letter| &letter["instanceId"])), [1, 1]);
    assert_eq!(states(&list(&workspace, &["copy", "--all", "--instance", "2", "-o", "json"]).status), [0, 0, 2, 0]);
}

#[test]
fn letters_with_other_columns_stop_a_replay_and_its_restart_goes_on() {
    let database = Database::sqlite();
    let workspace = copy::workspace(&database);
    skip_odd_rows(&database, &workspace, 4, skipping());
    database.execute("ALTER TABLE source DROP note");
    workspace.spawn(&skipping().manifest(), &["-p", "day=2026-02-01"]).wait().exits(0);
    let manifest = mending(replay("")).manifest();
    assert_eq!(workspace.run(&manifest).exits(1).says("has other columns").counts("copy"), [2, 2, 0, 0]);
    assert_eq!(workspace.run(&manifest).exits(0).counts("copy"), [4, 4, 0, 0]);
}

#[test]
fn a_redacted_value_is_never_replayed_as_its_placeholder() {
    let database = Database::sqlite();
    let workspace = copy::workspace(&database);
    skip_odd_rows(&database, &workspace, 4, Job::new().with("skip: {limit: 2, redact: [note]}"));
    let job = |fields| replay(fields).processors(&["select: '*, -amount AS amount'"]).manifest();
    workspace.run(&job("")).exits(1).says("withoutRedacted");
    workspace.run(&job("withoutRedacted: true")).exits(0);
    assert_eq!(database.lines("SELECT * FROM target WHERE id % 2 = 1"), ["1|10|NULL", "3|30|NULL"]);
}

#[test]
fn a_replay_stops_when_its_repository_has_forgotten_what_it_committed() {
    let database = Database::sqlite();
    let workspace = copy::workspace(&database);
    skip_odd_rows(&database, &workspace, 8, skipping());
    let job = |rule| replay("").with("size: 2").processors(&[rule, "select: id"]).manifest();
    workspace.run(&job("validate: {rule: id < 5}")).exits(1);
    workspace.own_repository().execute("UPDATE tranche_dead_letter SET state = 'open', replay_instance_id = NULL");
    workspace.run(&job("validate: {rule: id > 0}")).exits(1).says("Was it restored?");
    copy::assert_written_once(&database, 6);
}

#[test]
fn letters_from_a_file_are_replayed_into_a_file_but_for_those_that_were_never_parsed() {
    let workspace = copy::workspace(&Database::sqlite());
    workspace.write("in.csv", "id,amount\n1,5\n2,-6\n3,x\n4,-8\n");
    let reader = "file: {path: in.csv, columns: [{name: id, type: long}, {name: amount, type: decimal}]}";
    let job = skipping().reader(reader).processors(&["validate: {rule: amount > 0}"]);
    workspace.run(&job.writers(&["file: {path: good.csv}"]).manifest()).exits(0);
    workspace.run(&mending(replay("")).with("size: 1").writers(&["file: {path: mended.csv}"]).manifest()).exits(0);
    assert_eq!(Vec::from_iter(workspace.read("mended.csv").lines()), ["id,amount", "2,6", "4,8"]);
    assert_eq!(states_of_copy(&workspace), [1, 0, 2, 0]);
}

fn replayed_values_keep_their_types(database: &Database) {
    database.execute(
        r#"CREATE TABLE source (id int, a numeric, b timestamptz, c bytea, d int[], e jsonb, f float8, g uuid, h interval, i bool);
        CREATE TABLE target (LIKE source);
        INSERT INTO source (id) VALUES (1);
        INSERT INTO source VALUES (2, 1.50, '2026-01-31 10:00:00.000001+09', '\x00ff', '{1,NULL}',
          '{"n": 12345678901234567890.123}', 0.1, gen_random_uuid(), '1 mon -2 days', true)"#,
    );
    let workspace = copy::workspace(database);
    workspace.run(&skipping().processors(&["validate: {rule: id < 0}"]).manifest()).exits(0);
    list(&workspace, &["copy", "-o", "json"]).says(r#"{"id":2,"a":"1.50","#).says("12345678901234567890.123");
    let writer =
        "sql: {connection: db, statement: 'INSERT INTO target VALUES (:id, :a, :b, :c, :d, :e, :f, :g, :h, :i)'}";
    workspace.run(&replay("").writers(&[writer]).manifest()).exits(0);
    assert_eq!(database.lines("SELECT * FROM target ORDER BY id"), database.lines("SELECT * FROM source ORDER BY id"));
}

/// C9: the old "done" checkpoint must not make the second run a no-op, nor its letters count twice.
#[test]
fn a_step_that_runs_afresh_writes_again_and_supersedes_its_letters() {
    let database = Database::sqlite();
    let workspace = copy::create(&database, 6);
    database.execute("UPDATE source SET amount = -1 WHERE id IN (2, 3)");
    let manifest =
        Job::new().with("skip: {limit: 2}").manifest().replace("partition: null", "allowStartIfComplete: true");
    let manifest = manifest.trim_end().strip_suffix(']').unwrap().to_owned();
    let then = |rule| format!("{manifest}, {{name: gate, check: {{rule: '{rule}'}}}}]\n");
    workspace.run(&then("false")).exits(1);
    database.execute("DELETE FROM target; UPDATE source SET amount = 1 WHERE id = 2");
    assert_eq!(workspace.run(&then("true")).exits(0).counts("copy"), [6, 5, 0, 1]);
    assert_eq!(states_of_copy(&workspace), [1, 0, 0, 2]);
    assert_eq!(workspace.run(&mending(replay("")).manifest()).exits(0).counts("copy"), [1, 1, 0, 0]);
    copy::assert_written_once(&database, 6);
}

#[test]
fn a_listing_shows_the_text_of_records_as_text() {
    let database = Database::sqlite();
    let workspace = copy::create(&database, 5);
    let notes = ["=1+1", "+1", "-2", "@SUM(A1), \"x\"", "two\nlines\u{1b}[2J"];
    for (id, note) in (1..).zip(notes) {
        database.execute(&format!("UPDATE source SET note = '{note}' WHERE id = {id}"));
    }
    workspace.run(&skipping().processors(&["validate: {rule: id < 0, message: '${note}'}"]).manifest()).exits(0);

    let printed = list(&workspace, &["copy", "-o", "csv"]).exits(0).stdout;
    let rows: Vec<std::collections::BTreeMap<String, String>> =
        csv::Reader::from_reader(printed.as_bytes()).deserialize().map(Result::unwrap).collect();
    let messages = Vec::from_iter(rows.iter().map(|row| row["message"].as_str()));
    assert_eq!(messages, ["'=1+1", "'+1", "'-2", "'@SUM(A1), \"x\"", notes[4]]);
    assert_eq!(
        serde_json::from_str::<Value>(&rows[0]["item"]).unwrap(),
        json!({"id": 1, "amount": 10, "note": "=1+1"})
    );

    let text = list(&workspace, &["copy"]).exits(0).says("id=5").stdout;
    assert!(text.lines().count() == 6 && !text.contains('\u{1b}'), "{text}");
    list(&workspace, &["cpoy"]).exits(1).says("has never run");
    list(&workspace, &["copy", "-n", "other"]).exits(1);
}

//! The `exec` processor.

use serde_json::json;

use super::example;
use crate::support::copy::{self, Job, assert_written_once};
use crate::support::{Database, Workspace};

/// An `exec` that runs `script` in a shell, with more of its settings after a comma.
fn shell(script: &str, settings: &str) -> String {
    format!("exec: {{command: [sh, -c, {}]{settings}}}", json!(script))
}

fn job(processors: &[&str]) -> Job {
    Job::new().processors(processors).with("size: 10").with("retry: {limit: 1, backoff: 1ms}")
}

crate::on_databases!([postgres: Postgres], the_python_example_gives_exact_decimals, every_type_survives_a_program);

fn the_python_example_gives_exact_decimals(database: &Database) {
    database.execute(&example("python-exec/fees.sql"));
    let workspace = Workspace::new().connection("shop", &database.url);
    workspace.write("fees.py", example("python-exec/fees.py"));
    assert_eq!(workspace.run(&example("python-exec/fees.yaml")).exits(0).counts("fees"), [2002, 2000, 1, 1]);
    assert_fees(database);
}

/// Each order of the example has one row, with the database's own answer.
pub fn assert_fees(database: &Database) {
    let exact = "fee JOIN orders ON id = order_id WHERE fee = round(amount * 0.029, 2) AND net = amount - fee";
    assert_eq!(database.text(&format!("SELECT count(*), count(DISTINCT id) FROM {exact}")), "2000|2000");
    assert_eq!(database.count("fee"), 2000);
}

fn every_type_survives_a_program(database: &Database) {
    database.execute(
        r#"CREATE TABLE source AS SELECT 9007199254740993 AS id, 1.50 AS price, 1e60::numeric AS vast, 0.1::float8 AS share,
             'NaN'::float8 AS nan, E'a\n"\\é' AS note, '\x00ff'::bytea AS bytes, date '2026-01-31' AS due, true AS paid,
             timestamptz '2026-01-31 10:00:00.123456+02' AS seen, '{"n": 1.10}'::jsonb AS doc, '"text"'::jsonb AS word,
             gen_random_uuid() AS token, ARRAY[1, 2] AS list, NULL::bigint AS nothing, interval '1 day' AS span;
           CREATE TABLE target (LIKE source)"#,
    );
    // The filter compiles only after the program has answered, and needs the decimal and the date to be such again.
    let job = job(&["exec: {command: [cat]}", "filter: price * 2 = 3 AND due + 1 > due"]);
    copy::workspace(database).run(&job.manifest()).exits(0);
    assert_eq!(database.text("SELECT t::text FROM target t"), database.text("SELECT s::text FROM source s"));
}

#[test]
fn a_program_that_misbehaves_fails_its_chunk_with_its_stderr_and_nothing_is_misaligned() {
    let database = Database::sqlite();
    let workspace = copy::create(&database, 30);
    for (misdeed, settings, reason) in [
        ("exit 7", "", "exited with code 7 after answering 4 of 10 records"),
        ("kill -KILL $$", "", "was killed by signal 9"),
        ("sleep 600", ", timeout: 1s", "for its timeout of 1s"),
        ("echo hello", "", "printed \"hello\" as line 5"),
        ("echo '[1]'; continue", "", "not a JSON object or null"),
        ("continue", "", "too few lines: it ended after answering 9 of 10"),
        ("echo \"$line\"", "", "too many lines"),
        ("echo '{\"odd\": 1}'; continue", "", "the key \"odd\""),
    ] {
        // With `columns` absent, a restart would learn them from the very chunk that is wrong.
        let settings = format!("{settings}, columns: [{{name: id}}, {{name: amount}}, {{name: note}}]");
        let script = format!(
            "echo grumble >&2; while read -r line; do case $line in *'\"id\":15,'*) {misdeed};; esac; echo \"$line\"; done"
        );
        let failed = workspace.run(&job(&[&shell(&script, &settings)]).manifest()).exits(1);
        for part in [reason, "its stderr ends with: grumble"] {
            crate::support::assert_contains(failed.status["failures"][0]["message"].as_str().unwrap(), part);
        }
        assert_written_once(&database, 10);
    }
    workspace.run(&job(&["exec: {command: [no-such-program]}"]).manifest()).exits(1).says("cannot start");
    assert_eq!(workspace.run(&job(&["exec: {command: [cat]}"]).manifest()).exits(0).counts("copy"), [30, 30, 0, 0]);
    assert_eq!(database.count("target WHERE amount = id * 10"), 30);
    assert_written_once(&database, 30);
}

#[test]
fn a_program_that_is_killed_once_is_started_again_and_sees_no_other_record_twice() {
    let database = Database::sqlite();
    let workspace = copy::create(&database, 30);
    let script = "tee -a seen; if grep -q '\"id\":15,' seen && mkdir killed; then kill -KILL $$; fi";
    let outcome = workspace.run(&job(&[&shell(script, "")]).manifest()).exits(0);
    assert_eq!(outcome.counts("copy"), [30, 30, 0, 0]);
    assert_eq!(workspace.read("seen").lines().count(), 40);
    assert_written_once(&database, 30);
}

#[test]
fn the_pipe_is_kept_full_whether_a_program_answers_at_once_or_only_at_the_end() {
    let database = Database::sqlite();
    let workspace = copy::create(&database, 20_000);
    let job = Job::new().processors(&["exec: {command: [cat]}", &shell("tac | tac", "")]).with("size: 10000");
    workspace.run(&job.with("concurrency: 2").manifest()).exits(0);
    assert_written_once(&database, 20_000);
}

#[test]
fn the_columns_are_found_however_many_records_are_filtered_first() {
    for kept_from in [15, 75, 1000] {
        let database = Database::sqlite();
        let script =
            format!("awk -F '[:,]' '{{ print ($2 < {kept_from} ? \"null\" : \"{{\\\"key\\\":\" $2 \"}}\") }}'");
        let outcome =
            copy::create(&database, 80).run(&job(&[&shell(&script, ""), "select: '\"key\" AS id'"]).manifest());
        let kept = (81 - kept_from).max(0);
        assert_eq!(outcome.exits(0).counts("copy"), [80, kept, 80 - kept, 0]);
        assert_written_once(&database, kept);
    }
}

#[test]
fn a_value_of_the_wrong_type_is_skipped_and_a_redacted_one_is_kept_out_of_the_status() {
    let database = Database::sqlite();
    let workspace = copy::create(&database, 20);
    let skip = "skip: {limit: 1, redact: [note]}";
    let failed = workspace.run(&job(&[&shell("tail -n 1 >&2; exit 1", "")]).with(skip).manifest()).exits(1);
    assert!(failed.stdout.contains("[redacted]") && !failed.stdout.contains("plain"), "{}", failed.stdout);

    let columns = ", columns: [{name: id, type: long}, {name: amount, type: long}, {name: note}]";
    let program = shell("sed 's/\"amount\":70,/\"amount\":70.5,/'", columns);
    assert_eq!(workspace.run(&job(&[&program]).with(skip).manifest()).exits(0).counts("copy"), [20, 19, 0, 1]);
    assert_eq!(database.count("target WHERE id = 7"), 0);
}

#[test]
fn a_file_keeps_its_columns_when_a_restart_finds_only_records_to_filter() {
    let workspace = Workspace::new();
    workspace.write("in.csv", format!("price,kind\n{}{}", "1.10,early\n".repeat(10), "2.20,late\n".repeat(15)));
    let run = |late: &str| {
        let script = format!("while read -r line; do case $line in *early*) echo \"$line\";; *) {late};; esac; done");
        let job = job(&[&shell(&script, "")]).reader("file: {path: in.csv}").writers(&["file: {path: out.csv}"]);
        workspace.run(&job.manifest())
    };
    assert_eq!(run("exit 1").exits(1).counts("copy"), [10, 10, 0, 0]);
    assert_eq!(run("echo null").exits(0).counts("copy"), [25, 10, 15, 0]);
    assert_eq!(
        workspace.read("out.csv").lines().collect::<Vec<_>>(),
        workspace.read("in.csv").lines().take(11).collect::<Vec<_>>()
    );
}

//! No row falls between pages, and a restart finds its place or says why it cannot.

use super::{is_mysql, reading, reading_with};
use crate::support::copy::{self, Job, assert_written_once};
use crate::support::{Database, Kind};

crate::on_every_database!(
    keys_that_repeat_or_are_null_lose_no_row_across_pages_and_restarts,
    keys_that_differ_only_in_case_are_a_tie_where_the_database_says_so,
    a_float_key_is_refused,
    a_key_from_a_window_function_needs_resume_false,
    a_query_with_its_own_order_limit_and_trailing_comment_is_read_once,
    a_changed_query_or_key_stops_the_restart,
    variables_are_bound_with_their_types,
    a_missing_table_or_column_is_named,
);
crate::on_databases!([mysql: MySql, mariadb: MariaDb], an_enum_or_set_key_is_refused, a_long_key_is_sorted_whole_or_refused, a_composite_key_seeks_on_mysql);
crate::on_databases!(
    [postgres: Postgres],
    a_composite_key_seeks_on_postgres,
    postgres_keeps_its_question_mark_and_types_variables_as_literals,
    a_tie_too_large_to_hold_is_refused,
);
crate::on_databases!([sqlite: Sqlite], sqlite_pages_by_a_timestamp_as_it_is_stored);

/// Copies with a bad row that stops the step part-way, mends the row, and restarts.
fn copy_with_a_restart(database: &Database, job: &Job, rows: i64) {
    copy::reset(database);
    let workspace = copy::workspace(database);
    database.execute("UPDATE source SET amount = -1 WHERE id = 47");
    workspace.run(&job.manifest()).exits(1).says("constraint");
    database.execute("UPDATE source SET amount = 1 WHERE id = 47");
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [rows, rows, 0, 0]);
    assert_written_once(database, rows);
}

/// S1: no row may be lost at a page's edge.
fn keys_that_repeat_or_are_null_lose_no_row_across_pages_and_restarts(database: &Database) {
    copy::create(database, 120);
    let query = "SELECT id, amount, NULLIF(id % 5, 2) AS a, NULLIF(id % 3, 0) AS b FROM source";
    for fields in ["key: [a]", "key: [a, b]", "key: [b, a, id]", "key: [a, b], mode: cursor", "key: [a], mode: cursor"]
    {
        let job = reading_with(query, fields).processors(&["select: 'id, amount'"]).with("size: 7");
        copy_with_a_restart(database, &job, 120);
    }
}

/// S1: no row may be lost at a page's edge.
fn keys_that_differ_only_in_case_are_a_tie_where_the_database_says_so(database: &Database) {
    copy::create(database, 60);
    let collation = match database.kind {
        Kind::Postgres => {
            database
                .execute("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)");
            "nocase"
        }
        Kind::MySql | Kind::MariaDb => "utf8mb4_general_ci",
        Kind::Sqlite => "nocase",
    };
    database.execute(&format!(
        "ALTER TABLE source ADD letter varchar(5) COLLATE {collation};
         UPDATE source SET letter = substr('aAbBcCdDeEfFgGhHiIjJkKlLmMnNoOpPqQrRsStTuUvVwWxXyYzZ', CAST(id % 52 + 1 AS {}), 1)",
        if is_mysql(database) { "signed" } else { "int" }
    ));
    for fields in ["key: [letter], mode: paging", "key: [letter], mode: cursor"] {
        let job = reading_with("SELECT id, amount, letter FROM source", fields);
        copy_with_a_restart(database, &job.processors(&["select: 'id, amount'"]).with("size: 3"), 60);
    }
}

fn sqlite_pages_by_a_timestamp_as_it_is_stored(database: &Database) {
    copy::create(database, 60);
    database.execute(
        "ALTER TABLE source ADD at timestamp;
         UPDATE source SET at = strftime('%Y-%m-%dT%H:%M:%fZ', '2026-01-01', id || ' minutes')",
    );
    let job = reading("SELECT id, amount, at FROM source", "at").processors(&["select: 'id, amount'"]);
    copy_with_a_restart(database, &job.with("size: 7"), 60);
}

fn a_tie_too_large_to_hold_is_refused(database: &Database) {
    let job = reading("SELECT n AS id, 5 AS amount FROM generate_series(1, 100002) n", "amount").with("size: 50000");
    let workspace = copy::create(database, 0);
    workspace.run(&job.clone().manifest()).exits(1).says("have the key amount=5").says("add a column");
    workspace.run(&job.with("skip: {limit: 1, redact: [amount]}").manifest()).exits(1).says("amount=[redacted]");
}

/// S1: no row may be lost at a page's edge.
fn a_float_key_is_refused(database: &Database) {
    let workspace = copy::create(database, 3);
    database.execute("ALTER TABLE source ADD score float");
    workspace.run(&reading("SELECT * FROM source", "score").manifest()).exits(1).says("floating-point");
}

/// S1: no row may be lost at a page's edge.
fn an_enum_or_set_key_is_refused(database: &Database) {
    let workspace = copy::create(database, 3);
    database.execute("ALTER TABLE source ADD size enum('small', 'large') COLLATE utf8mb4_bin, ADD tags set('b', 'a')");
    for key in ["size", "tags"] {
        workspace
            .run(&reading("SELECT * FROM source", key).manifest())
            .exits(1)
            .says("sorts one way and compares another");
    }
}

/// S1: the server sorts by the start of a text, and compares all of it.
fn a_long_key_is_sorted_whole_or_refused(database: &Database) {
    let workspace = copy::create(database, 40);
    database.execute("ALTER TABLE source MODIFY note varchar(3100) COLLATE utf8mb4_general_ci");
    let start_with =
        |length| database.execute(&format!("UPDATE source SET note = concat(repeat('a', {length}), id * 7 % 41)"));
    let job = reading("SELECT * FROM source", "note").with("size: 3");
    start_with(3072);
    workspace.run(&job.manifest()).exits(1).says("sorts only by its start");
    let by_note = Job::new().named("split").partitions(2).manifest().replace("column: id", "column: note");
    workspace.run(&by_note).exits(1).says("sorts only by its start");
    start_with(3070);
    workspace.run(&job.manifest()).exits(0);
    assert_written_once(database, 40);
}

/// S2: such a key shifts when the data changes.
fn a_key_from_a_window_function_needs_resume_false(database: &Database) {
    let workspace = copy::create(database, 20);
    let job =
        reading("SELECT ROW_NUMBER() OVER (ORDER BY amount DESC) AS id, amount FROM source", "id").with("size: 6");
    workspace.run(&job.manifest()).exits(1).says("window function");
    workspace.run(&job.with("resume: false").manifest()).exits(0);
    assert_written_once(database, 20);
    assert_eq!(database.number("SELECT amount FROM target WHERE id = 1"), 200);
}

/// S4: each page would find another ten rows, because the step writes to the table that its query looks at.
fn a_query_with_its_own_order_limit_and_trailing_comment_is_read_once(database: &Database) {
    let query =
        "SELECT * FROM source WHERE id NOT IN (SELECT id FROM target) -- new ones\nORDER BY id LIMIT 10 ; -- done";
    copy::create(database, 50).run(&reading(query, "id").with("size: 2").manifest()).exits(0);
    assert_written_once(database, 10);
}

fn a_changed_query_or_key_stops_the_restart(database: &Database) {
    let workspace = copy::create(database, 30);
    let run = |query, key| workspace.run(&reading(query, key).with("size: 10").manifest());
    database.execute("UPDATE source SET amount = -1 WHERE id = 25");
    run("SELECT * FROM source", "id").exits(1);
    database.execute("UPDATE source SET amount = 1 WHERE id = 25");
    run("SELECT * FROM source WHERE id > 1", "id").exits(1).says("has changed").says("tranche rerun");
    run("SELECT * FROM source", "amount").exits(1).says("has changed");
    run("SELECT *\n  FROM source; -- only the layout differs", "id").exits(0);
    assert_written_once(database, 30);
}

/// S9: a date must not be taken for a number.
fn variables_are_bound_with_their_types(database: &Database) {
    let workspace = copy::create(database, 3);
    database.execute(
        "ALTER TABLE source ADD due date; UPDATE source SET due = '2026-02-06'; UPDATE source SET due = '2026-01-31' WHERE id = 2",
    );
    let due = |expression: &str| reading(&format!("SELECT id FROM source WHERE due = {expression}"), "id").manifest();
    let bare = workspace.run(&due(":day + 6"));
    if database.kind != Kind::Postgres {
        bare.exits(1).says("would take the date :day for a number");
        workspace
            .run(&due(if is_mysql(database) { ":day + INTERVAL 6 DAY" } else { "date(:day, '+6 days')" }))
            .exits(0);
    }
    assert_eq!(database.lines("SELECT id FROM target ORDER BY id"), ["1", "3"]);
}

/// S9: a date must not be taken for a number.
fn postgres_keeps_its_question_mark_and_types_variables_as_literals(database: &Database) {
    let workspace = copy::create(database, 0);
    database.execute("CREATE TYPE mood AS ENUM ('sad', 'copy')");
    let steps = [
        "SELECT 1 AS id, (:day + :job.instance_id)::text AS note WHERE '{\"a\": 1}'::jsonb ? 'a'",
        "SELECT 2 AS id, concat(:word, '?') AS note",
        "SELECT 3 AS id, 'enum' AS note WHERE 'copy'::mood = :word AND '10.0.0.1'::inet << :net",
    ];
    let statements = serde_json::json!(steps.map(|query| format!("INSERT INTO target (id, note) {query}")));
    let manifest =
        copy::manifest("typed", &format!("{{name: typed, sql: {{connection: db, statements: {statements}}}}}"))
            .replace("parameters: [", "parameters: [{name: word, value: copy}, {name: net, value: 10.0.0.0/8}, ");
    workspace.run(&manifest).exits(0);
    assert_eq!(database.lines("SELECT note FROM target ORDER BY id"), ["2026-02-01", "copy?", "enum"]);
}

fn a_missing_table_or_column_is_named(database: &Database) {
    let workspace = copy::create(database, 3);
    let fails = |job: Job, reason| workspace.run(&job.manifest()).exits(1).says(reason);
    fails(reading("SELECT * FROM sourse", "id"), "sourse");
    fails(reading("SELECT id, amuont FROM source", "id"), "amuont");
    fails(reading("SELECT id, amount FROM source", "code"), "its columns are id, amount");
    fails(reading("SELECT id, amount AS id FROM source", "id"), "two columns named");
    fails(reading("SELECT id, amount AS total FROM source", "id"), "its columns are id, amount, note");
    fails(Job::new().writers(&["table: {connection: db, name: targte}"]), "targte");
    assert_eq!(database.count("target"), 0);
}

/// 4,000 rows in 100 pages. A scan for each page would touch 200,000 rows on average.
fn copy_pairs(database: &Database, query: &str) {
    copy::create(database, 4000);
    database.execute(
        "CREATE TABLE pairs (amount bigint, id bigint, PRIMARY KEY (amount, id));
         INSERT INTO pairs SELECT id - id % 4, id FROM source",
    );
    database.execute(if is_mysql(database) { "ANALYZE TABLE pairs" } else { "ANALYZE pairs" });
    copy::workspace(database).run(&reading(query, "amount, id").with("size: 40").manifest()).exits(0);
    assert_written_once(database, 4000);
}

/// S3: the wrong form of the condition scans the table for each page.
fn a_composite_key_seeks_on_postgres(database: &Database) {
    let touched = "pg_stat_get_xact_tuples_returned('pairs'::regclass) + pg_stat_get_xact_tuples_returned('pairs_pkey'::regclass)";
    // Called directly, the counters are volatile, which keeps the planner from merging the query with its wrapper.
    database.execute(&format!(
        "CREATE FUNCTION touched() RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN {touched}; END $$"
    ));
    copy_pairs(database, "SELECT amount, id, touched() AS note FROM pairs");
    // The counters start again whenever the session reports them, so each page's share is a difference.
    let growth = "SELECT note::int - lag(note::int, 40) OVER (ORDER BY id) AS rows FROM target";
    // Near the end, the planner finds it cheaper to fetch all that is left.
    let usual =
        database.number(&format!("SELECT percentile_disc(0.7) WITHIN GROUP (ORDER BY rows) FROM ({growth}) pages"));
    assert!((1..200).contains(&usual), "{usual} rows were touched for a page of 40");
}

/// S3: the wrong form of the condition scans the table for each page.
fn a_composite_key_seeks_on_mysql(database: &Database) {
    let status = if database.kind == Kind::MySql { "performance_schema" } else { "information_schema" };
    let touched =
        format!("SELECT variable_value FROM {status}.session_status WHERE variable_name = 'Handler_read_next'");
    copy_pairs(database, &format!("SELECT amount, id, ({touched}) AS note FROM pairs"));
    assert!((3000..10_000).contains(&database.number("SELECT max(CAST(note AS signed)) FROM target")));
}

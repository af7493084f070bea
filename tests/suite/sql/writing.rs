//! The `table` and `sql` writers, and the batched lookup.

use super::{is_mysql, reading};
use crate::support::copy::{self, Job};
use crate::support::{Database, Kind};

crate::on_every_database!(
    an_upsert_inserts_new_keys_and_updates_old_ones_and_the_last_of_a_key_wins,
    the_last_wins_among_keys_that_only_the_database_takes_for_equal,
    an_upsert_never_overwrites_a_row_that_has_another_key,
    an_upsert_key_must_be_a_unique_key,
    a_chunk_is_upserted_in_the_order_of_its_key,
    a_statement_runs_once_for_each_record_in_order,
    records_that_share_an_insert_get_what_each_would_alone,
    odd_names_are_quoted_and_odd_values_bound,
);
crate::on_databases!(
    [postgres: Postgres],
    triggers_and_views_see_what_an_insert_would_show_them,
    a_row_may_refer_to_a_later_one_of_its_chunk,
    an_insert_is_shared_only_if_nothing_can_tell,
    the_last_of_a_key_wins_in_a_chunk_of_several_statements,
    strings_reach_uuid_and_enum_columns_through_statements_and_lookups,
);

crate::on_databases!([mysql: MySql, mariadb: MariaDb], a_shared_insert_is_given_the_same_times_as_any_other);

fn upserting(job: Job, key: &str) -> String {
    job.writers(&[&format!("table: {{connection: db, name: keyed, upsertKey: [{key}]}}")]).manifest()
}

fn statement(text: &str) -> String {
    format!("sql: {{connection: db, statement: {}}}", serde_json::json!(text))
}

/// S5: one statement may not upsert a key twice on PostgreSQL.
fn an_upsert_inserts_new_keys_and_updates_old_ones_and_the_last_of_a_key_wins(database: &Database) {
    let workspace = copy::create(database, 30);
    database.execute("CREATE TABLE keyed (code int UNIQUE, id int, kept int); INSERT INTO keyed VALUES (3, 0, 7)");
    let job = reading("SELECT id, NULLIF(id % 5, 0) AS code FROM source", "id").with("size: 12");
    assert_eq!(workspace.run(&upserting(job, "code")).exits(0).counts("copy"), [30, 30, 0, 0]);
    let keyed = database.lines("SELECT * FROM keyed WHERE code IS NOT NULL ORDER BY code");
    assert_eq!(keyed, ["1|26|NULL", "2|27|NULL", "3|28|7", "4|29|NULL"]);
    assert_eq!(database.count("keyed WHERE code IS NULL"), 6);
}

/// S5: one statement may not upsert a key twice on PostgreSQL.
fn the_last_wins_among_keys_that_only_the_database_takes_for_equal(database: &Database) {
    let workspace = copy::create(database, 4);
    let code = match database.kind {
        Kind::Postgres => {
            database
                .execute("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)");
            "varchar(5) COLLATE nocase"
        }
        Kind::MySql | Kind::MariaDb => "varchar(5) COLLATE utf8mb4_general_ci",
        Kind::Sqlite => "varchar(5) COLLATE nocase",
    };
    database.execute(&format!("CREATE TABLE keyed (code {code} PRIMARY KEY, id int)"));
    let query = "SELECT id, CASE id WHEN 1 THEN 'b' WHEN 2 THEN 'A' WHEN 3 THEN 'B' ELSE 'a' END AS code FROM source";
    workspace.run(&upserting(reading(query, "id"), "code")).exits(0);
    assert_eq!(database.lines("SELECT id FROM keyed ORDER BY code"), ["4", "3"]);
}

/// S6: MySQL's upsert matches any unique index.
fn an_upsert_never_overwrites_a_row_that_has_another_key(database: &Database) {
    let workspace = copy::create(database, 3);
    database.execute(
        "CREATE TABLE keyed (id int PRIMARY KEY, amount int UNIQUE, note text);
         INSERT INTO keyed VALUES (1, 11, 'old'), (99, 20, 'other')",
    );
    let outcome = workspace.run(&upserting(Job::new().with("skip: {limit: 1, errors: [constraint]}"), "id")).exits(0);
    assert_eq!(outcome.counts("copy"), [3, 2, 0, 1]);
    assert_eq!(database.lines("SELECT * FROM keyed ORDER BY id"), ["1|10|plain", "3|30|plain", "99|20|other"]);
}

fn an_upsert_key_must_be_a_unique_key(database: &Database) {
    let workspace = copy::create(database, 3);
    database.execute("CREATE TABLE keyed (id int PRIMARY KEY, amount int, note text)");
    workspace
        .run(&upserting(Job::new(), "amount"))
        .exits(1)
        .says("upsertKey must be the columns of a primary or unique key");
    assert_eq!(database.count("keyed"), 0);
}

/// S7: transactions that take their locks in one order cannot deadlock.
fn a_chunk_is_upserted_in_the_order_of_its_key(database: &Database) {
    let workspace = copy::create(database, 9);
    let counter = match database.kind {
        Kind::Postgres => "serial",
        Kind::MySql | Kind::MariaDb => "int AUTO_INCREMENT",
        Kind::Sqlite => "integer",
    };
    database.execute(&format!("CREATE TABLE keyed (turn {counter} PRIMARY KEY, code int UNIQUE, id int)"));
    workspace.run(&upserting(reading("SELECT id, id * 7 % 10 AS code FROM source", "id"), "code")).exits(0);
    assert_eq!(database.lines("SELECT code FROM keyed ORDER BY turn").concat(), "123456789");
}

fn a_statement_runs_once_for_each_record_in_order(database: &Database) {
    let workspace = copy::create(database, 300);
    database.execute(
        "CREATE TABLE totals (rest int, trail bigint, day date, fee decimal(8, 2));
         INSERT INTO totals VALUES (0, 0, NULL, 0), (1, 0, NULL, 0); UPDATE source SET note = NULL WHERE id = 7",
    );
    let update = "UPDATE totals SET trail = (trail * 3 + :id) % 1000003, day = :day, fee = fee + :fee
                  WHERE rest = :id % 2 AND :note IS NOT NULL -- it's the last line";
    let job = Job::new().processors(&["select: '*, 0.25 AS fee'"]).writers(&[&statement(update)]);
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [300, 300, 0, 0]);
    let trail =
        |rest| (1..=300).filter(|id| id % 2 == rest && *id != 7).fold(0, |trail, id| (trail * 3 + id) % 1_000_003);
    let totals = database.lines("SELECT trail, day FROM totals WHERE fee = 37.5 - rest * 0.25 ORDER BY rest");
    assert_eq!(totals, [0, 1].map(|rest| format!("{}|2026-01-31", trail(rest))));
}

fn records_that_share_an_insert_get_what_each_would_alone(database: &Database) {
    let workspace = copy::create(database, 600);
    database.execute(
        "CREATE TABLE sums (code int PRIMARY KEY, total bigint CHECK (total >= 0), note text, day date);
         UPDATE source SET note = NULL WHERE id = 599; UPDATE source SET amount = -99999 WHERE id = 300",
    );
    let upsert = match is_mysql(database) {
        true => "ON DUPLICATE KEY UPDATE total = total + VALUES(total), note = VALUES(note)",
        false => "ON CONFLICT (code) DO UPDATE SET total = sums.total + excluded.total, note = excluded.note",
    };
    // Only the last chunk has a key twice.
    let row = "CASE WHEN :id > 500 THEN 0 ELSE :id END, :amount * 2, coalesce(:note, 'it''s none'), :day -- last\n";
    let job = Job::new().writers(&[&statement(&format!("INSERT INTO sums VALUES ({row}) {upsert}"))]);
    let job = job.processors(&["filter: id < 600"]).with("size: 400").with("skip: {limit: 1}");
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [600, 598, 1, 1]);
    assert_eq!(copy::dead_ids(&workspace), [300]);
    assert_eq!(database.count("sums WHERE total = code * 20 AND note = 'plain' AND day = '2026-01-31'"), 499);
    let total: i64 = (501..600).map(|id| id * 20).sum();
    assert_eq!(database.text("SELECT total, note FROM sums WHERE code = 0"), format!("{total}|it's none"));
}

fn an_insert_is_shared_only_if_nothing_can_tell(database: &Database) {
    let workspace = copy::create(database, 5);
    let statements_taken = |name: &str, amount: &str| {
        database.execute("DELETE FROM target");
        let insert = statement(&format!("INSERT INTO public.target (id, amount) VALUES (:id, {amount})"));
        workspace.run(&Job::new().named(name).writers(&[&insert]).manifest()).exits(0);
        database.number("SELECT count(DISTINCT cmin::text) FROM target")
    };
    assert_eq!(statements_taken("plain", ":amount"), 1);
    assert_eq!(statements_taken("counting", "(SELECT count(*) FROM target)"), 5);
    database.execute(
        "CREATE FUNCTION so_far() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM target';
         ALTER TABLE target ADD place bigint DEFAULT so_far()",
    );
    assert_eq!(statements_taken("numbered", ":amount"), 5);
    database.execute(
        "ALTER TABLE target DROP place; CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
         CREATE TRIGGER watched AFTER INSERT ON target FOR EACH ROW EXECUTE FUNCTION watch()",
    );
    assert_eq!(statements_taken("watched", ":amount"), 5);
}

fn a_shared_insert_is_given_the_same_times_as_any_other(database: &Database) {
    let workspace = copy::create(database, 2);
    database.execute("CREATE TABLE texts (clock text, moment text, day text)");
    let select = "select: \"time '03:04:05' + id * interval '0.5 s' AS clock, :day + clock AS moment\"";
    let writers =
        ["VALUES (:clock, :moment, coalesce(:day, :moment))", "SELECT :clock, :moment, coalesce(:day, :moment)"]
            .map(|row| statement(&format!("INSERT INTO texts {row}")));
    workspace.run(&Job::new().processors(&[select]).writers(&[&writers[0], &writers[1]]).manifest()).exits(0);
    assert_eq!(database.lines("SELECT count(*) FROM texts GROUP BY clock, moment, day"), ["2", "2"]);
    assert_eq!(database.count("texts WHERE moment = '2026-01-31 03:04:05.500000'"), 2);
}

fn a_row_may_refer_to_a_later_one_of_its_chunk(database: &Database) {
    let workspace = copy::create(database, 9000);
    database
        .execute("CREATE TABLE keyed (id int PRIMARY KEY, boss int REFERENCES keyed); INSERT INTO keyed VALUES (1)");
    let job = reading("SELECT id, 9000 AS boss FROM source", "id").with("size: 9000");
    assert_eq!(workspace.run(&upserting(job, "id")).exits(0).counts("copy"), [9000, 9000, 0, 0]);
}

fn the_last_of_a_key_wins_in_a_chunk_of_several_statements(database: &Database) {
    let workspace = copy::create(database, 20_000);
    database.execute("CREATE EXTENSION citext; CREATE TABLE keyed (code citext PRIMARY KEY, id int)");
    let job = reading("SELECT id, CASE id % 2 WHEN 0 THEN 'é' ELSE 'É' END || id / 3 AS code FROM source", "id");
    workspace.run(&upserting(job.with("size: 20000"), "code")).exits(0);
    assert_eq!(database.text("SELECT count(*), min(id % 3) FROM keyed"), "6667|2");
}

fn odd_names_are_quoted_and_odd_values_bound(database: &Database) {
    let workspace = copy::create(database, 1);
    let quote = |name: &str| if is_mysql(database) { format!("`{name}`") } else { format!("\"{name}\"") };
    let (table, column) = (quote("Odd? table"), quote("select; :it's"));
    database.execute(&format!("CREATE TABLE {table} (id int, {column} text)"));
    let value = r#"'); DROP TABLE source; -- "{a,b}" \N $1 ? :day 안녕"#;
    let literal = if is_mysql(database) { value.replace('\\', "\\\\") } else { value.to_owned() }.replace('\'', "''");
    database.execute(&format!("UPDATE source SET note = '{literal}'"));
    let job = reading(&format!("SELECT id, note AS {column} FROM source"), "id");
    workspace.run(&job.writers(&["table: {connection: db, name: 'Odd? table'}"]).manifest()).exits(0);
    let insert = statement(&format!("INSERT INTO {table} VALUES (:id, :note)"));
    workspace.run(&Job::new().named("again").writers(&[&insert]).manifest()).exits(0);
    assert_eq!(database.lines(&format!("SELECT {column} FROM {table}")), [value, value]);
}

fn triggers_and_views_see_what_an_insert_would_show_them(database: &Database) {
    let workspace = copy::create(database, 3);
    database.execute(
        "CREATE TABLE keyed (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, amount int, note text); CREATE SEQUENCE calls;
         INSERT INTO keyed OVERRIDING SYSTEM VALUE VALUES (3, 0, 'old'); CREATE VIEW shown AS SELECT * FROM target;
         CREATE FUNCTION count_call() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM nextval(''calls''); RETURN NEW; END';
         CREATE TRIGGER counted BEFORE INSERT ON keyed FOR EACH ROW EXECUTE FUNCTION count_call()",
    );
    let writers =
        ["table: {connection: db, name: keyed, upsertKey: [id]}", "table: {connection: db, name: Public.Shown}"];
    workspace.run(&Job::new().writers(&writers).manifest()).exits(0);
    assert_eq!(database.text("SELECT last_value, (SELECT sum(amount) FROM keyed) FROM calls"), "3|60");
    assert_eq!(database.count("target"), 3);
}

fn strings_reach_uuid_and_enum_columns_through_statements_and_lookups(database: &Database) {
    let workspace = copy::create(database, 2);
    database.execute(
        "CREATE TYPE mood AS ENUM ('plain', 'glad'); CREATE TABLE people (token uuid, mood mood, tags text[]);
         INSERT INTO people SELECT md5(id::text)::uuid, 'glad', ARRAY['a b', id::text] FROM source",
    );
    let job = reading("SELECT id, md5(id::text) AS code, note FROM source", "id")
        .processors(&["lookup: {connection: db, query: SELECT tags FROM people WHERE token = :code}"])
        .writers(&[&statement(
            "UPDATE people SET mood = :note, tags = tags || CAST(:tags AS text[]) WHERE token = :code RETURNING 1",
        )]);
    workspace.run(&job.manifest()).exits(0);
    let people = database.lines("SELECT mood, tags FROM people ORDER BY tags");
    assert_eq!(people, [r#"plain|{"a b",1,"a b",1}"#, r#"plain|{"a b",2,"a b",2}"#]);
}

//! Values arrive unchanged, from any database to any other, or are refused.

use super::is_mysql;
use crate::support::copy::{self, Job};
use crate::support::{Database, Kind, Workspace};

/// A column's type on PostgreSQL, MySQL and SQLite, and values that all of them write the same way.
const COMMON: &[([&str; 3], [&str; 2])] = &[
    (["boolean", "boolean", "boolean"], ["true", "false"]),
    (["smallint", "tinyint", "int"], ["-128", "127"]),
    (["integer", "mediumint", "int"], ["-8388608", "8388607"]),
    (["bigint", "bigint", "bigint"], ["-9223372036854775807", "9223372036854775807"]),
    (["bigint", "int unsigned", "bigint"], ["0", "4294967295"]),
    (["numeric(20)", "bigint unsigned", "decimal text"], ["'0'", "'18446744073709551615'"]),
    (["numeric(12, 2)", "decimal(12, 2)", "decimal(12, 2)"], ["-0.07", "9999999999.90"]),
    (["numeric(38, 37)", "decimal(31, 30)", "decimal text(38, 37)"], ["'0.0000000000000000000000000000010000000'"; 2]),
    (
        ["numeric(65, 5)", "decimal(65, 5)", "decimal text"],
        ["'-100000000000000000000000000000000000000000000000000000000000.00010'", "'10000.00000'"],
    ),
    (["real", "float", "real"], ["0.1", "-1.5e10"]),
    (["double precision", "double", "real"], ["0.30000000000000004", "-1.25e300"]),
    (["varchar(5)", "varchar(5) CHARSET utf8mb4 COLLATE utf8mb4_bin", "text"], ["'가🙂é '", "''"]),
    (["text", "longtext", "text"], ["'007'", "'line\none\ttab'"]),
    (["mood", "enum('sad', 'glad')", "text"], ["'glad'", "'sad'"]),
    (["date", "date", "date"], ["'1000-01-01'", "'9999-12-31'"]),
    (["time", "time(6)", "time"], ["'00:00:00'", "'23:59:59.999999'"]),
    (["timestamp", "datetime(6)", "timestamp"], ["'1969-12-31 23:59:59.000001'", "'2026-03-08 00:00:00'"]),
    (["timestamptz", "timestamp(6) NULL", "timestamptz"], ["'1970-01-02 00:00:00'", "'2026-11-01 05:30:00.5'"]),
    (
        ["uuid", "char(36)", "uuid"],
        ["'00000000-0000-0000-0000-000000000000'", "'f81d4fae-7dec-11d0-a765-00a0c91e6bf6'"],
    ),
    (["jsonb", "json", "json"], [r#"'{"a": [1, 2.5, null], "b": "é"}'"#, "'[]'"]),
];

crate::on_every_database!(
    common_types_arrive_unchanged_in_every_other_database,
    a_value_that_a_column_would_change_is_a_data_error
);
crate::on_databases!([postgres: Postgres], every_postgres_type_arrives_unchanged_in_postgres);
crate::on_databases!([mysql: MySql, mariadb: MariaDb], mysql_oddities_arrive_unchanged_in_mysql);
crate::on_databases!([sqlite: Sqlite], sqlite_floats_are_read_as_the_decimals_that_their_column_declares);

fn create_common(database: &Database, table: &str) {
    let (place, binary) = match database.kind {
        Kind::Postgres => (0, "bytea"),
        Kind::MySql | Kind::MariaDb => (1, "blob"),
        Kind::Sqlite => (2, "blob"),
    };
    let columns: String = COMMON.iter().enumerate().map(|(n, (types, _))| format!("c{n} {}, ", types[place])).collect();
    let options = if is_mysql(database) { "CHARSET utf8mb4" } else { "" };
    database.execute(&format!("CREATE TABLE {table} (id int PRIMARY KEY, {columns} bytes {binary}) {options}"));
}

/// Makes `source` with two rows of values and one of NULLs, and an empty `target`.
fn fill_common(database: &Database) {
    if database.kind == Kind::Postgres {
        database.execute("CREATE TYPE mood AS ENUM ('sad', 'glad')");
    }
    create_common(database, "source");
    create_common(database, "target");
    let bytes = if database.kind == Kind::Postgres { [r"'\x00ff5c'", "''"] } else { ["x'00ff5c'", "x''"] };
    for row in 0..2 {
        let values: Vec<_> = COMMON.iter().map(|(_, values)| values[row]).collect();
        database.execute(&format!("INSERT INTO source VALUES ({row}, {}, {})", values.join(", "), bytes[row]));
    }
    database.execute("INSERT INTO source (id) VALUES (2)");
}

/// The rows as the database prints them.
fn contents(database: &Database, table: &str) -> Vec<String> {
    let columns: String = (0..COMMON.len()).map(|n| format!("c{n}, ")).collect();
    let bytes = if database.kind == Kind::Postgres { "bytes" } else { "hex(bytes)" };
    database.lines(&format!("SELECT id, {columns} {bytes}, bytes IS NULL FROM {table} ORDER BY id"))
}

fn common_types_arrive_unchanged_in_every_other_database(source: &Database) {
    fill_common(source);
    for kind in [Kind::Postgres, Kind::MySql, Kind::MariaDb, Kind::Sqlite] {
        let Some(target) = Database::fresh(kind) else { continue };
        fill_common(&target);
        // The second round updates, which takes another path.
        for name in ["insert", "update"] {
            let job = Job::new().named(name).writers(&["table: {connection: to, name: target, upsertKey: [id]}"]);
            let manifest = job.manifest().replace("connections: [", "connections: [{name: to, url: 'sqlite:unused'}, ");
            Workspace::new().connection("db", &source.url).connection("to", &target.url).run(&manifest).exits(0);
            assert_eq!(contents(&target, "target"), contents(&target, "source"), "{name} into {kind:?}");
            let blanks: String = (0..COMMON.len()).map(|n| format!("c{n} = NULL, ")).collect();
            target.execute(&format!("UPDATE target SET {blanks}bytes = NULL"));
        }
    }
}

/// Copies `source` into a table like it by each writer, and compares the two as the database prints them.
fn assert_copies_itself(database: &Database, create_target: &str, columns: &[&str], shown: &str) {
    database.execute(create_target);
    let variables: Vec<_> = columns.iter().map(|column| format!(":{column}")).collect();
    let insert =
        format!("sql: {{connection: db, statement: 'INSERT INTO target VALUES (:id, {})'}}", variables.join(", "));
    for (name, writer) in [("table", "table: {connection: db, name: target}"), ("statement", &insert)] {
        copy::workspace(database).run(&Job::new().named(name).writers(&[writer]).manifest()).exits(0);
        let [copied, original] =
            ["target", "source"].map(|table| database.lines(&format!("SELECT {shown} FROM {table} ORDER BY id")));
        assert_eq!(copied, original, "by the {name} writer");
        database.execute("DELETE FROM target");
    }
}

fn every_postgres_type_arrives_unchanged_in_postgres(database: &Database) {
    database.execute(
        r#"CREATE DOMAIN price AS numeric(6, 2); CREATE TYPE pair AS (a int, b text);
        CREATE TABLE source (id int, a int[], b text[][], c inet, d int4range, e interval, f numeric, g date, h timestamptz,
          i char(4), j bit(3), k pair, l price, m float8, n timetz);
        INSERT INTO source VALUES
          (1, '{1,NULL}', '{{"a,b","c\"d"},{NULL,"NULL"}}', '10.0.0.0/8', '[1,5)', '-1 year 2 days -03:00:00.5', 'NaN',
           'infinity', '-infinity', 'ab', B'101', (1, 'x y'), 1.5, 'NaN', '10:00+09'),
          (2, '{}', NULL, '::1', 'empty', '0', 1e-50, '0044-03-15 BC', '12026-01-01 00:00+05:30', '', NULL, NULL, 0, '-Infinity', NULL)"#,
    );
    let columns = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n"];
    assert_copies_itself(database, "CREATE TABLE target (LIKE source)", &columns, "*");
}

fn mysql_oddities_arrive_unchanged_in_mysql(database: &Database) {
    database.execute(
        "CREATE TABLE source (id int, a bit(10), b year, c time(3), d set('x', 'y'), e binary(2), f tinyint(1), g decimal(5));
         INSERT INTO source VALUES (1, b'1000000001', 2026, '-838:59:58.5', 'x,y', x'0100', 5, -3), (2, 0, 1901, '25:00', '', 'ab', -1, 0)",
    );
    let columns = ["a", "b", "c", "d", "e", "f", "g"];
    assert_copies_itself(database, "CREATE TABLE target LIKE source", &columns, "id, a + 0, b, c, d, hex(e), f, g");

    // The zero date is not NULL, and must not become one.
    database.execute("SET sql_mode = ''; ALTER TABLE source ADD h date; UPDATE source SET h = '0000-00-00'; ALTER TABLE target ADD h text");
    copy::workspace(database).run(&Job::new().manifest()).exits(0);
    assert_eq!(database.lines("SELECT DISTINCT h FROM target"), ["0000-00-00"]);
}

fn a_value_that_a_column_would_change_is_a_data_error(database: &Database) {
    let workspace = copy::create(database, 1);
    let timestamp = if is_mysql(database) { "datetime" } else { "timestamp(0)" };
    let float = if is_mysql(database) { "float" } else { "real" };
    let mut cases = vec![
        ("decimal(8, 2)", "1.005", "more than 2 decimal places"),
        ("bigint", "2.5", "2.5 would become 3"),
        ("date", "CAST('2026-01-01 10:00' AS timestamp)", "would become 2026-01-01"),
        ("date", "'soon'", "soon"),
        ("double precision", "9007199254740993", "would become"),
    ];
    cases.extend(match database.kind {
        Kind::Sqlite => vec![("decimal(20, 2)", "123456789012345678.91", "add TEXT")],
        _ => vec![
            (timestamp, "CAST('2026-01-01 10:00:00.5' AS timestamp)", "places of a second"),
            ("varchar(3)", "'abc  '", "too long"),
            (float, "0.123456789", "4-byte float"),
            ("smallint", "70000", "ut of range"),
        ],
    });
    for (number, (column, value, reason)) in cases.into_iter().enumerate() {
        database.execute(&format!("CREATE TABLE narrow{number} (v {column})"));
        let job = Job::new().processors(&[&format!("select: \"{value} AS v\"")]);
        let job = job.writers(&[&format!("table: {{connection: db, name: narrow{number}}}")]);
        let outcome = workspace.run(&job.manifest()).exits(1).says(reason);
        assert_eq!(outcome.status["failures"][0]["class"], "data", "{value} as {column}");
    }
}

/// S11: SQLite holds decimals as floats.
fn sqlite_floats_are_read_as_the_decimals_that_their_column_declares(database: &Database) {
    database.execute(
        "CREATE TABLE source (id int, price numeric(12, 2)); CREATE TABLE target (id int, triple text);
         INSERT INTO source VALUES (1, 0.1 + 0.2), (2, 1.005), (3, 7), (4, 9999999999.99)",
    );
    for (name, fields) in [("paged", "key: [id]"), ("cursor", "key: [id], mode: cursor")] {
        let job = super::reading_with("SELECT * FROM source", fields).named(name);
        copy::workspace(database).run(&job.processors(&["select: 'id, price * 3 AS triple'"]).manifest()).exits(0);
        assert_eq!(
            database.lines("SELECT triple FROM target ORDER BY id"),
            ["0.90", "3.015", "21.00", "29999999999.97"]
        );
        database.execute("DELETE FROM target");
    }
}

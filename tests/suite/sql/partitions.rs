//! Every row has exactly one partition.

use super::reading;
use crate::support::copy::{self, Job, assert_written_once};
use crate::support::{Database, Outcome, settlement};

crate::on_every_database!(
    ranges_hold_near_equal_numbers_of_rows_however_the_values_are_spread,
    a_dense_key_is_cut_into_equal_widths,
    ranges_and_hashes_of_any_type_have_a_home_for_every_row,
    an_empty_source_gives_no_partitions_and_a_completed_step,
    a_query_gives_a_partition_for_each_row,
    a_range_with_no_reader_gives_its_bounds_as_variables,
);
crate::on_databases!(
    [postgres: Postgres],
    a_large_source_is_split_by_a_sample,
    a_key_that_is_denser_at_one_end_is_sampled,
    a_key_whose_ends_are_slow_to_find_is_cut_in_the_same_places,
);

/// Runs the job with this partitioner, noting each row's partition.
fn run_split(database: &Database, job: Job, partitioner: &str) -> Outcome {
    copy::reset(database);
    let manifest = job.processors(&["select: 'id, :partition.name AS note'"]).manifest();
    copy::workspace(database)
        .run(&manifest.replace("partition: null", &format!("partition: {{{partitioner}}}")))
        .exits(0)
}

fn sizes(database: &Database) -> Vec<i64> {
    database.lines("SELECT count(*) FROM target GROUP BY note").iter().map(|size| size.parse().unwrap()).collect()
}

fn ranges_hold_near_equal_numbers_of_rows_however_the_values_are_spread(database: &Database) {
    copy::create(database, 400);
    database.execute("UPDATE source SET id = -id * id * id * id");
    run_split(database, Job::new(), "range: {column: id, gridSize: 8}");
    assert_eq!(sizes(database), [50; 8]);
}

fn a_large_source_is_split_by_a_sample(database: &Database) {
    copy::create(database, 0);
    let job = reading("SELECT n * n AS id FROM generate_series(1::bigint, 60000) n ORDER BY 1", "id");
    run_split(database, job, "range: {column: id, gridSize: 3}");
    assert_written_once(database, 60_000);
    assert!(sizes(database).iter().all(|size| (17_000..23_000).contains(size)), "{:?}", sizes(database));
}

/// The `to` of each partition but the last. Few rows are written, which keeps a large source quick.
fn cuts(database: &Database, query: &str) -> Vec<i64> {
    copy::reset(database);
    let job =
        reading(query, "id").partitions(3).processors(&["filter: id % 1000 = 0", "select: ':partition.to AS id'"]);
    copy::workspace(database).run(&job.manifest()).exits(0);
    let cuts = database.lines("SELECT DISTINCT id FROM target WHERE id IS NOT NULL ORDER BY id");
    cuts.iter().map(|cut| cut.parse().unwrap()).collect()
}

/// Every third number from -100,000 on.
fn create_dense(database: &Database) {
    copy::create(database, 0);
    let ids = settlement::numbers(database.kind, 90_000);
    database.execute(&format!("INSERT INTO source (id) SELECT 3 * n - 100003 FROM {ids}"));
}

const DENSE_CUTS: [i64; 2] = [-10_001, 79_998];

fn a_dense_key_is_cut_into_equal_widths(database: &Database) {
    create_dense(database);
    assert_eq!(cuts(database, "SELECT id FROM source"), DENSE_CUTS);
}

fn a_key_whose_ends_are_slow_to_find_is_cut_in_the_same_places(database: &Database) {
    create_dense(database);
    assert_eq!(cuts(database, "SELECT id FROM source WHERE (SELECT pg_sleep(0.11)::text) = ''"), DENSE_CUTS);
}

fn a_key_that_is_denser_at_one_end_is_sampled(database: &Database) {
    create_dense(database);
    database.execute("INSERT INTO source (id) SELECT generate_series(-100000, -55001) ON CONFLICT DO NOTHING");
    let first = database.count(&format!("source WHERE id < {}", cuts(database, "SELECT id FROM source")[0]));
    assert!((36_000..44_000).contains(&first), "{first} of 120,000 rows");
}

/// S10: NULL bounds must not read nothing, or everything.
fn ranges_and_hashes_of_any_type_have_a_home_for_every_row(database: &Database) {
    copy::create(database, 90);
    database.execute(
        "ALTER TABLE source ADD day date; ALTER TABLE source ADD price decimal(8, 2); ALTER TABLE source ADD unset int;
         UPDATE source SET amount = id - 45, price = id / 4.0, note = substr('the quick brown fox jumps', 1 + length(note), 3),
           day = CASE WHEN id < 30 THEN date('2026-01-01') WHEN id < 60 THEN date('2026-01-02') ELSE date('2026-03-01') END;
         UPDATE source SET note = 'Fox' WHERE id % 3 = 0; UPDATE source SET note = 'zebra' WHERE id % 4 = 0;
         UPDATE source SET amount = NULL, price = NULL, note = NULL, day = NULL WHERE id % 7 = 0",
    );
    for (kind, column, key, least) in [
        ("range", "amount", "amount", 3),
        ("range", "note", "id", 2),
        ("range", "day", "day, id", 2),
        ("range", "price", "price", 3),
        ("range", "unset", "id", 1),
        ("hash", "amount", "id", 3),
        ("hash", "price", "id", 3),
    ] {
        let job = reading("SELECT * FROM source", key).with("size: 8");
        run_split(database, job, &format!("{kind}: {{column: {column}, gridSize: 3}}"));
        assert_written_once(database, 90);
        assert!(sizes(database).len() >= least, "{kind} of {column}: {:?}", sizes(database));
    }
}

/// S10: NULL bounds must not read nothing, or everything.
fn an_empty_source_gives_no_partitions_and_a_completed_step(database: &Database) {
    copy::create(database, 0);
    let outcome = run_split(database, Job::new(), "range: {column: id, gridSize: 8}");
    assert_eq!(outcome.step("copy")["phase"], "Completed");
    assert_eq!(outcome.step("copy")["partitions"]["total"], 0);
}

fn a_query_gives_a_partition_for_each_row(database: &Database) {
    copy::create(database, 30);
    let job = reading("SELECT * FROM source WHERE id % 3 = :partition.rest", "id");
    run_split(database, job, "query: {connection: db, sql: SELECT DISTINCT id % 3 AS rest FROM source}");
    assert_eq!(sizes(database), [10; 3]);
}

fn a_range_with_no_reader_gives_its_bounds_as_variables(database: &Database) {
    let step = "{name: move, partition: {range: {column: id, gridSize: 4, connection: db, query: SELECT id FROM source}},
        sql: {connection: db, statements: ['INSERT INTO target (id, note) SELECT id, :partition.name FROM source
          WHERE (:partition.from IS NULL OR id >= :partition.from) AND (:partition.to IS NULL OR id < :partition.to)']}}";
    copy::create(database, 40).run(&copy::manifest("move", step)).exits(0);
    assert_eq!(sizes(database), [10; 4]);
}

//! The `files` partitioner, and many partitions into one file.

use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::{copy, dead_letters, files_in, job, sample};
use crate::support::{Database, Workspace, setting, settlement::numbers};

fn records_of(text: &str) -> Vec<csv::StringRecord> {
    csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect()
}

/// Its fields look like the ends and starts of records. The csv crate writes it, and judges the result.
fn tricky_csv(random: &mut SmallRng, rows: usize) -> String {
    let pieces = ["\"", "\n", "\r\n", ",", "a", "é", "\"\n7,\"", " ", "\n\n"];
    let ending = *[csv::Terminator::CRLF, csv::Terminator::Any(b'\n')].choose(random).unwrap();
    let mut writer = csv::WriterBuilder::new().terminator(ending).from_writer(Vec::new());
    writer.write_record(["id", "left", "right"]).unwrap();
    for id in 0..rows {
        let mut field =
            || (0..random.random_range(0..6)).fold("x".to_owned(), |it, _| it + pieces.choose(random).unwrap());
        writer.write_record([id.to_string(), field(), field()]).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn a_file_split_at_any_grid_size_loses_and_repeats_no_record() {
    const ROWS: usize = 9;
    for _ in 0..setting("TRANCHE_TEST_SPLIT_FILES", 2) {
        let seed = rand::random();
        let (workspace, text) = (Workspace::new(), tricky_csv(&mut SmallRng::seed_from_u64(seed), ROWS));
        workspace.write("in.csv", &text);
        let grid_sizes = || (1..=ROWS + 1).chain([100_000]);
        let step = |size| {
            let partition = format!("partition: {{files: {{gridSize: {size}}}, reusePods: true}}");
            copy(&format!("grid{size}"), "path: in.csv", &format!("path: out{size}.csv"), "", &partition)
        };
        let outcome = workspace.run(&job(&grid_sizes().map(step).collect::<Vec<_>>())).exits(0);
        for size in grid_sizes() {
            assert_eq!(records_of(&workspace.read(&format!("out{size}.csv"))), records_of(&text), "{seed} {size}");
        }
        assert_eq!(["grid2", "grid100000"].map(|name| &outcome.step(name)["partitions"]["total"]), [2, ROWS]);
    }
}

#[test]
fn a_dead_letter_from_a_part_has_the_line_in_the_whole_file_and_the_raw_text() {
    let workspace = Workspace::new();
    workspace.write("in.csv", "a,b\r\n1,\"x\r\ny\"\r\n\r\n2,x\r\n3,x\r\n4,x\r\n5,\"x\",z\r\n6,x");
    let step = copy("copy", "path: in.csv", "path: out.csv", "skip: {limit: 1}", "partition: {files: {gridSize: 3}}");
    assert_eq!(workspace.run(&job(&[step])).exits(0).counts("copy"), [5, 5, 0, 1]);
    let letter = &dead_letters(&workspace, "files")[0];
    assert_eq!(
        [&letter["position"], &letter["class"], &letter["item"]["raw"]],
        ["in.csv line 8", "parse", "5,\"x\",z"]
    );
}

#[test]
fn each_file_is_a_partition_that_can_write_a_file_of_its_own() {
    let workspace = Workspace::new();
    for (name, rows) in [("in/a.csv", 2), ("in/deep/b.csv", 30), ("in/.c.csv", 4), ("in/d.txt", 5)] {
        workspace.write(name, sample(rows));
    }
    let manifest =
        |by| job(&[copy("copy", "path: 'in/**/*.csv'", "path: 'out/${partition.file}', ifExists: replace", "", by)]);
    workspace.run(&manifest("partition: {files: {}}")).exits(0);
    assert_eq!([workspace.read("out/a.csv"), workspace.read("out/b.csv")], [sample(2), sample(30)]);
    assert_eq!(files_in(&workspace.path("out")).len(), 2);
    let split = workspace.spawn(&manifest("partition: {files: {gridSize: 4}}"), &["--run-id", "split"]);
    split.wait().exits(1).says("another partition writes out/b.csv too");
}

#[test]
fn files_are_read_in_order_whatever_the_order_of_their_columns() {
    let workspace = Workspace::new();
    workspace.write("in/2.csv", "B;a\n4;3\n");
    workspace.write("in/1.csv", "a,b\n1,2\n");
    workspace.write("in/3.jsonl", "{\"b\": 6, \"a\": \"5\"}\n");
    workspace.run(&super::convert("path: in/*", "path: out.csv", "")).exits(0);
    assert_eq!(workspace.read("out.csv"), "a,b\n1,2\n3,4\n5,6\n");
}

crate::on_every_database!(ranges_of_a_table_become_one_file_in_order_with_a_true_trailer);

fn ranges_of_a_table_become_one_file_in_order_with_a_true_trailer(database: &Database) {
    database.execute("CREATE TABLE source (id bigint)");
    let workspace = Workspace::new().connection("db", &database.url);
    let manifest = job(&["{name: export, partition: {range: {column: id, gridSize: 5}}, chunk: {size: 7, \
                          reader: {sql: {connection: db, query: SELECT id FROM source, key: [id]}}, \
                          writers: [{file: {path: out.csv, ifExists: replace, \
                          trailerRecord: \"'T', count(*), sum(id * 2) AS total\"}}]}}"
        .to_owned()]);
    workspace.spawn(&manifest, &["--run-id", "empty"]).wait().exits(0);
    assert_eq!(workspace.read("out.csv"), "id\nT,0,0\n");

    database.execute(&format!("INSERT INTO source SELECT n FROM {}", numbers(database.kind, 100)));
    assert_eq!(workspace.run(&manifest).exits(0).step("export")["partitions"]["total"], 5);
    let ids: String = (1..=100).map(|id| format!("{id}\n")).collect();
    assert_eq!(workspace.read("out.csv"), format!("id\n{ids}T,100,10100\n"));
}

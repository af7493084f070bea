//! Files and manifests that are wrong. Each fails with its place and its cause, and publishes nothing.

use std::fs;

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::{EXTENSIONS, columns, convert, copy, job, sample};
use crate::support::{Database, Outcome, Workspace, assert_contains, setting};

const ALONE: &str = "after: [], attempts: {limit: 1}";

/// A file's name, its content, the reader's other settings, and what the message says.
type Case<'a> = (&'a str, &'a [u8], &'a str, &'a [&'a str]);

fn all_fail(chunk: &str, cases: &[Case<'_>]) {
    // The status lists ten failures.
    for cases in cases.chunks(10) {
        let workspace = Workspace::new();
        let step = |(index, (name, content, settings, _)): (usize, &Case<'_>)| {
            workspace.write(&format!("{index}/{name}"), content);
            let (reader, writer) = (format!("path: {index}/{name}, {settings}"), format!("path: {index}.jsonl"));
            copy(&format!("case{index}"), &reader, &writer, chunk, ALONE)
        };
        let outcome = workspace.run(&job(&cases.iter().enumerate().map(step).collect::<Vec<_>>())).exits(1);
        for (index, (.., parts)) in cases.iter().enumerate() {
            parts.iter().for_each(|part| assert_contains(&message(&outcome, &format!("case{index}")), part));
            assert!(!workspace.path(format!("{index}.jsonl")).exists());
        }
    }
}

fn message(outcome: &Outcome, step: &str) -> String {
    let failure = outcome.status["failures"].as_array().unwrap().iter().find(|failure| failure["step"] == step);
    failure.map_or(format!("{step} did not fail"), |it| format!("{}: {}", it["class"], it["message"].as_str().unwrap()))
}

#[test]
fn a_bad_or_ambiguous_record_is_a_parse_error_that_names_the_setting() {
    let (date, decimal) = ("columns: [{name: a, type: date}]", "columns: [{name: a, type: decimal}]");
    all_fail(
        "",
        &[
            ("in.csv", b"a\n03/04/2026\n", date, &["\"parse\": 0/in.csv line 2", "\"03/04/2026\"", "dateFormat"]),
            ("in.csv", b"a\n3/4/26\n", "columns: [{name: a, type: date, format: '%d/%m/%Y'}]", &["parse", "3/4/26"]),
            ("in.csv", b"a,b\n\"1,234\",x\n", decimal, &["line 2", "\"1,234\"", "thousandsSeparator"]),
            ("in.csv", b"a;b\n1,23;x\n", &format!("{decimal}, thousandsSeparator: ','"), &["parse", "\"1,23\""]),
            ("in.csv", b"a;b\n1.5;x\n", &format!("{decimal}, decimalSeparator: ','"), &["parse", "\"1.5\""]),
            ("in.csv", b"a,b\n1,Zo\xeb\n", "", &["parse", "line 2", "`encoding`"]),
            ("in.csv", b"a,b\n1,2\n3", "", &["parse", "line 3", "has 1 fields, and should have 2"]),
            ("in.csv", b"a,b\n\"1\"x,2\n", "", &["parse", "closing quote"]),
            ("in.csv", b"a,b\n1,2\na,b\n", "", &["parse", "header is here again"]),
            ("in.txt", b"1234\n123\n", "columns: [{name: a, range: 1-4}]", &["parse", "line 2", "3 bytes"]),
            ("in.jsonl", b"{\"a\": 1}\n{\"a\": \n", "", &["parse", "line 2", "not a JSON object"]),
            ("in.json", b"[{\"a\": 1},\n7]", "", &["parse", "line 2"]),
            ("in.xml", b"<r><o><a>1</a></o>\n<o><a>&secret;</a></o></r>", "", &["parse", "line 2", "unknown entity"]),
            ("in.xml", b"<r><o><a>1</a><a>2</a></o></r>", "", &["parse", "two fields"]),
        ],
    );
}

#[test]
fn a_broken_file_fails_the_step_even_where_records_may_be_skipped() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut packer, sample(500).as_bytes()).unwrap();
    let (gzip, zstd) = (packer.finish().unwrap(), zstd::encode_all(sample(500).as_bytes(), 0).unwrap());
    let endless = format!("a,b\n1,\"{}", "x\n".repeat(1 << 20));
    let entity = b"<!DOCTYPE r [<!ENTITY x SYSTEM \"job.yaml\">]><r><o><a>&x;</a></o></r>";
    all_fail(
        "skip: {limit: 1000}",
        &[
            ("in.csv", b"Orders of April\na,b\n1,2\n", "", &["line 1", "skipLines"]),
            ("in.csv", b"Orders\na;b\n1;2\n", "delimiter: ;", &["line 1", "skipLines"]),
            ("in.csv", b"Orders,,\na,b,c\n1,2,3\n", "", &["line 1", "skipLines"]),
            ("in.csv", b"a,b\n1,2\n", "columns: [{name: c}]", &["line 1", "no column \"c\""]),
            ("in.csv", b"a;b, c\n1;2\n", "", &["line 1", "`delimiter`"]),
            ("in.csv", b"a,a\n1,2\n", "", &["two columns"]),
            ("in.csv", b"", "", &["is empty", "ifNone"]),
            ("in.csv", b"a,b\n1,\"cut", "", &["line 2", "truncated"]),
            ("in.csv", endless.as_bytes(), "", &["line 2", "maxRecordBytes"]),
            ("in.csv", b"a,b\n1,234567\n", "maxRecordBytes: 7", &["line 2", "limit of 7"]),
            ("in.csv", b"a,b\n1,2\nT,2\n", "trailerRecord: \"'T', count(*)\"", &["line 3", "\"T, 1\"", "truncated"]),
            ("in.csv", b"H,1\na,b\n1,2\n", "headerRecord: \"'H', 2\"", &["line 1", "headerRecord"]),
            ("in.csv.gz", &gzip[..gzip.len() - 3], "", &["truncated"]),
            ("in.csv.zst", &zstd[..zstd.len() / 2], "", &["truncated"]),
            ("in.json", b"[{\"a\": 1},", "", &["truncated"]),
            ("in.json", b"{\"a\": 1}\n", "", &["format: jsonl"]),
            ("in.jsonl", b"{\"a\": 1}\n", "columns: [{name: b}]", &["none of the `columns`"]),
            ("in.xml", b"<r><o><a>1</a></o>", "", &["truncated"]),
            ("in.xml", entity, "", &["DTD"]),
            ("in.xml", b"<r><o><a>1</a></o></r>", "recordElement: order", &["no element \"order\""]),
            ("in.parquet", b"PAR1 and no more than that", "", &["truncated"]),
        ],
    );
}

#[test]
fn mangled_input_never_panics_a_reader() {
    let (workspace, seed) = (Workspace::new(), rand::random());
    let mut random = SmallRng::seed_from_u64(seed);
    workspace.write("in.csv", sample(8));
    let make = |(index, it)| copy(&format!("make{index}"), "path: in.csv", &columns(&format!("good.{it}")), "", "");
    workspace.run(&job(&EXTENSIONS.iter().enumerate().map(make).collect::<Vec<_>>())).exits(0);
    for round in 0..setting("TRANCHE_TEST_MANGLED_ROUNDS", 2) {
        let mut steps = Vec::new();
        for (index, extension) in EXTENSIONS.iter().cycle().take(42).enumerate() {
            let mut bytes = fs::read(workspace.path(format!("good.{extension}"))).unwrap();
            for _ in 0..random.random_range(1..4) {
                let (at, marks) = (random.random_range(0..bytes.len()), b"\"',<>/!&[]{}\\\r\n\xff\0-");
                match random.random_range(0..8) {
                    0 => bytes.truncate(at + 1),
                    1 => drop(bytes.drain(at + 1..bytes.len().min(at + 9))),
                    2..5 => bytes[at] = random.random(),
                    _ => bytes.insert(at, marks[random.random_range(0..marks.len())]),
                }
            }
            let path = format!("{index}.{extension}");
            workspace.write(&path, bytes);
            let reader = if index % 2 == 0 || *extension == "dat" { columns(&path) } else { format!("path: {path}") };
            let writer = format!("path: out/{round}-{index}.jsonl");
            steps.push(copy(&format!("case{index}"), &reader, &writer, "skip: {limit: 100}", ALONE));
        }
        let outcome = workspace.spawn(&job(&steps), &["--run-id", &round.to_string()]).wait().exits(1);
        let has_panicked = ["worker panicked", "panicked at src"].iter().any(|it| outcome.stderr.contains(it));
        assert!(!has_panicked, "seed {seed}: {}", outcome.stderr);
    }
}

#[test]
fn mistakes_in_a_manifest_show_before_the_run() {
    let workspace = Workspace::new();
    let reader = "path: in.dat, delimiter: ';', encoding: klingon, thousandsSeparator: ., \
                  columns: [{name: a, range: 1-4}, {name: b, range: 4-5, pad: ab}, {name: c, range: 0-1, format: yyyy}]";
    let writer = "path: 'out-${dya}.xlsx', encoding: UTF-16, trailerRecord: 'sum(a), b'";
    let twice = copy("twice", "path: a.csv", "path: b.csv}}, {file: {path: b.csv", "", "");
    let by_column = copy(
        "split",
        "path: a.csv, header: false",
        "path: b.json, formulas: keep",
        "",
        "partition: {hash: {column: a, gridSize: 2}}",
    );
    let outcome = workspace.run(&job(&[copy("copy", reader, writer, "", ""), by_column, twice])).exits(2);
    for part in [
        "does not apply to the format fixed",
        "klingon",
        "must differ",
        "overlaps",
        "one ASCII character",
        "counted from 1",
        "strftime",
        "dya",
        "set `format`",
        "not written",
        "no column \"b\"",
        "must name the fields",
        "does not apply to the format json",
        "not by a column",
        "writes the same file",
    ] {
        assert_contains(&outcome.stderr, part);
    }
}

#[test]
fn a_variable_neither_leaves_its_folder_nor_acts_as_a_wildcard() {
    let workspace = Workspace::new();
    workspace.write("in/a-1.csv", sample(1));
    let manifest = convert("path: 'in/${who}-*.csv'", "path: out.csv", "") + "  parameters: [{name: who}]\n";
    workspace.spawn(&manifest, &["-p", "who=../in/a"]).wait().exits(1).says("would leave the folder");
    workspace.spawn(&manifest, &["-p", "who=*"]).wait().exits(1).says("there is no file");
    workspace.spawn(&manifest, &["-p", "who=a"]).wait().exits(0);
}

#[test]
fn a_cut_file_and_an_inexact_value_show_no_redacted_column() {
    for (settings, reason) in [
        ("trailerRecord: \"'T', count(*)\"", "truncated"),
        ("columns: [{name: born, type: date}]", "column born: [redacted]"),
    ] {
        let workspace = Workspace::new();
        workspace.write("in.csv", "id,born\n1,1961-08-04 19:24:00\n");
        let skip = "skip: {limit: 1, errors: [data], redact: [born]}";
        let job = convert(&format!("path: in.csv, {settings}"), "path: out.csv", skip);
        let failed = workspace.run(&job).exits(1).says(reason);
        assert!(!format!("{} {}", failed.status, failed.stderr).contains("1961-08"));
    }
}

#[test]
fn a_record_that_is_taken_for_the_header_shows_no_redacted_column() {
    for (settings, processors, reason) in [
        (", columns: [{name: id}, {name: born}]", "[]", "no column \"id\" among [redacted]"),
        ("", "[select: 'id, born']", "unknown column \"id\""),
        ("", "[lookup: {connection: db, query: 'SELECT :id AS copy'}]", "no variable :id"),
        ("", "[]", "no column \"born\""),
    ] {
        let database = Database::sqlite();
        database.execute("CREATE TABLE people (id bigint)");
        let workspace = Workspace::new().connection("db", &database.url);
        workspace.write("in.csv", "1,1961-08-04\n2,1946-06-14\n");
        let chunk = format!("processors: {processors}, skip: {{limit: 1, redact: [born]}}");
        let failed = workspace.run(&convert(&format!("path: in.csv{settings}"), "path: out.csv", &chunk));
        let failed = failed.exits(1).says(reason);
        assert!(!format!("{} {}", failed.status, failed.stderr).contains("1961-08"));
    }
}

//! Whole files or none, whenever a run is killed, and restarts that find their input changed.

use std::{fs, os::unix::fs::MetadataExt, time::Duration};

use super::{EXTENSIONS, columns, convert, copy, files_in, job, load, sample};
use crate::support::{Bucket, Database, Workspace, copy::dead_letters, setting, wait_until};

const ROWS: usize = 600;

/// Kills the run each time a little more is staged. Returns how many kills found it at work.
fn kill_at_random(workspace: &Workspace, manifest: &str, staged: impl Fn() -> u64, check: impl Fn()) -> usize {
    let mut kills = 0;
    for _ in 0..setting("TRANCHE_TEST_KILLS", 3) {
        let (before, mut running) = (staged(), workspace.spawn(manifest, &[]));
        wait_until("more to be staged", || staged() > before || !running.is_running());
        std::thread::sleep(Duration::from_micros(rand::random_range(0..15_000)));
        kills += usize::from(running.kill().code.is_none());
        check();
    }
    kills
}

/// A compressor's output depends on the pieces in which it is fed.
fn unpacked(name: &str, bytes: Vec<u8>) -> Vec<u8> {
    match name.rsplit('.').next() {
        Some("gz") => std::io::read_to_string(flate2::read::GzDecoder::new(&bytes[..])).unwrap().into(),
        Some("zst") => zstd::decode_all(&bytes[..]).unwrap(),
        _ => bytes,
    }
}

/// A file that an undisturbed run made is copied by one that is killed, which must give the same bytes.
fn every_format_survives_kills(bucket: Option<&Bucket>) {
    let mut kills = 0;
    for (index, extension) in EXTENSIONS.iter().enumerate() {
        let workspace = Workspace::new().connection("store", bucket.map_or("s3://unused", |it| it.url.as_str()));
        let file = |name: &str| match bucket {
            Some(bucket) => format!("connection: store, {}", columns(&bucket.path(name))),
            None => columns(name),
        };
        let stored = |name: &str| bucket.map_or_else(|| fs::read(workspace.path(name)).ok(), |bucket| bucket.get(name));
        let get = |name: &str| stored(name).map(|bytes| unpacked(name, bytes));
        let folder = format!("out{index}/");
        let list = || bucket.map_or_else(|| files_in(&workspace.path(&folder)), |bucket| bucket.list(&folder));
        let (whole, copied) = (format!("whole.{extension}"), format!("{folder}copy.{extension}"));
        workspace.write("in.csv", sample(ROWS));
        workspace.spawn(&convert("path: in.csv", &file(&whole), ""), &["--run-id", "whole"]).wait().exits(0);
        let expected = get(&whole).unwrap();

        let step = "partition: {files: {gridSize: 3}, parallelism: 2}, attempts: {limit: 1000, backoff: 1ms}";
        let manifest = job(&[copy("copy", &file(&whole), &file(&copied), "size: 25", step)]);
        let is_whole_or_absent = || assert!(get(&copied).is_none_or(|found| found == expected), "{extension}");
        kills += kill_at_random(&workspace, &manifest, || list().iter().map(|it| it.1).sum(), is_whole_or_absent);
        assert_eq!(workspace.run(&manifest).exits(0).counts("copy"), [ROWS as i64, ROWS as i64, 0, 0], "{extension}");
        assert!(get(&copied).unwrap() == expected, "{extension}");
        assert_eq!(list(), [(format!("copy.{extension}"), stored(&copied).unwrap().len() as u64)]);
    }
    assert!(kills >= EXTENSIONS.len(), "only {kills} kills found a run at work");
}

#[test]
fn every_format_survives_kills_on_disk() {
    every_format_survives_kills(None);
}

#[test]
fn every_format_survives_kills_in_s3() {
    let Some(bucket) = Bucket::fresh() else { return };
    every_format_survives_kills(Some(&bucket));
}

/// With no `size`, the failure comes while earlier chunks, one with a skipped record, may be waiting for their commit.
#[test]
fn chunks_that_share_a_commit_are_written_and_skipped_once() {
    let workspace = Workspace::new();
    workspace.write("in.csv", sample(12_000));
    let bad = [50, 450, 3000, 11_000];
    let job = |limit: usize| {
        let rule = format!("id NOT IN ({})", bad.map(|id| id.to_string()).join(", "));
        let chunk = format!("processors: [validate: {{rule: '{rule}'}}], skip: {{limit: {limit}}}");
        convert(&columns("in.csv"), "path: out.csv", &chunk)
    };
    for limit in 1..bad.len() {
        workspace.run(&job(limit)).exits(1).says("skip limit");
    }
    assert_eq!(workspace.run(&job(bad.len())).exits(0).counts("copy"), [12_000, 11_996, 0, 4]);
    assert_eq!(dead_letters(&workspace, "files").len(), 4);
    let sample = sample(12_000);
    let good = sample.split_inclusive('\n').enumerate().filter(|(id, _)| !bad.contains(id)).map(|(_, line)| line);
    assert!(workspace.read("out.csv") == good.collect::<String>());
}

#[test]
fn a_file_and_a_table_of_one_step_hold_the_same_records() {
    let database = Database::sqlite();
    database.execute("CREATE TABLE target (id bigint CHECK (id % 50 <> 0), name text, amount text, day date)");
    let workspace = Workspace::new().connection("db", &database.url);
    workspace.write("in.csv", sample(ROWS).replace("\n7,", "\n7,=1+").replace("=1+\"Lee, \"\"Bo\"\"\"", "=A1"));
    let manifest = load("path: in.csv", "size: 20, skip: {limit: 100}")
        .replace("name: target}}", "name: target}}, {file: {path: out/copy.csv, columns: [{name: id}, {name: name}]}}")
        .replace("name: load,", "name: load, attempts: {limit: 1000, backoff: 1ms},");
    let staged = || files_in(&workspace.path("out")).iter().map(|it| it.1).sum();
    assert!(kill_at_random(&workspace, &manifest, staged, || {}) > 0);
    assert_eq!(workspace.run(&manifest).exits(0).counts("load"), [600, 587, 0, 13]);
    let in_file = workspace.read("out/copy.csv");
    let ids: Vec<_> = in_file.lines().skip(1).map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(
        (ids.len(), database.lines("SELECT id FROM target ORDER BY id")),
        (587, ids.iter().map(|it| it.to_string()).collect())
    );
}

#[test]
fn a_file_that_is_collected_as_soon_as_it_appears_is_not_published_again() {
    for _ in 0..3 {
        let workspace = Workspace::new();
        workspace.write("in.csv", sample(10));
        let manifest = job(&[copy("copy", "path: in.csv", "path: out/bank.csv", "", "attempts: {backoff: 1ms}")]);
        let mut running = workspace.spawn(&manifest, &[]);
        while !workspace.path("out/bank.csv").exists() && running.is_running() {
            std::thread::sleep(Duration::from_micros(100));
        }
        running.kill();
        fs::remove_file(workspace.path("out/bank.csv")).unwrap();
        workspace.run(&manifest).exits(0);
        assert_eq!(files_in(&workspace.path("out")), []);
    }
}

#[test]
fn a_lone_segment_becomes_the_file_unless_it_differs_from_it() {
    let records = "1,a\n2,b\n";
    for (writer, surplus, header, is_copied) in [
        ("path: out.csv", "", "id,name\n", false),
        ("path: out.csv", "3,never committed\n", "id,name\n", true),
        ("path: out.csv, header: false", "", "", true),
        ("path: out.csv, byteOrderMark: true", "", "\u{feff}id,name\n", true),
    ] {
        let workspace = Workspace::new();
        workspace.write("in.csv", format!("id,name\n{records}"));
        let takes_the_name =
            "processors: [exec: {command: [sh, -c, 'touch out.csv; cat'], columns: [{name: id}, {name: name}]}]";
        workspace.run(&convert("path: in.csv", "path: out.csv", takes_the_name)).exits(1).says("exists already");
        fs::remove_file(workspace.path("out.csv")).unwrap();
        let (segment, _) = files_in(&workspace.path("")).into_iter().find(|it| it.0.contains("/0-")).unwrap();
        // Held open, its inode cannot pass to another file.
        let staged = fs::File::open(workspace.write(&segment, workspace.read(&segment) + surplus)).unwrap();

        workspace.run(&convert("path: in.csv", writer, takes_the_name)).exits(0);
        assert_eq!(workspace.read("out.csv"), format!("{header}{records}"));
        let published = fs::metadata(workspace.path("out.csv")).unwrap();
        assert_eq!(published.ino() != staged.metadata().unwrap().ino(), is_copied, "{writer} {surplus}");
    }
}

/// Fails at the 55th record, with 50 committed.
fn half_done(reader: &str) -> (Workspace, String, String) {
    let (workspace, good) = (Workspace::new(), sample(100));
    workspace.write("in/b.csv", good.replace("\n55,", "\n5x,"));
    let manifest = convert(reader, "path: out.csv", "size: 10");
    assert_eq!(workspace.run(&manifest).exits(1).says("in/b.csv line 56").counts("copy")[1], 50);
    (workspace, manifest, good)
}

#[test]
fn a_changed_file_stops_a_restart_unless_only_what_is_not_committed_may_differ() {
    let (workspace, manifest, good) = half_done(&columns("in/b.csv"));
    let bad = workspace.read("in/b.csv");
    workspace.write("in/b.csv", &good);
    workspace.run(&manifest).exits(1).says("has changed").says("ifChanged");
    workspace.write("in/b.csv", bad);
    workspace.run(&manifest).exits(1).says("line 56");

    let lenient = manifest.replace("path: 'in/b.csv'", "path: in/b.csv, ifChanged: continue");
    workspace.write("in/b.csv", good.replace("\n12,", "\n21,"));
    workspace.run(&lenient).exits(1).says("in the part that is committed");
    assert!(!workspace.path("out.csv").exists());
    workspace.write("in/b.csv", &good);
    workspace.run(&lenient).exits(0);
    assert_eq!(workspace.read("out.csv"), good);
}

#[test]
fn a_restart_refuses_other_files_another_format_and_lost_segments() {
    let (workspace, manifest, _) = half_done(&columns("in/*.csv"));
    let skipping = manifest.replace("size: 10", "size: 10, skip: {limit: 1}");
    let earlier = workspace.write("in/a.csv", sample(3));
    workspace.run(&skipping).exits(1).says("the files before in/b.csv have changed");
    fs::remove_file(earlier).unwrap();
    workspace.run(&skipping.replace("out.csv", "out.tsv")).exits(1).says("another format");
    let (segment, _) = files_in(&workspace.path("")).into_iter().find(|it| it.0.starts_with(".tranche-")).unwrap();
    workspace.write(&segment, "1,");
    workspace.run(&skipping).exits(1).says("missing or cut short");
    assert!(!workspace.path("out.csv").exists());
}

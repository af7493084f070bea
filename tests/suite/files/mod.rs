//! File readers and writers, on disk and in S3.

mod bad_input;
mod crashes;
mod examples;
mod formats;
mod interop;
mod partitions;
mod s3;
mod writing;

use std::{fs, path::Path};

use crate::support::copy::dead_letters;

/// A job of these steps, with the connections `db` and `store`.
fn job(steps: &[String]) -> String {
    let connection = |name| format!("{{name: {name}, urlFrom: {{secretKeyRef: {{name: {name}, key: url}}}}}}");
    format!(
        "apiVersion: tranche.dev/v1alpha1\nkind: BatchJob\nmetadata: {{name: files}}\nspec:\n  \
         connections: [{}, {}]\n  steps: [{}]\n",
        connection("db"),
        connection("store"),
        steps.join(", ")
    )
}

/// A step from one file to another, each given by its settings. `chunk` and `step` are further fields of those.
fn copy(name: &str, reader: &str, writer: &str, chunk: &str, step: &str) -> String {
    format!(
        "{{name: {name}, chunk: {{reader: {{file: {{{reader}}}}}, writers: [{{file: {{{writer}}}}}], {chunk}}}, {step}}}"
    )
}

/// A job whose one step, `copy`, goes from one file to another.
fn convert(reader: &str, writer: &str, chunk: &str) -> String {
    job(&[copy("copy", reader, writer, chunk, "")])
}

/// A job whose one step, `load`, goes from a file to the table `target`.
fn load(reader: &str, chunk: &str) -> String {
    let writers = "writers: [{table: {connection: db, name: target}}]";
    job(&[format!("{{name: load, chunk: {{reader: {{file: {{{reader}}}}}, {writers}, {chunk}}}}}")])
}

/// The columns of [`sample`], with ranges if they are for a fixed-width file.
fn columns(path: &str) -> String {
    let all =
        [("id", "long", "1-8"), ("name", "string", "9-40"), ("amount", "decimal", "41-52"), ("day", "date", "53-62")];
    let column = |(name, kind, range)| match path.ends_with(".dat") {
        true => format!("{{name: {name}, type: {kind}, range: '{range}'}}"),
        false => format!("{{name: {name}, type: {kind}}}"),
    };
    format!("path: '{path}', columns: [{}]", all.map(column).join(", "))
}

/// CSV as it is written, with values that every format can hold.
fn sample(rows: usize) -> String {
    let names = ["Ann", "\"Lee, \"\"Bo\"\"\"", "", "김철수 <&>", "007", "{]\\"];
    let row = |id: usize| {
        format!("{id},{},{}.{:02},2026-01-{:02}\n", names[id % 6], id as i64 * 7 - 20, id % 100, id % 28 + 1)
    };
    format!("id,name,amount,day\n{}", (1..=rows).map(row).collect::<String>())
}

const EXTENSIONS: [&str; 7] = ["csv", "tsv.gz", "dat", "json", "jsonl.zst", "xml", "parquet"];

/// The files in and below a folder, hidden ones too, with their sizes. It may be changing.
fn files_in(folder: &Path) -> Vec<(String, u64)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        match entry.metadata() {
            Ok(file) if file.is_file() => files.push((name, file.len())),
            _ => {
                files.extend(files_in(&entry.path()).into_iter().map(|(inner, size)| (format!("{name}/{inner}"), size)))
            }
        }
    }
    files.sort();
    files
}

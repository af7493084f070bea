//! Printing for people and for programs.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Output {
    Json,
}

/// Unlike `print!`, it does not panic when the reader has gone.
pub(super) fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}

pub(super) fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    Ok(print(&(serde_json::to_string_pretty(value)? + "\n"))?)
}

/// For `or_else`. A reader that has had enough, as `head` does, is no failure.
pub(super) fn forgive_closed_pipe(error: anyhow::Error) -> anyhow::Result<()> {
    let is_closed = error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe);
    if is_closed { Ok(()) } else { Err(error) }
}

/// Text from records and messages, which must neither break the line nor steer the terminal.
pub(super) fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Like [`plain`], but it keeps its lines, and ends the last.
pub(super) fn paragraph(text: &str) -> String {
    text.lines().map(|line| plain(line) + "\n").collect()
}

pub(super) fn time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// A row's name, with its namespace where a listing has several.
pub(super) fn qualified(namespace: &str, name: &str, is_mixed: bool) -> String {
    if is_mixed { format!("{namespace}/{name}") } else { name.to_owned() }
}

/// Rows under a header, lined up as kubectl does. Nothing if there are no rows.
pub(super) fn columns<const WIDTH: usize>(
    header: [&str; WIDTH],
    rows: impl Iterator<Item = [String; WIDTH]>,
) -> String {
    let rows: Vec<[String; WIDTH]> =
        std::iter::once(header.map(str::to_owned)).chain(rows.map(|row| row.map(|cell| plain(&cell)))).collect();
    let widths: [usize; WIDTH] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());
    let line = |row: &[String; WIDTH]| {
        // `format!` panics at a width above 65,535.
        let padded = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width - cell.chars().count() + 3);
        let cells: String = row.iter().zip(widths).map(padded).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().filter(|_| rows.len() > 1).map(line).collect()
}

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

pub(super) fn time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// A row's name, with its namespace where a listing has several.
pub(super) fn qualified(namespace: &str, name: &str, is_mixed: bool) -> String {
    if is_mixed { format!("{namespace}/{name}") } else { name.to_owned() }
}

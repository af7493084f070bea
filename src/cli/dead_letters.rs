//! `tranche dead-letters`.

use std::io::{self, BufWriter, Write};

use serde_json::json;

use super::{output::columns, source::SourceFlags};
use crate::{repository::ListedLetter, server::queries::Letters};

const CSV_HEADER: [&str; 12] = [
    "key",
    "instanceId",
    "step",
    "partition",
    "state",
    "skippedAt",
    "phase",
    "class",
    "position",
    "message",
    "item",
    "redacted",
];

#[derive(clap::Args)]
pub(super) struct DeadLetters {
    /// The job that skipped the records
    job: String,
    /// Only the letters of this instance
    #[arg(long, value_name = "ID")]
    instance: Option<i64>,
    /// Also list letters that are resolved or superseded
    #[arg(long)]
    all: bool,
    /// `text` leaves the records out
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    source: SourceFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

impl DeadLetters {
    /// Prints a page at a time, so that any number of letters fits in memory.
    pub async fn run(self) -> anyhow::Result<()> {
        let (history, namespace) = self.source.open().await?;
        let mut filter =
            Letters { namespace, job: self.job, instance: self.instance, all: self.all, after: None, limit: None };
        let mut out = BufWriter::new(io::stdout());
        loop {
            let (mut letters, is_first) = (history.ask(&filter).await?, filter.after.is_none());
            out.write_all(&match self.output {
                Format::Text => text(&letters, is_first),
                Format::Json => array_part(&letters, is_first)?,
                Format::Csv => csv(&letters, is_first)?,
            })?;
            let Some(last) = letters.pop() else { return Ok(out.flush()?) };
            filter.after = Some(last.key);
        }
    }
}

fn text(letters: &[ListedLetter], is_first: bool) -> Vec<u8> {
    let rows = letters.iter().map(|letter| {
        let [_, instance, step, _, state, _, phase, class, position, message, ..] = &cells(letter);
        [instance, step, state, phase, class, position, message].map(String::clone)
    });
    let table = columns(["INSTANCE", "STEP", "STATE", "PHASE", "CLASS", "POSITION", "MESSAGE"], rows);
    table.split_inclusive('\n').skip(usize::from(!is_first)).collect::<String>().into()
}

/// The empty page ends the array.
fn array_part(letters: &[ListedLetter], is_first: bool) -> serde_json::Result<Vec<u8>> {
    let lines = letters.iter().map(serde_json::to_string).collect::<serde_json::Result<Vec<_>>>()?.join(",\n");
    Ok(match (is_first, letters.is_empty()) {
        (true, true) => "[]\n".to_owned(),
        (true, false) => format!("[\n{lines}"),
        (false, false) => format!(",\n{lines}"),
        (false, true) => "\n]\n".to_owned(),
    }
    .into())
}

fn csv(letters: &[ListedLetter], is_first: bool) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    if is_first {
        writer.write_record(CSV_HEADER)?;
    }
    for letter in letters {
        writer.write_record(cells(letter).map(|cell| if is_formula(&cell) { format!("'{cell}") } else { cell }))?;
    }
    Ok(writer.into_inner()?)
}

/// Whether a spreadsheet might run it.
fn is_formula(cell: &str) -> bool {
    cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@'])
}

fn cells(letter: &ListedLetter) -> [String; CSV_HEADER.len()] {
    [
        letter.key.clone(),
        letter.instance_id.to_string(),
        letter.step.clone(),
        letter.partition.to_string(),
        letter.state.clone(),
        letter.skipped_at.to_string(),
        json!(letter.phase).as_str().unwrap_or_default().to_owned(),
        letter.class.to_string(),
        letter.position.clone(),
        letter.message.clone(),
        letter.item.get().to_owned(),
        letter.redacted.join(","),
    ]
}

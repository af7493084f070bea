//! What becomes of a bad record: a dead letter, or the end of the step.

use super::{Batch, redact::Redactor};
use crate::{
    api::{ChunkStep, ErrorClass, Skip, abridge},
    connectors::{Error, Malformed, RowError, Sources},
    protocol::{Counts, DeadLetter, LetterColumn, RAW_COLUMN, REDACTED, SkipPhase},
    record::{Type, Value},
    worker::{Halt, Reporter},
};

const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_POSITION_BYTES: usize = 500;
/// With no key, a record is known by this many of its columns.
const COLUMNS_FOR_NO_KEY: usize = 3;
/// Letters go to the repository in parts of about this size, which JSON makes a few times larger.
const REPORT_BYTES: usize = 1 << 20;

/// The bad records of one try at one batch.
pub struct Skips<'a> {
    skip: Option<&'a Skip>,
    batch: &'a Batch,
    redactor: Redactor,
    /// What this partition had skipped before.
    earlier: u64,
    letters: Vec<DeadLetter>,
}

impl<'a> Skips<'a> {
    /// Starts with the records that failed before the batch reached the sink.
    pub fn new(step: &'a ChunkStep, batch: &'a Batch, earlier: u64) -> Result<Self, Halt> {
        let mut skips =
            Self { skip: step.skip.as_ref(), batch, redactor: Redactor::new(step), earlier, letters: Vec::new() };
        batch.page.malformed.iter().try_for_each(|malformed| skips.push(skips.unparsed(malformed)))?;
        batch.errors.iter().try_for_each(|error| skips.push(skips.letter(SkipPhase::Process, error)))?;
        batch.refused.iter().try_for_each(|error| skips.refuse(error))?;
        Ok(skips)
    }

    /// Adds a record that a writer refused.
    pub fn refuse(&mut self, error: &RowError) -> Result<(), Halt> {
        self.push(self.letter(SkipPhase::Write, error))
    }

    pub fn letters(&self) -> &[DeadLetter] {
        &self.letters
    }

    /// The batch's counts, if its other records are written.
    pub fn counts(&self) -> Counts {
        let of = |phase| self.letters.iter().filter(|letter| letter.phase == phase).count() as u64;
        let (read, taken) = (self.batch.page.rows.len() as u64, self.batch.rows().len() as u64);
        let (read_skips, process_skips, write_skips) =
            (of(SkipPhase::Read), of(SkipPhase::Process), of(SkipPhase::Write));
        let (written, filtered) = (taken - write_skips, read - taken - process_skips);
        Counts { read, written, filtered, read_skips, process_skips, write_skips, ..Counts::default() }
    }

    /// Stores the letters as pending, after the `first` of the same transaction, and fails past the step's limit.
    pub async fn reserve(&self, reporter: &Reporter, first: u64) -> Result<(), Halt> {
        let mut sent = 0;
        loop {
            let mut bytes = 0;
            let fits = |letter: &&DeadLetter| {
                let size = letter.item.iter().map(Value::byte_size).sum::<usize>()
                    + letter.columns.iter().map(|column| size_of::<LetterColumn>() + column.name.len()).sum::<usize>();
                let before = bytes;
                bytes += size + letter.message.len();
                before < REPORT_BYTES
            };
            let part: Vec<DeadLetter> = self.letters[sent..].iter().take_while(fits).cloned().collect();
            let end = sent + part.len();
            if let Some(allowed) = reporter.reserve(first + sent as u64, part).await? {
                return Err(self.over_limit(&self.letters[(sent + allowed as usize).min(end - 1)]));
            }
            if end == self.letters.len() {
                return Ok(());
            }
            sent = end;
        }
    }

    /// For an error that may quote any of the batch's records.
    pub fn scrubbed(&self, mut error: Error) -> Error {
        for rows in [&self.batch.page.rows, self.batch.rows()].into_iter().filter(|_| self.redactor.is_active()) {
            (0..rows.len()).for_each(|index| self.redactor.scrub(&mut error.message, rows, index));
        }
        error
    }

    fn push(&mut self, letter: DeadLetter) -> Result<(), Halt> {
        match self.skip.filter(|skip| skip.covers(letter.class)) {
            None => Err(failure(&letter, format!("Fix the record, or allow skipping \"{}\"", letter.class))),
            // Other partitions may have used more of the limit, but there is no need to ask.
            Some(skip) if self.earlier + self.letters.len() as u64 >= skip.limit => Err(self.over_limit(&letter)),
            Some(_) => {
                self.letters.push(letter);
                Ok(())
            }
        }
    }

    fn over_limit(&self, letter: &DeadLetter) -> Halt {
        let limit = self.skip.map_or(0, |skip| skip.limit);
        failure(
            letter,
            format!("Skipping it would pass the skip limit of {limit}: fix the records, or raise `skip.limit`"),
        )
    }

    fn unparsed(&self, malformed: &Malformed) -> DeadLetter {
        // Nothing tells where in the text the hidden columns are, nor which of them the message quotes.
        let redacted = self.redactor.is_active();
        let message = &malformed.message;
        let detail = [message.find('"'), message.find(": ").map(|colon| colon + 2)].into_iter().flatten().min();
        let message = detail.filter(|_| redacted).map_or(message.clone(), |at| format!("{}{REDACTED}", &message[..at]));
        let raw = if redacted { REDACTED } else { malformed.raw.as_str() };
        DeadLetter {
            columns: vec![LetterColumn { name: RAW_COLUMN.to_owned(), kind: Type::String, redacted }],
            item: vec![raw.into()],
            position: abridge(&malformed.source, MAX_POSITION_BYTES),
            phase: SkipPhase::Read,
            class: ErrorClass::Parse,
            message: abridge(&message, MAX_MESSAGE_BYTES),
        }
    }

    fn letter(&self, phase: SkipPhase, error: &RowError) -> DeadLetter {
        let (source, origin) = (&self.batch.page.rows, error.origin as usize);
        let (mut columns, mut item) = (Vec::new(), Vec::new());
        for (column, value) in source.schema().columns.iter().zip(source.row(origin)) {
            let redacted = self.redactor.hides(&column.name);
            columns.push(LetterColumn { name: column.name.clone(), kind: column.kind, redacted });
            item.push(if redacted { REDACTED.into() } else { value.clone() });
        }
        let field = |index: usize| format!("{}={}", columns[index].name, item[index]);
        let position = match &self.batch.page.sources {
            Sources::Described(describe) => describe(error.origin),
            Sources::Key(key) if key.is_empty() => {
                (0..item.len().min(COLUMNS_FOR_NO_KEY)).map(field).collect::<Vec<_>>().join(", ")
            }
            Sources::Key(key) => key.iter().copied().map(field).collect::<Vec<_>>().join(", "),
        };
        let mut message = error.message.clone();
        self.redactor.scrub(&mut message, source, origin);
        if let Some(index) = self.batch.rows().index_of(error.origin) {
            self.redactor.scrub(&mut message, self.batch.rows(), index);
        }
        let (position, message) = (abridge(&position, MAX_POSITION_BYTES), abridge(&message, MAX_MESSAGE_BYTES));
        DeadLetter { columns, item, position, phase, class: error.class, message }
    }
}

fn failure(letter: &DeadLetter, advice: String) -> Halt {
    let cause = abridge(letter.message.trim_end_matches('.'), MAX_MESSAGE_BYTES / 3);
    Halt::Failed(Error::new(letter.class, format!("{}: {cause}. {advice}", letter.position)))
}

//! The `file` reader: one file after another, a page at a time.
//!
//! A text file is an [`input::Input`] of bytes, which its format's [`syntax::Syntax`] cuts into records and fields.
//! [`columns::Columns`] turn those into typed rows. A [`Position`] names a file, its [`Version`] and a [`Place`] in it.

mod columns;
mod csv;
mod fixed;
mod input;
mod json;
mod parquet;
mod partitioner;
mod syntax;
mod text;
mod version;
mod xml;

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
pub use partitioner::partition;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use self::{columns::Columns, version::Version};
use super::{
    Lent, blocking, from_json,
    location::Location,
    store::{Entry, Store},
};
use crate::{
    api::{self, FailOrContinue, FileFormat, FileReader},
    connectors::{Context, Error, Limit, Malformed, Page, Reader, Result, Sources, sql},
    protocol::{REDACTED, Slice},
    record::{Chunk, Schema, ValueError},
};

/// Between two records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Place {
    /// The bytes before it, once unpacked; in Parquet, the rows.
    offset: u64,
    /// The line breaks before it.
    lines: u64,
    /// What the format has to remember, such as the depth in XML.
    state: u32,
    /// Of the bytes before it.
    checksum: u32,
}

#[derive(Serialize, Deserialize)]
struct Position {
    path: String,
    /// A digest of the files before it.
    earlier: String,
    version: Version,
    place: Place,
    /// The offset at which the records end, if more follows them.
    end: Option<u64>,
}

/// The records of one file.
trait Records: Send {
    /// None if the file does not tell, because it has no records.
    fn columns(&self) -> Option<Arc<Columns>>;

    /// What `Draft::numbers` count.
    fn unit(&self) -> &'static str;

    fn place(&mut self) -> Place;

    fn seek(&mut self, place: Place) -> Result<()>;

    /// Seeks by reading from the start, and says whether that led to the same place.
    fn retrace(&mut self, place: Place) -> Result<bool>;

    /// Checks the header and trailer records, if there are any, and returns the trailer's offset. It does not move.
    fn verify(&mut self) -> Result<Option<u64>>;

    /// Places from here on that cut the records before `end` into about this many parts.
    fn cuts(&mut self, parts: u64, end: Option<u64>) -> Result<Vec<Place>>;

    /// Says whether the records have ended.
    fn fill(&mut self, page: &mut Draft, end: Option<u64>) -> Result<bool>;
}

/// A page that is being filled.
struct Draft {
    rows: Chunk,
    /// Each row's line, or its number.
    numbers: Vec<u64>,
    malformed: Vec<Malformed>,
    bytes: usize,
    limit: Limit,
}

impl Draft {
    fn room(&self) -> usize {
        let rows = self.limit.rows.saturating_sub(self.rows.len() + self.malformed.len());
        if self.bytes < self.limit.bytes { rows } else { 0 }
    }
}

/// What each of a reader's files is opened with.
struct Settings {
    context: Arc<Context>,
    spec: FileReader,
    /// The columns of the step's table.
    table: Schema,
    store: Arc<dyn Store>,
}

impl Settings {
    /// Also gives the reader's files, or the one at `only`.
    async fn open(context: &Arc<Context>, spec: &FileReader, only: Option<String>) -> Result<(Arc<Self>, Vec<Entry>)> {
        let table = match context.assignment.step.chunk().and_then(api::ChunkStep::first_table) {
            Some(table) if spec.has_untyped_columns() => sql::table_schema(context, table).await?,
            _ => Schema::default(),
        };
        let (context, spec) = (context.clone(), spec.clone());
        blocking(move || {
            let location = Location::open(&context, &spec.location)?;
            let files = match only {
                Some(path) => vec![location.store.stat(&path)?.ok_or_else(|| gone(&path))?],
                None => location.files()?,
            };
            if files.is_empty() && spec.if_none == FailOrContinue::Fail {
                let advice = "check the path, `wait` for the file, or allow that with `ifNone: continue`";
                return Err(Error::fatal(format!("there is no file {}: {advice}", location.path)));
            }
            Ok((Arc::new(Self { context, spec, table, store: location.store }), files))
        })
        .await
    }

    /// For a message, text from a file that may be a record.
    fn quote(&self, text: &str) -> String {
        if self.context.redacts() { REDACTED.to_owned() } else { ValueError::excerpt(text) }
    }

    /// Opens a file at its first record. It is to have the `known` columns, if an earlier file gave those.
    fn records(self: &Arc<Self>, file: &Entry, known: Option<Arc<Columns>>) -> Result<Box<dyn Records>> {
        let format = self.spec.layout.format_of(&file.path).map_err(|why| Error::fatal(why).within(&file.path))?;
        Ok(match format {
            FileFormat::Parquet => Box::new(parquet::ParquetFile::open(self, file, known)?),
            _ => Box::new(text::TextFile::open(self, file, format, known)?),
        })
    }
}

fn gone(path: &str) -> Error {
    Error::fatal(format!("{path} is no longer there, and the step is not done with it: put it back"))
}

struct Files {
    settings: Arc<Settings>,
    waiting: VecDeque<Entry>,
    /// A digest of the files before the first that is waiting.
    passed: String,
    columns: Option<Arc<Columns>>,
    current: Option<(Box<dyn Records>, Position)>,
}

pub async fn open_reader(context: &Arc<Context>, spec: &FileReader, position: Option<Json>) -> Result<Box<dyn Reader>> {
    let (only, part) = match context.assignment.slice.clone() {
        Some(Slice::File { path, part }) => (Some(path), part),
        _ => (None, None),
    };
    let is_part = part.is_some();
    let position: Option<Position> = position.or(part).map(from_json).transpose()?;
    let (settings, files) = Settings::open(context, spec, only).await?;
    blocking(move || {
        let mut files = Files { settings, waiting: files.into(), passed: String::new(), columns: None, current: None };
        match position {
            Some(position) => files.resume(position, is_part)?,
            None => files.open_next()?,
        }
        Ok(Box::new(FilesReader { schema: files.schema(), files: Lent::new(files) }) as _)
    })
    .await
}

impl Files {
    fn schema(&self) -> Arc<Schema> {
        self.columns.as_ref().map_or_else(Arc::default, |columns| columns.schema.clone())
    }

    /// Takes the next file, with the digest of those before it.
    fn pop(&mut self) -> Option<(Entry, String)> {
        let file = self.waiting.pop_front()?;
        let passed = api::digest(format!("{} {} {}", self.passed, file.size, file.path), 16);
        Some((file, std::mem::replace(&mut self.passed, passed)))
    }

    fn open(&mut self, file: &Entry) -> Result<Box<dyn Records>> {
        let records = self.settings.records(file, self.columns.clone())?;
        self.columns = self.columns.take().or_else(|| records.columns());
        Ok(records)
    }

    /// Passes over files for as long as none has told the columns.
    fn open_next(&mut self) -> Result<()> {
        self.current = None;
        while let Some((file, earlier)) = self.pop() {
            let version = Version::of(&*self.settings.store, &file)?;
            let mut records = self.open(&file)?;
            let (end, place) = (records.verify()?, records.place());
            if records.columns().is_some() {
                self.current = Some((records, Position { path: file.path, earlier, version, place, end }));
                break;
            }
        }
        Ok(())
    }

    fn resume(&mut self, mut position: Position, is_part: bool) -> Result<()> {
        let (path, afresh) = (&position.path, "or clear what the step wrote and start a new instance");
        let (file, earlier) = loop {
            let (file, earlier) = self.pop().ok_or_else(|| gone(path))?;
            if file.path == *path {
                break (file, earlier);
            } else if self.columns.is_none() {
                self.open(&file)?;
            }
        };
        if earlier != position.earlier {
            return Err(Error::fatal(format!("the files before {path} have changed: put them back, {afresh}")));
        }
        let changed = |advice: &str| {
            Error::fatal(format!("{path} has changed since the step began to read it{advice} put it back, {afresh}"))
        };
        let store = self.settings.store.clone();
        let is_same = position.version.is_that_of(&*store, &file)?;
        if !is_same && is_part {
            return Err(changed(", and was split among partitions:"));
        } else if !is_same && self.settings.spec.if_changed == FailOrContinue::Fail {
            return Err(changed(
                ". If only records that are not yet committed differ, set `ifChanged: continue`; else",
            ));
        }
        let mut records = self.open(&file)?;
        if is_same {
            records.seek(position.place)?;
        } else {
            let (version, end) = (Version::of(&*store, &file)?, records.verify()?);
            if !records.retrace(position.place)? {
                return Err(changed(", in the part that is committed:"));
            }
            (position.version, position.end) = (version, end);
        }
        self.current = Some((records, position));
        Ok(())
    }

    fn read(&mut self, limit: Limit) -> Result<Page> {
        let schema = self.schema();
        let rows = limit.rows.min(limit.bytes / (size_of::<crate::record::Value>() * schema.columns.len().max(1)) + 1);
        let (rows, numbers) = (Chunk::with_capacity(schema, rows), Vec::with_capacity(rows));
        let mut page = Draft { rows, numbers, malformed: Vec::new(), bytes: 0, limit };
        let (mut source, mut reached, mut has_ended) = (String::new(), None, true);
        if let Some((records, position)) = &mut self.current {
            has_ended = records.fill(&mut page, position.end)?;
            position.place = records.place();
            (source, reached) = (format!("{} {}", position.path, records.unit()), Some(json!(position)));
        }
        let Draft { rows, numbers, malformed, .. } = page;
        let sources = Sources::Described(Box::new(move |origin| format!("{source} {}", numbers[origin as usize])));
        if has_ended {
            self.current = None;
        }
        Ok(Page { rows, sources, malformed, position: reached, last: has_ended && self.waiting.is_empty() })
    }
}

struct FilesReader {
    schema: Arc<Schema>,
    files: Lent<Files>,
}

#[async_trait]
impl Reader for FilesReader {
    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    async fn read(&mut self, limit: Limit) -> Result<Page> {
        let read = move |files: &mut Files| {
            if files.current.is_none() {
                files.open_next()?;
            }
            files.read(limit)
        };
        self.files.call(read).await
    }
}

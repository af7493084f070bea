//! A worker with parts of each kind. It issues vouchers, into files or into a database:
//!
//!     cargo run --example rust-worker -- run examples/rust-worker/vouchers.yaml

use std::{
    fs::{self, File, OpenOptions},
    io::Write,
    ops::Range,
    process::ExitCode,
    sync::Arc,
};

use serde::Deserialize;
use sqlx::{Connection, PgConnection};
use tranche::{
    Chunk, Column, Counts, DeadLetter, Error, ErrorClass, Json, Limit, Listener, Page, Partitioner, Parts, Processed,
    Processor, Reader, Result, RowError, Schema, Setup, Sources, Tasklet, Type, Value, Variables, Writer, async_trait,
};

fn main() -> ExitCode {
    let parts = Parts::default()
        .tasklet("make-folder", MakeFolder)
        .partitioner("blocks", Blocks)
        .reader("serials", Serials::open)
        .processor("check-digit", CheckDigit::open)
        .writer("print-file", PrintFile::open)
        .writer("register", Register::open)
        .listener(Log);
    tranche::main(parts)
}

fn number(setup: &Setup, variable: &str) -> Result<i64> {
    setup.variable(variable)?.as_long().ok_or_else(|| Error::fatal(format!("{variable} is not a whole number")))
}

fn column(schema: &Schema, name: &str) -> Result<usize> {
    schema.find(name).ok_or_else(|| Error::fatal(format!("the records have no column {name}")))
}

struct MakeFolder;

#[async_trait]
impl Tasklet for MakeFolder {
    async fn run(&self, setup: &Setup) -> Result<Variables> {
        let folder = format!("vouchers-{}", setup.variable("job.instance_id")?);
        fs::create_dir_all(&folder).map_err(Error::fatal)?;
        Ok(Variables::from([("folder".to_owned(), folder.into())]))
    }
}

struct Blocks;

#[derive(Deserialize)]
struct BlocksConfig {
    size: u32,
}

#[async_trait]
impl Partitioner for Blocks {
    async fn partition(&self, setup: &Setup) -> Result<Vec<Variables>> {
        let (count, BlocksConfig { size }) = (number(setup, "count")?, setup.config()?);
        let block = |from: i64| [("from", from), ("to", count.min(from + i64::from(size)))];
        let blocks = (0..count).step_by(size.max(1) as usize).map(block);
        Ok(blocks.map(|bounds| bounds.map(|(name, value)| (name.to_owned(), value.into())).into()).collect())
    }
}

struct Serials {
    schema: Arc<Schema>,
    left: Range<i64>,
}

impl Serials {
    async fn open(setup: Setup, position: Option<Json>) -> Result<Self> {
        let from = position.and_then(|next| next.as_i64()).unwrap_or(number(&setup, "partition.from")?);
        let schema = Arc::new(Schema::from_iter([("serial", Type::Long)]));
        Ok(Self { schema, left: from..number(&setup, "partition.to")? })
    }
}

#[async_trait]
impl Reader for Serials {
    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    async fn read(&mut self, limit: Limit) -> Result<Page> {
        let serials = self.left.by_ref().take(limit.rows).map(Value::Long).collect();
        Ok(Page {
            rows: Chunk::from_values(self.schema(), serials),
            sources: Sources::Key(vec![0]),
            malformed: Vec::new(),
            position: Some(self.left.start.into()),
            last: self.left.is_empty(),
        })
    }
}

/// Adds a code with a modulo 11 check digit. A serial whose digit would be 10 cannot have one.
struct CheckDigit {
    serial: usize,
    schema: Arc<Schema>,
}

impl CheckDigit {
    async fn open(_: Setup, input: Arc<Schema>) -> Result<Self> {
        let serial = column(&input, "serial")?;
        let columns = input.columns.iter().cloned().chain([Column::new("code", Type::String)]);
        Ok(Self { serial, schema: Arc::new(Schema::new(columns.collect())) })
    }
}

#[async_trait]
impl Processor for CheckDigit {
    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    async fn process(&self, input: &Chunk) -> Result<Processed> {
        let (mut rows, mut errors) = (Chunk::with_capacity(self.schema(), input.len()), Vec::new());
        for (row, &origin) in input.rows().zip(input.origins()) {
            match row[self.serial].as_long().filter(|serial| serial % 11 != 10) {
                Some(serial) => {
                    rows.push(origin, row.iter().cloned().chain([format!("{serial:08}-{}", serial % 11).into()]));
                }
                None => errors.push(RowError::new(origin, ErrorClass::Validation, "it has no check digit")),
            }
        }
        Ok(Processed { rows, errors })
    }
}

/// Writes each partition's codes to a file. It is staged: its state is the length that is committed, it cuts off
/// whatever lies past that, and the file gets its name at the end.
struct PrintFile {
    path: String,
    file: File,
    code: usize,
}

impl PrintFile {
    async fn open(setup: Setup, schema: Arc<Schema>, state: Option<Json>) -> Result<Self> {
        let path = format!("{}/{}.txt", setup.variable("context.folder")?, setup.variable("partition.name")?);
        let file = OpenOptions::new().create(true).append(true).open(format!("{path}.part")).map_err(Error::fatal)?;
        file.set_len(state.and_then(|length| length.as_u64()).unwrap_or(0)).map_err(Error::fatal)?;
        Ok(Self { path, file, code: column(&schema, "code")? })
    }
}

#[async_trait]
impl Writer for PrintFile {
    fn is_staged(&self) -> bool {
        true
    }

    async fn write(&mut self, rows: &Chunk) -> Result<Vec<RowError>> {
        let lines: String = rows.rows().map(|row| format!("{}\n", row[self.code])).collect();
        self.file.write_all(lines.as_bytes()).map(|()| Vec::new()).map_err(Error::fatal)
    }

    async fn flush(&mut self, _last: bool) -> Result<Json> {
        let length = self.file.sync_data().and_then(|()| self.file.metadata()).map_err(Error::fatal)?.len();
        Ok(length.into())
    }

    async fn publish(&mut self) -> Result<()> {
        let staged = format!("{}.part", self.path);
        // A predecessor may have published it and then died.
        let is_published = fs::exists(&self.path).map_err(Error::fatal)?;
        if is_published { fs::remove_file(staged) } else { fs::rename(staged, &self.path) }.map_err(Error::fatal)
    }
}

/// Hands codes to a client of its own. That cannot share the checkpoint's transaction, so a repeat must do no harm.
struct Register {
    url: String,
    code: usize,
    session: Option<PgConnection>,
}

impl Register {
    async fn open(setup: Setup, schema: Arc<Schema>, _: Option<Json>) -> Result<Self> {
        Ok(Self { url: setup.connection_url("shop")?, code: column(&schema, "code")?, session: None })
    }
}

#[async_trait]
impl Writer for Register {
    async fn write(&mut self, rows: &Chunk) -> Result<Vec<RowError>> {
        let lost = |error| Error::new(ErrorClass::Connection, error);
        let session = match &mut self.session {
            Some(session) => session,
            none => none.insert(PgConnection::connect(&self.url).await.map_err(lost)?),
        };
        let codes: Vec<String> = rows.rows().map(|row| row[self.code].to_string()).collect();
        let insert = sqlx::query("INSERT INTO voucher (code) SELECT unnest($1) ON CONFLICT DO NOTHING").bind(codes);
        insert.execute(session).await.map(|_| Vec::new()).map_err(Error::fatal)
    }

    async fn flush(&mut self, _last: bool) -> Result<Json> {
        Ok(Json::Null)
    }
}

struct Log;

impl Log {
    fn note(setup: &Setup, event: impl std::fmt::Display) {
        eprintln!("{}: {event}", setup.step_name());
    }
}

impl Listener for Log {
    fn before_step(&self, setup: &Setup) {
        Self::note(setup, "started");
    }

    fn after_step(&self, setup: &Setup, status: &str, counts: Counts) {
        Self::note(setup, format!("{status} {}", counts.written));
    }

    fn after_read(&self, setup: &Setup, rows: &Chunk) {
        Self::note(setup, format!("read {}", rows.len()));
    }

    fn after_process(&self, setup: &Setup, rows: &Chunk) {
        Self::note(setup, format!("processed {}", rows.len()));
    }

    fn before_chunk(&self, setup: &Setup) {
        Self::note(setup, "writing");
    }

    fn after_write(&self, setup: &Setup, rows: &Chunk) {
        Self::note(setup, format!("wrote {}", rows.len()));
    }

    fn after_chunk(&self, setup: &Setup, counts: Counts) {
        Self::note(setup, format!("committed {}", counts.written));
    }

    fn on_chunk_error(&self, setup: &Setup, error: &Error) {
        Self::note(setup, format!("rolled back: {error}"));
    }

    fn on_skip(&self, setup: &Setup, letter: &DeadLetter) {
        Self::note(setup, format!("skipped {}", letter.position));
    }
}

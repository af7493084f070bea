//! `exec`: any program transforms the records, as JSON lines.
//!
//! Answers are matched to records by their order alone, and one line too many would shift all that follow. Only the
//! end of a program's output proves that there is none. So each chunk gets a process of its own, which is fed and read
//! at once, and nothing that it says is used until it has exited well.

mod answers;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::ChildStdout,
};

use crate::{
    api::{self, Duration, ErrorClass},
    connectors::{Body, Error, Processed, Processor, Result},
    expr::{Place, Variables},
    protocol::Invocation,
    record::{Chunk, Schema, Type, ValueError},
    worker::program::{Program, SIGNALLED},
};

const DEFAULT_TIMEOUT: Duration = Duration::seconds(60);
/// The answers to one chunk may be this much larger than its records.
const MAX_GROWTH_BYTES: usize = 256 << 20;

pub struct Exec {
    invocation: Invocation,
    timeout: Duration,
    /// As declared, or else as the first answers have it.
    schema: OnceLock<Arc<Schema>>,
}

impl Exec {
    pub fn open(spec: &api::Exec, variables: &Variables) -> Result<Self> {
        let declared = spec.columns.iter().map(|column| (&column.name, column.kind.map_or(Type::Null, Type::from)));
        Ok(Self {
            invocation: Invocation::new(&spec.command, &[], variables).map_err(Error::fatal)?,
            timeout: spec.timeout.unwrap_or(DEFAULT_TIMEOUT),
            schema: if spec.columns.is_empty() {
                OnceLock::new()
            } else {
                Arc::new(declared.collect::<Schema>()).into()
            },
        })
    }

    async fn converse(&self, program: &mut Program, rows: &Chunk) -> Result<Processed> {
        let (mut stdin, stdout) = program.pipes().ok_or_else(|| Error::fatal("has no pipes"))?;
        let records = json_lines(rows)?;
        let most_bytes = records.len() + MAX_GROWTH_BYTES;
        let feed = async move {
            // A program that stops reading is judged by its exit code and its answers.
            let _ = stdin.write_all(&records).await;
            drop(stdin);
            std::future::pending().await
        };
        let output = tokio::select! {
            output = self.listen(stdout, rows.len(), most_bytes) => output?,
            never = feed => never,
        };
        let lines: Vec<&str> = output.lines().collect();
        let answered = format!("after answering {} of {} records", lines.len(), rows.len());
        match self.in_time(program.wait(), || format!("did not exit {answered}")).await? {
            0 => {}
            // Whoever killed it may let the next one live.
            code if [libc::SIGKILL, libc::SIGTERM].contains(&(code - SIGNALLED)) => {
                let message = format!("was killed by signal {} {answered}", code - SIGNALLED);
                return Err(Error::new(ErrorClass::Unavailable, message));
            }
            code => return Err(Error::fatal(format!("exited with code {code} {answered}"))),
        }
        let answers = answers::parse(&lines)?;
        if answers.len() < rows.len() {
            return Err(Error::fatal(format!("gave too few lines: it ended {answered}")));
        }
        answers::to_rows(&answers, rows, &self.schema)
    }

    /// All of the output, unless it has more than `records` lines.
    async fn listen(&self, stdout: ChildStdout, records: usize, most_bytes: usize) -> Result<String> {
        let (mut stdout, mut output) = (BufReader::with_capacity(64 << 10, stdout.take(most_bytes as u64)), Vec::new());
        for answered in 0.. {
            let late = || format!("was silent after answering {answered} of {records} records");
            if self.in_time(stdout.read_until(b'\n', &mut output), late).await? == 0 {
                break;
            }
            if output.len() >= most_bytes {
                return Err(Error::fatal(format!("gave more than {most_bytes} bytes for one chunk")));
            }
            if answered == records {
                // A stray line says more about the cause than the count does.
                let text = String::from_utf8_lossy(&output);
                let lines: Vec<&str> = text.lines().collect();
                answers::parse(&lines)?;
                let extra = ValueError::excerpt(lines.last().copied().unwrap_or_default());
                return Err(Error::fatal(format!("gave too many lines: more than {records}, up to {extra}")));
            }
        }
        String::from_utf8(output).map_err(|_| Error::fatal("gave output that is not UTF-8"))
    }

    async fn in_time<T>(&self, work: impl Future<Output = std::io::Result<T>>, late: impl Fn() -> String) -> Result<T> {
        let timed_out = |_| Error::new(ErrorClass::Timeout, format!("{}, for its timeout of {}", late(), self.timeout));
        tokio::time::timeout(self.timeout.0, work).await.map_err(timed_out)?.map_err(Error::fatal)
    }
}

#[async_trait]
impl Processor for Exec {
    fn schema(&self) -> Arc<Schema> {
        self.schema.get().cloned().unwrap_or_default()
    }

    async fn process(&self, rows: &Chunk) -> Result<Processed> {
        let mut program = Program::start(&self.invocation).map_err(|why| Error::fatal(why).within("exec"))?;
        let processed = self.converse(&mut program, rows).await;
        let stderr = program.last_words().await;
        processed.map_err(|error| {
            let said = if stderr.is_empty() { String::new() } else { format!("; its stderr ends with: {stderr}") };
            Error { message: format!("exec: {:?} {}{said}", self.invocation.command[0], error.message), ..error }
        })
    }
}

fn json_lines(rows: &Chunk) -> Result<Vec<u8>> {
    let (object, mut lines) = (Body::new(None, Place::Json, rows.schema(), &Variables::new())?, Vec::new());
    for row in rows.rows() {
        object.write(row, &mut lines)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

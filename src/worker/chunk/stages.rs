//! A step's processors in a row, and then each writer's `when`.

use std::{borrow::Cow, sync::Arc, time::Instant};

use super::{Batch, batch::remove, redact::Redactor};
use crate::{
    api::{ChunkStep, Reader},
    connectors::{Error, Page, Processed, Processor, Result, RowError, custom},
    record::{Chunk, Schema},
    worker::{
        Attempt, Halt,
        processors::{self, Condition},
    },
};

pub struct Stages {
    attempt: Arc<Attempt>,
    processors: Vec<Box<dyn Processor>>,
    /// One for each writer.
    conditions: Vec<Option<Condition>>,
    input: Arc<Schema>,
    schema: Arc<Schema>,
    redactor: Redactor,
}

impl Stages {
    /// Checks every name and type, so that a mistake shows before the first row.
    pub async fn open(attempt: &Arc<Attempt>, step: &ChunkStep, schema: Arc<Schema>) -> Result<Self> {
        let conditions = step.writers.iter().map(|_| None).collect();
        let mut stages = Self {
            attempt: attempt.clone(),
            processors: Vec::new(),
            conditions,
            input: schema.clone(),
            schema,
            redactor: Redactor::new(step),
        };
        let mut opened = stages.open_more(step).await;
        if let (Err(error), Reader::File(file)) = (&mut opened, &step.reader)
            && file.layout.columns.is_empty()
        {
            stages.redactor.drop_column_list(&mut error.message);
        }
        opened.map(|()| stages)
    }

    /// Opens all that it can. An input with no records may have no columns, nor has a processor that is yet to tell.
    async fn open_more(&mut self, step: &ChunkStep) -> Result<()> {
        loop {
            self.schema = self.processors.last().map_or(self.input.clone(), |last| last.schema());
            if self.schema.columns.is_empty() {
                return Ok(());
            }
            let index = self.processors.len();
            let Some(spec) = step.processors.get(index) else { break };
            let opened = processors::open(&self.attempt, spec, &self.schema).await;
            self.processors.push(opened.map_err(|error| error.within(format_args!("processors[{index}]")))?);
        }
        let outputs = self.processors.iter().map(|processor| processor.schema());
        self.redactor.check(&outputs.chain([self.input.clone()]).collect::<Vec<_>>())?;
        for (index, writer) in step.writers.iter().enumerate() {
            let condition =
                writer.when.as_ref().map(|when| Condition::compile(when, &self.schema, self.attempt.variables()));
            self.conditions[index] =
                condition.transpose().map_err(|error| error.within(format_args!("writers[{index}].when")))?;
        }
        Ok(())
    }

    /// Whether a processor has yet to tell its columns.
    pub fn lacks_columns(&self) -> bool {
        self.schema.columns.is_empty() && !self.processors.is_empty()
    }

    /// Processes a page, and opens what follows each processor that tells its columns on the way.
    pub async fn discover(&mut self, step: &ChunkStep, page: Page) -> Result<Batch, Halt> {
        let mut batch = self.go_on(self.begin(page), 0).await?;
        while self.lacks_columns() && self.processors.last().is_some_and(|last| !last.schema().columns.is_empty()) {
            let applied = self.processors.len();
            self.open_more(step).await?;
            batch = self.go_on(batch, applied).await?;
        }
        Ok(batch)
    }

    /// Of the records that the writers get.
    pub fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    pub async fn process(&self, page: Page) -> Result<Batch, Halt> {
        let batch = self.go_on(self.begin(page), 0).await?;
        if self.lacks_columns() && !batch.rows().is_empty() {
            return Err(Halt::Failed(Error::fatal("a processor gave rows with no known columns; list its `columns`")));
        }
        Ok(batch)
    }

    fn begin(&self, page: Page) -> Batch {
        custom::notify(&self.attempt.context, |listener, setup| listener.after_read(setup, &page.rows));
        Batch {
            page,
            processed: None,
            routes: Vec::new(),
            errors: Vec::new(),
            refused: Vec::new(),
            processing_time: Default::default(),
        }
    }

    /// Takes a batch through the processors after the first `applied`.
    async fn go_on(&self, batch: Batch, applied: usize) -> Result<Batch, Halt> {
        let (Batch { page, processed, mut errors, .. }, began) = (batch, Instant::now());
        let mut rows = processed.map_or(Cow::Borrowed(&page.rows), Cow::Owned);
        for processor in &self.processors[applied..] {
            let mut processed = self.apply(processor.as_ref(), &rows).await?;
            // Later, the columns that this processor saw may be gone.
            for error in &mut processed.errors {
                if let Some(index) = rows.index_of(error.origin) {
                    self.redactor.scrub(&mut error.message, &rows, index);
                }
            }
            errors.extend(processed.errors);
            rows = Cow::Owned(processed.rows);
        }
        if !self.lacks_columns() {
            custom::notify(&self.attempt.context, |listener, setup| listener.after_process(setup, &rows));
        }
        let routes = self.route(&mut rows, page.rows.len(), &mut errors);
        errors.sort_by_key(|error| error.origin);
        let processed = if let Cow::Owned(rows) = rows { Some(rows) } else { None };
        Ok(Batch { page, processed, routes, errors, refused: Vec::new(), processing_time: began.elapsed() })
    }

    /// Runs one processor, and again on just the rows whose errors `retry` covers.
    async fn apply(&self, processor: &dyn Processor, input: &Chunk) -> Result<Processed, Halt> {
        let mut output = Processed { rows: Chunk::new(processor.schema()), errors: Vec::new() };
        let (mut waiting, mut tries) = (Cow::Borrowed(input), self.attempt.tries());
        while !waiting.is_empty() {
            match self.attempt.in_time("processing", processor.process(&waiting)).await {
                Ok(processed) => {
                    output.rows = merge(output.rows, processed.rows);
                    waiting = Cow::Owned(tries.sift(&waiting, processed.errors, &mut output.errors).await?);
                }
                Err(mut error) => {
                    (0..waiting.len()).for_each(|index| self.redactor.scrub(&mut error.message, &waiting, index));
                    tries.wait_after(error).await?;
                }
            }
        }
        Ok(output)
    }

    /// Finds which writers take each record, and drops the records that none takes.
    fn route(&self, rows: &mut Cow<'_, Chunk>, origins: usize, errors: &mut Vec<RowError>) -> Vec<Option<Vec<bool>>> {
        let mut routes = Vec::new();
        for condition in &self.conditions {
            routes.push(condition.as_ref().map(|condition| {
                let (mut takes, earlier) = (vec![false; origins], errors.len());
                for (index, (row, origin)) in rows.rows().zip(rows.origins()).enumerate() {
                    match condition.holds(row) {
                        Ok(holds) => takes[*origin as usize] = holds,
                        Err((class, mut message)) => {
                            self.redactor.scrub(&mut message, rows, index);
                            errors.push(RowError::new(*origin, class, message));
                        }
                    }
                }
                remove(rows, &errors[earlier..]);
                takes
            }));
        }
        if routes.iter().all(Option::is_some) {
            rows.to_mut().retain(|origin, _| routes.iter().flatten().any(|takes| takes[origin as usize]));
        }
        routes
    }
}

/// The rows of both, in the order of their origins.
fn merge(mut rows: Chunk, more: Chunk) -> Chunk {
    if rows.is_empty() {
        return more;
    }
    for (row, origin) in more.rows().zip(more.origins()) {
        rows.push(*origin, row.iter().cloned());
    }
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|index| rows.origin(*index));
    rows.take(order)
}

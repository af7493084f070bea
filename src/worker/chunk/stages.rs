//! A step's processors in a row, and then each writer's `when`.

use std::{borrow::Cow, sync::Arc, time::Instant};

use super::{
    Batch,
    batch::{index_of, remove},
    redact::Redactor,
};
use crate::{
    api::ChunkStep,
    connectors::{Page, Processed, Processor, Result, RowError},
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
            schema,
            redactor: Redactor::new(step),
        };
        // An input with no records may have no columns either.
        if stages.schema.columns.is_empty() {
            return Ok(stages);
        }
        let mut schemas = vec![stages.schema.clone()];
        for (index, spec) in step.processors.iter().enumerate() {
            let opened = processors::open(attempt, spec, &stages.schema).await;
            let processor = opened.map_err(|error| error.within(format_args!("processors[{index}]")))?;
            stages.schema = processor.schema();
            schemas.push(processor.schema());
            stages.processors.push(processor);
        }
        stages.redactor.check(&schemas)?;
        for (index, writer) in step.writers.iter().enumerate() {
            let condition =
                writer.when.as_ref().map(|when| Condition::compile(when, &stages.schema, attempt.variables()));
            stages.conditions[index] =
                condition.transpose().map_err(|error| error.within(format_args!("writers[{index}].when")))?;
        }
        Ok(stages)
    }

    /// Of the records that the writers get.
    pub fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    pub async fn process(&self, page: Page) -> Result<Batch, Halt> {
        let began = Instant::now();
        let (mut rows, mut errors) = (Cow::Borrowed(&page.rows), Vec::new());
        for processor in &self.processors {
            let mut processed = self.apply(processor.as_ref(), &rows).await?;
            // Later, the columns that this processor saw may be gone.
            for error in &mut processed.errors {
                if let Some(index) = index_of(&rows, error.origin) {
                    self.redactor.scrub(&mut error.message, &rows, index);
                }
            }
            errors.extend(processed.errors);
            rows = Cow::Owned(processed.rows);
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
                Err(error) => tries.wait_after(error).await?,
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

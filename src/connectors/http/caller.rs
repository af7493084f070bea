//! Keeping `concurrency` calls in flight, across the chunks of a partition.

use std::{panic::resume_unwind, sync::Arc};

use async_trait::async_trait;
use serde_json::Value as Json;
use tokio::{
    sync::{Mutex, Semaphore},
    task::{JoinError, JoinSet},
};

use super::{
    answer::{Answer, Answers},
    endpoint::Endpoint,
    pacer::{Pacer, Pause},
    request::{Request, Requests},
};
use crate::{
    api::{HttpCall, HttpRole},
    connectors::{Context, Error, Processed, Processor, Result, RowError, Writer},
    record::{Chunk, Schema},
};

pub struct Caller {
    requests: Requests,
    shared: Arc<(Endpoint, Answers)>,
    is_batch: bool,
    output: Arc<Schema>,
    in_flight: Arc<Semaphore>,
    /// A chunk holds it until all of its calls have started, so that chunks end in order and not all at once.
    pacer: Mutex<Pacer>,
}

/// The calls for one chunk. Dropping it abandons those in flight.
#[derive(Default)]
pub struct Calls {
    running: JoinSet<Vec<(u32, Result<Answer>)>>,
    answers: Vec<(u32, Answer)>,
    errors: Vec<RowError>,
}

impl Caller {
    pub fn open(context: &Arc<Context>, call: &HttpCall, role: HttpRole, input: &Schema) -> Result<Self> {
        let (requests, answers) = (Requests::new(context, call, role, input)?, Answers::new(call, role));
        if let Some(taken) = answers.columns.iter().find(|column| input.find(&column.name).is_some()) {
            return Err(Error::fatal(format!("the record has a column {:?} already", taken.name)));
        }
        let pause = Pause::new();
        let endpoint = Endpoint::new(call, call.method(role), requests.secrets(), pause.clone())?;
        let concurrency = context.assignment.step.chunk().and_then(|chunk| chunk.concurrency).unwrap_or(1);
        Ok(Self {
            requests,
            is_batch: call.batch,
            output: Arc::new(Schema::new([input.columns.clone(), answers.columns.clone()].concat())),
            shared: Arc::new((endpoint, answers)),
            in_flight: Arc::new(Semaphore::new(concurrency.max(1) as usize)),
            pacer: Mutex::new(Pacer::new(context.clone(), call.rate_limit, pause)),
        })
    }

    /// Returns once the last of the rows' calls has started.
    pub async fn start(&self, rows: &Chunk) -> Result<Calls> {
        let (mut pacer, mut calls) = (self.pacer.lock().await, Calls::default());
        if self.is_batch {
            if let Some(request) = self.requests.for_batch(rows, &mut calls.errors)? {
                self.launch(request, &mut pacer, &mut calls).await?;
            }
            return Ok(calls);
        }
        for (row, origin) in rows.rows().zip(rows.origins()) {
            match self.requests.for_record(*origin, row) {
                Ok(request) => self.launch(request, &mut pacer, &mut calls).await?,
                Err(error) => calls.errors.push(error.of_row(*origin)?),
            }
        }
        Ok(calls)
    }

    /// Waits for the calls that were started for `rows`, and adds the answers to them.
    pub async fn collect(&self, rows: &Chunk, mut calls: Calls) -> Result<Processed> {
        let errors = calls.finish().await?;
        calls.answers.sort_by_key(|(origin, _)| *origin);
        let mut answers = calls.answers.into_iter().peekable();
        let mut output = Chunk::with_capacity(self.output.clone(), rows.len());
        for (row, origin) in rows.rows().zip(rows.origins()) {
            if let Some((_, Some(added))) = answers.next_if(|(answered, _)| answered == origin) {
                output.push(*origin, row.iter().cloned().chain(added));
            }
        }
        Ok(Processed { rows: output, errors })
    }

    async fn launch(&self, mut request: Request, pacer: &mut Pacer, calls: &mut Calls) -> Result<()> {
        let permit = self.in_flight.clone().acquire_owned().await.map_err(Error::fatal)?;
        pacer.wait().await;
        // Refused credentials end the chunk here, before they are tried for each of its records.
        while let Some(ended) = calls.running.try_join_next() {
            calls.note(ended)?;
        }
        let shared = self.shared.clone();
        calls.running.spawn(async move {
            let (_permit, (endpoint, answers)) = (permit, &*shared);
            let (origins, call) = (std::mem::take(&mut request.origins), endpoint.describe(&request));
            let read = endpoint.send(request).await.and_then(|it| answers.read(endpoint, &it, origins.len()));
            let results = read.unwrap_or_else(|error| vec![Err(error); origins.len()]);
            origins.into_iter().zip(results.into_iter().map(|it| it.map_err(|error| error.within(&call)))).collect()
        });
        Ok(())
    }
}

impl Calls {
    /// Waits for them all, and returns the records that failed.
    pub async fn finish(&mut self) -> Result<Vec<RowError>> {
        while let Some(ended) = self.running.join_next().await {
            self.note(ended)?;
        }
        self.errors.sort_by_key(|error| error.origin);
        Ok(std::mem::take(&mut self.errors))
    }

    fn note(&mut self, ended: Result<Vec<(u32, Result<Answer>)>, JoinError>) -> Result<()> {
        let results =
            ended.map_err(|error| error.try_into_panic().map_or_else(Error::fatal, |it| resume_unwind(it)))?;
        for (origin, result) in results {
            match result {
                Ok(answer) => self.answers.push((origin, answer)),
                Err(error) => self.errors.push(error.of_row(origin)?),
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Processor for Caller {
    fn schema(&self) -> Arc<Schema> {
        self.output.clone()
    }

    async fn process(&self, rows: &Chunk) -> Result<Processed> {
        let calls = self.start(rows).await?;
        self.collect(rows, calls).await
    }
}

#[async_trait]
impl Writer for Caller {
    async fn write(&mut self, rows: &Chunk) -> Result<Vec<RowError>> {
        self.start(rows).await?.finish().await
    }

    async fn flush(&mut self, _last: bool) -> Result<Json> {
        Ok(Json::Null)
    }
}

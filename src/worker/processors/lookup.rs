//! `lookup`: adds the columns of a query's row to each record.
//!
//! The answer for each key is cached, and the keys of a chunk that are not in the cache are asked for together.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use tokio::sync::Mutex;

use crate::{
    api::{self, ErrorClass, IfMissing},
    connectors::{self, Context, Error, Processed, Processor, Result, RowError},
    record::{Chunk, Schema, Value},
};

/// A cache that has grown past this is emptied before the next chunk.
const CACHE_BYTES: usize = 8 << 20;

pub struct Lookup {
    context: Arc<Context>,
    spec: api::Lookup,
    input: Arc<Schema>,
    /// The input's columns, and then the query's.
    output: Arc<Schema>,
    key: Vec<usize>,
    state: Mutex<State>,
}

struct State {
    /// None after an error, or a call that was cancelled.
    session: Option<Box<dyn connectors::Lookup>>,
    cache: HashMap<Vec<Value>, Answer>,
    cache_bytes: usize,
}

#[derive(Clone)]
enum Answer {
    Missing,
    Row(Vec<Value>),
    Error(ErrorClass, String),
}

impl Lookup {
    pub async fn open(context: &Arc<Context>, spec: &api::Lookup, input: Arc<Schema>) -> Result<Self> {
        let session = connectors::open_lookup(context, spec, &input).await?;
        let added = session.schema();
        if let Some(name) = added.names().find(|name| input.find(name).is_some()) {
            return Err(Error::fatal(format!(
                "the record has a column {name:?} already; give the lookup's another name"
            )));
        }
        let output = Arc::new(Schema::new([input.columns.clone(), added.columns.clone()].concat()));
        let key = session.key();
        let state = Mutex::new(State { session: Some(session), cache: HashMap::new(), cache_bytes: 0 });
        Ok(Self { context: context.clone(), spec: spec.clone(), input, output, key, state })
    }

    fn key_of<'a>(&self, row: &[Value], buffer: &'a mut Vec<Value>) -> &'a [Value] {
        buffer.clear();
        buffer.extend(self.key.iter().map(|column| row[*column].clone()));
        buffer
    }

    /// Puts the answer for each of `rows` into the cache.
    async fn fill(&self, state: &mut State, rows: &Chunk) -> Result<()> {
        if state.cache_bytes > CACHE_BYTES {
            (state.cache, state.cache_bytes) = (HashMap::new(), 0);
        }
        let (mut buffer, mut asked) = (Vec::new(), HashSet::new());
        let unknown = rows.take((0..rows.len()).filter(|index| {
            let key = self.key_of(rows.row(*index), &mut buffer);
            !state.cache.contains_key(key) && asked.insert(key.to_vec())
        }));
        let mut parts = Vec::from_iter((!unknown.is_empty()).then_some(unknown));
        while let Some(mut part) = parts.pop() {
            let answers = match self.fetch(state, &part).await {
                Ok(found) => answers(&part, &found),
                // One record's value can fail the query for all: halve them until it is alone.
                Err(Error { class: Some(class), message, .. }) if !class.is_transient() => {
                    if part.len() > 1 {
                        parts.extend([part.split_off(part.len() / 2), part]);
                        continue;
                    }
                    vec![Answer::Error(class, message)]
                }
                Err(error) => return Err(error.within("lookup")),
            };
            for (row, answer) in part.rows().zip(answers) {
                let key = self.key_of(row, &mut buffer).to_vec();
                let found = if let Answer::Row(found) = &answer { found.as_slice() } else { &[] };
                state.cache_bytes += 2 * size_of::<(Vec<Value>, Answer)>()
                    + key.iter().chain(found).map(Value::byte_size).sum::<usize>();
                state.cache.insert(key, answer);
            }
        }
        Ok(())
    }

    async fn fetch(&self, state: &mut State, records: &Chunk) -> Result<Chunk> {
        let mut session = match state.session.take() {
            Some(session) => session,
            None => connectors::open_lookup(&self.context, &self.spec, &self.input).await?,
        };
        let found = session.fetch(records).await;
        let is_sound = found.as_ref().err().is_none_or(|error| error.class.is_some_and(|class| !class.is_transient()));
        state.session = is_sound.then_some(session);
        found
    }

    fn missing(&self, row: &[Value]) -> String {
        let key = self.key.iter().map(|column| format!(" {}={}", self.input.columns[*column].name, row[*column]));
        let key = key.collect::<Vec<_>>().join(",");
        format!("the lookup found no row{}{key}", if key.is_empty() { "" } else { " for" })
    }
}

/// One for each of `records`.
fn answers(records: &Chunk, found: &Chunk) -> Vec<Answer> {
    let mut answers = vec![Answer::Missing; records.len()];
    for (row, origin) in found.rows().zip(found.origins()) {
        if let Some(index) = records.index_of(*origin) {
            answers[index] = match answers[index] {
                Answer::Missing => Answer::Row(row.to_vec()),
                _ => Answer::Error(ErrorClass::Data, "the lookup found more than one row".to_owned()),
            };
        }
    }
    answers
}

#[async_trait]
impl Processor for Lookup {
    fn schema(&self) -> Arc<Schema> {
        self.output.clone()
    }

    async fn process(&self, input: &Chunk) -> Result<Processed> {
        let mut state = self.state.lock().await;
        self.fill(&mut state, input).await?;
        let (mut rows, mut errors) = (Chunk::with_capacity(self.schema(), input.len()), Vec::new());
        let (nulls, mut buffer) = (vec![Value::Null; rows.width() - input.width()], Vec::new());
        for (row, &origin) in input.rows().zip(input.origins()) {
            match (&state.cache[self.key_of(row, &mut buffer)], self.spec.if_missing) {
                (Answer::Row(found), _) => rows.push(origin, row.iter().chain(found).cloned()),
                (Answer::Missing, IfMissing::Keep) => rows.push(origin, row.iter().chain(&nulls).cloned()),
                (Answer::Missing, IfMissing::Filter) => {}
                (Answer::Missing, IfMissing::Fail) => {
                    errors.push(RowError::new(origin, ErrorClass::Validation, self.missing(row)))
                }
                (Answer::Error(class, message), _) => errors.push(RowError::new(origin, *class, message)),
            }
        }
        Ok(Processed { rows, errors })
    }
}

//! The registry of custom parts, and how they are opened.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use serde_json::Value as Json;

use super::{
    Listener, Partitioner, Setup, Tasklet,
    guards::{GuardedProcessor, GuardedReader},
};
use crate::{
    api::{Custom, Delivery},
    connectors::{Context, Error, Processor, Reader, Result, Writer},
    expr::{ExprError, Variables},
    protocol::Partition,
    record::Schema,
};

static REGISTERED: OnceLock<Parts> = OnceLock::new();

type Factory<A, T> = Box<dyn Fn(Setup, A) -> BoxFuture<'static, Result<Box<T>>> + Send + Sync>;
type SchemaAndState = (Arc<Schema>, Option<Json>);

/// What a worker adds to the built-in parts, by name. Give it to [`crate::main`].
#[derive(Default)]
pub struct Parts {
    readers: BTreeMap<String, Factory<Option<Json>, dyn Reader>>,
    processors: BTreeMap<String, Factory<Arc<Schema>, dyn Processor>>,
    writers: BTreeMap<String, Factory<SchemaAndState, dyn Writer>>,
    tasklets: BTreeMap<String, Box<dyn Tasklet>>,
    partitioners: BTreeMap<String, Box<dyn Partitioner>>,
    pub(super) listeners: Vec<Box<dyn Listener>>,
}

impl Parts {
    /// `open` gets the position of the last page that was committed, if one was.
    pub fn reader<R: Reader + 'static, F: Future<Output = Result<R>> + Send + 'static>(
        mut self,
        name: &str,
        open: impl Fn(Setup, Option<Json>) -> F + Send + Sync + 'static,
    ) -> Self {
        let boxed = move |setup, position| open(setup, position).map_ok(|it| Box::new(it) as Box<dyn Reader>).boxed();
        self.readers.insert(name.to_owned(), Box::new(boxed));
        self
    }

    /// `open` gets the schema of the records that it is to process.
    pub fn processor<P: Processor + 'static, F: Future<Output = Result<P>> + Send + 'static>(
        mut self,
        name: &str,
        open: impl Fn(Setup, Arc<Schema>) -> F + Send + Sync + 'static,
    ) -> Self {
        let boxed = move |setup, input| open(setup, input).map_ok(|it| Box::new(it) as Box<dyn Processor>).boxed();
        self.processors.insert(name.to_owned(), Box::new(boxed));
        self
    }

    /// `open` gets the schema of the records, and the state from the last flush that was committed, if one was.
    pub fn writer<W: Writer + 'static, F: Future<Output = Result<W>> + Send + 'static>(
        mut self,
        name: &str,
        open: impl Fn(Setup, Arc<Schema>, Option<Json>) -> F + Send + Sync + 'static,
    ) -> Self {
        let boxed = move |setup, (schema, state): SchemaAndState| {
            open(setup, schema, state).map_ok(|it| Box::new(it) as Box<dyn Writer>).boxed()
        };
        self.writers.insert(name.to_owned(), Box::new(boxed));
        self
    }

    pub fn tasklet(mut self, name: &str, tasklet: impl Tasklet + 'static) -> Self {
        self.tasklets.insert(name.to_owned(), Box::new(tasklet));
        self
    }

    pub fn partitioner(mut self, name: &str, partitioner: impl Partitioner + 'static) -> Self {
        self.partitioners.insert(name.to_owned(), Box::new(partitioner));
        self
    }

    pub fn listener(mut self, listener: impl Listener + 'static) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    /// Makes them this process's.
    pub(crate) fn register(self) {
        REGISTERED.get_or_init(|| self);
    }
}

pub(super) fn registered() -> &'static Parts {
    REGISTERED.get_or_init(Parts::default)
}

fn find<'a, T>(parts: &'a BTreeMap<String, T>, kind: &str, spec: &Custom) -> Result<&'a T> {
    parts.get(&spec.name).ok_or_else(|| {
        let unknown = ExprError::unknown(&format!("custom {kind}"), &spec.name, parts.keys().map(String::as_str));
        Error::fatal(format!(
            "{unknown}. Run the worker that registers it; on a cluster, give its image in podTemplate"
        ))
    })
}

pub async fn open_reader(context: &Arc<Context>, spec: &Custom, position: Option<Json>) -> Result<Box<dyn Reader>> {
    let reader = find(&registered().readers, "reader", spec)?(Setup::new(context, spec), position).await?;
    let needs_positions = context.assignment.step.chunk().is_some_and(|chunk| chunk.resume);
    Ok(Box::new(GuardedReader { reader, needs_positions }))
}

pub async fn open_processor(context: &Arc<Context>, spec: &Custom, input: Arc<Schema>) -> Result<Box<dyn Processor>> {
    let processor = find(&registered().processors, "processor", spec)?(Setup::new(context, spec), input).await?;
    Ok(Box::new(GuardedProcessor(processor)))
}

pub async fn open_writer(
    context: &Arc<Context>,
    spec: &Custom,
    schema: &Arc<Schema>,
    state: Option<&Json>,
) -> Result<Box<dyn Writer>> {
    let open = find(&registered().writers, "writer", spec)?;
    let writer = open(Setup::new(context, spec), (schema.clone(), state.cloned())).await?;
    // Only the writer knows this, so validation cannot.
    let may_repeat = context.assignment.step.chunk().is_some_and(|chunk| chunk.delivery == Delivery::AtLeastOnce);
    if !writer.is_staged() && !may_repeat {
        return Err(Error::fatal(format!(
            "custom writer {:?} is not staged, so a crash may repeat a write; accept that with `delivery: atLeastOnce`",
            spec.name
        )));
    }
    Ok(writer)
}

pub async fn run_tasklet(context: &Arc<Context>, spec: &Custom) -> Result<Variables> {
    find(&registered().tasklets, "tasklet", spec)?.run(&Setup::new(context, spec)).await
}

pub async fn partition(context: &Arc<Context>, spec: &Custom) -> Result<Vec<Partition>> {
    let entries = find(&registered().partitioners, "partitioner", spec)?.partition(&Setup::new(context, spec)).await?;
    Ok(entries.into_iter().map(|values| Partition { values, ..Partition::default() }).collect())
}

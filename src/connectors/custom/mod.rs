//! The parts that a custom worker image registers, and that a manifest names under `custom`.

mod guards;
mod listener;
mod parts;

use std::sync::Arc;

use async_trait::async_trait;
pub use listener::{Listener, has_listeners, notify};
pub use parts::{Parts, open_processor, open_reader, open_writer, partition, run_tasklet};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::{Context, Error, Result};
use crate::{
    api::{Credential, Custom},
    expr::{ExprError, Variables},
    record::Value,
};

/// A step that does one thing, in place of a chunk loop.
#[async_trait]
pub trait Tasklet: Send + Sync {
    /// Returns what to put into the job context. After a crash, a stop or a transient error it runs again from its
    /// start; a stop drops the future.
    async fn run(&self, setup: &Setup) -> Result<Variables>;
}

/// Splits a step. It runs once for an instance, and a restart uses the stored result.
#[async_trait]
pub trait Partitioner: Send + Sync {
    /// One entry for each partition. Its keys become `partition.KEY` variables.
    async fn partition(&self, setup: &Setup) -> Result<Vec<Variables>>;
}

/// What a part knows of its job.
#[derive(Clone)]
pub struct Setup {
    context: Arc<Context>,
    config: Option<Json>,
}

impl Setup {
    fn new(context: &Arc<Context>, spec: &Custom) -> Self {
        Self { context: context.clone(), config: spec.config.clone().map(|config| config.0) }
    }

    pub fn step_name(&self) -> &str {
        &self.context.assignment.step.name
    }

    /// The part's `config`.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(self.config.as_ref().unwrap_or(&json!({})))
            .map_err(|error| Error::fatal(error).within("config"))
    }

    /// A parameter such as `day`, or any other variable, such as `partition.name` or `context.total`.
    pub fn variable(&self, name: &str) -> Result<&Value> {
        let variables = &self.context.assignment.variables;
        let unknown = || Error::fatal(ExprError::unknown("variable", name, variables.keys().map(String::as_str)));
        variables.get(name).ok_or_else(unknown)
    }

    /// The URL of one of the part's `connections`, with its user name and password in it.
    pub fn connection_url(&self, name: &str) -> Result<String> {
        let connection = self.context.connection(name)?;
        let unusable = || Error::fatal(format!("the URL of connection {name:?} cannot hold its credentials"));
        let text = self.context.url(connection)?;
        let credentials =
            [Credential::Username, Credential::Password].map(|it| self.context.credential(connection, it));
        if credentials.iter().all(Option::is_none) {
            return Ok(text);
        }
        // The URL escapes all but the percent sign by itself.
        let [username, password] = credentials.map(|text| text.map(|text| text.replace('%', "%25")));
        let mut url = url::Url::parse(&text).map_err(|_| unusable())?;
        username.map_or(Ok(()), |username| url.set_username(&username)).map_err(|()| unusable())?;
        password.map_or(Ok(()), |password| url.set_password(Some(&password))).map_err(|()| unusable())?;
        Ok(url.into())
    }
}

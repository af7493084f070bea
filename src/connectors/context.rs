//! What every part of a step is opened with.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicU32},
};

use super::{Error, Result, sql::Spares};
use crate::{
    api::{Connection, Credential},
    protocol::{Assignment, Control},
};

/// It has no `Debug`, because it holds passwords.
pub struct Context {
    pub assignment: Assignment,
    /// Given by `tranche run`. It wins over the process's environment.
    pub environment: BTreeMap<String, String>,
    pub control: Arc<dyn Control>,
    /// Shared by all the attempts of one worker.
    pub spares: Spares,
    /// The last [`crate::protocol::Reply::Shares`].
    pub shares: Arc<AtomicU32>,
}

impl Context {
    pub fn connection(&self, name: &str) -> Result<&Connection> {
        let found = self.assignment.connections.iter().find(|connection| connection.name == name);
        found.ok_or_else(|| Error::fatal(format!("there is no connection named {name:?}")))
    }

    /// A connection's URL, which may hold a password.
    pub fn url(&self, connection: &Connection) -> Result<String> {
        let url = self.credential(connection, Credential::Url).or_else(|| connection.url.clone());
        url.map(|url| url.trim().to_owned()).ok_or_else(|| {
            let (name, variable) = (&connection.name, connection.variable(Credential::Url));
            Error::fatal(format!("connection {name:?} has no URL: pass --connection {name}=URL, or set {variable}"))
        })
    }

    /// A user name or a password from here replaces the URL's.
    pub fn credential(&self, connection: &Connection, credential: Credential) -> Option<String> {
        self.variable(&connection.variable(credential))
    }

    /// Whether the step keeps some columns out of messages.
    pub fn redacts(&self) -> bool {
        self.assignment.step.chunk().and_then(|chunk| chunk.skip.as_ref()).is_some_and(|skip| !skip.redact.is_empty())
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.environment.get(name).cloned().or_else(|| std::env::var(name).ok())
    }
}

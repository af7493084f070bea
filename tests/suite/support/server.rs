//! A database server that one test has to itself, and so may crash.

use std::process::Command;

use super::{Database, Kind, output_of, project_path, service};

pub struct Server {
    kind: Kind,
    state: String,
    url: String,
}

impl Server {
    /// `None`, and the test is recorded as skipped, where the shared server of that kind is missing too.
    pub fn start(kind: Kind) -> Option<Server> {
        service(&kind.variable())?;
        // Inside the shared state, so that `services down` stops it even if the test is killed.
        let state = format!("{}/own-{:08x}", service("TRANCHE_TEST_SERVICES")?, rand::random::<u32>());
        let mut server = Server { kind, state, url: String::new() };
        server.recover();
        let variables = std::fs::read_to_string(format!("{}/{}/env", server.state, kind.name())).unwrap();
        server.url = variables.trim().split_once('=').unwrap().1.into();
        Some(server)
    }

    pub fn database(&self) -> Database {
        Database::on_server(self.kind, &self.url)
    }

    /// Ends it with no clean shutdown. Sessions from before need a `disconnect`.
    pub fn crash(&self) {
        output_of(self.services("crash").arg(self.kind.name()));
    }

    /// Starts it again on the same port, and waits until it answers.
    pub fn recover(&self) {
        output_of(self.services("up").arg(self.kind.name()));
    }

    fn services(&self, verb: &str) -> Command {
        let mut command = Command::new(project_path("scripts/services"));
        command.env("TRANCHE_TEST_SERVICES", &self.state).arg(verb);
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.services("down").output();
    }
}

//! A server that one test has to itself, and so may crash.

use std::process::Command;

use super::{Database, Kind, output_of, project_path, service};

pub struct Server {
    name: String,
    state: String,
    url: String,
}

impl Server {
    /// `None`, and the test is recorded as skipped, where the shared server of that kind is missing too.
    pub fn start(kind: Kind) -> Option<Server> {
        Server::named(&kind.name())
    }

    /// By its name in `scripts/services`.
    pub fn named(name: &str) -> Option<Server> {
        service(&format!("TRANCHE_TEST_{}", name.to_uppercase()))?;
        // Inside the shared state, so that `services down` stops it even if the test is killed.
        let state = format!("{}/own-{:08x}", service("TRANCHE_TEST_SERVICES")?, rand::random::<u32>());
        let mut server = Server { name: name.into(), state, url: String::new() };
        server.recover();
        let variables = std::fs::read_to_string(format!("{}/{name}/env", server.state)).unwrap();
        server.url = variables.lines().next().unwrap().split_once('=').unwrap().1.into();
        Some(server)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn database(&self) -> Database {
        let kinds = [Kind::Postgres, Kind::MySql, Kind::MariaDb];
        Database::on_server(kinds.into_iter().find(|kind| kind.name() == self.name).unwrap(), &self.url)
    }

    /// Ends it with no clean shutdown. Sessions from before need a `disconnect`.
    pub fn crash(&self) {
        output_of(self.services("crash").arg(&self.name));
    }

    /// Starts it again on the same port, and waits until it answers.
    pub fn recover(&self) {
        output_of(self.services("up").arg(&self.name));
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

//! A port of the operator's Service, forwarded to this machine.

use super::{SYSTEM, client};
use crate::support::{Process, wait_for};

pub struct Forward {
    origin: String,
    _process: Process,
}

impl Forward {
    /// The worker API, the history and the dashboard.
    pub fn api() -> Forward {
        Forward::open("https", ":443")
    }

    pub fn metrics() -> Forward {
        Forward::open("http", ":8080")
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    fn open(scheme: &str, port: &str) -> Forward {
        let arguments = ["-n", SYSTEM, "port-forward", "--address=127.0.0.1", "service/tranche", port];
        let process = Process::start(client("kubectl").args(arguments));
        let address = wait_for("a forwarded port", || Some(process.stdout().split(' ').nth(2)?.to_owned()));
        Forward { origin: format!("{scheme}://{address}"), _process: process }
    }
}

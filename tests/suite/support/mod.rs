//! What the tests stand on: real databases, the binary, and ways to break both.

pub mod browser;
pub mod bucket;
pub mod cluster;
pub mod copy;
pub mod database;
pub mod proxy;
pub mod receiver;
pub mod server;
pub mod settlement;
pub mod web;
pub mod workspace;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

pub use bucket::Bucket;
pub use database::{Database, Kind, Session};
pub use proxy::{Cut, Proxy};
pub use server::Server;
pub use workspace::{Outcome, Process, Workspace};

/// How long a condition may take on a machine under heavy load. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// A path in the checkout.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Loads the example's data, and gives a workspace and the manifest.
pub fn example(name: &str, database: &Database) -> (Workspace, String) {
    let read =
        |extension| std::fs::read_to_string(project_path(&format!("examples/{name}/{name}.{extension}"))).unwrap();
    database.execute(&read("sql"));
    (Workspace::new().connection("shop", &database.url), read("yaml"))
}

/// The value of a service's variable. If it is not set, the calling test is recorded as skipped and should return.
pub fn service(variable: &str) -> Option<String> {
    let value = env::var(variable).ok();
    if value.is_none() {
        let line = format!("skipped {}: {variable} is not set\n", thread::current().name().unwrap_or("a test"));
        match env::var("TRANCHE_TEST_SKIPPED") {
            Ok(list) => OpenOptions::new().create(true).append(true).open(list).unwrap().write_all(line.as_bytes()),
            // Unlike `eprint!`, this gets past the harness, which hides the output of a test that passes.
            Err(_) => std::io::stderr().write_all(line.as_bytes()),
        }
        .unwrap();
    }
    value
}

/// The address that servers started by a test listen on. Pods reach it too.
pub fn host() -> String {
    env::var("TRANCHE_TEST_HOST").unwrap_or_else(|_| "127.0.0.1".into())
}

/// A number from the environment, for tests that have a longer form.
pub fn setting(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// Polls until `probe` finds something, and returns it.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        // Quick at first, to catch short-lived states; then slower, to leave the processor to what is awaited.
        thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(500)));
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Runs a program that must succeed, and returns what it printed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// Waits for a future from synchronous code, whether or not the caller is itself inside a runtime.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> = std::sync::LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
    });
    thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join().unwrap())
}

/// Makes tests of functions that take a `&Database`, one for each of the listed kinds:
/// `on_databases!([postgres: Postgres, sqlite: Sqlite], a_null_key_loses_no_row);`
#[macro_export]
macro_rules! on_databases {
    ($kinds:tt, $($body:ident),+ $(,)?) => { $($crate::on_databases!(@each $kinds $body);)+ };
    (@each [$($name:ident: $kind:ident),+] $body:ident) => {
        mod $body {
            $(#[test]
            fn $name() {
                if let Some(database) = $crate::support::Database::fresh($crate::support::Kind::$kind) {
                    super::$body(&database);
                }
            })+
        }
    };
}

/// `on_databases!` for PostgreSQL, MySQL, MariaDB and SQLite.
#[macro_export]
macro_rules! on_every_database {
    ($($body:ident),+ $(,)?) => {
        $crate::on_databases!([postgres: Postgres, mysql: MySql, mariadb: MariaDb, sqlite: Sqlite], $($body),+);
    };
}

/// `on_databases!` for PostgreSQL, MySQL and MariaDB.
#[macro_export]
macro_rules! on_every_server {
    ($($body:ident),+ $(,)?) => {
        $crate::on_databases!([postgres: Postgres, mysql: MySql, mariadb: MariaDb], $($body),+);
    };
}

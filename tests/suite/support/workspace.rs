//! The `tranche` binary, run in a folder of its own. Its default repository lives there, so a second run restarts
//! the first.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::{Database, Session, output_of, wait_for};

pub struct Workspace {
    folder: TempDir,
    /// Added to every `tranche run`.
    options: Vec<String>,
}

impl Default for Workspace {
    fn default() -> Workspace {
        Workspace { folder: TempDir::new().unwrap(), options: Vec::new() }
    }
}

impl Workspace {
    /// The repository that `tranche run` makes here by default.
    pub fn own_repository(&self) -> Session {
        Session::open(&format!("sqlite:{}", self.path(".tranche/repository.db").display()))
    }

    pub fn new() -> Workspace {
        Workspace::default()
    }

    /// Gives every run `--connection NAME=URL`.
    pub fn connection(mut self, name: &str, url: &str) -> Workspace {
        self.options.extend(["--connection".into(), format!("{name}={url}")]);
        self
    }

    /// Gives every run `--repository URL`.
    pub fn repository(mut self, database: &Database) -> Workspace {
        self.options.extend(["--repository".into(), database.url.clone()]);
        self
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// `tranche run job.yaml -o json`, to its end.
    #[track_caller]
    pub fn run(&self, manifest: &str) -> Outcome {
        self.spawn(manifest, &[]).wait()
    }

    /// Starts `tranche run job.yaml -o json ARGS`.
    pub fn spawn(&self, manifest: &str, args: &[&str]) -> Process {
        self.write("job.yaml", manifest);
        Process::start(self.command(&["run", "job.yaml", "-o", "json"]).args(&self.options).args(args))
    }

    /// `tranche validate`.
    #[track_caller]
    pub fn validate(&self, manifest: impl AsRef<[u8]>) -> Outcome {
        self.write("job.yaml", manifest);
        self.tranche(&["validate", "job.yaml"])
    }

    /// `tranche ARGS`, to its end.
    #[track_caller]
    pub fn tranche(&self, args: &[&str]) -> Outcome {
        Process::start(&mut self.command(args)).wait()
    }

    /// For `Process::start`, when a test needs to set the environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
        command.args(args).current_dir(self.folder.path());
        // Never the user's own cluster.
        command.env("KUBECONFIG", self.path("no-kubeconfig")).env_remove("KUBERNETES_SERVICE_HOST");
        command
    }
}

/// A running program, which is killed with this value.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Process {
        // Files, because a full pipe would stall the program.
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let to = |file: &NamedTempFile| File::try_clone(file.as_file()).unwrap();
        let child = command.stdin(Stdio::null()).stdout(to(&stdout)).stderr(to(&stderr)).spawn().unwrap();
        Process { child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends `STOP` to freeze it, `CONT` to thaw it, `TERM`, `INT` and so on.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        output_of(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]));
    }

    /// SIGKILL. The outcome has no exit code, unless the program had ended by itself.
    pub fn kill(mut self) -> Outcome {
        self.child.kill().unwrap();
        self.wait()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        printed(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        printed(&self.stderr)
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let code = wait_for("the program to end", || self.child.try_wait().unwrap()).code();
        let stdout = self.stdout();
        Outcome { code, status: serde_json::from_str(&stdout).unwrap_or_default(), stdout, stderr: self.stderr() }
    }
}

fn printed(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("stderr of process {}:\n{}", self.id(), self.stderr());
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Standard output as JSON, or null.
    pub status: Value,
}

impl Outcome {
    /// Asserts the exit code: 0 completed, 1 failed, 2 invalid, 3 stopped.
    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream has this text.
    #[track_caller]
    pub fn says(self, part: &str) -> Outcome {
        let found = self.stdout.contains(part) || self.stderr.contains(part);
        assert!(found, "expected {part:?} in stdout:\n{}\nor stderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn step(&self, name: &str) -> &Value {
        step(&self.status, name)
    }

    /// A step's read, written, filtered and skipped.
    #[track_caller]
    pub fn counts(&self, name: &str) -> [i64; 4] {
        counts(&self.status, name)
    }
}

/// A step's entry in a status.
#[track_caller]
pub fn step<'a>(status: &'a Value, name: &str) -> &'a Value {
    let found = status["steps"].as_array().into_iter().flatten().find(|step| step["name"] == name);
    found.unwrap_or_else(|| panic!("no step {name} in {status:#}"))
}

/// A step's read, written, filtered and skipped in a status.
#[track_caller]
pub fn counts(status: &Value, name: &str) -> [i64; 4] {
    let step = step(status, name);
    ["read", "written", "filtered", "skipped"].map(|count| step[count].as_i64().unwrap_or(0))
}

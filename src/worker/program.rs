//! A user's program as a child process.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::Stdio,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStdin, ChildStdout, Command},
    task::JoinSet,
};

use crate::protocol::Invocation;

const TAIL_BYTES: usize = 1000;
/// A process that has left the group may keep the log's pipe open for ever.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// A shell gives this plus its number as the exit code of a program that a signal ended.
pub const SIGNALLED: i32 = 128;

/// Dropping it kills the program, and whatever that has started.
pub struct Program {
    child: Child,
    group: i32,
    tail: Arc<Mutex<Vec<u8>>>,
    relays: JoinSet<()>,
}

impl Program {
    /// Its standard error goes to this process's. So does its output, unless that is taken with [`Program::pipes`].
    pub fn start(invocation: &Invocation) -> Result<Self, String> {
        let mut words = invocation.command.iter().chain(&invocation.args);
        let name = words.next().ok_or("there is no command to run")?;
        let mut command = Command::new(name);
        command.args(words).envs(&invocation.environment);
        // In a group of its own, it does not get the Ctrl-C that asks for a stop after the current chunk.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(target_os = "linux")]
        // SAFETY: prctl is a plain system call, which may be made between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let mut child = command.spawn().map_err(|error| format!("cannot start {name:?}: {error}"))?;
        let group = child.id().ok_or("the program has no process id")?.cast_signed();
        let stderr = child.stderr.take();
        let mut program = Self { child, group, tail: Arc::default(), relays: JoinSet::new() };
        program.relay(stderr);
        Ok(program)
    }

    pub fn pipes(&mut self) -> Option<(ChildStdin, ChildStdout)> {
        self.child.stdin.take().zip(self.child.stdout.take())
    }

    /// Its exit code, as a shell would give it.
    pub async fn wait(&mut self) -> io::Result<i32> {
        let stdout = self.child.stdout.take();
        self.relay(stdout);
        let status = self.child.wait().await?;
        Ok(status.code().unwrap_or_else(|| SIGNALLED + status.signal().unwrap_or_default()))
    }

    pub fn terminate(&self) {
        self.signal(libc::SIGTERM);
    }

    /// Kills what is left of it, and gives the end of its log.
    pub async fn last_words(mut self) -> String {
        self.signal(libc::SIGKILL);
        let _ = tokio::time::timeout(LAST_WORDS, std::mem::take(&mut self.relays).join_all()).await;
        String::from_utf8_lossy(&self.tail.lock().unwrap_or_else(PoisonError::into_inner)).trim().to_owned()
    }

    fn signal(&self, signal: i32) {
        // SAFETY: it takes no pointers. It fails only if the group has ended.
        unsafe { libc::killpg(self.group, signal) };
    }

    fn relay(&mut self, stream: Option<impl AsyncRead + Unpin + Send + 'static>) {
        let (Some(mut stream), tail) = (stream, self.tail.clone()) else { return };
        self.relays.spawn(async move {
            let (mut buffer, mut log) = (vec![0; 8 << 10], tokio::io::stderr());
            while let Ok(length @ 1..) = stream.read(&mut buffer).await {
                {
                    let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
                    tail.extend_from_slice(&buffer[..length]);
                    let excess = tail.len().saturating_sub(TAIL_BYTES);
                    tail.drain(..excess);
                }
                // Whether or not anyone reads the log, the program must not stall on it.
                let _ = log.write_all(&buffer[..length]).await;
            }
            let _ = log.flush().await;
        });
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
    }
}

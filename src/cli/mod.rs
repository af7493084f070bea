//! The command line.

mod backfill;
mod cluster;
mod control;
mod dead_letters;
mod follow;
mod history;
mod invocation;
mod logging;
mod logs;
mod manifests;
#[cfg(target_env = "gnu")]
mod memory;
mod outbox;
mod output;
mod progress;
mod run;
mod schedule;
mod source;
mod start;
mod status;
mod summary;
mod transport;
mod ui;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{
    api::{self, BatchJobStatus, Phase},
    operator, worker,
};

const LOCAL_REPOSITORY: &str = "sqlite:.tranche/repository.db";

const FAILED: u8 = 1;
const INVALID: u8 = 2;
const STOPPED: u8 = 3;
const TIMED_OUT: u8 = 4;

#[derive(Parser)]
#[command(name = "tranche", version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a manifest with no cluster. Run it again to restart it, also after a kill
    #[command(after_help = "Exits with 0 if the job completed, 1 if it failed, 2 if it is invalid, 3 if it stopped.")]
    Run(run::Run),
    /// Report every mistake in manifests, with its line
    Validate {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Print the next slots of a manifest's schedule
    Schedule(schedule::Schedule),
    /// Start a run of a definition now, and print its name
    Start(start::Start),
    /// Run a definition's past slots. Those that have completed are not run again
    Backfill(backfill::Backfill),
    /// List the records that a job has skipped
    DeadLetters(dead_letters::DeadLetters),
    /// List the notifications that have not been delivered
    Outbox(outbox::Outbox),
    /// Show how a BatchJob stands and why, or list them all
    Status(status::Status),
    /// Wait until a run ends, and exit with its result
    #[command(
        after_help = "Exits with 0 if the run completed, 1 if it failed, 2 if it is invalid, 3 if it stopped, 4 at the timeout."
    )]
    Wait(follow::Wait),
    /// Print the logs of all of a run's pods
    Logs(logs::Logs),
    /// Stop a run after its current chunk, or pause a schedule
    Stop(control::Target),
    /// Go on from where a run failed, stopped or paused, or resume a schedule
    Restart(control::Restart),
    /// Do a finished run's work again, as a new instance
    Rerun(control::Rerun),
    /// Give a run up for good
    Abandon(control::Target),
    /// List executions, newest first, also of BatchJobs that have been deleted
    History(history::Executions),
    /// List who started, stopped, restarted or abandoned what
    Journal(history::Journal),
    /// Serve the dashboard on this machine
    Ui(ui::Ui),
    /// Print a script that completes these commands in a shell
    Completion { shell: clap_complete::Shell },
    /// Print the JSON Schema of a BatchJob, for editors
    Schema {
        /// Print the field reference in its place
        #[arg(long)]
        markdown: bool,
    },
    /// Print the CustomResourceDefinition
    Crds,
    /// Run the operator, as the Helm chart does
    Operator(operator::Settings),
    /// Run a worker, as the operator's Jobs do
    Worker,
    /// Remove the finalizer from the pods of an operator that is gone, as uninstalling the chart does
    ReleasePods {
        /// The operator's name
        #[arg(long)]
        name: String,
        /// The namespace that it ran in
        #[arg(long)]
        namespace: String,
    },
    /// Copy this program, as the init container of a step with an `exec` image does
    #[command(hide = true)]
    CopySelf { to: PathBuf },
}

pub fn main() -> ExitCode {
    let Some(command) = invocation::parse() else { return ExitCode::SUCCESS };
    let is_pod = matches!(command, Command::Operator(_) | Command::Worker);
    #[cfg(target_env = "gnu")]
    memory::tune(is_pod);
    logging::start(is_pod);
    // It fails only if there is a provider already.
    #[expect(deprecated, reason = "the database and Kubernetes clients use ring too, and one TLS stack is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(command.run());
        runtime.shutdown_background();
        result
    });
    let result = result.or_else(|error| output::forgive_closed_pipe(error).map(|()| ExitCode::SUCCESS));
    result.unwrap_or_else(|error| {
        eprintln!("tranche: {error:#}");
        ExitCode::from(FAILED)
    })
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(run) => return run.run(stop_on_signal()?).await,
            Self::Validate { files } => return Ok(manifests::validate(&files)),
            Self::Schedule(schedule) => return schedule.run(),
            Self::Start(start) => return start.run().await,
            Self::Backfill(backfill) => return backfill.run().await,
            Self::DeadLetters(command) => command.run().await?,
            Self::Outbox(outbox) => return outbox.run().await,
            Self::Status(status) => return status.run().await,
            Self::Wait(wait) => return wait.run().await,
            Self::Logs(logs) => logs.run().await?,
            Self::Stop(target) => return target.stop().await,
            Self::Restart(restart) => return restart.run().await,
            Self::Rerun(rerun) => return rerun.run().await,
            Self::Abandon(target) => return target.abandon().await,
            Self::History(executions) => executions.run().await?,
            Self::Journal(journal) => journal.run().await?,
            Self::Ui(ui) => ui.run(stop_on_signal()?).await?,
            Self::Completion { shell } => output::print(&invocation::completion_script(shell))?,
            Self::Schema { markdown: false } => output::print_json(&api::json_schema())?,
            Self::Schema { markdown: true } => output::print(&api::field_reference())?,
            Self::Crds => output::print(&serde_saphyr::to_string(&api::crd())?)?,
            Self::Operator(settings) => operator::run(settings, stop_on_signal()?).await?,
            Self::ReleasePods { name, namespace } => operator::release_all(&name, &namespace).await?,
            Self::CopySelf { to } => drop(std::fs::copy(std::env::current_exe()?, to)?),
            Self::Worker => {
                let control = std::sync::Arc::new(worker::HttpControl::from_environment()?);
                worker::run(control, Default::default(), stop_on_signal()?).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Refuses what the user gave.
fn invalid(why: impl std::fmt::Display) -> ExitCode {
    eprintln!("tranche: {why}");
    ExitCode::from(INVALID)
}

/// What a run's result is to a script.
fn exit_code(status: &BatchJobStatus) -> ExitCode {
    ExitCode::from(match status.phase {
        Some(Phase::Completed) => 0,
        Some(Phase::Failed) if status.instance_id.is_none() => INVALID,
        Some(Phase::Failed | Phase::Abandoned) => FAILED,
        _ => STOPPED,
    })
}

/// The first SIGTERM or SIGINT asks for a clean stop. The second ends the process, which is just as safe.
fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let asked = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if asked.is_cancelled() {
                std::process::exit(STOPPED.into());
            }
            asked.cancel();
        }
    });
    Ok(stop)
}

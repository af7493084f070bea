//! The command line.

mod backfill;
mod cluster;
mod dead_letters;
mod manifests;
mod outbox;
mod progress;
mod run;
mod schedule;
mod start;
mod summary;

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::{api, operator, worker};

const LOCAL_REPOSITORY: &str = "sqlite:.tranche/repository.db";

const FAILED: u8 = 1;
const INVALID: u8 = 2;
const STOPPED: u8 = 3;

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
    let command = Arguments::parse().command;
    start_logging(matches!(command, Command::Operator(_) | Command::Worker));
    // It fails only if there is a provider already.
    #[expect(deprecated, reason = "the database and Kubernetes clients use ring too, and one TLS stack is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(command.run());
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error: anyhow::Error| {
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
            Self::Crds => print!("{}", serde_saphyr::to_string(&api::crd())?),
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

/// Pods log JSON lines for collectors, and commands only their warnings.
fn start_logging(is_pod: bool) {
    let level = std::env::var("TRANCHE_LOG").unwrap_or_else(|_| if is_pod { "info" } else { "warn" }.to_owned());
    // Libraries log statements and headers at their lower levels, and those may hold secrets.
    let filter = EnvFilter::new(format!("error,tranche={level}"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if is_pod {
        logs.json().flatten_event(true).with_span_list(false).init();
    } else {
        logs.without_time().with_target(false).with_ansi(std::io::stderr().is_terminal()).init();
    }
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

//! Following a run to its end: `tranche wait`, `status --watch`, and the `--wait` of other commands.

use std::{io::IsTerminal, process::ExitCode};

use anyhow::{Context, bail};
use futures::StreamExt;
use kube::{
    ResourceExt,
    runtime::{WatchStreamExt, watcher},
};

use super::{
    TIMED_OUT,
    cluster::{Cluster, ClusterFlags},
    exit_code,
    output::{Output, forgive_closed_pipe, plain, print, print_json},
    progress::Progress,
};
use crate::{
    api::{BatchJob, BatchJobStatus, Duration, Phase},
    server::queries::Volumes,
};

#[derive(clap::Args)]
pub(super) struct Wait {
    /// A run, or a definition for its newest run
    name: String,
    /// Give up after this long, such as 90s or 2h
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Duration>,
    /// Print the final status in place of its message
    #[arg(short, long)]
    output: Option<Output>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Wait {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let cluster = self.cluster.connect().await?;
        let name = cluster.run_named(&self.name).await?.name_any();
        let patience = self.timeout.map_or(std::time::Duration::MAX, |timeout| timeout.0);
        let Ok(status) = tokio::time::timeout(patience, until_over(&cluster, &name, |_| {})).await else {
            eprintln!("tranche: {name} has not ended within the timeout");
            return Ok(ExitCode::from(TIMED_OUT));
        };
        let status = status?;
        let printed = match self.output {
            Some(Output::Json) => print_json(&status),
            None => print(&format!("{}\n", plain(&status.message))).map_err(Into::into),
        };
        printed.or_else(forgive_closed_pipe)?;
        Ok(exit_code(&status))
    }
}

/// The status, if it answers the current spec and nothing more will happen unless someone acts.
pub(super) fn outcome(job: &BatchJob) -> Option<&BatchJobStatus> {
    let status = job.status.as_ref().filter(|status| status.observed_generation == job.metadata.generation)?;
    let is_held = match status.phase? {
        // A run that its window has stopped goes on by itself.
        Phase::Stopped | Phase::Pending => job.spec.suspend || matches!(status.reason.as_str(), "Paused" | "Invalid"),
        phase => phase.is_finished(),
    };
    is_held.then_some(status)
}

async fn until_over(
    cluster: &Cluster,
    name: &str,
    mut show: impl FnMut(&BatchJobStatus),
) -> anyhow::Result<BatchJobStatus> {
    let mut changes = watcher::watch_object(cluster.batch_jobs(), name).default_backoff().boxed();
    loop {
        match changes.next().await.context("the watch has ended")? {
            Ok(Some(job)) => match outcome(&job) {
                Some(status) => return Ok(status.clone()),
                None => job.status.iter().for_each(&mut show),
            },
            Ok(None) => bail!("BatchJob {name:?} was deleted; `tranche history {name}` has what became of it"),
            Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
            ) if matches!(status.code, 401 | 403) => bail!("cannot watch BatchJob {name:?}: {}", status.message),
            Err(error) => tracing::warn!("{error}; trying again"),
        }
    }
}

/// Shows bars on a terminal, and otherwise a line for each change.
pub(super) async fn with_progress(cluster: &Cluster, run: &BatchJob) -> anyhow::Result<BatchJobStatus> {
    let (name, namespace) = (run.name_any(), cluster.namespace.clone());
    let asked = Volumes { namespace, job: run.spec.from.clone().unwrap_or_else(|| name.clone()) };
    let history = cluster.history.clone();
    // The estimate is better for knowing what the last run read, but nothing waits for that.
    let (tell, mut told) = tokio::sync::oneshot::channel();
    tokio::spawn(async move { tell.send(history.ask(&asked).await.unwrap_or_default()) });
    let (mut progress, mut printed) = (Progress::new(), String::new());
    let show = |status: &BatchJobStatus| {
        if let Ok(volumes) = told.try_recv() {
            progress.expect(volumes.into_iter().next().unwrap_or_default());
        }
        let steps = progress.show(status);
        let is_plain_sailing = status.reason == "Running" && !steps.is_empty();
        if is_plain_sailing && std::io::stderr().is_terminal() {
            return;
        }
        let news = if is_plain_sailing { steps.join("; ") } else { plain(&status.message) };
        if news != printed {
            progress.say(&news);
            printed = news;
        }
    };
    until_over(cluster, &name, show).await
}

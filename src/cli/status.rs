//! `tranche status`.

use std::process::ExitCode;

use anyhow::Context;
use indicatif::HumanCount;
use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
};
use serde::Serialize;

use super::{
    cluster::{Cluster, ClusterFlags},
    exit_code, follow,
    output::{self, Output, columns, plain, print, print_json, qualified},
    summary,
};
use crate::api::{BatchJob, BatchJobStatus, Phase, abridge, rough_duration};

const MESSAGE_LIMIT: usize = 100;

#[derive(clap::Args)]
pub(super) struct Status {
    /// A BatchJob. With none, all are listed
    name: Option<String>,
    /// Show progress until the run ends, and exit as `wait` does
    #[arg(short, long, requires = "name")]
    watch: bool,
    /// List the BatchJobs of all namespaces
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Print the status, or an array of them
    #[arg(short, long)]
    output: Option<Output>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Serialize)]
struct Listed {
    namespace: String,
    name: String,
    #[serde(skip)]
    from: Option<String>,
    #[serde(flatten)]
    status: BatchJobStatus,
}

impl Status {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let cluster = self.cluster.connect().await?;
        let Some(name) = &self.name else {
            let jobs = list(&cluster, self.all_namespaces).await?;
            match self.output {
                Some(Output::Json) => print_json(&jobs)?,
                None if jobs.is_empty() => eprintln!("No BatchJobs found."),
                None => print(&listing(&jobs, self.all_namespaces))?,
            }
            return Ok(ExitCode::SUCCESS);
        };
        if self.watch {
            return watch(&cluster, &cluster.run_named(name).await?, self.output).await;
        }
        let job = cluster.get(name).await?;
        let status = job.status.clone().unwrap_or_default();
        show(&job, &status, self.output)?;
        if job.spec.is_definition() && self.output.is_none() {
            let mut runs = list(&cluster, false).await?;
            runs.retain(|run| run.from.as_ref() == Some(name));
            print(&listing(&runs, false))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) async fn watch(cluster: &Cluster, run: &BatchJob, output: Option<Output>) -> anyhow::Result<ExitCode> {
    let status = follow::with_progress(cluster, run).await?;
    show(run, &status, output).or_else(output::forgive_closed_pipe)?;
    Ok(exit_code(&status))
}

fn show(job: &BatchJob, status: &BatchJobStatus, output: Option<Output>) -> anyhow::Result<()> {
    if output.is_some() {
        return print_json(status);
    }
    let (name, namespace) = (job.name_any(), job.namespace().unwrap_or_default());
    if status.phase.is_none() {
        return Ok(print(&format!(
            "{name}: the operator has not taken it up. Is it running, and does it watch {namespace}?\n"
        ))?);
    }
    let parameters: Vec<String> = status.parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let mut lines = vec![status.message.clone()];
    lines.extend((!parameters.is_empty()).then(|| format!("Parameters: {}", parameters.join(", "))));
    lines.extend(status.sla.map(|sla| format!("SLA: {:?}, due at {}", sla.state, output::time(sla.deadline))));
    lines.extend(status.next_schedule_time.map(|slot| format!("Next slot: {}", output::time(slot))));
    for failure in &status.failures {
        let place = [Some(&failure.step), failure.partition.as_ref(), failure.pod.as_ref()].into_iter().flatten();
        let place = place.map(String::as_str).collect::<Vec<_>>().join(", ");
        let is_told = status.message.contains(failure.message.trim_end_matches('.'));
        lines.push(if is_told { format!("Failed: {place}") } else { format!("Failed: {place}: {}", failure.message) });
    }
    if let (Some(1..), Some(instance)) = (status.skipped, status.instance_id) {
        let job = job.spec.from.as_ref().unwrap_or(&name);
        lines.push(format!("Skipped records: tranche dead-letters -n {namespace} {job} --instance {instance}"));
    }
    let needs_restart = match status.phase {
        Some(Phase::Failed) => job.spec.restartable,
        Some(Phase::Stopped) => status.reason != "OutsideWindow",
        _ => false,
    };
    if needs_restart && status.instance_id.is_some() {
        lines.push(format!("To go on: tranche restart -n {namespace} {name}"));
    }
    let notes: String = lines.iter().map(|line| plain(line) + "\n").collect();
    Ok(print(&(summary::table(&name, status) + &notes))?)
}

/// Untyped, so that a BatchJob whose spec cannot be read is listed too, with the reason.
async fn list(cluster: &Cluster, all_namespaces: bool) -> anyhow::Result<Vec<Listed>> {
    let (client, kind) = (cluster.client.clone(), ApiResource::erase::<BatchJob>(&()));
    let api: Api<DynamicObject> = match all_namespaces {
        true => Api::all_with(client, &kind),
        false => Api::namespaced_with(client, &cluster.namespace, &kind),
    };
    let listed = |job: DynamicObject| Listed {
        namespace: job.namespace().unwrap_or_default(),
        name: job.name_any(),
        from: job.data["spec"]["from"].as_str().map(str::to_owned),
        status: serde_json::from_value(job.data["status"].clone()).unwrap_or_default(),
    };
    Ok(api.list(&ListParams::default()).await.context("cannot list BatchJobs")?.into_iter().map(listed).collect())
}

fn listing(jobs: &[Listed], is_mixed: bool) -> String {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let rows = jobs.iter().map(|Listed { namespace, name, status, .. }| {
        let took = status.start_time.map(|start| start.duration_until(status.end_time.unwrap_or_else(Timestamp::now)));
        let [read, written, skipped] = [status.read, status.written, status.skipped]
            .map(|count| or_dash(count.map(|it| HumanCount(it).to_string())));
        [
            qualified(namespace, name, is_mixed),
            or_dash(status.phase.map(|phase| phase.to_string())),
            or_dash(status.progress.clone()),
            read,
            written,
            skipped,
            or_dash(took.map(|took| rough_duration(took.as_secs_f64()))),
            if status.reason == "Completed" { String::new() } else { abridge(&status.message, MESSAGE_LIMIT) },
        ]
    });
    columns(["NAME", "PHASE", "PROGRESS", "READ", "WRITTEN", "SKIPPED", "TOOK", "MESSAGE"], rows)
}

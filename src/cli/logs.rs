//! `tranche logs`: every pod of a run, and what was kept of the failed ones that are gone.

use std::{collections::HashSet, time::Duration};

use anyhow::Context;
use futures::{AsyncBufReadExt, StreamExt, stream::FuturesUnordered};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{ListParams, LogParams},
};

use super::{
    cluster::{Cluster, ClusterFlags},
    follow::outcome,
    output::print,
};
use crate::{
    api::{LABEL_INSTANCE, LABEL_LIMIT, LABEL_PARTITION, LABEL_STEP, WORKER_CONTAINER, shorten},
    operator::worker_state,
    plan::partition_name,
    repository::ExecutionFilter,
    server::queries,
};

/// How often `--follow` looks for new pods.
const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Logs {
    /// A run, even a deleted one, or a definition for its newest run
    name: String,
    /// Go on until the run ends, with each pod that starts meanwhile
    #[arg(short, long)]
    follow: bool,
    /// Only this step
    #[arg(long)]
    step: Option<String>,
    /// Only this partition
    #[arg(long, value_name = "INDEX")]
    partition: Option<u32>,
    /// Only the last lines of each pod
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Logs {
    pub async fn run(self) -> anyhow::Result<()> {
        let cluster = self.cluster.connect().await?;
        let api = Api::<Pod>::namespaced(cluster.client.clone(), &cluster.namespace);
        let (mut shown, mut streams, mut has_begun) = (HashSet::new(), FuturesUnordered::new(), false);
        loop {
            let (instance, is_over) = self.find_run(&cluster).await?;
            let pods = match instance {
                Some(instance) => self.started_pods(&api, instance).await?,
                None => Vec::new(),
            };
            if let Some(instance) = instance.filter(|_| !std::mem::replace(&mut has_begun, true)) {
                shown.extend(self.print_kept(&cluster, instance, &pods).await?);
            }
            for pod in pods.into_iter().filter(|pod| shown.insert(pod.name_any())) {
                let has_ended = worker_state(&pod).is_some_and(|state| state.terminated.is_some());
                let stream = self.print_pod(&api, pod);
                if self.follow && !has_ended { streams.push(stream) } else { stream.await? }
            }
            let drain = async {
                while let Some(printed) = streams.next().await {
                    printed?;
                }
                anyhow::Ok(())
            };
            if is_over || !self.follow {
                drain.await?;
                break;
            }
            let pause = tokio::time::Instant::now() + POLL;
            tokio::time::timeout_at(pause, drain).await.unwrap_or(Ok(()))?;
            tokio::time::sleep_until(pause).await;
        }
        if shown.is_empty() {
            eprintln!("No logs found. A pod that has completed is deleted after a while, and its log with it.");
        }
        Ok(())
    }

    /// The run's instance if it has one yet, and whether it is over.
    async fn find_run(&self, cluster: &Cluster) -> anyhow::Result<(Option<i64>, bool)> {
        if let Some(job) = cluster.batch_jobs().get_opt(&self.name).await.context("cannot read the BatchJob")? {
            let run = cluster.newest_run(job).await?;
            return Ok((run.status.as_ref().and_then(|status| status.instance_id), outcome(&run).is_some()));
        }
        let (namespace, run) = (Some(cluster.namespace.clone()), Some(self.name.clone()));
        let last =
            cluster.history.ask(&ExecutionFilter { namespace, run, limit: Some(1), ..Default::default() }).await?;
        let missing = || format!("no BatchJob {:?} has run in namespace {:?}", self.name, cluster.namespace);
        Ok((Some(last.first().with_context(missing)?.instance_id), true))
    }

    /// Oldest first.
    async fn started_pods(&self, api: &Api<Pod>, instance: i64) -> anyhow::Result<Vec<Pod>> {
        let of_run = ListParams::default().labels(&format!("{LABEL_INSTANCE}={instance}"));
        let mut pods = api.list(&of_run).await.context("cannot list the run's pods")?.items;
        pods.retain(|pod| {
            let (step, partition) = place(pod);
            self.wants(step, partition) && worker_state(pod).is_some_and(|state| state.waiting.is_none())
        });
        pods.sort_by_key(ResourceExt::creation_timestamp);
        Ok(pods)
    }

    fn wants(&self, step: &str, partition: Option<&str>) -> bool {
        self.step.as_ref().is_none_or(|wanted| shorten(wanted, LABEL_LIMIT) == step)
            && self.partition.is_none_or(|wanted| Some(partition_name(wanted).as_str()) == partition)
    }

    /// Gives the names of the pods that it printed for. The live ones are worth showing even without these.
    async fn print_kept(&self, cluster: &Cluster, instance: i64, pods: &[Pod]) -> anyhow::Result<Vec<String>> {
        let kept = cluster.history.ask(&queries::Logs { namespace: cluster.namespace.clone(), instance }).await;
        let mut kept = kept.inspect_err(|why| tracing::warn!("deleted pods are left out: {why}")).unwrap_or_default();
        kept.retain(|log| {
            self.wants(&log.step, log.partition.as_deref()) && pods.iter().all(|pod| pod.name_any() != log.pod)
        });
        for log in &kept {
            let surplus = self.tail.map_or(0, |tail| log.tail.lines().count().saturating_sub(tail as usize));
            for line in log.tail.lines().skip(surplus) {
                print_line(&log.pod, line)?;
            }
        }
        Ok(kept.into_iter().map(|log| log.pod).collect())
    }

    async fn print_pod(&self, api: &Api<Pod>, pod: Pod) -> anyhow::Result<()> {
        let (name, container) = (pod.name_any(), Some(WORKER_CONTAINER.to_owned()));
        let options =
            LogParams { container, follow: self.follow, tail_lines: self.tail.map(i64::from), ..Default::default() };
        let mut log = match api.log_stream(&name, &options).await {
            Err(kube::Error::Api(status)) if status.code != 403 => {
                tracing::warn!("cannot read the log of pod {name}: {}", status.message);
                return Ok(());
            }
            log => Box::pin(log.with_context(|| format!("cannot read the log of pod {name}"))?),
        };
        let mut line = Vec::new();
        while log.read_until(b'\n', &mut line).await? > 0 {
            print_line(&name, String::from_utf8_lossy(&line).trim_end())?;
            line.clear();
        }
        Ok(())
    }
}

fn place(pod: &Pod) -> (&str, Option<&str>) {
    let label = |key: &str| pod.labels().get(key).map(String::as_str);
    (label(LABEL_STEP).unwrap_or_default(), label(LABEL_PARTITION))
}

/// A pod's name has its job, step and partition in it.
fn print_line(pod: &str, line: &str) -> std::io::Result<()> {
    print(&format!("[{pod}] {}\n", super::output::plain(line)))
}

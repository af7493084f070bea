//! `tranche stop`, `restart`, `rerun` and `abandon`. Each only writes a BatchJob, as `kubectl` could.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::Context;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::{
    cluster::{Cluster, ClusterFlags},
    invalid, start, status,
};
use crate::{
    api::{BatchJob, Phase, Trigger},
    plan::{RUN_ID, SCHEDULE_TIME},
    repository::RunDetail,
    server::queries::Instance,
};

#[derive(clap::Args)]
pub(super) struct Target {
    /// The BatchJob
    name: String,
    /// Then show progress until the run ends, and exit as `wait` does
    #[arg(short, long)]
    wait: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(clap::Args)]
pub(super) struct Restart {
    /// An instance whose BatchJob has been deleted. NAME is then its definition
    #[arg(long, value_name = "ID")]
    instance: Option<i64>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub(super) struct Rerun {
    /// Run only these steps [default: those that the first run was for]
    #[arg(long, value_name = "STEP,...", value_delimiter = ',')]
    steps: Vec<String>,
    /// Names the new instance, so that asking twice runs it once [default: a new id]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// An instance whose BatchJob has been deleted. NAME is then its definition
    #[arg(long, value_name = "ID")]
    instance: Option<i64>,
    #[command(flatten)]
    target: Target,
}

/// The fields to set in a spec, or why what was asked cannot be done.
type Edit = Result<Json, String>;

impl Target {
    pub async fn stop(self) -> anyhow::Result<ExitCode> {
        self.edit("suspended", |job| match phase_of(job) {
            _ if job.spec.manual && job.spec.schedule.is_none() => {
                Err("has no schedule; stop one of its runs".to_owned())
            }
            phase if phase.is_finished() && !job.spec.is_definition() => Err(format!("is {phase} already")),
            _ => Ok(json!({"suspend": true})),
        })
        .await
    }

    pub async fn abandon(self) -> anyhow::Result<ExitCode> {
        self.edit("abandoned", |job| match phase_of(job) {
            _ if job.spec.is_definition() => Err("is a definition; abandon one of its runs".to_owned()),
            Phase::Completed => Err("is Completed already".to_owned()),
            _ => Ok(json!({"abandon": true})),
        })
        .await
    }

    async fn edit(&self, done: &str, decide: impl FnOnce(&BatchJob) -> Edit) -> anyhow::Result<ExitCode> {
        let (cluster, name) = (self.cluster.connect().await?, &self.name);
        let job = cluster.get(name).await?;
        let spec = match decide(&job) {
            Ok(spec) => spec,
            Err(why) => return Ok(invalid(format!("BatchJob {name:?} {why}"))),
        };
        // With the UID, it is refused if the name has passed to another BatchJob meanwhile.
        let patch = json!({"metadata": {"uid": job.uid()}, "spec": spec});
        let job = cluster.patch(name, patch).await.with_context(|| format!("cannot change BatchJob {name:?}"))?;
        println!("batchjob/{name} {done}");
        self.follow(&cluster, &job).await
    }

    /// Creates a run of `definition` with the values that an earlier one had, and prints its name.
    async fn create(
        &self,
        cluster: &Cluster,
        (mut run, definition): (BatchJob, BatchJob),
        parameters: &BTreeMap<String, String>,
    ) -> anyhow::Result<ExitCode> {
        let is_given = |name: &String| run.spec.parameters.iter().any(|it| it.name == *name && it.value.is_some());
        let names = definition.spec.parameters.iter().map(|parameter| &parameter.name).filter(|name| !is_given(name));
        let values: Vec<String> = names.filter_map(|name| Some(format!("{name}={}", parameters.get(name)?))).collect();
        if let Err(why) = start::prepare(&mut run, &definition, &values) {
            return Ok(invalid(why));
        }
        let run = cluster.create(&run).await.context("cannot create the run")?;
        println!("{}", run.name_any());
        self.follow(cluster, &run).await
    }

    async fn follow(&self, cluster: &Cluster, job: &BatchJob) -> anyhow::Result<ExitCode> {
        match self.wait && !job.spec.is_definition() {
            true => status::watch(cluster, job, None).await,
            false => Ok(ExitCode::SUCCESS),
        }
    }

    async fn recorded(&self, cluster: &Cluster, instance: i64) -> anyhow::Result<RunDetail> {
        let recorded = cluster.history.ask(&Instance { namespace: cluster.namespace.clone(), instance }).await?;
        anyhow::ensure!(recorded.job == self.name, "instance {instance} is of job {:?}", recorded.job);
        Ok(recorded)
    }
}

impl Restart {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let target = &self.target;
        let Some(instance) = self.instance else { return target.edit("restarted", restart).await };
        let cluster = target.cluster.connect().await?;
        let (definition, recorded) = (cluster.get(&target.name).await?, target.recorded(&cluster, instance).await?);
        if let Some(phase) = recorded.status.phase.filter(|phase| !matches!(phase, Phase::Failed | Phase::Stopped)) {
            return Ok(invalid(format!(
                "instance {instance} is {phase}; only a failed or stopped one can be restarted"
            )));
        }
        let mut run = definition.child(Trigger::Start, None);
        // It must name the same instance, so it has a slot or a run id only if that was part of the identity.
        run.spec.slot = recorded.parameters.contains_key(SCHEDULE_TIME).then_some(recorded.time);
        run.spec.run_id = recorded.parameters.get(RUN_ID).filter(|_| !recorded.is_counted).cloned();
        run.spec.only_steps = recorded.only_steps;
        run.spec.restarts = recorded.status.restarts.unwrap_or_default().saturating_add(1);
        target.create(&cluster, (run, definition), &recorded.parameters).await
    }
}

fn restart(job: &BatchJob) -> Edit {
    let (spec, status) = (&job.spec, job.status.clone().unwrap_or_default());
    let raised = spec.restarts.max(status.restarts.unwrap_or_default()).saturating_add(1);
    let has_failures = !status.failures.is_empty() && spec.restartable;
    match phase_of(job) {
        _ if spec.is_definition() && spec.suspend => Ok(json!({"suspend": false})),
        _ if spec.is_definition() => Err("is a definition; name one of its runs, or add --instance".to_owned()),
        phase @ (Phase::Completed | Phase::Abandoned) => Err(format!("is {phase}; `tranche rerun` runs it afresh")),
        Phase::Failed if status.instance_id.is_none() => Err(format!("has never started. {}", status.message)),
        Phase::Failed if !spec.restartable => Err("is not restartable; `tranche rerun` runs it afresh".to_owned()),
        Phase::Failed => Ok(json!({"suspend": false, "restarts": raised})),
        Phase::Stopped if status.reason == "Paused" || has_failures => {
            Ok(json!({"suspend": false, "restarts": raised}))
        }
        _ if spec.suspend => Ok(json!({"suspend": false})),
        phase => Err(format!("is {phase}, and needs no restart. {}", status.message)),
    }
}

impl Rerun {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (target, cluster) = (&self.target, self.target.cluster.connect().await?);
        let named = cluster.get(&target.name).await?;
        let definition = match &named.spec.from {
            Some(from) => cluster.get(from).await?,
            None => named.clone(),
        };
        let mut run = definition.child(Trigger::Start, None);
        let (phase, parameters, only_steps) = match self.instance {
            Some(instance) => {
                let recorded = target.recorded(&cluster, instance).await?;
                run.spec.slot = Some(recorded.time);
                (recorded.status.phase.unwrap_or(Phase::Pending), recorded.parameters, recorded.only_steps)
            }
            None if named.spec.is_definition() => {
                return Ok(invalid(format!(
                    "{:?} is a definition; name one of its runs, or add --instance",
                    target.name
                )));
            }
            None => {
                run.spec.slot = Some(named.spec.slot.unwrap_or_else(|| named.created()));
                if named.spec.from.is_some() {
                    (run.spec.parameters, run.spec.pod_template) =
                        (named.spec.parameters.clone(), named.spec.pod_template.clone());
                }
                (phase_of(&named), whole_parameters(&cluster, &named).await?, named.spec.only_steps.clone())
            }
        };
        if !phase.is_finished() {
            return Ok(invalid(format!(
                "that run is {phase}; let it end or abandon it, or two would write the same records"
            )));
        }
        run.spec.only_steps = if self.steps.is_empty() { only_steps } else { self.steps };
        run.spec.run_id =
            Some(self.run_id.unwrap_or_else(|| format!("rerun-{}", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"))));
        target.create(&cluster, (run, definition), &parameters).await
    }
}

/// The status cuts long values short.
async fn whole_parameters(cluster: &Cluster, run: &BatchJob) -> anyhow::Result<BTreeMap<String, String>> {
    let status = run.status.clone().unwrap_or_default();
    match status.instance_id.filter(|_| status.parameters.values().any(|value| value.ends_with(" ..."))) {
        Some(instance) => {
            Ok(cluster.history.ask(&Instance { namespace: cluster.namespace.clone(), instance }).await?.parameters)
        }
        None => Ok(status.parameters),
    }
}

fn phase_of(job: &BatchJob) -> Phase {
    job.status.as_ref().and_then(|status| status.phase).unwrap_or(Phase::Pending)
}

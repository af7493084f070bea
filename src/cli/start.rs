//! `tranche start`.

use std::process::ExitCode;

use anyhow::Context;
use jiff::Timestamp;
use kube::ResourceExt;

use super::{cluster::ClusterFlags, invalid, run::give_parameters};
use crate::{
    api::{BatchJob, Trigger},
    plan::{Definition, Source},
};

#[derive(clap::Args)]
pub(super) struct Start {
    /// A BatchJob with `schedule` or `manual: true`
    definition: String,
    /// Give a parameter its value
    #[arg(short, long = "parameter", value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Make a new instance, even if these parameters have completed
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Start {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let cluster = self.cluster.connect().await?;
        let definition = cluster.get(&self.definition).await?;
        let mut run = definition.child(Trigger::Start, None);
        run.spec.run_id = self.run_id;
        if let Err(why) = prepare(&mut run, &definition, &self.parameters) {
            return Ok(invalid(why));
        }
        println!("{}", cluster.create(&run).await.context("cannot create the run")?.name_any());
        Ok(ExitCode::SUCCESS)
    }
}

/// Gives `run` the user's values, and resolves it as the operator will, so that a mistake creates nothing.
pub(super) fn prepare(run: &mut BatchJob, definition: &BatchJob, values: &[String]) -> Result<Definition, String> {
    let (namespace, name) = (definition.namespace().unwrap_or_default(), definition.name_any());
    if !definition.spec.is_definition() && run.spec.run_id.is_none() {
        return Err(format!("BatchJob {name:?} is a run; only one with `schedule` or `manual: true` can be started"));
    }
    give_parameters(values, &mut run.spec, &definition.spec)?;
    let parent = Some(&definition.spec);
    let source =
        Source { namespace: &namespace, name: &name, spec: &run.spec, parent, created: Timestamp::now(), image: None };
    Definition::resolve(source)
        .map_err(|mistakes| mistakes.into_iter().map(|it| it.message).collect::<Vec<_>>().join("; "))
}

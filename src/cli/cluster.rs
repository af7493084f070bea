//! What the commands that act on a cluster share: kubectl's flags, and a client for one namespace's BatchJobs.

use std::path::PathBuf;

use anyhow::Context;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{
    Api, Client, Config,
    api::{Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::api::{BatchJob, abridge};

/// The API server's limit on the name of a field manager.
const MANAGER_LIMIT: usize = 128;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct ClusterFlags {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub(super) struct Cluster {
    pub client: Client,
    pub namespace: String,
    manager: tokio::sync::OnceCell<String>,
}

impl ClusterFlags {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let config = self.config().await.context("cannot find the cluster")?;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        Ok(Cluster { client: config.try_into()?, namespace, manager: Default::default() })
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Ok(match (&self.kubeconfig, &self.context) {
            (Some(file), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        })
    }
}

impl Cluster {
    pub fn batch_jobs(&self) -> Api<BatchJob> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub async fn get(&self, name: &str) -> anyhow::Result<BatchJob> {
        let job = self.batch_jobs().get_opt(name).await.with_context(|| format!("cannot read BatchJob {name:?}"))?;
        job.with_context(|| format!("there is no BatchJob {name:?} in namespace {:?}", self.namespace))
    }

    pub async fn create(&self, job: &BatchJob) -> kube::Result<BatchJob> {
        let options = PostParams { field_manager: Some(self.manager().await), ..Default::default() };
        self.batch_jobs().create(&options, job).await
    }

    /// A JSON merge patch.
    pub async fn patch(&self, name: &str, patch: serde_json::Value) -> kube::Result<BatchJob> {
        let options = PatchParams { field_manager: Some(self.manager().await), ..Default::default() };
        self.batch_jobs().patch(name, &options, &Patch::Merge(patch)).await
    }

    /// Kubernetes keeps no record of who wrote a field but its manager's name, so that carries the user to the journal.
    async fn manager(&self) -> String {
        let ask = async || {
            let reviews = Api::<SelfSubjectReview>::all(self.client.clone());
            let review = reviews.create(&Default::default(), &Default::default()).await.ok();
            match review.and_then(|review| review.status?.user_info?.username) {
                Some(user) => abridge(&format!("tranche as {user}"), MANAGER_LIMIT),
                None => "tranche".to_owned(),
            }
        };
        self.manager.get_or_init(ask).await.clone()
    }
}

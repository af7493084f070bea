//! What the commands that act on a cluster share: kubectl's flags, and a client for one namespace's BatchJobs.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{Patch, PatchParams, PostParams},
    config::{AuthInfo, KubeConfigOptions, Kubeconfig},
    core::DeserializeGuard,
};

use super::transport::{ApiServerProxy, Service};
use crate::{
    api::{BatchJob, abridge},
    server::History,
};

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
    /// A bearer token, in place of the kubeconfig's credentials
    #[arg(long, env = "TRANCHE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The Service of the operator that has the history [default: the one that installed the CRD]
    #[arg(long, value_name = "NAMESPACE/NAME", env = "TRANCHE_OPERATOR")]
    operator: Option<Service>,
}

pub(super) struct Cluster {
    pub client: Client,
    pub namespace: String,
    pub history: History,
    manager: tokio::sync::OnceCell<String>,
}

impl ClusterFlags {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let mut config = self.config().await.context("cannot find the cluster")?;
        if let Some(token) = &self.token {
            config.auth_info = AuthInfo { token: Some(token.as_str().into()), ..Default::default() };
        }
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let client = Client::try_from(config.clone())?;
        let history = History::Remote(Arc::new(ApiServerProxy::new(client.clone(), config, self.operator.clone())));
        Ok(Cluster { client, namespace, history, manager: Default::default() })
    }

    /// Whether the user has asked for a particular cluster.
    pub fn names_one(&self) -> bool {
        self.context.is_some() || self.kubeconfig.is_some()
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

    /// The run of that name, or the newest run of the definition of that name.
    pub async fn run_named(&self, name: &str) -> anyhow::Result<BatchJob> {
        self.newest_run(self.get(name).await?).await
    }

    pub async fn newest_run(&self, job: BatchJob) -> anyhow::Result<BatchJob> {
        if !job.spec.is_definition() {
            return Ok(job);
        }
        // Not `status.lastRun`, which lags behind a `tranche start` of a moment ago.
        let jobs = Api::<DeserializeGuard<BatchJob>>::namespaced(self.client.clone(), &self.namespace);
        let all = jobs.list(&Default::default()).await.context("cannot list BatchJobs")?;
        let runs = all.into_iter().filter_map(|run| run.0.ok()).filter(|run| run.spec.from == job.metadata.name);
        runs.max_by_key(BatchJob::created).with_context(|| format!("definition {:?} has no runs", job.name_any()))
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

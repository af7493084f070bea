//! Where the commands that read the history find it: on a cluster, or in a repository.

use std::{path::Path, sync::Arc};

use super::{LOCAL_REPOSITORY, cluster::ClusterFlags};
use crate::{repository::Repository, server::History};

#[derive(clap::Args)]
pub(super) struct SourceFlags {
    /// Read this repository, and no cluster [default with no cluster: that of `tranche run`]
    #[arg(long, value_name = "URL", env = "TRANCHE_REPOSITORY", hide_env_values = true)]
    repository: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl SourceFlags {
    pub fn names_namespace(&self) -> bool {
        self.cluster.namespace.is_some()
    }

    /// The history, and the namespace to look in.
    pub async fn open(&self) -> anyhow::Result<(History, String)> {
        let url = match &self.repository {
            Some(_) if self.cluster.names_one() => {
                anyhow::bail!("both a cluster and a repository are named: drop --repository and TRANCHE_REPOSITORY")
            }
            Some(url) => url,
            None => match self.cluster.connect().await {
                Ok(cluster) => return Ok((cluster.history, cluster.namespace)),
                Err(_) if !self.cluster.names_one() && has_local_runs() => LOCAL_REPOSITORY,
                Err(error) => return Err(error.context("there is no --repository")),
            },
        };
        let history = History::Open(Arc::new(Repository::open_existing(url).await?));
        Ok((history, self.cluster.namespace.clone().unwrap_or_else(|| "default".to_owned())))
    }
}

fn has_local_runs() -> bool {
    Path::new(LOCAL_REPOSITORY.trim_start_matches("sqlite:")).exists()
}

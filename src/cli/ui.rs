//! `tranche ui`.

use std::net::Ipv4Addr;

use anyhow::Context;
use tokio_util::sync::CancellationToken;

use super::source::SourceFlags;
use crate::{
    repository::ExecutionFilter,
    server::{self, History},
};

#[derive(clap::Args)]
pub(super) struct Ui {
    /// The port on 127.0.0.1. 0 picks a free one
    #[arg(long, default_value_t = 7480)]
    port: u16,
    /// Begin with all namespaces, as with a repository
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    source: SourceFlags,
}

impl Ui {
    pub async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        let (history, namespace) = self.source.open().await?;
        let is_whole_repository = matches!(history, History::Open(_)) && !self.source.names_namespace();
        let namespace = (!self.all_namespaces && !is_whole_repository).then_some(namespace);
        // A refusal is better told here than in a browser.
        history.ask(&ExecutionFilter { namespace: namespace.clone(), limit: Some(1), ..Default::default() }).await?;
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {}; try --port", self.port))?;
        let first_page = namespace.map(|namespace| format!("?namespace={namespace}")).unwrap_or_default();
        println!("The dashboard is at http://{}/{first_page}", listener.local_addr()?);
        let serving = axum::serve(listener, server::for_one_person(history)).into_future();
        Ok(stop.run_until_cancelled(serving).await.unwrap_or(Ok(()))?)
    }
}

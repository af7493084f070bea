//! The operator: everything that knows Kubernetes.
//!
//! Every replica serves workers. The leader also runs the controller, which turns BatchJobs into requests for the
//! coordinator, and the coordinator's answers into Jobs, statuses and Events.

mod access_review;
mod by_instance;
mod certificate;
mod controller;
mod held_pods;
mod job;
mod keep_logs;
mod launcher;
mod leader;
mod metrics;
mod pod_state;
mod reconcile;
mod schedule;
mod status;
mod token_review;
mod upkeep;
mod user_image;
mod watch_runs;

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Context;
pub use held_pods::release_all;
use kube::Client;
pub use pod_state::worker_state;
use tokio_util::sync::CancellationToken;

use self::metrics::Metrics;
use crate::{
    api::{Duration, Notifications},
    coordinator::Coordinator,
    plan::Policy,
    repository::Repository,
    server,
};

const WORKER_PORT: u16 = 8443;
const PROBE_PORT: u16 = 8080;

#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// The JobRepository's URL
    #[arg(long, env = "TRANCHE_REPOSITORY", hide_env_values = true)]
    pub repository: String,
    /// The image that workers run
    #[arg(long, env = "TRANCHE_WORKER_IMAGE")]
    pub worker_image: String,
    /// Its pull policy
    #[arg(long, env = "TRANCHE_WORKER_PULL_POLICY")]
    pub worker_pull_policy: Option<String>,
    /// The name of the operator's Service and Lease
    #[arg(long, env = "TRANCHE_NAME")]
    pub name: String,
    /// The operator's own namespace
    #[arg(long, env = "TRANCHE_NAMESPACE")]
    pub namespace: String,
    /// The only namespaces to serve [default: all]
    #[arg(long, env = "TRANCHE_WATCH_NAMESPACES", value_delimiter = ',', value_name = "NAME,...")]
    pub watch_namespaces: Vec<String>,
    /// This replica's name
    #[arg(long, env = "TRANCHE_POD_NAME")]
    pub pod_name: String,
    /// How long a worker may be silent before it is replaced
    #[arg(long, env = "TRANCHE_WORKER_SILENCE", default_value = "20s")]
    pub worker_silence: Duration,
    /// How long a finished worker's Job stays, for its logs
    #[arg(long, env = "TRANCHE_KEEP_COMPLETED", default_value = "60s")]
    pub keep_completed: Duration,
    /// The Helm value `notifications`, as JSON
    #[arg(long, env = "TRANCHE_NOTIFICATIONS")]
    pub notifications: Notifications,
    /// How long the history of an instance stays after it is over [default: for ever]
    #[arg(long, env = "TRANCHE_RETENTION")]
    pub retention: Option<Duration>,
}

impl Settings {
    fn service_host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    /// Each has a controller of its own, so one that is deleted holds no other up. None stands for all.
    fn scopes(&self) -> Vec<Option<String>> {
        if self.watch_namespaces.is_empty() {
            vec![None]
        } else {
            self.watch_namespaces.iter().cloned().map(Some).collect()
        }
    }
}

/// What outlives a term as leader.
struct Operator {
    settings: Settings,
    client: Client,
    coordinator: Arc<Coordinator>,
    metrics: Arc<Metrics>,
    /// The certificate that workers trust, in PEM.
    authority: String,
}

/// Runs until `stop`. Nothing needs a clean shutdown but the Lease, which is handed over sooner with one.
pub async fn run(settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let client = Client::try_default().await.context("cannot find the cluster")?;
    let elector = leader::Elector::new(client.clone(), &settings);
    let ready = Arc::new(AtomicBool::new(false));
    let metrics = Arc::new(Metrics::new());
    let probes = server::probes(ready.clone(), metrics.clone()).into_make_service();
    let probes = axum_server::from_tcp(listen(PROBE_PORT)?)?.serve(probes);
    let result = tokio::select! {
        result = probes => result.context("cannot serve the probes"),
        result = operate(settings, client, &elector, &ready, metrics) => result,
        () = stop.cancelled() => Ok(()),
    };
    elector.resign().await;
    result
}

async fn operate(
    settings: Settings,
    client: Client,
    elector: &leader::Elector,
    ready: &AtomicBool,
    metrics: Arc<Metrics>,
) -> anyhow::Result<()> {
    let repository = open_repository(&settings.repository).await?.notifying(settings.notifications.clone());
    let policy = Policy { silence: settings.worker_silence.0, keep_completed: settings.keep_completed.0 };
    let coordinator = Arc::new(Coordinator::new(repository, policy));
    let authority = certificate::Authority::load_or_create(&client, &settings).await?;
    let tls = authority.server_config(&settings)?;
    let api = server::for_cluster(
        coordinator.clone(),
        Arc::new(token_review::TokenReviewer::new(client.clone())),
        Repository::open_existing(&settings.repository).await?,
        Arc::new(access_review::AccessReviewer::new(client.clone(), settings.scopes())),
    );
    let workers = axum_server::from_tcp_rustls(listen(WORKER_PORT)?, tls.clone())?.serve(api);
    ready.store(true, Ordering::Relaxed);

    let operator = Arc::new(Operator { settings, client, coordinator, metrics, authority: authority.pem().to_owned() });
    let control = async {
        // The chart allows one replica on an embedded repository, and it need not wait for a Lease to expire.
        if operator.coordinator.repository().is_embedded() {
            return controller::run(operator.clone()).await;
        }
        loop {
            elector.lead(controller::run(operator.clone())).await;
        }
    };
    tokio::select! {
        result = workers => result.context("cannot serve the worker API"),
        result = authority.keep_renewed(&tls, &operator.settings) => result,
        result = upkeep::run(&operator) => result,
        () = control => anyhow::bail!("the controller has ended"),
    }
}

async fn open_repository(url: &str) -> anyhow::Result<Repository> {
    loop {
        match Repository::open(url).await {
            Err(error) if error.is_transient() => tracing::warn!("{error}; trying again"),
            result => return Ok(result?),
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}

/// Listens on both address families where the node has both.
fn listen(port: u16) -> anyhow::Result<std::net::TcpListener> {
    let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    let listener =
        std::net::TcpListener::bind(&addresses[..]).with_context(|| format!("cannot listen on port {port}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

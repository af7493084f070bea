//! A `container` step with no cluster: its command runs on this machine, and finds the worker API on the loopback.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use axum_server::tls_rustls::RustlsConfig;
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    coordinator::{Coordinator, WorkerIdentity},
    plan::PodState,
    protocol::{CA_FILE_VARIABLE, ControlError, Invocation, TOKEN_FILE_VARIABLE, URL_VARIABLE},
    server::{self, Authenticator},
    worker::Program,
};

/// As in a pod.
const GRACE_PERIOD: Duration = Duration::from_secs(30);
const CA_FILE: &str = "ca.crt";

pub(super) struct WorkerApi {
    url: String,
    /// It has the certificate and the tokens, and only this user can read it.
    folder: TempDir,
    tokens: Arc<Tokens>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Default)]
struct Tokens(Mutex<HashMap<String, WorkerIdentity>>);

#[async_trait]
impl Authenticator for Tokens {
    async fn worker(&self, token: &str) -> Result<WorkerIdentity, ControlError> {
        self.0.lock().await.get(token).cloned().ok_or(ControlError::Revoked)
    }
}

impl WorkerApi {
    pub async fn start(coordinator: Arc<Coordinator>) -> anyhow::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("https://{}", listener.local_addr()?);
        let own = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])?;
        let tls = RustlsConfig::from_der(vec![own.cert.der().to_vec()], own.signing_key.serialize_der()).await?;
        let folder =
            tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()?;
        std::fs::write(folder.path().join(CA_FILE), own.cert.pem())?;
        let tokens = Arc::new(Tokens::default());
        let routes = server::worker_api(coordinator, tokens.clone()).into_make_service();
        let server = tokio::spawn(axum_server::from_tcp_rustls(listener, tls)?.serve(routes));
        Ok(Self { url, folder, tokens, _server: AbortOnDropHandle::new(server) })
    }

    /// Gives a worker its token, and tells it where to use that.
    pub async fn admit(&self, worker: WorkerIdentity, invocation: &mut Invocation) -> anyhow::Result<()> {
        let (token, token_file) =
            (uuid::Uuid::new_v4().to_string(), self.folder.path().join(worker.worker.to_string()));
        std::fs::write(&token_file, &token)?;
        self.tokens.0.lock().await.insert(token, worker);
        invocation.environment.extend([
            (URL_VARIABLE.to_owned(), self.url.clone()),
            (TOKEN_FILE_VARIABLE.to_owned(), token_file.display().to_string()),
            (CA_FILE_VARIABLE.to_owned(), self.folder.path().join(CA_FILE).display().to_string()),
        ]);
        Ok(())
    }
}

/// Runs the command to its end, or until `stop`, and tells how it ended.
pub(super) async fn run(invocation: Invocation, stop: CancellationToken) -> PodState {
    if invocation.command.is_empty() {
        return PodState::Crashed("`tranche run` uses no image, so the step needs a `command`".to_owned());
    }
    let mut program = match Program::start(&invocation) {
        Ok(program) => program,
        Err(why) => return PodState::Crashed(format!("{why}; `tranche run` looks on this machine, not in the image")),
    };
    match stop.run_until_cancelled(program.wait()).await {
        Some(Ok(code)) => PodState::Exited { code, log: program.last_words().await },
        Some(Err(error)) => PodState::Crashed(error.to_string()),
        None => {
            program.terminate();
            let _ = tokio::time::timeout(GRACE_PERIOD, program.wait()).await;
            program.last_words().await;
            PodState::Disrupted("it was told to stop".to_owned())
        }
    }
}

//! The worker API as a pod reaches it: over HTTPS, with the pod's token.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use async_trait::async_trait;
use reqwest::{Certificate, Client, StatusCode, redirect};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::{
    api::abridge,
    protocol::{
        ATTEMPTS_PATH, Assignment, CA_FILE_VARIABLE, CLAIM_PATH, Control, ControlError, MAX_REQUEST_BYTES, Reply,
        Report, TOKEN_FILE_VARIABLE, URL_VARIABLE,
    },
};

/// Both are well under the silence after which a worker is given up, so that a dead replica is left in time.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);
/// For requests that may carry megabytes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// The token and the certificate are read for each request, because the kubelet replaces them as they rotate.
pub struct HttpControl {
    url: String,
    token_file: PathBuf,
    ca_file: PathBuf,
    /// With the certificates that it was built from.
    client: Mutex<Option<(Vec<u8>, Client)>>,
}

impl HttpControl {
    pub fn from_environment() -> anyhow::Result<Self> {
        let variable = |name| std::env::var(name).with_context(|| format!("{name} is not set; the operator sets it"));
        Ok(Self {
            url: variable(URL_VARIABLE)?.trim_end_matches('/').to_owned(),
            token_file: variable(TOKEN_FILE_VARIABLE)?.into(),
            ca_file: variable(CA_FILE_VARIABLE)?.into(),
            client: Mutex::default(),
        })
    }

    async fn client(&self) -> anyhow::Result<Client> {
        let certificates = read(&self.ca_file).await?;
        let mut cached = self.client.lock().await;
        if let Some((_, client)) = cached.as_ref().filter(|(trusted, _)| *trusted == certificates) {
            return Ok(client.clone());
        }
        let client = Client::builder()
            .tls_certs_only(Certificate::from_pem_bundle(&certificates)?)
            .https_only(true)
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        *cached = Some((certificates, client.clone()));
        Ok(client)
    }

    async fn exchange(&self, path: &str, body: Vec<u8>, timeout: Duration) -> anyhow::Result<(StatusCode, String)> {
        let token = String::from_utf8(read(&self.token_file).await?)?;
        let request = self.client().await?.post(format!("{}{path}", self.url)).bearer_auth(token.trim());
        let response = request.header("content-type", "application/json").body(body).timeout(timeout).send().await?;
        Ok((response.status(), response.text().await?))
    }

    async fn post<T: DeserializeOwned>(&self, path: &str, body: Vec<u8>, timeout: Duration) -> Result<T, ControlError> {
        if body.len() > MAX_REQUEST_BYTES {
            return Err(ControlError::Refused(format!(
                "it has {} bytes, and the most is {MAX_REQUEST_BYTES}",
                body.len()
            )));
        }
        let answer = self.exchange(path, body, timeout).await;
        let (status, text) = answer.map_err(|error| ControlError::Unavailable(format!("{error:#}")))?;
        let reason = || format!("{status}: {}", abridge(text.trim(), 500));
        match status.as_u16() {
            200..300 => serde_json::from_str(&text)
                .map_err(|error| ControlError::Refused(format!("this worker cannot read its answer: {error}"))),
            401 | 403 | 410 => Err(ControlError::Revoked),
            408 | 429 => Err(ControlError::Unavailable(reason())),
            400..500 => Err(ControlError::Refused(reason())),
            _ => Err(ControlError::Unavailable(reason())),
        }
    }
}

async fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    tokio::fs::read(path).await.with_context(|| format!("cannot read {}", path.display()))
}

#[async_trait]
impl Control for HttpControl {
    async fn claim(&self) -> Result<Option<Assignment>, ControlError> {
        self.post(CLAIM_PATH, Vec::new(), HEARTBEAT_TIMEOUT).await
    }

    async fn report(&self, attempt: u64, report: Report) -> Result<Reply, ControlError> {
        let is_heartbeat =
            matches!(&report, Report::Heartbeat | Report::Progress(crate::protocol::Progress { checkpoint: None, .. }));
        let body = serde_json::to_vec(&report).map_err(|error| ControlError::Refused(error.to_string()))?;
        let timeout = if is_heartbeat { HEARTBEAT_TIMEOUT } else { REQUEST_TIMEOUT };
        self.post(&format!("{ATTEMPTS_PATH}/{attempt}"), body, timeout).await
    }
}

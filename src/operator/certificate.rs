//! The worker API's certificates.
//!
//! One authority lives in a Secret and never expires, because running workers have it in their pods. Each replica
//! signs itself a short-lived certificate with it, and keeps that in memory.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Context;
use axum_server::tls_rustls::RustlsConfig;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, api::ObjectMeta};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::{ServerConfig, crypto::CryptoProvider, pki_types::PrivatePkcs8KeyDer};

use super::Settings;

const RENEW_EVERY: Duration = Duration::from_secs(24 * 3600);
const VALID_DAYS: i64 = 30;

pub(super) struct Authority {
    certificate: String,
    key: KeyPair,
}

impl Authority {
    pub async fn load_or_create(client: &Client, settings: &Settings) -> anyhow::Result<Self> {
        let (secrets, name) =
            (Api::<Secret>::namespaced(client.clone(), &settings.namespace), format!("{}-tls", settings.name));
        let key = KeyPair::generate()?;
        let entries = [("ca.crt", authority_params().self_signed(&key)?.pem()), ("ca.key", key.serialize_pem())];
        let fresh = Secret {
            metadata: ObjectMeta { name: Some(name.clone()), ..Default::default() },
            string_data: Some(BTreeMap::from(entries.map(|(entry, pem)| (entry.to_owned(), pem)))),
            ..Default::default()
        };
        let secret = match secrets.create(&Default::default(), &fresh).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => secrets.get(&name).await,
            created => created,
        };
        let data =
            secret.with_context(|| format!("cannot keep the certificate in Secret {name}"))?.data.unwrap_or_default();
        let pem = |entry: &str| {
            let text = data.get(entry).and_then(|bytes| String::from_utf8(bytes.0.clone()).ok());
            text.with_context(|| format!("Secret {name} has no {entry}; delete it, and a new one is made"))
        };
        Ok(Self { certificate: pem("ca.crt")?, key: KeyPair::from_pem(&pem("ca.key")?)? })
    }

    pub fn pem(&self) -> &str {
        &self.certificate
    }

    pub fn server_config(&self, settings: &Settings) -> anyhow::Result<RustlsConfig> {
        let day = |offset: i64| {
            let date = TimeZone::UTC.to_datetime(Timestamp::now() + SignedDuration::from_hours(24 * offset));
            rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
        };
        let mut params = CertificateParams::new([settings.service_host()])?;
        (params.not_before, params.not_after) = (day(-1), day(VALID_DAYS));
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &Issuer::new(authority_params(), &self.key))?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let provider = CryptoProvider::get_default().context("there is no TLS provider")?.clone();
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)?;
        Ok(RustlsConfig::from_config(Arc::new(config)))
    }

    pub async fn keep_renewed(&self, serving: &RustlsConfig, settings: &Settings) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            serving.reload_from_config(self.server_config(settings)?.get_inner());
        }
    }
}

fn authority_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "Tranche worker API authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![rcgen::KeyUsagePurpose::KeyCertSign];
    params
}

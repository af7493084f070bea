//! Connections, and how their credentials reach a worker without passing through the repository.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{NAME_PATTERN, environment_name};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// What steps call this connection.
    #[schemars(length(max = 100), pattern(NAME_PATTERN))]
    pub name: String,
    /// A `postgres:`, `mysql:`, `sqlite:`, `s3:` or `kafka:` URL.
    pub url: Option<String>,
    /// The Secret that holds the URL.
    pub url_from: Option<ValueFrom>,
    /// The Secret that holds the user name, in place of the URL's.
    pub username_from: Option<ValueFrom>,
    /// The Secret that holds the password, in place of the URL's.
    pub password_from: Option<ValueFrom>,
    /// The most sessions that one step may open here. It caps `parallelism`.
    #[schemars(range(min = 1))]
    pub max_connections: Option<u32>,
    /// Refuses writes through this connection.
    #[serde(default)]
    pub read_only: bool,
    /// The table that holds checkpoints in this database; `tranche_checkpoint` if not given.
    #[schemars(length(min = 1))]
    pub checkpoint_table: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValueFrom {
    /// A key of a Secret in the job's namespace.
    pub secret_key_ref: SecretKeyRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    /// The Secret's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The key in the Secret.
    #[schemars(length(min = 1))]
    pub key: String,
}

/// The parts of a connection that a worker finds in its environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credential {
    Url,
    Username,
    Password,
}

impl Connection {
    /// The environment variable that holds `credential`. For the URL, it wins over the `url` field.
    pub fn variable(&self, credential: Credential) -> String {
        format!("TRANCHE_CONNECTION_{}", environment_name(&format!("{}_{credential:?}", self.name)))
    }

    /// The variables that come from Secrets.
    pub fn secrets(&self) -> impl Iterator<Item = (String, &SecretKeyRef)> {
        [
            (Credential::Url, &self.url_from),
            (Credential::Username, &self.username_from),
            (Credential::Password, &self.password_from),
        ]
        .into_iter()
        .filter_map(|(credential, source)| Some((self.variable(credential), &source.as_ref()?.secret_key_ref)))
    }

    /// For a connection whose stored `url` has lost its password: the variable that gives it back, from `current`.
    pub fn url_with_password(&self, current: &super::BatchJobSpec) -> Option<(String, String)> {
        let whole =
            current.connection(&self.name).filter(|it| it.url != self.url && it.url_without_password() == self.url)?;
        Some((self.variable(Credential::Url), whole.url.clone()?))
    }

    /// `url` as it may be stored and shown.
    pub fn url_without_password(&self) -> Option<String> {
        let text = self.url.as_deref()?;
        let Ok(mut url) = Url::parse(text) else { return Some("invalid:".to_owned()) };
        let (secret, public): (Vec<_>, Vec<_>) =
            url.query_pairs().into_owned().partition(|(key, _)| key.contains("password") || key.contains("secret"));
        if secret.is_empty() && url.password().is_none() {
            return Some(text.to_owned());
        }
        // This fails only for URLs that cannot have a password.
        let _ = url.set_password(None);
        url.set_query(None);
        if !public.is_empty() {
            url.query_pairs_mut().extend_pairs(public);
        }
        Some(url.into())
    }
}

//! Where notifications go: the Helm value `notifications`.

use std::str::FromStr;

use serde::Deserialize;

use super::{BatchJobSpec, Duration, validate::unknown};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notifications {
    pub relay: RelayKind,
    pub channels: Vec<Channel>,
    /// How often to try an event, before it is dead.
    pub attempts: u32,
    pub backoff: Duration,
    pub max_backoff: Duration,
    /// For one attempt.
    pub timeout: Duration,
    /// How long an event stays in the outbox after its last attempt.
    pub keep: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RelayKind {
    Builtin,
    External,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Channel {
    pub name: String,
    #[serde(rename = "type", default)]
    pub kind: ChannelKind,
    /// Those whose jobs may use it; all if not given.
    pub namespaces: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChannelKind {
    #[default]
    Webhook,
    Slack,
}

impl FromStr for Notifications {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json)
    }
}

impl Notifications {
    /// The names of the channels that a job in `namespace` may use.
    pub fn open_to(&self, namespace: &str) -> Vec<&str> {
        let is_open =
            |channel: &&Channel| channel.namespaces.as_ref().is_none_or(|all| all.iter().any(|it| it == namespace));
        self.channels.iter().filter(is_open).map(|channel| channel.name.as_str()).collect()
    }

    /// What to add to the status message of a job. Another namespace's channel is as unknown as any.
    pub fn warnings(&self, namespace: &str, spec: &BatchJobSpec) -> String {
        let open = self.open_to(namespace);
        let closed = spec.notifications.iter().filter(|wanted| !open.contains(&wanted.channel.as_str()));
        closed
            .map(|wanted| format!(" Not notified: {}", unknown("channel", &wanted.channel, open.iter().copied())))
            .collect()
    }
}

//! The built-in relay: it sends the outbox's events, each at least once.
//!
//! Any number may run. Each channel has a loop of its own, so a receiver that hangs delays only itself.

mod request;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use futures::future::join_all;
use tokio::time::sleep;

use super::Coordinator;
use crate::{
    api::{Notifications, RelayKind},
    protocol::backoff,
    repository::{Delivery, OutboxRow, Result},
};

const POLL: Duration = Duration::from_millis(500);
const TIDY_EVERY: Duration = Duration::from_secs(60);
/// What a lease allows beyond the request's timeout.
const LEASE_MARGIN: Duration = Duration::from_secs(5);

pub struct Relay {
    coordinator: Arc<Coordinator>,
    settings: Notifications,
    /// Has a folder for each channel, with the files of its Secret.
    secrets: PathBuf,
    client: reqwest::Client,
}

impl Relay {
    pub fn new(coordinator: Arc<Coordinator>, settings: Notifications, secrets: PathBuf) -> anyhow::Result<Self> {
        // A redirect would take a signed event to an address that nobody chose.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(settings.timeout.0);
        Ok(Self { coordinator, settings, secrets, client: client.build().context("cannot make an HTTP client")? })
    }

    /// Never ends. Beside an external relay it only cleans up.
    pub async fn run(&self) {
        let channels = self.settings.channels.iter().map(|channel| repeat(POLL, || self.drain(&channel.name)));
        tokio::join!(join_all(channels), repeat(TIDY_EVERY, || self.tidy()));
    }

    /// Tries each of the channel's events that is due, oldest first.
    pub async fn drain(&self, channel: &str) -> Result<()> {
        let (coordinator, repository) = (&self.coordinator, self.coordinator.repository());
        if self.settings.relay == RelayKind::External {
            return Ok(());
        }
        loop {
            let now = coordinator.now();
            let lease_end = now + self.settings.timeout.0 + LEASE_MARGIN;
            let Some(row) = repository.outbox_lease(channel, now, lease_end).await? else { return Ok(()) };
            let error = self.send(&row).await.err().map(|error| format!("{error:#}"));
            let delivery = error.as_ref().map_or(Delivery::Delivered, |error| self.after_failure(&row, error));
            repository.outbox_release(&row, delivery, coordinator.now()).await?;
        }
    }

    /// Deletes old events, and spends the attempts of those whose channel is gone, so that they show as dead.
    pub async fn tidy(&self) -> Result<()> {
        let repository = self.coordinator.repository();
        for channel in repository.outbox_list_channels().await? {
            if self.settings.channels.iter().all(|known| known.name != channel) {
                self.drain(&channel).await?;
            }
        }
        repository.outbox_clean(self.coordinator.now() - self.settings.keep.0).await
    }

    async fn send(&self, row: &OutboxRow) -> anyhow::Result<()> {
        let open = self.settings.open_to(&row.namespace);
        let channel =
            self.settings.channels.iter().find(|it| it.name == row.channel && open.contains(&it.name.as_str()));
        let channel = channel.context("the namespace no longer has this channel")?;
        let secret = self.secrets.join(&channel.name);
        let request = request::build(&self.client, channel.kind, &secret, row, self.coordinator.now());
        // The URL is a secret, and the answer may repeat it.
        let status = request.await?.send().await.map_err(reqwest::Error::without_url)?.status();
        anyhow::ensure!(status.is_success(), "the receiver answered {status}");
        Ok(())
    }

    fn after_failure<'a>(&self, row: &OutboxRow, error: &'a str) -> Delivery<'a> {
        let (settings, attempts) = (&self.settings, u32::try_from(row.attempts).unwrap_or(u32::MAX));
        if attempts >= settings.attempts {
            tracing::error!(
                channel = row.channel,
                id = row.id,
                "a notification is dead after {attempts} attempts: {error}"
            );
            return Delivery::Dead { error };
        }
        tracing::warn!(channel = row.channel, id = row.id, "a notification was not delivered: {error}");
        let wait = backoff(settings.backoff.0, attempts, settings.max_backoff.0, &mut rand::rng());
        Delivery::Retry { at: self.coordinator.now() + wait, error }
    }
}

async fn repeat<Work: Future<Output = Result<()>>>(pause: Duration, work: impl Fn() -> Work) {
    loop {
        if let Err(error) = work().await {
            tracing::warn!("cannot relay notifications: {error}");
        }
        sleep(pause).await;
    }
}

//! What every replica does beside serving workers: it relays notifications and purges old history.

use std::time::Duration;

use super::Operator;
use crate::coordinator::Relay;

/// Where the chart mounts the channels' Secrets.
const CHANNEL_SECRETS: &str = "/etc/tranche/channels";
const PURGE_EVERY: Duration = Duration::from_secs(60);
/// Leaves the repository to the runs between two batches.
const BATCH_PAUSE: Duration = Duration::from_millis(200);

/// Ends only if it cannot start.
pub(super) async fn run(operator: &Operator) -> anyhow::Result<()> {
    let relay =
        Relay::new(operator.coordinator.clone(), operator.settings.notifications.clone(), CHANNEL_SECRETS.into())?;
    tokio::join!(relay.run(), purge(operator));
    Ok(())
}

async fn purge(operator: &Operator) {
    let Some(age) = operator.settings.retention else { return };
    loop {
        let purged = operator.coordinator.repository().history_purge(operator.coordinator.now() - age.0).await;
        let purged = purged.inspect_err(|error| tracing::warn!("cannot purge old history: {error}")).unwrap_or(0);
        tokio::time::sleep(if purged > 0 { BATCH_PAUSE } else { age.0.clamp(BATCH_PAUSE, PURGE_EVERY) }).await;
    }
}

//! The outbox. An event goes in with the change that it tells of, and a relay takes it from there.

use jiff::Timestamp;
use serde_json::Value as Json;

use super::{
    Repository, Result, Row, Save,
    row::{insert, json, prose, time},
    spring::TEXT_LIMIT,
};
use crate::{
    api::{Notifications, RelayKind},
    db::Connection,
    plan::{self, Change, Notice},
};

const COLUMNS: &str = "id, aggregatetype, namespace, state, attempts, last_error, payload";

#[derive(Debug)]
pub struct OutboxRow {
    pub id: String,
    pub channel: String,
    pub namespace: String,
    pub state: String,
    pub attempts: i64,
    pub last_error: Option<String>,
    pub payload: Json,
}

/// How an attempt to send an event has ended.
pub enum Delivery<'a> {
    Delivered,
    Retry { at: Timestamp, error: &'a str },
    Dead { error: &'a str },
}

impl Repository {
    /// Without this nothing goes into the outbox.
    pub fn notifying(self, notifications: Notifications) -> Self {
        Self { notifications: Some(notifications), ..self }
    }

    /// For an event that changes nothing else in the repository. Adding it again does nothing.
    pub async fn outbox_add(&self, notice: &Notice<'_>, now: Timestamp) -> Result<()> {
        let mut session = self.pool.session().await?;
        let result = self.write_notice(&mut session, notice, now).await;
        session.finish(result)
    }

    /// Takes the channel's next event that is due, and keeps other relays off it until `lease_end`.
    pub async fn outbox_lease(&self, channel: &str, now: Timestamp, lease_end: Timestamp) -> Result<Option<OutboxRow>> {
        const FREE: &str = "state = 'pending' AND next_attempt_at <= ? AND (leased_until IS NULL OR leased_until <= ?)";
        let next = format!(
            "SELECT {COLUMNS} FROM tranche_outbox WHERE aggregatetype = ? AND {FREE} ORDER BY next_attempt_at LIMIT 1"
        );
        let lease = format!(
            "UPDATE tranche_outbox SET leased_until = ?, attempts = attempts + 1 WHERE id = ? AND attempts = ? AND {FREE}"
        );
        while let Some(row) = self.fetch_one(&next, &[channel.into(), time(now), time(now)]).await? {
            let row = outbox_row(row)?;
            if self
                .execute(&lease, &[time(lease_end), (&row.id).into(), row.attempts.into(), time(now), time(now)])
                .await?
                == 1
            {
                return Ok(Some(OutboxRow { attempts: row.attempts + 1, ..row }));
            }
        }
        Ok(None)
    }

    /// Does nothing if another relay has leased the row since.
    pub async fn outbox_release(&self, row: &OutboxRow, delivery: Delivery<'_>, now: Timestamp) -> Result<()> {
        let (state, next, error) = match delivery {
            Delivery::Delivered => ("delivered", now, None),
            Delivery::Retry { at, error } => ("pending", at, Some(error)),
            Delivery::Dead { error } => ("dead", now, Some(error)),
        };
        let sql = "UPDATE tranche_outbox SET state = ?, next_attempt_at = ?, last_error = ?, leased_until = NULL \
                   WHERE id = ? AND attempts = ?";
        let error = error.map(|error| prose(error, TEXT_LIMIT));
        self.execute(sql, &[state.into(), time(next), error.into(), (&row.id).into(), row.attempts.into()])
            .await
            .map(drop)
    }

    /// The channels that have events which are still to be sent.
    pub async fn outbox_list_channels(&self) -> Result<Vec<String>> {
        let rows = self.fetch("SELECT DISTINCT aggregatetype FROM tranche_outbox WHERE state = 'pending'", &[]).await?;
        rows.into_iter().map(|mut row| row.text()).collect()
    }

    /// The newest events that are pending or dead.
    pub async fn outbox_list_undelivered(&self, limit: u32) -> Result<Vec<OutboxRow>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM tranche_outbox WHERE state IN ('pending', 'dead') ORDER BY created_at DESC LIMIT {limit}"
        );
        self.fetch(&sql, &[]).await?.into_iter().map(outbox_row).collect()
    }

    /// Gives each dead event a new budget of attempts, and counts them.
    pub async fn outbox_revive(&self) -> Result<u64> {
        let sql = "UPDATE tranche_outbox SET state = 'pending', attempts = 0, next_attempt_at = created_at WHERE state = 'dead'";
        self.execute(sql, &[]).await
    }

    /// Deletes the events that nothing has been done with since `cutoff`, unless they are still to be sent.
    pub async fn outbox_clean(&self, cutoff: Timestamp) -> Result<()> {
        let spent = "state IN ('delivered', 'dead', 'external') AND next_attempt_at < ?";
        self.delete_gradually("tranche_outbox", spent, &[time(cutoff)]).await
    }

    pub(super) async fn write_events(&self, connection: &mut Connection, save: &Save<'_>) -> Result<()> {
        let Save { definition, run, .. } = save;
        for (index, change) in save.changes.iter().enumerate().filter(|_| !definition.spec.notifications.is_empty()) {
            let Change::Event(event) = change else { continue };
            let notice = Notice {
                // With the time, because a restored repository gives its ids out again.
                key: format!("{} {} {:?} {index} {}", self.uuid, run.instance_id, save.revision, save.now),
                event,
                namespace: &definition.namespace,
                job: &definition.name,
                spec: &definition.spec,
                batch_job: &run.owner.name,
                status: &plan::status(definition, run),
            };
            self.write_notice(connection, &notice, save.now).await?;
        }
        Ok(())
    }

    pub(super) async fn write_notice(
        &self,
        connection: &mut Connection,
        notice: &Notice<'_>,
        now: Timestamp,
    ) -> Result<()> {
        let Some(settings) = &self.notifications else { return Ok(()) };
        // The built-in relay takes only pending rows, so it cannot send these even after the setting has changed.
        let state = if settings.relay == RelayKind::External { "external" } else { "pending" };
        for envelope in notice.envelopes(&settings.open_to(notice.namespace), now) {
            if !connection
                .fetch("SELECT 1 FROM tranche_outbox WHERE id = ?", &[(&envelope.id).into()])
                .await?
                .is_empty()
            {
                continue;
            }
            let row = [
                envelope.id.into(),
                envelope.channel.into(),
                plan::job_name(notice.namespace, notice.job).into(),
                envelope.kind.into(),
                json(&envelope.payload),
                notice.namespace.into(),
                time(now),
                state.into(),
                0.into(),
                time(now),
            ];
            let target = "tranche_outbox (id, aggregatetype, aggregateid, type, payload, namespace, created_at, state, \
                          attempts, next_attempt_at)";
            insert(connection, target, &[row]).await?;
        }
        Ok(())
    }
}

fn outbox_row(mut row: Row) -> Result<OutboxRow> {
    Ok(OutboxRow {
        id: row.text()?,
        channel: row.text()?,
        namespace: row.text()?,
        state: row.text()?,
        attempts: row.long()?,
        last_error: row.optional_text(),
        payload: row.json()?,
    })
}

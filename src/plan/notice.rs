//! An event as the people outside the cluster get it.

use jiff::Timestamp;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::{Event, EventKind};
use crate::api::{BatchJobSpec, BatchJobStatus, Topic};

pub struct Notice<'a> {
    /// The same whenever this event is announced, and different for any other.
    pub key: String,
    pub event: &'a Event,
    pub namespace: &'a str,
    /// The name and spec of the BatchJob that has the steps.
    pub job: &'a str,
    pub spec: &'a BatchJobSpec,
    /// The BatchJob that it happened to.
    pub batch_job: &'a str,
    pub status: &'a BatchJobStatus,
}

impl EventKind {
    pub fn topic(self) -> Option<Topic> {
        Some(match self {
            Self::Started | Self::Restarted | Self::Resumed => Topic::Started,
            Self::Completed => Topic::Completed,
            Self::Failed => Topic::Failed,
            Self::Stopped | Self::Abandoned => Topic::Stopped,
            Self::ItemsSkipped => Topic::ItemsSkipped,
            Self::SlaAtRisk => Topic::SlaAtRisk,
            Self::SlaMissed => Topic::SlaMissed,
            Self::SlotDropped => Topic::SlotDropped,
            _ => return None,
        })
    }
}

/// One notice for one channel.
pub struct Envelope<'a> {
    pub channel: &'a str,
    pub id: String,
    pub kind: String,
    /// A CloudEvent, in its JSON format.
    pub payload: Json,
}

impl<'a> Notice<'a> {
    /// One for each channel that the job wants it sent to, among those that it may use.
    pub fn envelopes(&self, open: &[&str], now: Timestamp) -> Vec<Envelope<'a>> {
        let Some(topic) = self.event.kind.topic() else { return Vec::new() };
        let wanted = self.spec.notifications.iter().filter(|it| it.wants(topic) && open.contains(&it.channel.as_str()));
        wanted.map(|wanted| self.envelope(topic, &wanted.channel, now)).collect()
    }

    fn envelope(&self, topic: Topic, channel: &'a str, now: Timestamp) -> Envelope<'a> {
        let hash = Sha256::digest(format!("{} {topic:?} {channel}", self.key));
        let id = uuid::Builder::from_custom_bytes(std::array::from_fn(|index| hash[index])).into_uuid().to_string();
        let Self { namespace, job, status, .. } = self;
        let kind = format!("dev.tranche.{topic:?}");
        let payload = json!({
            "specversion": "1.0",
            "id": id,
            "source": format!("/apis/tranche.dev/v1alpha1/namespaces/{namespace}/batchjobs/{job}"),
            "type": kind,
            "subject": self.batch_job,
            "time": now,
            "datacontenttype": "application/json",
            "data": {
                "event": topic,
                "namespace": namespace,
                "job": job,
                "message": self.event.message,
                "phase": status.phase,
                "instanceId": status.instance_id,
                "executionId": status.execution_id,
                "parameters": status.parameters,
                "read": status.read,
                "written": status.written,
                "skipped": status.skipped,
            },
        });
        Envelope { channel, id, kind, payload }
    }
}

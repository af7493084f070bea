//! The gauges of one scrape.

use std::{collections::BTreeMap, sync::atomic::AtomicU64};

use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

/// A name, and its help.
pub(super) type Kind = (&'static str, &'static str);

pub(super) const LEADER: Kind = ("leader", "1 on the replica that runs the controller");
pub(super) const REPOSITORY_UP: Kind = ("repository_up", "1 if the repository answered for this scrape");
pub(super) const JOBS_OMITTED: Kind = ("jobs_omitted", "Jobs that are past the limit, and have no series");
pub(super) const RUNS: Kind = ("runs", "A job's BatchJobs in each phase");
pub(super) const QUEUE_WAIT: Kind = ("queue_wait_seconds", "The age of the job's oldest pending run");
pub(super) const SLA_USED: Kind = ("sla_used_ratio", "The most of its SLA that any uncompleted run has used");
pub(super) const LAST_START: Kind = ("last_run_start_timestamp_seconds", "When the newest run started");
pub(super) const LAST_DURATION: Kind = ("last_run_duration_seconds", "How long the newest run took, or has so far");
pub(super) const LAST_ITEMS: Kind = ("last_run_items", "Records of the newest run");
pub(super) const LAST_SUCCESS: Kind = ("last_success_timestamp_seconds", "When a run last completed");
pub(super) const LAST_VOLUME: Kind = ("last_success_read_items", "Records that the last completed run read");
pub(super) const USUAL_VOLUME: Kind = ("usual_read_items", "The median for the completed runs before that one");
pub(super) const NEXT_SLOT: Kind = ("next_slot_timestamp_seconds", "The schedule's next slot");
pub(super) const SLOT_DROPPED: Kind = ("slot_dropped_timestamp_seconds", "When a slot was last dropped");
pub(super) const OUTBOX_EVENTS: Kind = ("outbox_events", "Notifications that are pending or dead");
pub(super) const OUTBOX_OLDEST: Kind = ("outbox_oldest_seconds", "The age of the oldest of them");

type Series = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

#[derive(Default)]
pub(super) struct Gauges(BTreeMap<Kind, Series>);

impl Gauges {
    pub fn set(&mut self, kind: Kind, labels: &[(&'static str, &str)], value: f64) {
        let labels = labels.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        self.0.entry(kind).or_default().get_or_create(&labels).set(value);
    }

    pub fn register(self, registry: &mut Registry) {
        self.0.into_iter().for_each(|((name, help), series)| registry.register(name, help, series));
    }
}

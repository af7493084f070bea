//! Prometheus metrics.
//!
//! What is said of jobs is worked out at each scrape, from the leader's cache and from the repository. So it is right
//! at once after a restart, only one replica says it, and a job's series end when its BatchJobs are deleted.

mod gauges;
mod jobs;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use jiff::Timestamp;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use self::{
    gauges::Gauges,
    jobs::{JobId, Volume},
};
use super::controller::Controller;
use crate::{api::BatchJob, repository::Repository, server::Exporter};

/// Anyone may scrape, so more frequent requests get the same answer.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// Within Prometheus' default timeout.
const REPOSITORY_PATIENCE: Duration = Duration::from_secs(5);

type Counters = Family<[(&'static str, String); 1], Counter>;

pub(super) struct Metrics {
    reconciles: Counters,
    reconcile_seconds: Histogram,
    events: Counters,
    term: Mutex<Term>,
    last_scrape: tokio::sync::Mutex<Scrape>,
}

#[derive(Default)]
struct Term {
    controllers: Vec<Weak<Controller>>,
    /// When each job last dropped a slot. A counter would lose those of the first moments after an outage.
    dropped: HashMap<JobId, Timestamp>,
}

#[derive(Default)]
struct Scrape {
    taken: Option<Instant>,
    text: String,
    volumes: HashMap<JobId, Volume>,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            reconciles: Family::default(),
            reconcile_seconds: Histogram::new(exponential_buckets(0.002, 4.0, 8)),
            events: Family::default(),
            term: Mutex::default(),
            last_scrape: Default::default(),
        }
    }

    /// Reports on the controller's BatchJobs for as long as it lives.
    pub fn follow(&self, controller: &Arc<Controller>) {
        self.term().controllers.push(Arc::downgrade(controller));
    }

    pub fn count_reconcile(&self, took: Duration, has_succeeded: bool) {
        self.reconciles.get_or_create(&[("result", if has_succeeded { "ok" } else { "error" }.to_owned())]).inc();
        self.reconcile_seconds.observe(took.as_secs_f64());
    }

    pub fn count_event(&self, job: &BatchJob, reason: &str) {
        self.events.get_or_create(&[("reason", reason.to_owned())]).inc();
        if reason == "SlotDropped" {
            self.term().dropped.insert(JobId::of(job), Timestamp::now());
        }
    }

    fn term(&self) -> MutexGuard<'_, Term> {
        self.term.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn gauges(&self, volumes: &mut HashMap<JobId, Volume>) -> Gauges {
        let controllers: Vec<Arc<Controller>> = {
            let mut term = self.term();
            term.controllers.retain(|controller| controller.strong_count() > 0);
            term.controllers.iter().filter_map(Weak::upgrade).collect()
        };
        let mut gauges = Gauges::default();
        gauges.set(gauges::LEADER, &[], u8::from(!controllers.is_empty()).into());
        let Some(controller) = controllers.first() else { return gauges };
        let cached: Vec<_> = controllers.iter().flat_map(|controller| controller.batch_jobs.state()).collect();
        let jobs = jobs::group(cached.iter().flat_map(|job| &job.0), &mut gauges);
        volumes.retain(|id, _| jobs.contains_key(id));
        self.term().dropped.retain(|id, _| jobs.contains_key(id));
        for (id, job) in &jobs {
            job.measure(id, self.term().dropped.get(id).copied(), &mut gauges);
        }
        let repository = controller.operator.coordinator.repository();
        let from_repository = async {
            measure_outbox(repository, &mut gauges).await?;
            for (id, job) in &jobs {
                volumes.entry(id.clone()).or_default().update(id, job, repository).await?;
            }
            crate::repository::Result::Ok(())
        };
        let is_up = matches!(tokio::time::timeout(REPOSITORY_PATIENCE, from_repository).await, Ok(Ok(())));
        gauges.set(gauges::REPOSITORY_UP, &[], u8::from(is_up).into());
        volumes.iter().for_each(|(id, volume)| volume.measure(id, &mut gauges));
        gauges
    }
}

async fn measure_outbox(repository: &Repository, gauges: &mut Gauges) -> crate::repository::Result<()> {
    for backlog in repository.outbox_backlog().await? {
        let labels = [("channel", backlog.channel.as_str()), ("state", backlog.state.as_str())];
        gauges.set(gauges::OUTBOX_EVENTS, &labels, backlog.events as f64);
        gauges.set(gauges::OUTBOX_OLDEST, &labels, backlog.oldest.duration_until(Timestamp::now()).as_secs_f64());
    }
    Ok(())
}

#[async_trait]
impl Exporter for Metrics {
    async fn export(&self) -> String {
        let mut scrape = self.last_scrape.lock().await;
        if scrape.taken.is_none_or(|taken| taken.elapsed() > FRESH_FOR) {
            let gauges = self.gauges(&mut scrape.volumes).await;
            let mut registry = Registry::with_prefix("tranche");
            registry.register("reconciles", "Passes over a BatchJob", self.reconciles.clone());
            registry.register("reconcile_duration_seconds", "How long a pass takes", self.reconcile_seconds.clone());
            registry.register("events", "Kubernetes Events published", self.events.clone());
            gauges.register(&mut registry);
            scrape.text.clear();
            // Writing to a String cannot fail.
            let _ = encode(&mut scrape.text, &registry);
            scrape.taken = Some(Instant::now());
        }
        scrape.text.clone()
    }
}

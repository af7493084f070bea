//! The leader's watches, and what wakes a BatchJob.

use std::{fmt::Debug, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, TryStreamExt, channel::mpsc};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{batch::v1::Job, core::v1::Pod},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    core::DeserializeGuard,
    runtime::{
        self, WatchStreamExt,
        controller::{Action, Config},
        events::{Recorder, Reporter},
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};
use serde::de::DeserializeOwned;

use super::{
    Operator,
    by_instance::ByInstance,
    job::{ANNOTATION_OWNER, LABEL_REPOSITORY},
    keep_logs::keep_logs,
    launcher::Warnings,
    reconcile::reconcile,
    status::RecentWrites,
    watch_runs::{Uptime, watch_runs},
};
use crate::api::{BatchJob, trim_managers};

const CONCURRENT_RECONCILES: u16 = 16;
const RETRY_AFTER_ERROR: Duration = Duration::from_secs(1);

/// A BatchJob, or why it cannot be read. One bad object must not stall the watch for everyone.
pub(super) type Guarded = DeserializeGuard<BatchJob>;

/// What lasts for one term as leader.
pub(super) struct Controller {
    pub operator: Arc<Operator>,
    /// The one namespace that it serves, or None for all.
    pub scope: Option<String>,
    pub batch_jobs: Store<Guarded>,
    pub jobs: ByInstance<Job>,
    pub pods: ByInstance<Pod>,
    pub recorder: Recorder,
    pub uptime: Uptime,
    pub warnings: Warnings,
    pub recent_writes: RecentWrites,
    wake: mpsc::UnboundedSender<ObjectRef<Guarded>>,
}

impl Controller {
    pub fn cached(&self, namespace: &str, name: &str) -> Option<Arc<Guarded>> {
        self.batch_jobs.get(&ObjectRef::new(name).within(namespace))
    }

    /// None if the name has passed to another BatchJob.
    pub fn cached_with_uid(&self, namespace: &str, name: &str, uid: &str) -> Option<Arc<Guarded>> {
        self.cached(namespace, name).filter(|job| job.meta().uid.as_deref() == Some(uid))
    }

    /// Asks for a pass over a BatchJob.
    pub fn wake(&self, namespace: &str, name: &str) {
        // It fails only when the controller is ending too.
        let _ = self.wake.unbounded_send(ObjectRef::new(name).within(namespace));
    }

    /// An empty cache would make every worker look lost.
    pub async fn wait_for_caches(&self) -> anyhow::Result<()> {
        tokio::try_join!(
            self.batch_jobs.wait_until_ready(),
            self.jobs.store.wait_until_ready(),
            self.pods.store.wait_until_ready()
        )?;
        Ok(())
    }
}

pub(super) async fn run(operator: Arc<Operator>) {
    let controllers = operator.settings.scopes().into_iter().map(|scope| Box::pin(run_in(operator.clone(), scope)));
    futures::future::select_all(controllers).await;
}

async fn run_in(operator: Arc<Operator>, scope: Option<String>) {
    let ours =
        watcher::Config::default().labels(&format!("{LABEL_REPOSITORY}={}", operator.coordinator.repository().uuid()));
    let (batch_jobs, writer) = reflector::store();
    let batch_job_events = watch::<Guarded>(&operator, &scope, Default::default(), |job| {
        job.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
        trim_managers(job.meta_mut());
    });
    let batch_job_changes = batch_job_events.reflect(writer).touched_objects();
    let (jobs, job_changes) = ByInstance::following(watch::<Job>(&operator, &scope, ours.clone(), |job| {
        job.metadata.managed_fields = None;
        job.spec.iter_mut().for_each(|spec| spec.template = Default::default());
    }));
    let (pods, pod_changes) = ByInstance::following(watch::<Pod>(&operator, &scope, ours, |pod| {
        (pod.spec, pod.metadata.managed_fields) = (None, None);
        pod.annotations_mut().retain(|key, _| key == ANNOTATION_OWNER);
    }));
    let reporter =
        Reporter { controller: "tranche.dev/operator".to_owned(), instance: Some(operator.settings.pod_name.clone()) };
    let (wake, woken) = mpsc::unbounded();
    let controller = Arc::new(Controller {
        recorder: Recorder::new(operator.client.clone(), reporter),
        operator,
        scope,
        batch_jobs: batch_jobs.clone(),
        jobs,
        pods,
        uptime: Uptime::default(),
        warnings: Warnings::default(),
        recent_writes: RecentWrites::default(),
        wake,
    });
    controller.operator.metrics.follow(&controller);
    // A definition paces its runs, so it has to hear of their changes.
    let listener = controller.clone();
    let batch_job_changes = batch_job_changes.inspect_ok(move |job| {
        if let Some(definition) = job.0.as_ref().ok().and_then(|run| run.spec.from.as_ref()) {
            listener.wake(&job.namespace().unwrap_or_default(), definition);
        }
    });
    let retry = |job: Arc<Guarded>, error: &super::reconcile::Failed, _| {
        tracing::warn!(namespace = job.namespace(), job = job.name_any(), "{error}");
        Action::requeue(RETRY_AFTER_ERROR)
    };
    let passes = runtime::Controller::for_stream(batch_job_changes, batch_jobs)
        .with_config(Config::default().concurrency(CONCURRENT_RECONCILES))
        .watches_stream(job_changes, owner_of)
        .watches_stream(pod_changes, owner_of)
        .reconcile_on(woken)
        .run(reconcile, retry, controller.clone())
        .for_each(async |result| {
            if let Err(runtime::controller::Error::QueueError(error)) = result {
                tracing::warn!("a watch failed: {error}");
            }
        });
    tokio::select! {
        () = passes => {}
        () = super::held_pods::release_continually(&controller) => {}
        () = keep_logs(&controller) => {}
        () = watch_runs(&controller) => {}
    }
}

/// What happens to the objects that `config` selects. `trim` drops what is never read.
fn watch<K>(
    operator: &Operator,
    scope: &Option<String>,
    config: watcher::Config,
    trim: fn(&mut K),
) -> impl Stream<Item = watcher::Result<watcher::Event<K>>> + Send + use<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + Sync
        + 'static,
{
    watcher(api_in::<K>(&operator.client, scope), config).default_backoff().modify(trim)
}

/// For one namespace, or for all.
pub(super) fn api_in<K>(client: &Client, scope: &Option<String>) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    match scope {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

fn owner_of<K: Resource>(object: K) -> Option<ObjectRef<Guarded>> {
    Some(ObjectRef::new(object.annotations().get(ANNOTATION_OWNER)?).within(&object.namespace()?))
}

//! The chart's one installation, and whose turn it is to use it.
//!
//! Tests are admitted in the order in which they ask. Those that share a [`Setup`] run side by side; one that
//! damages the operator runs alone. The harness starts tests in the order of their names, so keeping each setup's
//! tests in one module keeps reinstalling rare.

use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError};

use serde_json::Value;

use super::{client, create_restricted_namespace, get, is_live, kubectl, list, name, text, try_kubectl};
use crate::support::{Database, Kind, Outcome, Process, Proxy, output_of, project_path, wait_for, wait_until};

pub const IMAGE: &str = "localhost/tranche";
/// The operator's namespace. The release is `tranche`.
pub const SYSTEM: &str = "tranche-system";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    /// Only the image is set, so the repository is SQLite on a volume.
    Embedded,
    /// Two replicas on PostgreSQL, which give up on a silent worker and clean up sooner.
    Replicated,
}

pub struct Operator {
    setup: Setup,
    repository: Option<(Proxy, Database)>,
}

impl Operator {
    /// For `Replicated`.
    pub fn repository(&self) -> &Database {
        &self.repository.as_ref().unwrap().1
    }

    /// For `Replicated`: what lies between the operator and its repository.
    pub fn repository_link(&self) -> &Proxy {
        &self.repository.as_ref().unwrap().0
    }

    /// `helm VERB tranche CHART` with this setup's values, then `arguments`. It waits for the operator.
    #[track_caller]
    pub fn deploy(&self, verb: &str, chart: &str, arguments: &str) {
        let values = match self.setup {
            Setup::Embedded => "",
            Setup::Replicated => {
                ",replicas=2,repository.urlSecret=repository,workers.silence=10s,workers.keepCompleted=1s"
            }
        };
        self.helm(&format!("{verb} tranche {chart} --set image.repository={IMAGE},image.tag=test{values} {arguments}"));
        self.wait_until_ready();
    }

    #[track_caller]
    pub fn helm(&self, arguments: &str) -> Outcome {
        let mut helm = client("helm");
        Process::start(helm.current_dir(project_path("")).args(["-n", SYSTEM]).args(arguments.split_whitespace()))
            .wait()
            .exits(0)
    }

    pub fn pods(&self) -> Vec<Value> {
        list(&format!("/api/v1/namespaces/{SYSTEM}/pods?labelSelector=app.kubernetes.io/name=tranche"))
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        wait_until("the operator to be ready", || {
            let deployment = get(&format!("/apis/apps/v1/namespaces/{SYSTEM}/deployments/tranche"));
            let (wanted, status) = (&deployment["spec"]["replicas"], &deployment["status"]);
            status["observedGeneration"] == deployment["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "readyReplicas"].iter().all(|count| status[count] == *wanted)
        });
    }

    /// The live pod that holds the Lease.
    #[track_caller]
    pub fn leader(&self) -> Value {
        wait_for("a leader", || {
            let lease = get(&format!("/apis/coordination.k8s.io/v1/namespaces/{SYSTEM}/leases/tranche"));
            let holder = text(&lease["spec"]["holderIdentity"]);
            self.pods().into_iter().find(|pod| is_live(pod) && holder.starts_with(name(pod)))
        })
    }

    /// Scales it to nothing, and waits until it is gone.
    pub fn stop(&self) {
        kubectl(&format!("-n {SYSTEM} scale deployment tranche --replicas=0"));
        wait_until("the operator to stop", || self.pods().is_empty());
    }

    pub fn start(&self) {
        let replicas = if self.setup == Setup::Replicated { 2 } else { 1 };
        kubectl(&format!("-n {SYSTEM} scale deployment tranche --replicas={replicas}"));
        self.wait_until_ready();
    }

    pub fn logs(&self) -> String {
        try_kubectl(&format!("-n {SYSTEM} logs -l app.kubernetes.io/name=tranche --tail=-1 --prefix")).stdout
    }

    pub fn uninstall(&self) {
        self.helm("uninstall tranche --ignore-not-found");
        wait_until("the operator to be gone", || self.pods().is_empty());
    }

    /// Removes the release and all that it would leave behind.
    fn purge(&self) {
        self.uninstall();
        kubectl(&format!(
            "-n {SYSTEM} delete --ignore-not-found crd/batchjobs.tranche.dev pvc/tranche secret/repository"
        ));
    }

    fn install(setup: Setup) -> Operator {
        static PREPARED: Once = Once::new();
        PREPARED.call_once(|| {
            load_image("test");
            create_restricted_namespace(SYSTEM);
        });
        let database = (setup == Setup::Replicated).then(|| Database::fresh(Kind::Postgres).unwrap());
        let operator = Operator { setup, repository: database.map(|database| (Proxy::to(&database), database)) };
        operator.purge();
        if let Some((link, _)) = &operator.repository {
            kubectl(&format!("-n {SYSTEM} create secret generic repository --from-literal=url={}", link.url));
        }
        operator.deploy("install", "charts/tranche", "");
        operator
    }
}

/// Packs the binary under test, or else `TRANCHE_BINARY`, as `IMAGE:tag`, and loads it into the cluster.
pub fn load_image(tag: &str) {
    let binary = std::env::var("TRANCHE_BINARY").unwrap_or(env!("CARGO_BIN_EXE_tranche").into());
    load_binary(&binary, &format!("{IMAGE}:{tag}"));
}

/// Packs a build of Tranche as the image `name`, and loads it into the cluster.
pub fn load_binary(binary: &str, name: &str) {
    let archive = tempfile::NamedTempFile::new().unwrap();
    let mut pack = Command::new(project_path("scripts/image"));
    output_of(pack.env("TRANCHE_BINARY", binary).arg(name).arg(archive.path()));
    load_archive(archive.path());
}

/// Packs one of the images of `scripts/test-assets`, loads it into the cluster, and returns its name.
pub fn load_asset_image(kind: &str) -> String {
    let (name, archive) = (format!("localhost/{kind}:test"), tempfile::NamedTempFile::new().unwrap());
    let mut pack = Command::new(project_path("scripts/test-assets"));
    output_of(pack.args(["image", kind, &name]).stdout(archive.reopen().unwrap()));
    load_archive(archive.path());
    name
}

fn load_archive(archive: &std::path::Path) {
    output_of(Command::new("sh").args(["-c", "$TRANCHE_TEST_LOAD_IMAGE \"$0\""]).arg(archive));
}

struct Queue {
    next_ticket: u64,
    now_serving: u64,
    users: usize,
    exclusive: bool,
    installed: Option<Arc<Operator>>,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { next_ticket: 0, now_serving: 0, users: 0, exclusive: false, installed: None });
static CHANGED: Condvar = Condvar::new();

/// The right to use the operator, until it is dropped.
pub(super) struct Turn(pub Arc<Operator>);

impl Turn {
    pub fn take(setup: Setup, exclusive: bool) -> Turn {
        let mut queue = QUEUE.lock().expect("the chart could not be installed for an earlier test");
        let ticket = queue.next_ticket;
        queue.next_ticket += 1;
        let fits = |queue: &Queue| queue.installed.as_ref().is_some_and(|operator| operator.setup == setup);
        let admitted = |queue: &Queue| queue.users == 0 || (fits(queue) && !exclusive && !queue.exclusive);
        let waited = CHANGED.wait_while(queue, |queue| queue.now_serving != ticket || !admitted(queue));
        // Wakes the next in line first: if the install fails, all of them must see it.
        CHANGED.notify_all();
        let mut queue = waited.expect("the chart could not be installed for an earlier test");
        queue.now_serving += 1;
        if !fits(&queue) {
            queue.installed = Some(Arc::new(Operator::install(setup)));
        }
        queue.users += 1;
        queue.exclusive = exclusive;
        Turn(queue.installed.clone().unwrap())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        queue.users -= 1;
        if queue.exclusive && std::thread::panicking() {
            // The test did not get to repair what it broke.
            queue.installed = None;
        }
        CHANGED.notify_all();
    }
}

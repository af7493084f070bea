//! One test's part of the cluster: a restricted namespace, and a PostgreSQL database in the Secret `shop-db`.

use std::process::Command;

use serde_json::{Value, json};

use super::operator::Turn;
use super::{
    KUBECONFIG, Operator, Setup, client, create_restricted_namespace, get, is_live, kubectl, kubectl_with, list, name,
    text, try_kubectl,
};
use crate::support::{Database, Kind, Outcome, Process, Session, service, wait_for, wait_until};

pub struct Tenant {
    pub namespace: String,
    pub shop: Database,
    turn: Turn,
}

impl Tenant {
    /// Beside other tests. `None`, and the test is recorded as skipped, when there is no cluster.
    pub fn of(setup: Setup) -> Option<Tenant> {
        Tenant::enter(setup, false)
    }

    /// With the operator to itself. The test must leave it running.
    pub fn alone_with(setup: Setup) -> Option<Tenant> {
        Tenant::enter(setup, true)
    }

    fn enter(setup: Setup, exclusive: bool) -> Option<Tenant> {
        service(KUBECONFIG)?;
        service(&Kind::Postgres.variable())?;
        // Before anything slow, so that turns keep the order in which the tests were started.
        let turn = Turn::take(setup, exclusive);
        let shop = Database::fresh(Kind::Postgres)?;
        let tenant = Tenant { namespace: format!("test-{:08x}", rand::random::<u32>()), shop, turn };
        create_restricted_namespace(&tenant.namespace);
        tenant.set_shop_url(&tenant.shop.url);
        wait_until("the default service account", || !tenant.core("serviceaccounts").is_empty());
        Some(tenant)
    }

    pub fn operator(&self) -> &Operator {
        &self.turn.0
    }

    pub fn set_shop_url(&self, url: &str) {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop-db"}, "stringData": {"url": url}});
        self.apply(secret);
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        kubectl(&format!("-n {} {arguments}", self.namespace))
    }

    #[track_caller]
    pub fn try_kubectl(&self, arguments: &str) -> Outcome {
        try_kubectl(&format!("-n {} {arguments}", self.namespace))
    }

    /// `tranche` in this namespace, with arguments that have no spaces in them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = client(env!("CARGO_BIN_EXE_tranche"));
        command.args(arguments.split_whitespace()).args(["-n", &self.namespace]);
        command
    }

    #[track_caller]
    pub fn tranche(&self, arguments: &str) -> Outcome {
        Process::start(&mut self.command(arguments)).wait()
    }

    /// Applies YAML text or a JSON value.
    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        self.try_apply(manifest).exits(0);
    }

    #[track_caller]
    pub fn try_apply(&self, manifest: impl ToString) -> Outcome {
        kubectl_with(&format!("-n {} apply", self.namespace), manifest)
    }

    /// Merges fields into a BatchJob's spec.
    #[track_caller]
    pub fn patch(&self, job: &str, spec: Value) {
        self.kubectl(&format!("patch bj {job} --type=merge -p {}", json!({"spec": spec})));
    }

    /// Evicts a pod, as draining its node would. False if it is gone.
    pub fn evict(&self, pod: &Value) -> bool {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(pod)}});
        let path = format!("/api/v1/namespaces/{}/pods/{}/eviction", self.namespace, name(pod));
        kubectl_with(&format!("create --raw {path}"), eviction).code == Some(0)
    }

    pub fn batch_jobs(&self) -> Vec<Value> {
        list(&format!("/apis/tranche.dev/v1alpha1/namespaces/{}/batchjobs", self.namespace))
    }

    /// A BatchJob's status, or null until it answers the current spec.
    pub fn status(&self, job: &str) -> Value {
        let job = get(&format!("/apis/tranche.dev/v1alpha1/namespaces/{}/batchjobs/{job}", self.namespace));
        if job["status"]["observedGeneration"] == job["metadata"]["generation"] {
            job["status"].clone()
        } else {
            Value::Null
        }
    }

    /// Waits for the phase, and returns the status. It fails at once if the run finishes in another way.
    #[track_caller]
    pub fn reaches(&self, job: &str, phase: &str) -> Value {
        let ends = [phase, "Completed", "Failed", "Abandoned"];
        let status = wait_for(&format!("{job} to be {phase}"), || {
            Some(self.status(job)).filter(|status| ends.contains(&text(&status["phase"])))
        });
        assert_eq!(status["phase"], phase, "{status:#}");
        status
    }

    /// Waits until the status message has this text, and returns the status.
    #[track_caller]
    pub fn reports(&self, job: &str, part: &str) -> Value {
        wait_for(&format!("{job} to report {part:?}"), || {
            Some(self.status(job)).filter(|status| text(&status["message"]).contains(part))
        })
    }

    /// The namespace's objects of a core resource, such as `pods` or `events`.
    pub fn core(&self, resource: &str) -> Vec<Value> {
        list(&format!("/api/v1/namespaces/{}/{resource}", self.namespace))
    }

    /// The Kubernetes Jobs.
    pub fn jobs(&self) -> Vec<Value> {
        list(&format!("/apis/batch/v1/namespaces/{}/jobs", self.namespace))
    }

    pub fn live_pods(&self) -> Vec<Value> {
        self.core("pods").into_iter().filter(is_live).collect()
    }

    /// Waits for a live pod. A worker may commit before the kubelet has reported it running.
    #[track_caller]
    pub fn worker(&self) -> Value {
        wait_for("a worker", || self.live_pods().pop())
    }

    /// Waits for a live pod other than `earlier`.
    #[track_caller]
    pub fn successor_of(&self, earlier: &Value) -> Value {
        wait_for("a successor", || self.live_pods().into_iter().find(|pod| name(pod) != name(earlier)))
    }

    /// `FROM` and `WHERE` for the step executions, `s`, of a job in this namespace, and their job executions, `e`.
    pub fn history(&self, job: &str) -> String {
        format!(
            "BATCH_STEP_EXECUTION s JOIN BATCH_JOB_EXECUTION e USING (JOB_EXECUTION_ID)
             JOIN BATCH_JOB_INSTANCE i USING (JOB_INSTANCE_ID) WHERE i.JOB_NAME = '{}/{job}'",
            self.namespace
        )
    }

    /// Asserts that the BATCH_* rows of a completed job say what its status says, and that none is left running.
    #[track_caller]
    pub fn assert_recorded(&self, repository: &Session, job: &str, status: &Value) {
        let history = self.history(job);
        assert_eq!(
            repository.text(&format!(
                "SELECT JOB_INSTANCE_ID, STATUS, EXIT_CODE FROM BATCH_JOB_EXECUTION WHERE JOB_EXECUTION_ID = {}",
                status["executionId"]
            )),
            format!("{}|COMPLETED|COMPLETED", status["instanceId"])
        );
        let running = "('STARTING', 'STARTED', 'STOPPING', 'UNKNOWN')";
        let open =
            format!("(s.STATUS IN {running} OR e.STATUS IN {running} OR s.END_TIME IS NULL OR e.END_TIME IS NULL)");
        assert_eq!(repository.lines(&format!("SELECT s.STEP_NAME, s.STATUS FROM {history} AND {open}")), [""; 0]);
        for step in status["steps"].as_array().unwrap() {
            let name = text(&step["name"]);
            let partitions = step["partitions"].is_object().then(|| format!("{name}:%"));
            for rows in partitions.as_deref().into_iter().chain([name]) {
                let sums = format!(
                    "SELECT sum(s.READ_COUNT), sum(s.WRITE_COUNT) FROM {history} AND s.STEP_NAME LIKE '{rows}'"
                );
                assert_eq!(repository.text(&sums), format!("{}|{}", step["read"], step["written"]), "{rows}");
            }
        }
    }

    /// Everything that a user of this namespace can see, other than its Secrets.
    pub fn visible_text(&self) -> String {
        let logs = self.try_kubectl("logs -l tranche.dev/job --tail=-1 --prefix --ignore-errors").stdout;
        self.try_kubectl("get batchjobs,jobs,pods,events -o yaml").stdout + &logs
    }

    fn print_evidence(&self) {
        for job in self.batch_jobs().iter().take(5) {
            eprintln!("{}: {}", name(job), job["status"]);
        }
        let views = ["get jobs,pods", "events", "logs -l tranche.dev/job --tail=15 --prefix --ignore-errors"];
        let views = views.map(|view| self.try_kubectl(view).stdout);
        for view in views.iter().chain([&self.operator().logs()]) {
            let lines: Vec<&str> = view.lines().collect();
            eprintln!("{}\n", lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_evidence();
        }
        try_kubectl(&format!("delete namespace {} --wait=false", self.namespace));
    }
}

//! A real Kubernetes cluster with the chart installed.
//!
//! A test is a [`Tenant`]: it has a namespace and a database of its own, and a turn at the one [`Operator`].
//! It acts through `kubectl` and `helm`, as a user would, and polls through the API, which costs far less.

mod copy;
mod forward;
mod node;
mod operator;
mod tenant;

use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;

pub use copy::PacedCopy;
pub use forward::Forward;
use kube::config::{KubeConfigOptions, Kubeconfig};
pub use node::{BUSYBOX, busybox, signal};
pub use operator::{IMAGE, Operator, SYSTEM, Setup, load_asset_image, load_binary, load_image};
use serde_json::Value;
use tempfile::NamedTempFile;
pub use tenant::Tenant;

use super::{Outcome, Process, block_on};

/// Without it the tests are skipped: they never fall back on the user's own kubeconfig.
const KUBECONFIG: &str = "TRANCHE_TEST_KUBECONFIG";

/// `kubectl`, `helm` or `tranche`, aimed at the test cluster.
pub fn client(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", std::env::var(KUBECONFIG).unwrap());
    command
}

/// Runs `kubectl` with arguments that have no spaces in them. It may fail.
#[track_caller]
pub fn try_kubectl(arguments: &str) -> Outcome {
    Process::start(client("kubectl").args(arguments.split_whitespace())).wait()
}

#[track_caller]
pub fn kubectl(arguments: &str) -> String {
    try_kubectl(arguments).exits(0).stdout
}

/// `kubectl ARGUMENTS -f FILE`, where the file holds `manifest`. It may fail.
#[track_caller]
pub fn kubectl_with(arguments: &str, manifest: impl ToString) -> Outcome {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(manifest.to_string().as_bytes()).unwrap();
    try_kubectl(&format!("{arguments} -f {}", file.path().display()))
}

/// The object or list at an API path, or null if there is none.
#[track_caller]
pub fn get(path: &str) -> Value {
    static API: LazyLock<kube::Client> = LazyLock::new(|| {
        let file = Kubeconfig::read_from(std::env::var(KUBECONFIG).unwrap()).unwrap();
        block_on(async {
            let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            kube::Client::try_from(config).unwrap()
        })
    });
    let api = API.clone();
    match block_on(api.request(axum::http::Request::get(path).body(Vec::new()).unwrap())) {
        Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
        answer => answer.unwrap(),
    }
}

#[track_caller]
pub fn list(path: &str) -> Vec<Value> {
    get(path)["items"].as_array().cloned().unwrap_or_default()
}

/// A string field, or "" if it is missing.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The state of a pod's worker or operator container, or null before it has one.
pub fn container(pod: &Value) -> &Value {
    let statuses = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
    statuses.into_iter().find(|status| matches!(text(&status["name"]), "worker" | "operator")).unwrap_or(&Value::Null)
}

/// Whether a pod runs, and is not being deleted.
pub fn is_live(pod: &Value) -> bool {
    container(pod)["state"]["running"].is_object() && pod["metadata"]["deletionTimestamp"].is_null()
}

/// Whether a status has this condition, and it is true.
pub fn holds(status: &Value, condition: &str) -> bool {
    status["conditions"].as_array().into_iter().flatten().any(|it| it["type"] == condition && it["status"] == "True")
}

/// Makes a namespace that refuses any pod below the restricted Pod Security level.
fn create_restricted_namespace(namespace: &str) {
    let labels = serde_json::json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let manifest =
        serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}});
    kubectl_with("apply", manifest).exits(0);
}

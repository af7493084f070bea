//! Signals for the processes inside pods. They are sent from a pod that sees the node's processes, so this works
//! on any one-node cluster.

use std::sync::Once;

use serde_json::{Value, json};

use super::{client, container, kubectl, kubectl_with, text};

/// An image with a shell. Its `/pause` waits for SIGTERM.
pub const BUSYBOX: &str = "localhost/busybox:1";

/// A container that passes the restricted Pod Security level.
pub fn busybox(name: &str, command: &[&str]) -> Value {
    json!({"name": name, "image": BUSYBOX, "command": command, "securityContext": {
        "runAsNonRoot": true, "runAsUser": 65532, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}})
}

/// Sends `KILL`, `STOP` or `CONT` to the main container that `pod` shows. False if that has ended.
pub fn signal(pod: &Value, signal: &str) -> bool {
    static SHELL: Once = Once::new();
    SHELL.call_once(|| {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "node-shell"}, "spec": {
            "hostPID": true, "containers": [{"name": "shell", "image": BUSYBOX, "command": ["/pause"]}]}});
        kubectl_with("-n kube-system apply", pod).exits(0);
        kubectl("-n kube-system wait --for=condition=Ready pod/node-shell --timeout=170s");
    });
    let (_runtime, id) = text(&container(pod)["containerID"]).split_once("://").unwrap();
    let script = format!("kill -{signal} $(grep -ls {id} /proc/[0-9]*/cgroup | cut -d/ -f3)");
    let mut command = client("kubectl");
    command.args(["-n", "kube-system", "exec", "node-shell", "--", "sh", "-c", &script]);
    command.output().unwrap().status.success()
}

//! An HTTP header from a Secret.

use serde_json::json;

use crate::support::cluster::{Setup, Tenant};
use crate::support::web::{Answer, Web};

#[test]
fn a_header_comes_from_its_secret_and_is_shown_nowhere() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let web = Web::start(|_| Answer::ok());
    tenant.kubectl("create secret generic api --from-literal=key=s3cr3t-t0ken");
    let header = json!({"name": "X-Key", "valueFrom": {"secretKeyRef": {"name": "api", "key": "key"}}});
    let call = json!({"url": web.url, "headers": [header], "body": {"job": "${job.name}"}, "delivery": "atLeastOnce"});
    tenant.apply(json!({
        "apiVersion": "tranche.dev/v1alpha1",
        "kind": "BatchJob",
        "metadata": {"name": "ping"},
        "spec": {"steps": [{"name": "ping", "http": call}]},
    }));
    tenant.reaches("ping", "Completed");
    let [call] = web.calls().try_into().unwrap();
    assert_eq!((&*call.headers["x-key"], call.json()), ("s3cr3t-t0ken", json!({"job": "ping"})));
    assert!(!tenant.visible_text().contains("s3cr3t-t0ken"));
}

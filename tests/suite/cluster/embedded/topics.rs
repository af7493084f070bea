//! A Kafka topic read by pods, with TLS and a password from a Secret.

use serde_json::json;

use crate::kafka::broker::Topic;
use crate::support::cluster::{Setup, Tenant};
use crate::support::{copy, service};

#[test]
fn pods_load_a_topic_with_credentials_from_a_secret() {
    let (Some(tenant), Some(secure)) = (Tenant::of(Setup::Embedded), service("TRANCHE_TEST_KAFKA_SECURE")) else {
        return;
    };
    let (topic, url) = (Topic::fresh(2).unwrap(), url::Url::parse(&secure).unwrap());
    topic.fill(0..100, 2);
    tenant.shop.execute("CREATE TABLE target (id bigint)");
    let (password, authority) = (url.password().unwrap(), service("TRANCHE_TEST_CA").unwrap());
    tenant.kubectl(&format!("create secret generic bus --from-literal=password={password} --from-file={authority}"));
    let secret = |name, key| json!({"secretKeyRef": {"name": name, "key": key}});
    let bus = format!("kafka://tranche@{}:{}?ssl.ca.location=/bus/ca.crt", url.host().unwrap(), url.port().unwrap());
    tenant.apply(json!({
        "apiVersion": "tranche.dev/v1alpha1",
        "kind": "BatchJob",
        "metadata": {"name": "load"},
        "spec": {
            "connections": [
                {"name": "bus", "url": bus, "passwordFrom": secret("bus", "password")},
                {"name": "shop", "urlFrom": secret("shop-db", "url")},
            ],
            "podTemplate": {"spec": {
                "containers": [{"name": "worker", "volumeMounts": [{"name": "bus", "mountPath": "/bus"}]}],
                "volumes": [{"name": "bus", "secret": {"secretName": "bus"}}],
            }},
            "steps": [{"name": "load", "partition": {"kafka": {}, "parallelism": 1, "reusePods": true}, "chunk": {
                "reader": {"kafka": {"connection": "bus", "topic": topic.name, "columns": [{"name": "id", "type": "long"}]}},
                "writers": [{"table": {"connection": "shop", "name": "target"}}],
            }}],
        },
    }));
    assert_eq!(tenant.reaches("load", "Completed")["steps"][0]["partitions"]["completed"], 2);
    copy::assert_written_once(&tenant.shop, 100);
    assert!(!tenant.visible_text().contains(password));
}

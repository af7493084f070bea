//! Files on a volume that the pods of a step share.

use serde_json::json;

use crate::support::cluster::{Setup, Tenant};

#[test]
fn partitions_write_one_file_which_other_partitions_load() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.shop.execute("CREATE TABLE source AS SELECT generate_series(1, 1000) AS id; CREATE TABLE target (id int)");
    tenant.apply(json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}},
    }));
    let pod = json!({
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "containers": [{"name": "worker", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
    });
    let file = json!({"file": {"path": "/data/out/ids.csv", "trailerRecord": "count(*), sum(id)"}});
    let query = json!({"sql": {"connection": "shop", "query": "SELECT id FROM source", "key": ["id"]}});
    let table = json!({"table": {"connection": "shop", "name": "target"}});
    tenant.apply(json!({
        "apiVersion": "tranche.dev/v1alpha1",
        "kind": "BatchJob",
        "metadata": {"name": "through-a-file"},
        "spec": {
            "connections": [{"name": "shop", "urlFrom": {"secretKeyRef": {"name": "shop-db", "key": "url"}}}],
            "podTemplate": {"spec": pod},
            "steps": [
                {
                    "name": "export",
                    "partition": {"hash": {"column": "id", "gridSize": 2}},
                    "chunk": {"reader": query, "writers": [file]},
                },
                {"name": "load", "partition": {"files": {"gridSize": 2}}, "chunk": {"reader": file, "writers": [table]}},
            ],
        },
    }));
    tenant.reaches("through-a-file", "Completed");
    assert_eq!(tenant.shop.text("SELECT count(*), sum(id) FROM target"), "1000|500500");
    // Two for each step and one for the partitioner: publishing takes none of its own.
    assert_eq!(tenant.jobs().len(), 5);
}

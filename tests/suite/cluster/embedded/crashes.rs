//! Workers that die, and which deaths use up an attempt.

use serde_json::json;

use crate::support::assert_contains;
use crate::support::cluster::{PacedCopy, Setup, Tenant, busybox, container, name, signal, text};

/// K2
#[test]
fn an_eviction_costs_no_attempt_even_if_the_worker_gets_no_time_to_report() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut copy = PacedCopy::new(&tenant);
    copy.step()["attempts"] = json!({"limit": 1});
    copy.step()["podTemplate"] = json!({"spec": {"terminationGracePeriodSeconds": 2}});
    copy.start();
    for frozen in [false, true] {
        let evicted = tenant.worker();
        assert!(!frozen || signal(&evicted, "STOP"));
        assert!(tenant.evict(&evicted));
        tenant.successor_of(&evicted);
        copy.advances();
    }
    copy.finishes_exactly_once();
}

/// K7
#[test]
fn crashes_use_up_the_attempts_even_if_a_sidecar_keeps_the_pod_running() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut copy = PacedCopy::new(&tenant);
    copy.step()["attempts"] = json!({"limit": 2, "backoff": "100ms"});
    copy.step()["podTemplate"] = json!({"spec": {"containers": [busybox("proxy", &["/pause"])]}});
    copy.start();
    let first = tenant.worker();
    assert!(signal(&first, "KILL"));
    let second = tenant.successor_of(&first);
    copy.advances();
    assert!(signal(&second, "KILL"));

    let failed = tenant.reaches("copy", "Failed");
    assert_contains(text(&failed["message"]), "137");
    assert_eq!(failed["failures"][0]["pod"], name(&second));

    tenant.patch("copy", json!({"restarts": 1}));
    copy.finishes_exactly_once();
}

#[test]
fn a_worker_that_runs_out_of_memory_is_replaced_by_a_larger_one() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut copy = PacedCopy::in_database(&tenant, &tenant.shop, 1, 1);
    tenant.shop.execute("UPDATE source SET payload = repeat('x', 40000000)");
    let resources = json!({"requests": {"memory": "32Mi"}, "limits": {"memory": "32Mi"}});
    copy.step()["podTemplate"] = json!({"spec": {"containers": [{"name": "worker", "resources": resources}]}});
    copy.step()["attempts"] = json!({"limit": 2, "memoryGrowth": 64, "maxMemory": "1Gi"});
    tenant.apply(&copy.manifest);
    copy.finishes_exactly_once();

    let pods = tenant.core("pods");
    let with_limit =
        |limit: &str| pods.iter().find(|pod| pod["spec"]["containers"][0]["resources"]["limits"]["memory"] == limit);
    assert_eq!(container(with_limit("32Mi").unwrap())["state"]["terminated"]["reason"], "OOMKilled");
    assert!(with_limit("1Gi").is_some());
}

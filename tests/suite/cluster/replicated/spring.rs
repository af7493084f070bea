//! A real Spring Batch step in pods.

use serde_json::json;

use crate::cluster::partition_of;
use crate::own_code::example_manifest;
use crate::own_code::spring::{QUICK_JVM, SPRING, assert_paid_once, create_orders, hold_payouts, jdbc_url};
use crate::support::cluster::{Setup, Tenant, load_asset_image, signal};
use crate::support::workspace::counts;
use crate::support::{service, wait_until};

#[test]
fn a_spring_step_runs_in_four_partitions_and_a_killed_jvm_resumes_from_springs_checkpoint() {
    let Some(tenant) = service(SPRING).and_then(|_| Tenant::of(Setup::Replicated)) else { return };
    let database = tenant.operator().repository();
    create_orders(database, 2000);
    // Each partition has 500 orders, and waits in its last chunk.
    hold_payouts(database, 500);
    let urls = json!({"url": database.url, "jdbcUrl": jdbc_url(database)});
    tenant.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop-db"}, "stringData": urls}));
    let mut manifest = example_manifest("spring-batch/payouts.yaml");
    let step = &mut manifest["spec"]["steps"][0];
    step["container"]["image"] = load_asset_image("spring").into();
    let variables = step["podTemplate"]["spec"]["containers"][0]["env"].as_array_mut().unwrap();
    variables.push(json!({"name": "JAVA_TOOL_OPTIONS", "value": QUICK_JVM}));
    tenant.apply(manifest);

    wait_until("the status to show Spring's counts", || tenant.status("payouts")["written"] == 1600);
    let victim = tenant.live_pods().into_iter().find(|pod| partition_of(pod) == "partition2").unwrap();
    assert!(signal(&victim, "KILL"));
    database.execute("DELETE FROM gate");

    let status = tenant.reaches("payouts", "Completed");
    assert_eq!(counts(&status, "pay"), [2000, 2000, 0, 0]);
    assert_eq!(status["steps"][0]["partitions"]["completed"], 4);
    assert_paid_once(database, 2000);
    tenant.assert_recorded(database, "payouts", &status);
    let rows =
        format!("SELECT s.STATUS, READ_COUNT FROM {} AND STEP_NAME = 'pay:partition2'", tenant.history("payouts"));
    assert_eq!(database.lines(&format!("{rows} ORDER BY STEP_EXECUTION_ID")), ["FAILED|400", "COMPLETED|100"]);
}

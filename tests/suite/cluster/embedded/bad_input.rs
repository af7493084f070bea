//! Wrong manifests, credentials and data: each is named, at apply if possible and otherwise in the status.

use serde_json::json;

use crate::cluster::{has_event, names, partition_of, sql_job};
use crate::support::cluster::{PacedCopy, Setup, Tenant, holds, kubectl_with, text};
use crate::support::{assert_contains, settlement};

#[test]
fn a_wrong_field_type_or_name_is_refused_at_apply() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    for (right, wrong, cause) in [
        ("gridSize: 8", "gridSize: 8, grid: 8", r#"unknown field "spec.steps[0].partition.range.grid""#),
        ("size: 1000", "size: many", "spec.steps[0].chunk.size"),
        ("gridSize: 8", "gridSize: 0", "spec.steps[0].partition.range.gridSize"),
        ("type: date", "type: day", "spec.parameters[0].type"),
        ("name: settle\n", "name: settle up\n", "spec.steps[0].name"),
        ("      chunk:\n", "      pause: {}\n      chunk:\n", "needs exactly one of"),
        ("  steps:\n", "  steps:\n    - {name: settle, pause: {}}\n", "step names must be unique"),
    ] {
        assert_contains(settlement::MANIFEST, right);
        tenant.try_apply(settlement::MANIFEST.replace(right, wrong)).exits(1).says(cause);
    }
    assert_eq!(names(&tenant.batch_jobs()), [""; 0]);
}

/// K4
#[test]
fn a_mistake_that_gets_past_apply_is_in_the_status_starts_no_pod_and_stalls_nobody_else() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.apply(settlement::MANIFEST.replace("round(amount", "rounded(amount"));
    let mut template = sql_job("template", "SELECT 1");
    template["spec"]["podTemplate"] = json!({"spec": {"containers": "worker"}});
    tenant.apply(&template);
    // Too large for the field's type, so this one cannot even be decoded.
    let mut undecodable = sql_job("undecodable", "SELECT 1");
    undecodable["spec"]["restarts"] = json!(1_u64 << 40);
    tenant.apply(&undecodable);

    for (job, cause) in [("settlement", "rounded"), ("template", "podTemplate"), ("undecodable", "1099511627776")] {
        assert!(holds(&tenant.reports(job, cause), "Stalled"));
    }
    assert_eq!(names(&tenant.jobs()), [""; 0]);

    tenant.apply(sql_job("template", "SELECT 1"));
    tenant.reaches("template", "Completed");
}

#[test]
fn a_started_run_keeps_its_identifying_parameters() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut copy = PacedCopy::new(&tenant);
    copy.start();
    tenant.reaches("copy", "Running");
    copy.manifest["spec"]["parameters"][0]["value"] = json!("2026-02-01");
    tenant.try_apply(&copy.manifest).exits(1).says("cannot change");
    copy.finishes_exactly_once();
}

#[test]
fn a_wrong_password_fails_the_run_with_the_reason_and_shows_nowhere() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    tenant.set_shop_url(&tenant.shop.url_as("tranche", "wr0ng-s3cret"));
    tenant.apply(settlement::MANIFEST);
    let status = tenant.reaches("settlement", "Failed");
    assert_contains(text(&status["message"]), "password authentication failed");
    assert!(!(tenant.visible_text() + &tenant.operator().logs()).contains("wr0ng-s3cret"));

    // It was the partitioner that failed, so the restart has no plan to reuse and must make one.
    settlement::create_keyless(&tenant.shop, 100);
    tenant.set_shop_url(&tenant.shop.url);
    tenant
        .apply(settlement::inserting().replace("gridSize: 8", "gridSize: 2").replace("spec:", "spec:\n  restarts: 1"));
    tenant.reaches("settlement", "Completed");
    settlement::assert_settled(&tenant.shop, 100);
}

#[test]
fn a_wrong_table_or_column_fails_the_run_with_the_databases_reason() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    settlement::create(&tenant.shop, 100);
    let cases = [
        ("table", "FROM orders", "FROM ordres", r#"relation "ordres" does not exist"#),
        ("column", "status =", "state =", r#"column "state" does not exist"#),
    ];
    for (job, right, wrong, _) in cases {
        tenant.apply(settlement::MANIFEST.replace(right, wrong).replacen(
            "name: settlement",
            &format!("name: {job}"),
            1,
        ));
    }
    for (job, _, _, reason) in cases {
        assert_contains(text(&tenant.reaches(job, "Failed")["message"]), reason);
    }
    assert!(!tenant.visible_text().contains(&tenant.shop.password()));
}

#[test]
fn a_bad_row_fails_the_run_and_a_restart_runs_only_the_unfinished_partition() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    settlement::create_keyless(&tenant.shop, 12_000);
    tenant.shop.execute("ALTER TABLE settlement ADD CONSTRAINT not_this_one CHECK (order_id <> 7001)");
    tenant.apply(settlement::inserting().replace("gridSize: 8", "gridSize: 3"));

    let failed = tenant.reaches("settlement", "Failed");
    assert!(["Finished", "Failed", "Stalled"].iter().all(|condition| holds(&failed, condition)), "{failed:#}");
    assert_eq!(failed["steps"][0]["partitions"], json!({"total": 3, "running": 0, "completed": 2, "failed": 1}));
    assert_eq!(failed["steps"][0]["written"], tenant.shop.count("settlement"));
    let failure = &failed["failures"][0];
    assert_eq!([&failure["step"], &failure["partition"], &failure["class"]], ["settle", "partition1", "constraint"]);
    let yaml = tenant.kubectl("get bj settlement -o yaml");
    assert_contains(&yaml, "not_this_one");
    assert_contains(&yaml, "order_id=7001");
    has_event(&tenant, "settlement", "Failed");
    // The failed pod is kept for its logs, and bad data gets no second attempt.
    tenant.kubectl(&format!("logs {}", text(&failure["pod"])));
    assert_eq!(tenant.jobs().iter().filter(|job| partition_of(job) == "partition1").count(), 1);

    // Only `restarts` restarts it.
    tenant.shop.execute("ALTER TABLE settlement DROP CONSTRAINT not_this_one");
    tenant.patch("settlement", json!({"podTemplate": {"metadata": {"labels": {"team": "payments"}}}}));
    assert_eq!(tenant.reaches("settlement", "Failed")["executionId"], failed["executionId"]);

    tenant.patch("settlement", json!({"restarts": 1}));
    let completed = tenant.reaches("settlement", "Completed");
    settlement::assert_settled(&tenant.shop, 12_000);
    assert_eq!(completed["steps"][0]["written"], 8400);
    assert_eq!(completed["instanceId"], failed["instanceId"]);
    let pods = tenant.core("pods");
    let restarted = pods.iter().filter(|pod| pod["metadata"]["labels"]["team"] == "payments");
    assert_eq!(restarted.map(partition_of).collect::<Vec<_>>(), ["partition1"]);
}

/// K12
#[test]
fn a_new_resource_does_not_look_healthy_and_a_finished_one_follows_its_generation() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let job = sql_job("once", "SELECT 1");
    let created = kubectl_with(&format!("-n {} create -o json", tenant.namespace), &job).exits(0);
    assert_eq!(created.status["status"], json!({"observedGeneration": -1}));
    tenant.reaches("once", "Completed");
    tenant.patch("once", json!({"restartable": false}));
    tenant.kubectl("wait --for=condition=Complete bj/once --timeout=170s");
}

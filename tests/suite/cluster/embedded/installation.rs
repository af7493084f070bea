//! The life of an installation: install, back up, upgrade, lose the operator for a while, uninstall.

use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::cluster::{names, partition_of, settle};
use crate::support::cluster::{
    IMAGE, PacedCopy, SYSTEM, Setup, Tenant, busybox, get, kubectl, kubectl_with, load_image,
};
use crate::support::{Session, assert_contains, output_of, project_path, settlement};

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/batchjobs.tranche.dev";

/// K10, K11
#[test]
fn the_settlement_completes_on_a_default_install_and_its_record_outlives_an_uninstall() {
    let Some(tenant) = Tenant::alone_with(Setup::Embedded) else { return };
    let status = settle(&tenant);
    let jobs = tenant.jobs();
    let partitions =
        (0..8).map(|index| jobs.iter().filter(|job| partition_of(job) == format!("partition{index}")).count());
    assert_eq!(partitions.collect::<Vec<_>>(), [1; 8]);

    let operator = tenant.operator();
    operator.uninstall();
    assert_eq!(tenant.status("settlement"), status);
    let backup = back_up();
    let repository = Session::open(&format!("sqlite:{}/repository.db", backup.path().display()));
    tenant.assert_recorded(&repository, "settlement", &status);

    operator.deploy("install", "charts/tranche", "");
    tenant.kubectl("delete bj settlement --cascade=foreground");
    tenant.shop.execute("TRUNCATE settlement");
    tenant.apply(settlement::MANIFEST);
    assert_eq!(tenant.reaches("settlement", "Completed")["reason"], "AlreadyComplete");
    assert_eq!((tenant.shop.count("settlement"), names(&tenant.jobs())), (0, vec![]));
}

/// Copies the repository's volume through a pod, as the manual says to.
fn back_up() -> TempDir {
    let mut container = busybox("backup", &["/pause"]);
    container["volumeMounts"] = json!([{"name": "repository", "mountPath": "/repository"}]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "backup"}, "spec": {"containers": [container],
        "volumes": [{"name": "repository", "persistentVolumeClaim": {"claimName": "tranche"}}]}});
    kubectl_with(&format!("-n {SYSTEM} apply"), pod).exits(0);
    kubectl(&format!("-n {SYSTEM} wait --for=condition=Ready pod/backup --timeout=170s"));
    let folder = TempDir::new().unwrap();
    kubectl(&format!("-n {SYSTEM} cp backup:/repository {}", folder.path().display()));
    kubectl(&format!("-n {SYSTEM} delete pod backup"));
    folder
}

/// K10, K11
#[test]
fn an_upgrade_and_a_rollback_in_mid_run_lose_nothing_and_change_the_crd() {
    let Some(tenant) = Tenant::alone_with(Setup::Embedded) else { return };
    let next = TempDir::new().unwrap();
    output_of(Command::new("cp").arg("-r").arg(project_path("charts/tranche/.")).arg(next.path()));
    let crd = next.path().join("files/batchjobs.yaml");
    std::fs::write(&crd, std::fs::read_to_string(&crd).unwrap().replace("A batch job", "A newer batch job")).unwrap();
    load_image("next");

    let mut copy = PacedCopy::partitioned(&tenant, 2, 1);
    copy.step()["attempts"] = json!({"limit": 1});
    copy.start();
    let operator = tenant.operator();
    operator.deploy("upgrade", &next.path().display().to_string(), "--set image.tag=next");
    assert_eq!(operator.pods()[0]["spec"]["containers"][0]["image"], format!("{IMAGE}:next"));
    assert_contains(&get(CRD).to_string(), "A newer batch job");

    // A successor that the new operator starts still gets the image that the run began with.
    let first = tenant.worker();
    assert!(tenant.evict(&first));
    assert_eq!(tenant.successor_of(&first)["spec"]["containers"][0]["image"], format!("{IMAGE}:test"));
    copy.advances();

    operator.helm("rollback tranche");
    operator.wait_until_ready();
    copy.advances();
    copy.finishes_exactly_once();
}

/// K4, C6
#[test]
fn the_crd_applies_client_side_and_a_lost_repository_repeats_no_work() {
    let Some(tenant) = Tenant::alone_with(Setup::Embedded) else { return };
    let operator = tenant.operator();
    let copy = PacedCopy::partitioned(&tenant, 2, 2);
    tenant.apply(&copy.manifest);
    let status = copy.finishes_exactly_once();

    operator.uninstall();
    kubectl(&format!("-n {SYSTEM} delete pvc tranche"));
    kubectl(&format!("apply -f {}", project_path("crds").display()));
    operator.deploy("install", "charts/tranche", "--take-ownership --force-conflicts");

    // The new repository knows nothing of the finished run, which is left as it is.
    tenant.patch("copy", json!({"restartable": false}));
    let kept = tenant.reaches("copy", "Completed");
    assert_eq!([&kept["repositoryId"], &kept["endTime"]], [&status["repositoryId"], &status["endTime"]]);

    // Applied anew, it is a new instance, whose workers find their checkpoints done.
    tenant.kubectl("delete bj copy");
    tenant.apply(&copy.manifest);
    assert_ne!(copy.finishes_exactly_once()["repositoryId"], status["repositoryId"]);
}

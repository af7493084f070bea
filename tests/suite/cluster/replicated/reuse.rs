//! `reusePods`: a few pods run many partitions, with the same guarantees.

use serde_json::json;

use crate::support::cluster::{PacedCopy, Setup, Tenant, name, signal};
use crate::support::wait_for;

#[test]
fn pods_that_run_many_partitions_are_killed_and_evicted_and_no_row_is_lost_or_doubled() {
    let Some(tenant) = Tenant::of(Setup::Replicated) else { return };
    let mut copy = PacedCopy::partitioned(&tenant, 200, 2);
    copy.step()["partition"]["reusePods"] = json!(true);
    copy.step()["attempts"] = json!({"limit": 3, "backoff": "100ms"});
    copy.start();

    let mut struck: Vec<String> = Vec::new();
    for is_eviction in [false, true, false] {
        let victim = wait_for("a worker in its second partition", || {
            let veterans = tenant.operator().repository().lines(&format!(
                "SELECT pod FROM tranche_attempt JOIN tranche_run USING (job_instance_id)
                 WHERE namespace = '{}' GROUP BY pod HAVING count(*) > 1",
                tenant.namespace
            ));
            let is_target = |pod: &str| veterans.iter().any(|it| it == pod) && !struck.iter().any(|it| it == pod);
            tenant.live_pods().into_iter().find(|pod| is_target(name(pod)))
        });
        assert!(if is_eviction { tenant.evict(&victim) } else { signal(&victim, "KILL") });
        struck.push(name(&victim).to_owned());
        copy.advances();
    }

    let status = copy.finishes_exactly_once();
    assert_eq!(status["steps"][0]["partitions"], json!({"total": 200, "running": 0, "completed": 200, "failed": 0}));
    let repository = tenant.operator().repository();
    tenant.assert_recorded(repository, "copy", &status);
    let pods =
        format!("SELECT count(DISTINCT pod) FROM tranche_attempt WHERE job_instance_id = {}", status["instanceId"]);
    // Two, and a replacement for each fault. One that ends while another's partition is in backoff may add one more.
    assert!((4..=8).contains(&repository.number(&pods)));
}

//! Dead letters on their way from one pod, through the operator, to another.

use serde_json::json;

use crate::support::cluster::{PacedCopy, Setup, Tenant};
use crate::support::workspace::counts;

#[test]
fn a_later_step_replays_the_letters_of_the_one_before() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let mut copy = PacedCopy::in_database(&tenant, &tenant.shop, 100, 10);
    copy.set_pace(0.0);
    let mut again = copy.step().clone();
    again["name"] = json!("again");
    again["chunk"]["reader"] = json!({"deadLetters": {"job": "copy", "parameters": [{"name": "day", "expr": ":day"}]}});
    copy.step()["chunk"]["processors"] = json!([{"validate": {"rule": "id % 4 <> 0"}}]);
    copy.step()["chunk"]["skip"] = json!({"limit": 25});
    copy.manifest["spec"]["steps"].as_array_mut().unwrap().push(again);
    tenant.apply(&copy.manifest);
    let status = tenant.reaches("copy", "Completed");
    assert_eq!(["copy", "again"].map(|step| counts(&status, step)), [[100, 75, 0, 25], [25, 25, 0, 0]]);
    copy.assert_exactly_once();
}

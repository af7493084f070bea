//! Who may do what: the operator, the users of a namespace, and workers.

use serde_json::{Value, json};

use crate::cluster::sql_job;
use crate::support::browser::{HTTP, send};
use crate::support::cluster::{Forward, PacedCopy, SYSTEM, Setup, Tenant, name, text, try_kubectl};

#[test]
fn the_operator_cannot_reach_a_secret_other_than_its_own() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let may =
        |what: &str| try_kubectl(&format!("auth can-i --as system:serviceaccount:{SYSTEM}:tranche {what}")).stdout;
    for verb in ["get", "list", "watch", "create"] {
        assert_eq!(may(&format!("{verb} secrets -n {}", tenant.namespace)), "no\n");
    }
    assert_eq!(may(&format!("create pods --subresource=exec -n {}", tenant.namespace)), "no\n");
    assert_eq!(may(&format!("get secret/other -n {SYSTEM}")), "no\n");
    assert_eq!(may(&format!("get secret/tranche-tls -n {SYSTEM}")), "yes\n");
}

#[test]
fn the_built_in_roles_extend_to_batch_jobs() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    for (role, expected) in [("view", [true, false, false]), ("edit", [true, true, false]), ("admin", [true; 3])] {
        tenant.kubectl(&format!("create rolebinding {role} --clusterrole {role} --user {role}"));
        let may = |what: &str| tenant.try_kubectl(&format!("auth can-i --as {role} {what}")).stdout == "yes\n";
        crate::support::wait_until("the binding to take effect", || may("list batchjobs"));
        assert_eq!(["list batchjobs", "create batchjobs", "patch batchjobs --subresource=status"].map(may), expected);
    }
}

#[test]
fn a_user_name_and_password_reach_the_worker_from_a_secret_or_the_url_and_show_nowhere_else() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let password = tenant.shop.password();
    tenant.kubectl(&format!("create secret generic login --from-literal=user=tranche --from-literal=word={password}"));
    let from = |key: &str| json!({"secretKeyRef": {"name": "login", "key": key}});
    let mut job = sql_job("secret", "SELECT 1");
    let anonymous = tenant.shop.url_as("", "");
    job["spec"]["connections"] =
        json!([{"name": "shop", "url": anonymous, "usernameFrom": from("user"), "passwordFrom": from("word")}]);
    tenant.apply(&job);
    tenant.reaches("secret", "Completed");
    assert!(!tenant.visible_text().contains(&password));

    let mut job = sql_job("inline", "SELECT 1");
    job["spec"]["connections"] = json!([{"name": "shop", "url": tenant.shop.url}]);
    tenant.apply(&job);
    let status = tenant.reaches("inline", "Completed");
    assert!(!(status.to_string() + &tenant.operator().logs()).contains(&password));
}

/// K3
#[test]
fn a_token_is_good_only_for_its_own_pods_attempt_and_only_while_that_lasts() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let copy = PacedCopy::new(&tenant);
    copy.start();
    let worker = tenant.core("pods").remove(0);
    tenant.apply(sql_job("other", "SELECT 1"));
    tenant.reaches("other", "Completed");
    let other = tenant.core("pods").into_iter().find(|pod| name(pod) != name(&worker)).unwrap();

    let api = Forward::api();
    let (token, others_token) = (token_of(&tenant, &worker), token_of(&tenant, &other));
    let (code, assignment) = post(&api, "claim", &token, Value::Null);
    assert_eq!(code, 200);
    let attempt = format!("attempts/{}", assignment["attempt"]);
    let refused = |token: &str| [401, 403, 410].contains(&post(&api, &attempt, token, json!("heartbeat")).0);
    assert_eq!(post(&api, &attempt, &token, json!("heartbeat")).0, 200);
    assert!(refused(&others_token));
    assert!(refused(tenant.kubectl("create token default").trim()));
    assert!(refused(""));

    copy.finishes_exactly_once();
    // The pod is still there, so Kubernetes still vouches for its token.
    assert!(refused(&token));
}

/// A token like the one that the kubelet projects into this pod.
fn token_of(tenant: &Tenant, pod: &Value) -> String {
    let volumes = pod["spec"]["volumes"].as_array().unwrap().iter();
    let sources = volumes.flat_map(|volume| volume["projected"]["sources"].as_array().into_iter().flatten());
    let audience = sources.map(|source| text(&source["serviceAccountToken"]["audience"])).max().unwrap();
    let bound = format!("--bound-object-kind Pod --bound-object-name {}", name(pod));
    tenant.kubectl(&format!("create token default --audience {audience} {bound}")).trim().into()
}

fn post(api: &Forward, path: &str, token: &str, body: Value) -> (u16, Value) {
    let (code, answer) = send(HTTP.post(api.url(&format!("/v1/{path}"))).bearer_auth(token).json(&body));
    (code, serde_json::from_str(&answer).unwrap_or_default())
}

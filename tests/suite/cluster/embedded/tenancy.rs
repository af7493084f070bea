//! One namespace's people and workers get nothing of another's.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::browser::{Browser, HTTP, Ui, send};
use crate::support::cluster::{Forward, PacedCopy, SYSTEM, Setup, Tenant, busybox, kubectl, kubectl_with, try_kubectl};
use crate::support::{Process, assert_contains, wait_for, wait_until};

/// A second namespace, with no database.
struct Neighbour(String);

impl Neighbour {
    fn of(tenant: &Tenant) -> Neighbour {
        let neighbour = Neighbour(format!("{}-next", tenant.namespace));
        kubectl(&format!("create namespace {}", neighbour.0));
        neighbour
    }

    fn apply(&self, manifest: Value) {
        kubectl_with(&format!("-n {} apply", self.0), manifest).exits(0);
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        try_kubectl(&format!("delete namespace {} --wait=false", self.0));
    }
}

fn instant_job(name: &str) -> Value {
    json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": name},
        "spec": {"steps": [{"name": "done", "end": {}}]}})
}

/// The token of a new service account that has one of the chart's roles in its namespace.
fn token_with(role: &str, namespace: &str) -> String {
    kubectl(&format!("-n {namespace} create serviceaccount {role}"));
    let binding = format!("{role} --clusterrole tranche-{role} --serviceaccount {namespace}:{role}");
    kubectl(&format!("-n {namespace} create rolebinding {binding}"));
    kubectl(&format!("-n {namespace} create token {role}")).trim().to_owned()
}

/// Every query and page, about a namespace.
fn paths(namespace: &str, status: &Value) -> Vec<String> {
    let (instance, execution) = (&status["instanceId"], &status["executionId"]);
    let paths = [
        format!("/v1/history/instance?instance={instance}"),
        format!("/v1/history/timeline?execution={execution}"),
        format!("/v1/history/logs?instance={instance}"),
        format!("/v1/history/executions?instance={instance}"),
        format!("/v1/history/journal?instance={instance}"),
        format!("/run?instance={instance}&execution={execution}"),
    ];
    let of_job = ["/v1/history/jobs", "/v1/history/calendar", "/v1/history/volumes", "/v1/history/dead-letters"];
    let of_job = of_job.into_iter().chain(["/", "/job", "/dead-letters", "/journal"]);
    let paths = paths.into_iter().chain(of_job.map(|path| format!("{path}?job=copy&since=2000-01-01")));
    paths.map(|path| format!("{path}&namespace={namespace}")).collect()
}

#[test]
fn a_user_and_a_worker_of_one_namespace_can_neither_read_nor_change_anything_of_another() {
    let Some(tenant) = Tenant::of(Setup::Embedded) else { return };
    let (neighbour, api) = (Neighbour::of(&tenant), Forward::api());
    let mut copy = PacedCopy::new(&tenant);
    copy.step()["chunk"]["processors"] = json!([{"validate": {"rule": "id <> 3"}}]);
    copy.step()["chunk"]["skip"] = json!({"limit": 1});
    copy.start();
    wait_until("a dead letter", || tenant.status("copy")["skipped"] == 1);
    let status = tenant.status("copy");
    let (viewer, editor) = (token_with("view", &tenant.namespace), token_with("edit", &tenant.namespace));
    let stranger = token_with("admin", &neighbour.0);
    // It has the labels of the tenant's worker, and its namespace's right to be one.
    let labels = &tenant.core("pods")[0]["metadata"]["labels"];
    neighbour.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "worker", "labels": labels},
        "spec": {"serviceAccountName": "admin", "schedulingGates": [{"name": "never"}], "containers": [busybox("worker", &["/pause"])]}}));
    let bound = "--audience tranche.dev/worker --bound-object-kind Pod --bound-object-name worker";
    let worker = kubectl(&format!("-n {} create token admin {bound}", neighbour.0)).trim().to_owned();

    let get = |path: &str, token: &str| send(HTTP.get(api.url(path)).bearer_auth(token));
    for path in paths(&tenant.namespace, &status) {
        let for_viewer = if path.contains("dead-letters") { 403 } else { 200 };
        let codes = [&editor, &viewer, &stranger, &worker, "made-up"].map(|token| get(&path, token).0);
        assert_eq!(codes, [200, for_viewer, 403, 401, 401], "{path}");
        let (code, body) = send(HTTP.get(api.url(&path)));
        assert!(code == 401 && !body.contains("copy"), "{path}: {code} {body}");
    }
    for path in paths(&neighbour.0, &status) {
        let (code, body) = get(&path, &stranger);
        assert!(code == 404 || (code == 200 && (body == "[]" || body.contains("here yet"))), "{path}: {code} {body}");
    }
    assert_eq!(["/", "/v1/history/executions", "/v1/history/jobs?namespace="].map(|it| get(it, &stranger).0), [403; 3]);

    let post = |path: &str, token: &str| send(HTTP.post(api.url(path)).bearer_auth(token).json(&json!("heartbeat"))).0;
    for path in ["/v1/claim", &format!("/v1/attempts/{}", labels["tranche.dev/worker"].as_str().unwrap())] {
        assert_eq!([&worker, &stranger, ""].map(|token| post(path, token)), [410, 401, 401], "{path}");
    }
    for command in
        ["history", "status copy", "logs copy", "dead-letters copy", "stop copy", "abandon copy", "rerun copy"]
    {
        let refusal = tenant.tranche(&format!("{command} --token {stranger}")).exits(1).stderr;
        assert!(refusal.contains("may not get") || refusal.contains("is forbidden"), "{command}: {refusal}");
    }
    tenant.tranche(&format!("history --token {viewer}")).exits(0).says("Running");
    let as_viewer = Process::start(tenant.command("dead-letters copy").env("TRANCHE_TOKEN", &viewer)).wait();
    as_viewer.exits(1).says("may not get batchjobs/deadletters");
    tenant.tranche(&format!("dead-letters copy --token {editor}")).exits(0).says("id=3");
    let ui = Ui::start(&mut tenant.command(&format!("ui --token {viewer}")));
    let pages = paths(&tenant.namespace, &status).into_iter().filter(|path| !path.starts_with("/v1"));
    assert_eq!(pages.map(|page| ui.get(&page[1..]).0).collect::<Vec<_>>(), [200, 200, 200, 403, 200]);
    copy.advances();
}

#[test]
fn the_operators_dashboard_asks_for_a_token_and_requests_are_limited_in_size_and_rate() {
    // Chromium drops its requests whenever a pod's interface comes or goes.
    let Some(tenant) = Tenant::alone_with(Setup::Embedded) else { return };
    let mut job = instant_job("nightly");
    job["spec"]["schedule"] = json!("0 0 29 2 *");
    tenant.apply(job);
    tenant.reaches("nightly", "Scheduled");
    let (api, open, token) = (Forward::api(), Forward::metrics(), token_with("view", &tenant.namespace));
    let code = |request: RequestBuilder| send(request).0;
    let without_token =
        ["/healthz", "/readyz", "/metrics", "/", "/v1/history/jobs"].map(|path| code(HTTP.get(open.url(path))));
    assert_eq!(without_token, [200, 200, 200, 404, 404]);

    if let Some(browser) = Browser::start() {
        let page = api.url(&format!("/?namespace={}", tenant.namespace));
        // The pods of earlier tests may still be going.
        let loaded = || {
            wait_for("a page of the dashboard", || {
                let text = browser.text();
                if text.is_empty() {
                    browser.open(&page);
                }
                Some(text).filter(|text| !text.is_empty())
            })
        };
        assert_contains(&loaded(), "Sign in");
        browser.screenshot("sign-in");
        browser.evaluate(&format!("document.forms[0].token.value = {token:?}"));
        browser.follow("main button");
        assert_contains(&loaded(), "-02-29 00:00:00");
        assert_eq!(browser.evaluate("document.cookie"), "");
        browser.follow("header button");
        assert_contains(&loaded(), "Sign in");
    }

    let form = |path| HTTP.post(api.url(path)).header("Content-Type", "application/x-www-form-urlencoded");
    assert_eq!(code(form("/sign-in").body(format!("token={}", "x".repeat(17 << 10)))), 413);
    for path in ["/sign-in", "/sign-out"] {
        assert_eq!(code(form(path).header("Sec-Fetch-Site", "cross-site").body("token=x")), 403);
    }
    let history = api.url(&format!("/v1/history/executions?namespace={}", tenant.namespace));
    assert!((0..5000).any(|_| code(HTTP.get(&history).bearer_auth(&token)) == 429));
    wait_until("the allowance to return", || code(HTTP.get(&history).bearer_auth(&token)) == 200);
}

#[test]
fn an_install_that_is_limited_to_some_namespaces_has_no_rights_in_others() {
    let Some(tenant) = Tenant::alone_with(Setup::Embedded) else { return };
    let (operator, neighbour) = (tenant.operator(), Neighbour::of(&tenant));
    operator.deploy("upgrade", "charts/tranche", &format!("--set watchNamespaces={{{SYSTEM},{}}}", tenant.namespace));
    neighbour.apply(instant_job("outside"));
    tenant.apply(crate::cluster::sql_job("inside", "SELECT 1"));
    tenant.tranche("wait inside").exits(0);
    tenant.tranche("history").exits(0).says("inside");

    let operator_may = format!("auth can-i --as system:serviceaccount:{SYSTEM}:tranche -n {}", neighbour.0);
    for what in ["list batchjobs", "create jobs", "get pods --subresource=log"] {
        assert_eq!(try_kubectl(&format!("{operator_may} {what}")).stdout, "no\n");
    }
    let phase = || kubectl(&format!("-n {} get bj outside -o jsonpath={{.status.phase}}", neighbour.0));
    assert_eq!(phase(), "");
    operator.deploy("upgrade", "charts/tranche", "");
    wait_until("the neighbour's run", || phase() == "Completed");
}

//! What the chart renders, for the values that the cluster tests leave alone.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Outcome, Process, project_path, service};

fn render(values: &str) -> Option<Outcome> {
    let mut helm = Command::new(service("TRANCHE_TEST_HELM")?);
    helm.env("KUBECONFIG", "/dev/null").args(["template", "batch"]).arg(project_path("charts/tranche"));
    Some(Process::start(helm.args(["--kube-version", "1.34.0", "--set", values])).wait())
}

/// The first object of a kind, or null.
fn object(rendered: &Outcome, kind: &str) -> Value {
    let mut objects = rendered.stdout.split("\n---\n").map(|text| serde_saphyr::from_str::<Value>(text).unwrap());
    objects.find(|object| object["kind"] == kind).unwrap_or_default()
}

/// K11
#[test]
fn sqlite_gets_one_pod_at_a_time_and_a_volume_that_is_kept() {
    let Some(rendered) =
        render("image.repository=x,repository.volume.size=1Gi,repository.volume.storageClassName=fast")
    else {
        return;
    };
    assert_eq!(object(&rendered, "Deployment")["spec"]["strategy"], json!({"type": "Recreate"}));
    let claim = object(&rendered, "PersistentVolumeClaim");
    assert_eq!(claim["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    assert_eq!(
        [&claim["spec"]["storageClassName"], &claim["spec"]["resources"]["requests"]["storage"]],
        ["fast", "1Gi"]
    );
    assert_eq!(object(&rendered, "PodDisruptionBudget"), Value::Null);
}

#[test]
fn several_replicas_get_a_disruption_budget_and_no_volume() {
    let Some(rendered) = render("image.repository=x,replicas=3,repository.urlSecret=db,crds.install=false") else {
        return;
    };
    assert_eq!(object(&rendered, "PodDisruptionBudget")["spec"]["maxUnavailable"], 1);
    assert_eq!(object(&rendered, "PersistentVolumeClaim"), Value::Null);
    assert_eq!(object(&rendered, "CustomResourceDefinition"), Value::Null);
}

/// K11
#[test]
fn wrong_values_are_refused_with_the_reason() {
    for (values, reason) in [
        ("image.repository=x,replicas=2", "replicas > 1 needs repository.urlSecret"),
        ("replicas=1", "set image.repository"),
        ("image.repository=x,replica=2", "replica"),
        ("image.repository=x,workers.silence=soon", "silence"),
    ] {
        let Some(rendered) = render(values) else { return };
        rendered.exits(1).says(reason);
    }
}

#[test]
fn the_pod_values_reach_the_operators_pod() {
    let values = "image.repository=x,image.tag=7,image.pullPolicy=Never,image.pullSecrets={key},logLevel=debug,\
        podAnnotations.team=data,nodeSelector.disk=ssd,tolerations[0].key=batch,priorityClassName=high,\
        resources.limits.memory=1Gi,affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight=1";
    let Some(rendered) = render(values) else { return };
    let pod = &object(&rendered, "Deployment")["spec"]["template"];
    for (path, expected) in [
        ("/metadata/annotations/team", json!("data")),
        ("/spec/containers/0/image", json!("x:7")),
        ("/spec/containers/0/imagePullPolicy", json!("Never")),
        ("/spec/containers/0/resources/limits/memory", json!("1Gi")),
        ("/spec/imagePullSecrets/0/name", json!("key")),
        ("/spec/nodeSelector/disk", json!("ssd")),
        ("/spec/tolerations/0/key", json!("batch")),
        ("/spec/priorityClassName", json!("high")),
        ("/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution/0/weight", json!(1)),
    ] {
        assert_eq!(pod.pointer(path), Some(&expected), "{path}");
    }
    let variables = pod["spec"]["containers"][0]["env"].as_array().unwrap();
    assert!(variables.contains(&json!({"name": "TRANCHE_LOG", "value": "debug"})));
    assert!(variables.contains(&json!({"name": "TRANCHE_WORKER_PULL_POLICY", "value": "Never"})));
}

#[test]
fn the_times_and_counts_of_notifications_reach_the_operator() {
    let wanted = json!({"attempts": 7, "backoff": "3s", "maxBackoff": "4m", "timeout": "5s", "keep": "6d"});
    let set = |(name, value): (&String, &Value)| format!(",notifications.{name}={value}").replace('"', "");
    let values: String = wanted.as_object().unwrap().iter().map(set).collect();
    let Some(rendered) = render(&format!("image.repository=x{values}")) else { return };
    let variables = &object(&rendered, "Deployment")["spec"]["template"]["spec"]["containers"][0]["env"];
    let variable = variables.as_array().unwrap().iter().find(|it| it["name"] == "TRANCHE_NOTIFICATIONS").unwrap();
    let given: Value = variable["value"].as_str().unwrap().parse().unwrap();
    for (name, value) in wanted.as_object().unwrap() {
        assert_eq!(&given[name], value, "{name}");
    }
}

#[test]
fn a_channels_secret_is_mounted_only_for_the_built_in_relay() {
    let values = "image.repository=x,notifications.channels[0].name=ops";
    let Some(rendered) = render(&format!("{values},notifications.channels[0].urlSecret=hook")) else { return };
    rendered.exits(0).says("secretName: \"hook\"").says("mountPath: /etc/tranche/channels/ops");
    let external = render(&format!("{values},notifications.relay=external")).unwrap().exits(0);
    assert!(!external.stdout.contains("/etc/tranche/channels"));
    for (more, reason) in [
        ("", "channel \"ops\" needs urlSecret"),
        (",notifications.channels[1].name=ops", "twice"),
        (",notifications.relay=both", "relay"),
        (",notifications.relay=external,repository.retention=0d", "retention"),
    ] {
        render(&format!("{values}{more}")).unwrap().exits(1).says(reason);
    }
}

#[test]
fn monitoring_and_the_network_policy_are_there_only_when_asked_for() {
    let values = "image.repository=x,monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.labels.release=prom,\
        monitoring.grafanaDashboard=true,networkPolicy.enabled=true,watchNamespaces={a,b},history.groups={staff},\
        networkPolicy.historyFrom[0].ipBlock.cidr=192.0.2.0/24,networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prom";
    let (Some(plain), Some(full)) = (render("image.repository=x"), render(values)) else { return };
    for kind in ["ServiceMonitor", "PrometheusRule", "NetworkPolicy"] {
        assert_eq!(object(&plain, kind), Value::Null);
    }
    let monitor = object(&full, "ServiceMonitor");
    assert_eq!(monitor["metadata"]["labels"]["release"], "prom");
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], object(&full, "Service")["spec"]["ports"][1]["name"]);
    assert_eq!(object(&full, "PrometheusRule")["spec"]["groups"][0]["rules"][0]["alert"], "TrancheRunFailed");
    let dashboard = object(&full, "ConfigMap")["data"]["tranche.json"].as_str().unwrap().parse::<Value>().unwrap();
    assert_eq!(dashboard["title"], "Tranche");

    let rules = &object(&full, "NetworkPolicy")["spec"]["ingress"];
    assert_eq!(rules[0]["from"][0]["namespaceSelector"]["matchExpressions"][0]["values"], json!(["a", "b"]));
    assert_eq!(rules[0]["from"][1], json!({"ipBlock": {"cidr": "192.0.2.0/24"}}));
    assert_eq!(
        rules[1],
        json!({"ports": [{"port": "http"}], "from": [{"podSelector": {"matchLabels": {"app": "prom"}}}]})
    );
    assert!(full.stdout.contains("\"staff\"") && !full.stdout.contains("system:authenticated"));

    let Some(closed) = render("image.repository=x,networkPolicy.enabled=true") else { return };
    assert_eq!(object(&closed, "NetworkPolicy")["spec"]["ingress"].as_array().unwrap().len(), 1);
}

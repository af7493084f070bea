//! The Kubernetes Job of one worker.

use std::collections::BTreeMap;

use anyhow::Context;
use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{Container, PodTemplateSpec},
    },
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::OwnerReference},
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::{Value as Json, json};

use super::{
    Operator, Settings,
    held_pods::{LABEL_HOLDER, holder},
};
use crate::{
    api::{
        Attempts, BatchJob, BatchJobSpec, LABEL_DEFINITION, LABEL_INSTANCE, LABEL_JOB, LABEL_LIMIT, LABEL_PARTITION,
        LABEL_STEP, PodTemplate, Step, WORKER_CONTAINER, digest, memory_bytes, shorten,
    },
    plan::{Definition, Launch, Run, WorkerId, partition_name},
    protocol::{CA_FILE_VARIABLE, TOKEN_FILE_VARIABLE, URL_VARIABLE},
};

pub(super) const TOKEN_AUDIENCE: &str = "tranche.dev/worker";
pub(super) const LABEL_REPOSITORY: &str = "tranche.dev/repository";
const LABEL_WORKER: &str = "tranche.dev/worker";
/// The BatchJob's whole name, which a label may be too short for.
pub(super) const ANNOTATION_OWNER: &str = "tranche.dev/owner";
const ANNOTATION_AUTHORITY: &str = "tranche.dev/ca";
const CREDENTIALS: &str = "/var/run/tranche";

/// What a Job and its pods were launched for.
pub(super) struct WorkerLabels<'a> {
    pub repository: &'a str,
    pub instance_id: i64,
    pub worker: WorkerId,
}

impl<'a> WorkerLabels<'a> {
    pub fn of(metadata: &'a ObjectMeta) -> Option<Self> {
        let label = |key: &str| metadata.labels.as_ref()?.get(key);
        let (instance_id, worker) = (label(LABEL_INSTANCE)?.parse().ok()?, label(LABEL_WORKER)?.parse().ok()?);
        Some(Self { repository: label(LABEL_REPOSITORY)?, instance_id, worker })
    }
}

pub(super) struct JobBuilder<'a> {
    pub operator: &'a Operator,
    pub owner: &'a BatchJob,
    /// The spec with the connections, as it is now. It has the passwords that the frozen one lacks.
    pub current: &'a BatchJobSpec,
    pub definition: &'a Definition,
    pub run: &'a Run,
    pub launch: &'a Launch,
}

impl JobBuilder<'_> {
    pub fn build(&self) -> anyhow::Result<Job> {
        let step = self.definition.spec.step(&self.launch.step).context("the step is not in the job")?;
        let mut labels = self.labels();
        let annotations = BTreeMap::from([(ANNOTATION_OWNER.to_owned(), self.owner.name_any())]);
        let layers = [&self.definition.spec.pod_template, &step.pod_template, &self.definition.pod_template];
        let mut template = PodTemplate::merge(self.base_pod(step)?, layers.into_iter().flatten())?;
        super::user_image::adapt(&mut template, step, self.launch);
        let containers = template.spec.iter_mut().flat_map(|pod| &mut pod.containers);
        for worker in containers.filter(|container| container.name == WORKER_CONTAINER) {
            grow_memory(worker, &step.attempts, self.launch.growths);
        }
        let pod = template.metadata.get_or_insert_default();
        pod.labels.get_or_insert_default().extend(labels.clone());
        pod.annotations.get_or_insert_default().extend(annotations.clone());
        // Kueue looks for its queue and priority on the Job.
        let wishes = self.owner.labels().iter().chain(pod.labels.iter().flatten());
        labels.extend(
            wishes
                .filter(|(key, _)| key.starts_with("kueue.x-k8s.io/"))
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        // So that `kubectl delete --cascade=foreground` waits for the workers.
        let owner = self.owner.controller_owner_ref(&());
        let owner = owner.map(|owner| OwnerReference { block_owner_deletion: Some(true), ..owner });
        Ok(serde_json::from_value(json!({
            "metadata": {
                "name": self.name(),
                "labels": labels,
                "annotations": annotations,
                "ownerReferences": [owner],
            },
            "spec": {
                // The operator retries, with a new Job: native retries are slow, and cannot raise memory.
                "backoffLimit": 0,
                // The Job then tells an eviction from a crash even when its pod is gone.
                "podFailurePolicy": {"rules": [
                    {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
                ]},
                "template": template,
            },
        }))?)
    }

    /// The same for every pass, so that a crash between storing an attempt and creating its Job makes no second one.
    fn name(&self) -> String {
        let Self { run, launch, .. } = self;
        let partition = launch.partition.map(|index| format!("-{index}")).unwrap_or_default();
        let readable = format!("{}-{}", self.owner.name_any(), launch.step).to_lowercase().replace(['_', '.'], "-");
        let unique = format!("{} {} {} {}", self.repository(), run.instance_id, run.execution.started, launch.worker);
        // A pod's name is its Job's and six more characters.
        let room = LABEL_LIMIT - 6 - 9 - partition.len();
        format!("{}{partition}-{}", shorten(&readable, room), digest(unique, 8))
    }

    fn repository(&self) -> &str {
        self.operator.coordinator.repository().uuid()
    }

    fn labels(&self) -> BTreeMap<String, String> {
        let Settings { name, namespace, .. } = &self.operator.settings;
        let labels = [
            (LABEL_HOLDER, self.launch.container.as_ref().map(|_| holder(name, namespace))),
            ("app.kubernetes.io/managed-by", Some("tranche".to_owned())),
            (LABEL_DEFINITION, self.owner.spec.from.clone()),
            (LABEL_JOB, Some(self.owner.name_any())),
            (LABEL_STEP, Some(self.launch.step.clone())),
            (LABEL_PARTITION, self.launch.partition.map(partition_name)),
            (LABEL_REPOSITORY, Some(self.repository().to_owned())),
            (LABEL_INSTANCE, Some(self.run.instance_id.to_string())),
            (LABEL_WORKER, Some(self.launch.worker.to_string())),
        ];
        labels.into_iter().filter_map(|(key, value)| Some((key.to_owned(), shorten(&value?, LABEL_LIMIT)))).collect()
    }

    /// A pod that passes the restricted Pod Security level, and has no access to the Kubernetes API.
    fn base_pod(&self, step: &Step) -> serde_json::Result<PodTemplateSpec> {
        let settings = &self.operator.settings;
        serde_json::from_value(json!({
            "metadata": {"annotations": {
                ANNOTATION_AUTHORITY: self.operator.authority,
                "kubectl.kubernetes.io/default-container": WORKER_CONTAINER,
            }},
            "spec": {
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "containers": [{
                    "name": WORKER_CONTAINER,
                    "image": self.definition.image.as_ref().unwrap_or(&settings.worker_image),
                    "imagePullPolicy": settings.worker_pull_policy,
                    "args": ["worker"],
                    "env": self.environment(step),
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                    "volumeMounts": [{"name": "tranche", "mountPath": CREDENTIALS, "readOnly": true}],
                    "securityContext": {
                        "runAsNonRoot": true,
                        "allowPrivilegeEscalation": false,
                        "capabilities": {"drop": ["ALL"]},
                        "seccompProfile": {"type": "RuntimeDefault"},
                    },
                }],
                "volumes": [{"name": "tranche", "projected": {"sources": [
                    {"serviceAccountToken": {"path": "token", "audience": TOKEN_AUDIENCE, "expirationSeconds": 3600}},
                    {"downwardAPI": {"items": [{
                        "path": "ca.crt",
                        "fieldRef": {"fieldPath": format!("metadata.annotations['{ANNOTATION_AUTHORITY}']")},
                    }]}},
                ]}}],
            },
        }))
    }

    fn environment(&self, step: &Step) -> Vec<Json> {
        let mut values = BTreeMap::from([
            (URL_VARIABLE.to_owned(), format!("https://{}", self.operator.settings.service_host())),
            (TOKEN_FILE_VARIABLE.to_owned(), format!("{CREDENTIALS}/token")),
            (CA_FILE_VARIABLE.to_owned(), format!("{CREDENTIALS}/ca.crt")),
        ]);
        let connections = || self.definition.spec.connections.iter().filter(|it| step.uses_connection(&it.name));
        values.extend(connections().filter_map(|frozen| frozen.url_with_password(self.current)));
        // The kubelet would expand $(NAME).
        let values = values.into_iter().map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")}));
        let mut secrets: BTreeMap<_, _> = connections().flat_map(|connection| connection.secrets()).collect();
        secrets.extend(step.secrets().map(|secret| (secret.variable(), secret)));
        values
            .chain(
                secrets.into_iter().map(|(name, secret)| json!({"name": name, "valueFrom": {"secretKeyRef": secret}})),
            )
            .collect()
    }
}

fn grow_memory(worker: &mut Container, attempts: &Attempts, growths: u32) {
    let (Some(factor), Some(resources), 1..) = (attempts.memory_growth, &mut worker.resources, growths) else { return };
    let ceiling = attempts.max_memory.as_deref().and_then(memory_bytes).unwrap_or(u64::MAX >> 1);
    for amounts in [&mut resources.requests, &mut resources.limits].into_iter().flatten() {
        let Some(bytes) = amounts.get("memory").and_then(|quantity| memory_bytes(&quantity.0)) else { continue };
        let grown = ((bytes as f64 * factor.powf(growths.into())) as u64).min(ceiling).max(bytes);
        amounts.insert("memory".to_owned(), Quantity(format!("{}Ki", grown / 1024)));
    }
}

//! Pods that run the user's image: a `container` step, or the worker beside an `exec` program.

use k8s_openapi::api::core::v1::{Container, EmptyDirVolumeSource, EnvVar, PodTemplateSpec, Volume, VolumeMount};

use super::held_pods::FINALIZER;
use crate::{
    api::{Step, WORKER_CONTAINER},
    plan::Launch,
    protocol::Invocation,
};

/// The Tranche image's user.
const USER: i64 = 65532;
const BINARY_VOLUME: &str = "tranche-bin";
const BINARY_FOLDER: &str = "/var/run/tranche-bin";

/// Changes a worker's finished pod, so that the step's image wins over one that `podTemplate` gives to all steps.
pub(super) fn adapt(template: &mut PodTemplateSpec, step: &Step, launch: &Launch) {
    let Some(pod) = &mut template.spec else { return };
    let Some(worker) = pod.containers.iter_mut().find(|container| container.name == WORKER_CONTAINER) else { return };
    let image = match (step.container().zip(launch.container.as_ref()), step.exec_image()) {
        (Some((container, invocation)), _) => {
            template.metadata.get_or_insert_default().finalizers.get_or_insert_default().push(FINALIZER.to_owned());
            invoke(worker, invocation);
            &container.image
        }
        (None, Some(image)) => {
            pod.init_containers.get_or_insert_default().insert(0, bring_binary(worker));
            let empty_dir = Some(EmptyDirVolumeSource::default());
            let volume = Volume { name: BINARY_VOLUME.to_owned(), empty_dir, ..Volume::default() };
            pod.volumes.get_or_insert_default().push(volume);
            image
        }
        (None, None) => return,
    };
    worker.image = Some(image.to_owned());
    // Most images name no user, and would be refused for running as root.
    let has_user = pod.security_context.as_ref().is_some_and(|context| context.run_as_user.is_some());
    if let Some(context) = worker.security_context.as_mut().filter(|it| it.run_as_non_root == Some(true) && !has_user) {
        context.run_as_user.get_or_insert(USER);
    }
}

fn invoke(worker: &mut Container, invocation: &Invocation) {
    // The kubelet would expand $(NAME).
    let literal = |text: &String| text.replace('$', "$$");
    let words = |words: &[String]| (!words.is_empty()).then(|| words.iter().map(literal).collect());
    (worker.command, worker.args) = (words(&invocation.command), words(&invocation.args));
    let variables = invocation.environment.iter();
    let variables =
        variables.map(|(name, value)| EnvVar { name: name.clone(), value: Some(literal(value)), value_from: None });
    worker.env.get_or_insert_default().splice(0..0, variables);
}

/// Makes `worker` run a copy of its binary, and returns the init container that puts the copy there.
fn bring_binary(worker: &mut Container) -> Container {
    let binary = format!("{BINARY_FOLDER}/tranche");
    let mount =
        VolumeMount { name: BINARY_VOLUME.to_owned(), mount_path: BINARY_FOLDER.to_owned(), ..Default::default() };
    worker.volume_mounts.get_or_insert_default().push(mount.clone());
    Container {
        name: "install-tranche".to_owned(),
        image: worker.image.clone(),
        image_pull_policy: worker.image_pull_policy.clone(),
        command: worker.command.replace(vec![binary.clone()]),
        args: Some(vec!["copy-self".to_owned(), binary]),
        resources: worker.resources.clone(),
        security_context: worker.security_context.clone(),
        termination_message_policy: worker.termination_message_policy.clone(),
        volume_mounts: Some(vec![mount]),
        ..Container::default()
    }
}

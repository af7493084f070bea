//! One pass over a definition: it makes and deletes the runs that the planner asks for.

use std::time::Duration;

use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, PostParams, Preconditions},
};

use super::{controller::Controller, launcher::JobLauncher};
use crate::{
    api::{BatchJob, abridge},
    coordinator::Standing,
    plan::{Event, EventKind},
};

/// The journal names it as the one who started a slot's run.
const MANAGER: &str = "tranche schedule";
const RETRY: Duration = Duration::from_secs(2);

pub(super) async fn definition_standing(definition: &BatchJob, controller: &Controller) -> anyhow::Result<Standing> {
    let (operator, namespace) = (&controller.operator, definition.namespace().unwrap_or_default());
    let launcher = JobLauncher { controller, namespace: &namespace, owner: None };
    operator.coordinator.stop_former_run(&definition.uid().unwrap_or_default(), &launcher).await?;

    let cached = controller.batch_jobs.state();
    let readable = cached.iter().filter_map(|job| job.0.as_ref().ok());
    let neighbours: Vec<&BatchJob> =
        readable.filter(|job| job.metadata.namespace == definition.metadata.namespace).collect();
    let pacing = operator.coordinator.pace(definition, &neighbours).await?;
    pacing.rouse.iter().for_each(|run| controller.wake(&namespace, &run.name_any()));

    let mut standing = Standing::of(pacing.status);
    standing.events.extend(pacing.events.into_iter().map(|(_, event)| event));
    let api = Api::<BatchJob>::namespaced(operator.client.clone(), &namespace);
    let created = create(&api, &pacing.create, &mut standing.events).await;
    let deleted = delete(&api, &pacing.delete).await;
    standing.wake = pacing.wake;
    if let Err(why) = created.and(deleted) {
        standing.status.message += &format!(" {}", abridge(&why, 500));
        standing.wake = standing.wake.into_iter().chain([Timestamp::now() + RETRY]).min();
    }
    standing.status.message += &operator.settings.notifications.warnings(&namespace, &definition.spec);
    Ok(standing)
}

/// In order, so that no slot overtakes an earlier one.
async fn create(api: &Api<BatchJob>, runs: &[BatchJob], events: &mut Vec<Event>) -> Result<(), String> {
    let options = PostParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() };
    for run in runs {
        let name = run.name_any();
        match api.create(&options, run).await {
            Ok(_) => events.push(Event { kind: EventKind::RunCreated, message: format!("created {name:?}") }),
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            Err(error) => return Err(format!("Cannot create {name:?}: {}", cause(error))),
        }
    }
    Ok(())
}

async fn delete(api: &Api<BatchJob>, runs: &[&BatchJob]) -> Result<(), String> {
    for run in runs {
        // A run that has changed since it was cached may have been restarted. Its change brings another pass.
        let preconditions = Preconditions { uid: run.uid(), resource_version: run.resource_version() };
        match api.delete(&run.name_any(), &DeleteParams::background().preconditions(preconditions)).await {
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {}
            Err(error) => return Err(format!("Cannot delete {:?}: {}", run.name_any(), cause(error))),
            Ok(_) => {}
        }
    }
    Ok(())
}

fn cause(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => other.to_string(),
    }
}

//! A run's status as text.

use indicatif::HumanCount;

use super::output::columns;
use crate::api::BatchJobStatus;

/// A heading, and a line for each step.
pub(super) fn table(name: &str, status: &BatchJobStatus) -> String {
    let phase = status.phase.map(|phase| phase.to_string()).unwrap_or_default();
    let mut text = format!("{name}: {phase}");
    if !status.reason.is_empty() && status.reason != phase {
        text += &format!(" ({})", status.reason);
    }
    if let (Some(instance), Some(execution)) = (status.instance_id, status.execution_id) {
        text += &format!(", instance {instance}, execution {execution}");
    }
    if let (Some(start), Some(end)) = (status.start_time, status.end_time) {
        text += &format!(", {:.2} s", start.duration_until(end).as_secs_f64());
    }
    let steps = status.steps.iter().map(|step| {
        let partitions = step.partitions.map_or("-".to_owned(), |it| format!("{}/{}", it.completed, it.total));
        let [read, written, filtered, skipped] =
            [step.read, step.written, step.filtered, step.skipped].map(|count| HumanCount(count).to_string());
        [step.name.clone(), step.phase.to_string(), partitions, read, written, filtered, skipped]
    });
    text + "\n" + &columns(["STEP", "PHASE", "PARTITIONS", "READ", "WRITTEN", "FILTERED", "SKIPPED"], steps)
}

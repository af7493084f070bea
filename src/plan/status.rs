//! What a user is told about a run.

use indicatif::HumanCount;

use super::{Definition, Run, StepRun, StopReason};
use crate::{
    api::{BatchJobStatus, FailureStatus, PartitionCounts, Phase, StepPhase, StepStatus, abridge},
    protocol::{Counts, Task},
};

const MAX_FAILURES: usize = 10;
const MESSAGE_LIMIT: usize = 2000;

/// The status, but for its conditions and whatever depends on who is asking.
pub fn status(definition: &Definition, run: &Run) -> BatchJobStatus {
    let steps: Vec<StepStatus> = steps(definition, run).map(|(name, state)| step_status(name, state, run)).collect();
    let partitions = steps.iter().filter_map(|step| step.partitions);
    let (completed, total) =
        partitions.fold((0, 0), |(completed, total), it| (completed + it.completed, total + it.total));
    let (counts, execution) = (total_counts(definition, run), &run.execution);
    let reason = match (execution.phase, execution.stop) {
        (Phase::Stopping | Phase::Stopped, Some(stop)) => format!("{stop:?}"),
        (Phase::Running, _) if run.attempts.iter().any(|attempt| attempt.problem.is_some()) => {
            "PodNotStarted".to_owned()
        }
        (phase, _) => phase.to_string(),
    };
    BatchJobStatus {
        phase: Some(execution.phase),
        reason,
        message: [summary(definition, run), advice(definition, run)].join(" ").trim_end().to_owned(),
        instance_id: Some(run.instance_id),
        execution_id: Some(execution.id),
        restarts: (run.restarts > 0).then_some(run.restarts),
        parameters: (definition.parameter_texts().into_iter())
            .map(|(name, text)| (name, abridge(&text, 100)))
            .collect(),
        start_time: Some(execution.started),
        end_time: execution.ended,
        exit_code: execution.exit_code.clone(),
        progress: (total > 0).then(|| format!("{completed}/{total}")),
        read: Some(counts.read),
        written: Some(counts.written),
        skipped: Some(counts.skipped()),
        steps,
        failures: self::steps(definition, run)
            .flat_map(|(_, state)| state.failures())
            .take(MAX_FAILURES)
            .cloned()
            .collect(),
        ..BatchJobStatus::default()
    }
}

fn steps<'a>(definition: &'a Definition, run: &'a Run) -> impl Iterator<Item = (&'a str, &'a StepRun)> {
    definition.spec.steps.iter().filter_map(|step| Some((step.name.as_str(), run.steps.get(&step.name)?)))
}

fn total_counts(definition: &Definition, run: &Run) -> Counts {
    steps(definition, run).fold(Counts::default(), |sum, (_, state)| sum + state.counts())
}

fn step_status(name: &str, state: &StepRun, run: &Run) -> StepStatus {
    let counts = state.counts();
    let partitions = state.plan.as_ref().filter(|_| state.is_partitioned()).map(|plan| PartitionCounts {
        total: plan.total,
        running: run.attempts_of(name).filter(|attempt| attempt.task == Task::Work).count() as u32,
        completed: state.completed,
        failed: state.open.values().filter(|slot| slot.failure.is_some()).count() as u32,
    });
    StepStatus {
        name: name.to_owned(),
        phase: state.phase,
        exit_code: state.exit_code.clone(),
        read: counts.read,
        written: counts.written,
        filtered: counts.filtered,
        skipped: counts.skipped(),
        partitions,
    }
}

/// What happened, or is happening.
pub(super) fn summary(definition: &Definition, run: &Run) -> String {
    let notes = |phase: StepPhase| {
        let in_phase = steps(definition, run).filter(move |(_, state)| state.phase == phase);
        in_phase.filter_map(|(name, state)| {
            Some(format!(" Step {name:?}: {}.", state.note.as_ref()?.trim_end_matches('.')))
        })
    };
    let tally = tally(total_counts(definition, run));
    let summary = match (run.execution.phase, run.execution.stop) {
        (Phase::Completed, _) => format!("Completed: {tally}.{}", notes(StepPhase::Completed).collect::<String>()),
        (Phase::Failed, _) => first_failure(definition, run),
        (Phase::Abandoned, _) => format!("Abandoned: {tally}."),
        (Phase::Stopping, _) => "Stopping after the current chunk.".to_owned(),
        (Phase::Stopped, Some(StopReason::Paused)) => {
            format!("Paused.{}", notes(StepPhase::Stopped).collect::<String>())
        }
        (Phase::Stopped, Some(StopReason::Deleted)) => format!("Stopped because its BatchJob was deleted: {tally}."),
        (Phase::Stopped, _) => format!("Stopped: {tally}."),
        _ => match run.attempts.iter().find_map(|attempt| Some((&attempt.step, attempt.problem.as_ref()?))) {
            Some((step, problem)) => format!("A pod of step {step:?} has not started: {problem}"),
            None => {
                let running = steps(definition, run).filter(|(_, state)| state.phase == StepPhase::Running);
                let names: Vec<&str> = running.map(|(name, _)| name).collect();
                format!("Running {}.{}", names.join(", "), notes(StepPhase::Running).collect::<String>())
            }
        },
    };
    abridge(&summary, MESSAGE_LIMIT)
}

fn first_failure(definition: &Definition, run: &Run) -> String {
    let mut failed: Vec<_> = steps(definition, run).filter(|(_, state)| state.phase == StepPhase::Failed).collect();
    failed.sort_by_key(|(name, _)| definition.spec.step(name).is_some_and(|step| step.continue_on_failure));
    let Some((state, failure)) = failed.iter().find_map(|(_, state)| Some((state, state.failures().next()?))) else {
        return "Failed.".to_owned();
    };
    let mut message = format!("{}.", describe(failure).trim_end_matches('.'));
    if state.counts().written > 0 {
        message += &format!(" {} rows are committed.", HumanCount(state.counts().written));
    }
    message
}

/// What the user can do next.
fn advice(definition: &Definition, run: &Run) -> String {
    let restart = match run.owner.is_local {
        true => "run the same command again".to_owned(),
        false => format!("set spec.restarts to {}", run.restarts.saturating_add(1)),
    };
    match (run.execution.phase, run.execution.stop) {
        (Phase::Failed, _) if !definition.spec.restartable => {
            "The job is not restartable; `runId` makes a new instance.".to_owned()
        }
        (Phase::Failed, _) => format!("Fix the cause, then {restart} to go on from there."),
        (Phase::Stopped, Some(StopReason::Paused)) => format!("To go past the pause, {restart}."),
        (Phase::Stopped, _) if run.owner.is_local => format!("To resume, {restart}."),
        (Phase::Stopped, Some(StopReason::Suspended)) => "To resume, set spec.suspend to false.".to_owned(),
        (Phase::Abandoned, _) => "This instance will not run again; `runId` makes a new one.".to_owned(),
        _ => String::new(),
    }
}

pub(super) fn describe(failure: &FailureStatus) -> String {
    let partition = failure.partition.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
    format!("step {:?}{partition}: {}", failure.step, failure.message)
}

pub(super) fn tally(counts: Counts) -> String {
    let [read, written, filtered, skipped] =
        [counts.read, counts.written, counts.filtered, counts.skipped()].map(HumanCount);
    format!("{read} read, {written} written, {filtered} filtered, {skipped} skipped")
}

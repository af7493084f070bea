//! The steps that need no worker: `check` without a query, `wait` for a job, `pause` and `end`.

use super::{Definition, Ending, Observed, Planner, Run, definition::holds, parameter_sets, variables};
use crate::{
    api::{CheckStep, ErrorClass, Step, StepPhase, WaitFor, WaitStep, Work},
    expr::{Template, Variables},
    protocol::Failure,
};

/// Instances of another job that a running step waits for.
pub struct Awaited<'a> {
    pub step: &'a str,
    pub job: &'a str,
    pub instances: Vec<Variables>,
}

/// What must be looked up for [`Observed::arrived`].
pub fn awaited<'a>(definition: &'a Definition, run: &Run) -> Vec<Awaited<'a>> {
    let running = definition.spec.steps.iter().filter(|step| run.phase_of(&step.name) == StepPhase::Running);
    running
        .filter_map(|step| {
            let Work::Wait(WaitStep { until: WaitFor::Job(job), .. }) = &step.work else { return None };
            let instances = parameter_sets(&job.parameters, &variables(definition, run, step)).ok()?;
            Some(Awaited { step: &step.name, job: &job.name, instances })
        })
        .collect()
}

impl Planner<'_> {
    pub(super) fn drive_tasklet(&mut self, step: &Step, observed: &Observed) {
        if self.run.steps[&step.name].failure.is_some() {
            return self.end_step(step, Ending::Failed);
        }
        let variables = variables(self.definition, self.run, step);
        let ending = match &step.work {
            Work::Check(check) => check_rule(check, &variables).map(|()| Some(Ending::Completed)),
            Work::Pause(pause) => render(pause.message.as_deref(), &variables).map(|message| {
                self.run.step_mut(&step.name).note = message;
                Some(Ending::Stopped)
            }),
            Work::Wait(wait) => self.wait_for_job(step, wait, observed, &variables),
            _ => Ok(Some(Ending::Completed)),
        };
        match ending {
            Ok(Some(ending)) => self.end_step(step, ending),
            Ok(None) => {}
            Err(failure) => {
                self.fail_step(&step.name, failure);
                self.end_step(step, Ending::Failed);
            }
        }
    }

    pub(super) fn pass_pause(&mut self, step: &Step) {
        self.open_row(step);
        self.run.step_mut(&step.name).note = None;
        self.end_step(step, Ending::Completed);
    }

    fn wait_for_job(
        &mut self,
        step: &Step,
        wait: &WaitStep,
        observed: &Observed,
        variables: &Variables,
    ) -> Result<Option<Ending>, Failure> {
        let WaitFor::Job(job) = &wait.until else { return Ok(None) };
        parameter_sets(&job.parameters, variables).map_err(bad_expression)?;
        let ending = match self.run.execution.stop {
            _ if observed.arrived.contains(&step.name) => Some(Ending::Completed),
            Some(_) => Some(Ending::Stopped),
            None => None,
        };
        let note = ending.is_none().then(|| format!("waiting for job {:?} to complete", job.name));
        self.run.step_mut(&step.name).note = note;
        if ending.is_none() {
            self.is_due(self.now + wait.every());
        }
        Ok(ending)
    }
}

fn check_rule(check: &CheckStep, variables: &Variables) -> Result<(), Failure> {
    if holds(&check.rule, variables).map_err(bad_expression)? {
        return Ok(());
    }
    let message = render(check.message.as_deref(), variables)?;
    let message = message.unwrap_or_else(|| format!("the rule is not true: {}", check.rule));
    Err(Failure { class: Some(ErrorClass::Validation), message })
}

fn render(text: Option<&str>, variables: &Variables) -> Result<Option<String>, Failure> {
    let render = |text| Template::parse(text).map(|template| template.describe(|name| variables.get(name)));
    text.map(render).transpose().map_err(|error| bad_expression(error.to_string()))
}

fn bad_expression(message: String) -> Failure {
    Failure { class: Some(ErrorClass::Expression), message }
}
